//! Tells a thread's own lines from the history that a fork or a subagent begins with.
//!
//! Codex writes that history in one burst as it makes the log, under new times and with no mark at its end.

use serde::{Deserialize, Serialize};

use super::line::Payload;
use crate::model::calendar::{SECOND_MS, Timestamp};

/// No model answers this quickly, and no burst pauses for this long.
const PAUSE_MS: i64 = SECOND_MS;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Replay {
    /// The time of the burst's latest line, while it lasts.
    burst_at: Option<Timestamp>,
    /// The best that the copied lines say of when they were first written.
    original_time: Option<Timestamp>,
}

impl Replay {
    pub fn begin(&mut self, at: Option<Timestamp>) {
        self.burst_at = at;
    }

    pub fn is_under_way(&self) -> bool {
        self.burst_at.is_some()
    }

    pub fn original_time(&self) -> Option<Timestamp> {
        self.original_time.filter(|_| self.is_under_way())
    }

    pub fn take_time(&mut self, at: Timestamp) {
        self.burst_at = self.burst_at.filter(|last| at.millis_since(*last) < PAUSE_MS).map(|last| last.max(at));
    }

    pub fn take_ancestor(&mut self, started: Option<Timestamp>) {
        self.original_time = started.or(self.original_time);
    }

    /// Where a turn's id shows its age, that overrules the pauses.
    pub fn take_turn(&mut self, turn: &Payload, thread: &str, at: Timestamp) {
        if let Some((turn_made, thread_made)) = made_ms(&turn.turn_id.text()).zip(made_ms(thread)) {
            self.burst_at = (turn_made < thread_made).then_some(at);
        }
        self.take_ancestor(turn.started_at.parse().and_then(Timestamp::from_seconds));
    }
}

/// A UUID of version 7 begins with the Unix time at which it was made.
fn made_ms(uuid: &str) -> Option<u64> {
    let [high, low, version, _, _] = uuid.split('-').collect::<Vec<_>>()[..] else { return None };
    u64::from_str_radix(&[high, low].concat(), 16).ok().filter(|_| version.starts_with('7'))
}
