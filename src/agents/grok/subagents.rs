//! A subagent that ends within its parent's turn is in both logs. One that ends later is only in its own.

use serde::{Deserialize, Serialize};

use super::line::Update;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::model::overlap::Parts;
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
    has_finished: bool,
}

impl Subagents {
    pub fn spawn(&mut self, update: &Update, parent: &str, at: Timestamp, sink: &mut dyn Sink) {
        let Some(session) = update.child.get().map(|id| text::name(&id).to_string()) else { return };
        sink.thread(&session).set_parent(parent);
        sink.thread(&session).set_role(&update.role.text());
        self.0.retain(|known| known.session != session);
        let parent_prompt = Key::of(&*update.prompt_id.text());
        self.0.push(Subagent { session, parent_prompt, spawned_at: at, has_finished: false });
    }

    pub fn finish(&mut self, update: &Update) {
        if let Some(subagent) = self.0.iter_mut().find(|known| update.child.is(&known.session)) {
            subagent.has_finished = true;
        }
    }

    /// The subagents that a turn's usage includes, if any, and when the first of them began.
    pub fn end_turn(&mut self, prompt: Key) -> Option<(Parts, Timestamp)> {
        let of_turn = self.0.extract_if(.., |known| known.parent_prompt == prompt);
        let included: Vec<Subagent> = of_turn.filter(|subagent| subagent.has_finished).collect();
        let from = included.iter().map(|subagent| subagent.spawned_at).min()?;
        Some((Parts::Subagents(included.into_iter().map(|subagent| subagent.session.into()).collect()), from))
    }
}
