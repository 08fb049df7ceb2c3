//! Where a thread stands at the end of its log, and what else shows that a session runs. None of it is stored.

use super::calendar::{MINUTE_MS, Timestamp};
use super::client::{Client, Liveness, Need};
use super::message::Key;
use super::remote::Activity;
use super::text::Name;
use super::timeline::{Event, Happening, Purpose, Remainder, ToolCall};

/// How long the end of a log shows that its session runs, where no process does.
pub const LAPSE_MS: i64 = 10 * MINUTE_MS;

/// All that shows whether one session runs. `tally::now::states` judges it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    pub main: Option<Turn>,
    pub subagents: Vec<Subagent>,
    pub client: Option<(Client, Liveness)>,
    /// When the limit that it last ran into resets, if a reading says.
    pub limited_until: Option<Timestamp>,
    /// For a session on a linked machine, which judges it itself.
    pub remote: Option<Activity>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subagent {
    pub turn: Turn,
    /// Whether a live client is known to have its thread open.
    pub is_open: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub phase: Phase,
    /// When the phase began or, if that was not seen, its earliest event that was.
    pub since: Timestamp,
    pub is_start_seen: bool,
    /// When the work under way began, if that was seen. A question and its answer do not move it.
    pub began: Option<Timestamp>,
    pub last_at: Timestamp,
    /// The tool calls without a result, oldest first.
    pub open_calls: Vec<OpenCall>,
    /// The requests for approval without an answer, oldest first.
    pub approvals: Vec<Approval>,
    /// The identical tool calls that the turn ends with.
    pub streak: Option<Streak>,
    /// The thread's latest compaction among the events that were read.
    pub compaction: Option<(Timestamp, Remainder)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    UnderWay,
    Asking(Need),
    Over,
    Limited,
    Exited,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenCall {
    pub call: ToolCall,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    request: Key,
    /// The id of the call that is to be approved.
    pub call: Key,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Streak {
    pub call: ToolCall,
    pub count: usize,
    pub first_at: Timestamp,
    last_at: Timestamp,
}

impl Evidence {
    pub fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.main.iter().chain(self.subagents.iter().map(|subagent| &subagent.turn))
    }

    /// The folder that the session was started in.
    pub fn folder(&self) -> Option<&Name> {
        let of_client = self.client.as_ref().and_then(|(client, _)| client.folder.as_ref());
        of_client.or(self.remote.as_ref().and_then(|remote| remote.folder.as_ref()))
    }

    pub fn live_client(&self) -> Option<&Client> {
        self.client.as_ref().filter(|(_, liveness)| *liveness == Liveness::Alive).map(|(client, _)| client)
    }
}

impl Phase {
    pub fn is_within_turn(self) -> bool {
        matches!(self, Self::UnderWay | Self::Asking(_))
    }
}

impl Turn {
    /// From the last events of one thread. `earlier` is what an earlier look at the same log found: only a log's end
    /// is read, so the start of a long turn or streak is known only from there.
    pub fn of(events: &[&Event], earlier: Option<&Self>) -> Option<Self> {
        let first_at = events.first()?.at;
        let mut turn = Self {
            phase: Phase::UnderWay,
            since: first_at,
            is_start_seen: false,
            began: None,
            last_at: first_at,
            open_calls: Vec::new(),
            approvals: Vec::new(),
            streak: None,
            compaction: None,
        };
        events.iter().for_each(|event| turn.follow(event));
        if let Some(earlier) = earlier.filter(|earlier| earlier.last_at >= first_at) {
            turn.extend_back(earlier, events);
        }
        Some(turn)
    }

    fn follow(&mut self, &Event { at, ref happening, .. }: &Event) {
        let phase = self.phase_after(happening);
        let is_prompt = matches!(happening, Happening::Prompt(_));
        if phase != self.phase || is_prompt {
            if is_prompt || !phase.is_within_turn() || !self.phase.is_within_turn() {
                self.began = phase.is_within_turn().then_some(at);
                self.open_calls.clear();
                self.approvals.clear();
            }
            (self.phase, self.since, self.last_at) = (phase, at, at);
            (self.is_start_seen, self.streak) = (true, None);
        }
        self.last_at = self.last_at.max(at);
        match *happening {
            Happening::ToolCall(ref call) => self.add_call(call, at),
            Happening::ToolResult(id) => self.close_call(id),
            Happening::ApprovalAsked { request, call } => self.approvals.push(Approval { request, call, at }),
            Happening::ApprovalAnswered(request) => self.approvals.retain(|open| open.request != request),
            Happening::Compacted(remainder) => self.compaction = Some((at, remainder)),
            _ => {}
        }
    }

    fn phase_after(&self, happening: &Happening) -> Phase {
        match *happening {
            Happening::Prompt(_) | Happening::Working | Happening::ToolCall(_) => Phase::UnderWay,
            Happening::ToolResult(id) if matches!(self.phase, Phase::Asking(_)) && !self.is_beside_question(id) => {
                Phase::UnderWay
            }
            // The result of an interrupted call can be logged after the turn's end.
            Happening::ToolResult(_)
            | Happening::ApprovalAsked { .. }
            | Happening::ApprovalAnswered(_)
            | Happening::Compacted(_) => self.phase,
            Happening::Asking(need) => Phase::Asking(need),
            // A refusal ends its turn, and stays the reason why nothing happens.
            Happening::TurnEnd if self.phase == Phase::Limited => Phase::Limited,
            Happening::TurnEnd => Phase::Over,
            Happening::Limited => Phase::Limited,
            Happening::Exit => Phase::Exited,
        }
    }

    /// Whether a result belongs to another call than the one that asks, which is the latest.
    fn is_beside_question(&self, id: Key) -> bool {
        id != Key::NONE && self.open_calls.last().is_some_and(|asking| ![id, Key::NONE].contains(&asking.call.id))
    }

    fn add_call(&mut self, call: &ToolCall, at: Timestamp) {
        self.open_calls.push(OpenCall { call: call.clone(), at });
        match &mut self.streak {
            _ if matches!(call.purpose, Purpose::Poll | Purpose::Sleep) => self.streak = None,
            Some(streak) if streak.call.name == call.name && streak.call.arguments == call.arguments => {
                streak.count += 1;
                streak.last_at = at;
            }
            other => *other = Some(Streak { call: call.clone(), count: 1, first_at: at, last_at: at }),
        }
    }

    /// One script can call several tools under one id. Without ids, results are taken to come in the calls' order.
    fn close_call(&mut self, id: Key) {
        if id != Key::NONE && self.open_calls.iter().any(|open| open.call.id != Key::NONE) {
            self.open_calls.retain(|open| open.call.id != id);
        } else if !self.open_calls.is_empty() {
            self.open_calls.remove(0);
        }
    }

    fn extend_back(&mut self, earlier: &Self, events: &[&Event]) {
        if self.began.is_none() && self.phase.is_within_turn() {
            self.began = earlier.began;
        }
        if self.is_start_seen || earlier.phase != self.phase {
            return;
        }
        self.since = earlier.since.min(self.since);
        self.is_start_seen = earlier.is_start_seen;
        if let (Some(streak), Some(before)) = (&mut self.streak, &earlier.streak)
            && streak.call.arguments == before.call.arguments
            && streak.first_at <= before.last_at
        {
            let is_new_call =
                |event: &&&Event| matches!(event.happening, Happening::ToolCall(_)) && event.at > before.last_at;
            streak.count = streak.count.max(before.count + events.iter().filter(is_new_call).count());
            streak.first_at = before.first_at;
        }
    }
}
