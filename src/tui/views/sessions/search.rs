//! Finds sessions by their names, and by any prompt that their logs still hold. The prompts stay in memory.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::model::calendar::Timestamp;
use crate::model::text::Name;
use crate::present::Line;
use crate::tally::query::filter::session_has_word;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{BundleId, Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::Context;
use crate::tui::widgets::lines::found_in;

pub struct FoundPrompt {
    pub asked_at: Timestamp,
    text: Name,
    /// Whether it has the words as they were typed, one after the other.
    has_phrase: bool,
}

impl FoundPrompt {
    /// From shortly before what was found, which is marked.
    pub fn excerpt(&self, cx: &Context) -> Line {
        if self.has_phrase { found_in(&self.text, &[cx.search.join(" ")]) } else { found_in(&self.text, &cx.search) }
    }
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

    /// Whether a session's title or prompt has the words as they were typed. Such sessions are listed first.
    pub fn has_phrase(&self, cx: &Context, session_id: &str, title: &str) -> bool {
        self.prompt_of(session_id).is_some_and(|found| found.has_phrase)
            || title.to_lowercase().contains(&cx.search.join(" "))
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

/// For each session, the first prompt that has the words as they were typed, or else all that its title and project lack.
fn in_prompts(snapshot: &Snapshot, words: &[String]) -> HashMap<Name, FoundPrompt> {
    let phrase = words.join(" ");
    let find = |session: &Session| {
        let prompts = session.known_words()?;
        let with_all = |wanted: &[&String], has_phrase| {
            let (asked_at, text) = prompts.find_prompt(|prompt| {
                let prompt = prompt.to_lowercase();
                wanted.iter().all(|word| prompt.contains(*word))
            })?;
            Some((session.thread.id.clone(), FoundPrompt { asked_at, text, has_phrase }))
        };
        if words.len() > 1
            && !session_has_word(session, &phrase)
            && let Some(found) = with_all(&[&phrase], true)
        {
            return Some(found);
        }
        let lacking: Vec<&String> = words.iter().filter(|word| !session_has_word(session, word)).collect();
        if lacking.is_empty() { None } else { with_all(&lacking, false) }
    };
    snapshot.sessions.par_iter().filter_map(find).collect::<Vec<_>>().into_iter().collect()
}
