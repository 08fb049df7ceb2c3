//! Where a thread stands at the end of its log, and what else shows that a session runs. None of it is stored.

use std::collections::VecDeque;

use super::calendar::{MINUTE_MS, Timestamp};
use super::client::{Client, Liveness};
use super::message::Key;
use super::text::Name;
use super::timeline::{Event, Happening, ToolCall};

/// How long the end of a log shows that its session runs, where no process does.
pub const LAPSE_MS: i64 = 10 * MINUTE_MS;

/// All that shows whether one session runs. `tally::states` judges it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    pub main: Option<Turn>,
    pub subagents: Vec<Turn>,
    pub client: Option<(Client, Liveness)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub phase: Phase,
    /// When the phase began or, if that was not seen, its earliest event that was.
    pub since: Timestamp,
    pub is_start_seen: bool,
    pub last_at: Timestamp,
    /// The tool calls without a result, oldest first.
    pub open_calls: VecDeque<OpenCall>,
    /// The identical tool calls that the turn ends with.
    pub streak: Option<Streak>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    UnderWay,
    Asking,
    Over,
    Limited,
    Exited,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenCall {
    pub tool: Name,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Streak {
    pub tool: Name,
    pub arguments: Key,
    pub count: usize,
    pub first_at: Timestamp,
    last_at: Timestamp,
}

impl Turn {
    /// From the last events of one thread. `earlier` is what an earlier look at the same log found: only a log's end
    /// is read, so the start of a long turn or streak is known only from there.
    pub fn of(events: &[&Event], earlier: Option<&Self>) -> Option<Self> {
        let first_at = events.first()?.at;
        let mut turn = Self { is_start_seen: false, ..Self::starting(Phase::UnderWay, first_at) };
        events.iter().for_each(|event| turn.follow(event));
        if let Some(earlier) = earlier.filter(|earlier| earlier.last_at >= first_at) {
            turn.extend_back(earlier, events);
        }
        Some(turn)
    }

    fn starting(phase: Phase, at: Timestamp) -> Self {
        Self { phase, since: at, is_start_seen: true, last_at: at, open_calls: VecDeque::new(), streak: None }
    }

    fn follow(&mut self, event: &Event) {
        let phase = match event.happening {
            Happening::Prompt(_) | Happening::Working | Happening::ToolCall(_) => Phase::UnderWay,
            // The result of an interrupted call can be logged after the turn's end.
            Happening::ToolResult if self.phase != Phase::Asking => self.phase,
            Happening::ToolResult => Phase::UnderWay,
            Happening::Question => Phase::Asking,
            // A refusal ends its turn, and stays the reason why nothing happens.
            Happening::TurnEnd if self.phase == Phase::Limited => Phase::Limited,
            Happening::TurnEnd => Phase::Over,
            Happening::Limited => Phase::Limited,
            Happening::Exit => Phase::Exited,
        };
        if phase != self.phase || matches!(event.happening, Happening::Prompt(_)) {
            *self = Self::starting(phase, event.at);
        }
        self.last_at = self.last_at.max(event.at);
        match &event.happening {
            Happening::ToolCall(call) => self.add_call(call, event.at),
            Happening::ToolResult => _ = self.open_calls.pop_front(),
            _ => {}
        }
    }

    fn add_call(&mut self, call: &ToolCall, at: Timestamp) {
        self.open_calls.push_back(OpenCall { tool: call.name.clone(), at });
        match &mut self.streak {
            Some(streak) if streak.tool == call.name && streak.arguments == call.arguments => {
                streak.count += 1;
                streak.last_at = at;
            }
            other => {
                let tool = call.name.clone();
                *other = Some(Streak { tool, arguments: call.arguments, count: 1, first_at: at, last_at: at });
            }
        }
    }

    fn extend_back(&mut self, earlier: &Self, events: &[&Event]) {
        if self.is_start_seen || earlier.phase != self.phase {
            return;
        }
        self.since = earlier.since.min(self.since);
        self.is_start_seen = earlier.is_start_seen;
        if let (Some(streak), Some(before)) = (&mut self.streak, &earlier.streak)
            && streak.arguments == before.arguments
            && streak.first_at <= before.last_at
        {
            let is_new_call =
                |event: &&&Event| matches!(event.happening, Happening::ToolCall(_)) && event.at > before.last_at;
            streak.count = streak.count.max(before.count + events.iter().filter(is_new_call).count());
            streak.first_at = before.first_at;
        }
    }
}
