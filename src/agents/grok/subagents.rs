//! A subagent that ends within its parent's turn is in both logs. One that ends later is only in its own.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::LOG_NAME;
use super::line::{Line, SpentByModel, Update, is_of_kind};
use crate::agents::shared::lines::gather;
use crate::ingest::lines::LineRule;
use crate::ingest::{folder_name, subfolders};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key};
use crate::model::sink::Sink;
use crate::model::text;

/// Those of turns that have not ended yet.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Subagents(Vec<Subagent>);

#[derive(Serialize, Deserialize)]
struct Subagent {
    session: String,
    parent_prompt: Key,
    spawned_at: Timestamp,
    /// How many turns it took, once it has finished.
    turns: Option<u64>,
}

impl Subagents {
    pub fn spawn(&mut self, update: &Update, parent: &str, at: Timestamp, sink: &mut dyn Sink) {
        let Some(session) = update.child.get().map(|id| text::name(&id).to_string()) else { return };
        sink.thread(&session).set_parent(parent);
        sink.thread(&session).set_role(&update.role.text());
        self.0.retain(|known| known.session != session);
        self.0.push(Subagent {
            session,
            parent_prompt: Key::of(&*update.prompt_id.text()),
            spawned_at: at,
            turns: None,
        });
    }

    pub fn finish(&mut self, update: &Update) {
        if let Some(subagent) = self.0.iter_mut().find(|known| update.child.is(&known.session)) {
            subagent.turns = Some(update.turns.parse().unwrap_or(1));
        }
    }

    /// Leaves in a turn's usage only what no subagent's log counts.
    pub fn take_out(&mut self, prompt: Key, turn: &mut SpentByModel, log: &Path, sink: &mut dyn Sink) {
        for subagent in self.0.extract_if(.., |known| known.parent_prompt == prompt) {
            if subagent.turns.is_none() || turn.is_empty() || sink.wants_words() {
                continue;
            }
            match subagent.spent(log).and_then(|spent| without(turn, &spent)) {
                Some(rest) => *turn = rest,
                None => subagent.give_way(sink),
            }
        }
    }
}

impl Subagent {
    /// Where its log is missing or cut short, the parent's turn stays whole, and whatever turns up of that log must not
    /// count. Only a whole session's records can be superseded, so it moves to a session of its own.
    fn give_way(&self, sink: &mut dyn Sink) {
        let superseded = format!("{}/superseded", self.session);
        sink.thread(&superseded).set_listed_from(Some(self.spawned_at));
        sink.thread(&self.session).set_parent(&superseded);
    }

    /// All that it used, if its log has every turn.
    fn spent(&self, parent_log: &Path) -> Option<SpentByModel> {
        let own: OwnTurns = gather(&self.log(parent_log)?, &mut Batch::default()).ok()?;
        (own.count >= self.turns?.max(1)).then_some(own.spent)
    }

    /// It lies beside its parent's, unless it worked in another folder.
    fn log(&self, parent_log: &Path) -> Option<PathBuf> {
        let name = Path::new(&self.session).file_name()?;
        let within = |folder: &Path| Some(folder.join(name).join(LOG_NAME)).filter(|log| log.is_file());
        let folder = parent_log.ancestors().nth(2)?;
        within(folder).or_else(|| subfolders(folder.parent()?, |_| true).iter().find_map(|other| within(other)))
    }
}

/// `None` if the whole does not hold the part.
fn without(whole: &SpentByModel, part: &SpentByModel) -> Option<SpentByModel> {
    let mut rest = whole.clone();
    for (model, spent) in part {
        let left = rest.get_mut(model)?;
        if left.tokens.zip(spent.tokens, |all, some| all < some).kinds().contains(&true) {
            return None;
        }
        left.calls = left.calls.saturating_sub(spent.calls);
        left.tokens = left.tokens.zip(spent.tokens, u64::saturating_sub);
    }
    Some(rest)
}

/// Adds up a log's turns, apart from those that it began with as copies.
#[derive(Default, Serialize, Deserialize)]
struct OwnTurns {
    count: u64,
    spent: SpentByModel,
}

impl LineRule for OwnTurns {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        is_of_kind(line, &["turn_completed"])
    }

    fn take(&mut self, Line { params, .. }: &Line, path: &Path, _: &mut dyn Sink) -> Result<(), Damaged> {
        if params.update.kind.is("turn_completed") && params.session() == folder_name(path, 1) {
            self.count += 1;
            for (model, spent) in params.update.usage.by_model() {
                let sum = self.spent.entry(model).or_default();
                sum.calls = sum.calls.saturating_add(spent.calls);
                sum.tokens = sum.tokens.plus(spent.tokens);
            }
        }
        Ok(())
    }
}
