//! Finds sessions by their names, and by any prompt that their logs still hold. The prompts stay in memory.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::model::calendar::Timestamp;
use crate::model::text::Name;
use crate::tally::query::filter::session_has_word;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{BundleId, Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::Context;

pub struct FoundPrompt {
    pub asked_at: Timestamp,
    pub text: Name,
}

#[derive(Default)]
pub struct Search {
    task: Task<Vec<String>, HashMap<Name, FoundPrompt>>,
    /// By the session's id.
    prompts: HashMap<Name, FoundPrompt>,
}

impl Search {
    pub fn prompt_of(&self, session_id: &str) -> Option<&FoundPrompt> {
        self.prompts.get(session_id)
    }

    pub fn is_waiting(&self) -> bool {
        self.task.is_waiting()
    }

    /// Keeps the bundles of the sessions that match. A session stays whole, so that its figures do not change.
    pub fn narrow(&mut self, cx: &Context, bundles: Vec<BundleId>) -> Vec<BundleId> {
        let snapshot = cx.snapshot;
        if cx.is_searching {
            cx.recall(snapshot.by_session(&bundles).map(|own| snapshot.session_of(own[0])), Wanted::Prompts);
        }
        if cx.search.is_empty() {
            *self = Self::default();
            return bundles;
        }
        self.task.set_reads_words(true);
        if let Some(prompts) = self.task.ask(cx, cx.search.clone(), |snapshot, words| in_prompts(snapshot, words)) {
            self.prompts = prompts;
        }
        let by_name = cx.searched_filter().select(snapshot);
        let is_found = |own: &&[BundleId]| {
            own.iter().any(|id| by_name.binary_search(id).is_ok())
                || self.prompts.contains_key(&snapshot.session_of(own[0]).thread.id)
        };
        snapshot.by_session(&bundles).filter(is_found).flatten().copied().collect()
    }
}

/// For each session, the first prompt that has all the words that its title and project lack.
fn in_prompts(snapshot: &Snapshot, words: &[String]) -> HashMap<Name, FoundPrompt> {
    let find = |session: &Session| {
        let lacking: Vec<&String> = words.iter().filter(|word| !session_has_word(session, word)).collect();
        if lacking.is_empty() {
            return None;
        }
        let (asked_at, text) = session.known_words()?.find_prompt(|prompt| {
            let prompt = prompt.to_lowercase();
            lacking.iter().all(|word| prompt.contains(*word))
        })?;
        Some((session.thread.id.clone(), FoundPrompt { asked_at, text }))
    };
    snapshot.sessions.par_iter().filter_map(find).collect::<Vec<_>>().into_iter().collect()
}
