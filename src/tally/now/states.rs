//! What each session is doing now. A state is worked out from the evidence and the clock whenever it is asked for, so
//! that it lapses without anything being read.

use super::activity::CLOCK_SLACK_MS;
use crate::model::calendar::{SECOND_MS, Timestamp, Window};
use crate::model::client::{Client, Liveness, Process, Status};
use crate::model::message::Key;
use crate::model::text::Name;
use crate::model::turn::{Evidence, LAPSE_MS, Phase, Turn};
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::{Session, Snapshot};

/// Sessions that work as they should do not make so many identical calls in a row.
const REPEATS: usize = 5;
/// A client writes its status and its log at about the same moment, in either order.
const WRITING_SLACK_MS: i64 = 5 * SECOND_MS;

/// In the order in which they are counted on the screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Working,
    Waiting,
    Repeating,
    Limited,
    Idle,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Working, Self::Waiting, Self::Repeating, Self::Limited, Self::Idle];

    pub fn name(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Repeating => "repeating",
            Self::Limited => "limited",
            Self::Idle => "idle",
        }
    }

    pub fn needs_user(self) -> bool {
        matches!(self, Self::Waiting | Self::Repeating | Self::Limited)
    }

    pub fn is_spending(self) -> bool {
        matches!(self, Self::Working | Self::Repeating)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub kind: Kind,
    pub since: Timestamp,
    pub doing: Option<Doing>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doing {
    Running {
        tool: Name,
        since: Timestamp,
    },
    Repeating {
        tool: Name,
        arguments: Key,
        count: usize,
    },
    /// With what it waits for.
    Waiting(&'static str),
}

impl Doing {
    pub fn name(&self) -> &str {
        match self {
            Self::Running { tool, .. } | Self::Repeating { tool, .. } => tool,
            Self::Waiting(need) => need,
        }
    }
}

impl Evidence {
    pub fn state(&self, now: Timestamp) -> Option<State> {
        match &self.client {
            Some((client, Liveness::Alive)) => self.state_of_live(client, now),
            Some((client, Liveness::Ended)) if !self.has_outlived(client) => None,
            _ => {
                let last_at = self.turns().map(|turn| turn.last_at).max()?;
                self.state_in_log(now).filter(|_| is_fresh(last_at, now))
            }
        }
    }

    /// The process, if it is known to be running.
    pub fn process(&self) -> Option<&Process> {
        self.client.as_ref().filter(|(_, liveness)| *liveness == Liveness::Alive).map(|(client, _)| &client.process)
    }

    /// When the present stretch of work began, if that is known.
    pub fn work_began(&self) -> Option<Timestamp> {
        match &self.client {
            Some((client, Liveness::Alive)) if client.status == Some(Status::Busy) => Some(client.status_since),
            _ => self.main.as_ref().filter(|turn| turn.is_start_seen).map(|turn| turn.since),
        }
    }

    fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.main.iter().chain(&self.subagents)
    }

    /// Whether the log went into a phase that the client never reported, and so is written by another.
    fn has_outlived(&self, client: &Client) -> bool {
        let is_later = |turn: &Turn| turn.is_start_seen && turn.since > client.status_since.plus(WRITING_SLACK_MS);
        client.status.is_some() && self.main.as_ref().is_some_and(is_later)
    }

    fn state_of_live(&self, client: &Client, now: Timestamp) -> Option<State> {
        let since = client.status_since;
        let plainly = |kind| State { kind, since, doing: None };
        let logged = self.state_in_log(now);
        let Some(status) = &client.status else { return logged };
        Some(match (status, logged) {
            (Status::Waiting(_), Some(asking @ State { kind: Kind::Waiting, .. })) => asking,
            (Status::Waiting(need), _) => State { doing: Some(Doing::Waiting(need)), ..plainly(Kind::Waiting) },
            (Status::Idle, Some(refused @ State { kind: Kind::Limited, .. })) => refused,
            (Status::Idle, _) => plainly(Kind::Idle),
            (Status::Busy, Some(State { kind: Kind::Working, doing, .. })) => State { doing, ..plainly(Kind::Working) },
            (Status::Busy, Some(looping @ State { kind: Kind::Repeating, .. })) => looping,
            (Status::Busy, Some(later)) if later.kind.needs_user() && later.since > since => later,
            (Status::Busy, _) => plainly(Kind::Working),
        })
    }

    fn state_in_log(&self, now: Timestamp) -> Option<State> {
        let main = self.main.as_ref();
        // A subagent's log need not say that it has finished, but the main thread then moves on.
        let is_at_work = |turn: &&Turn| {
            turn.phase == Phase::UnderWay
                && is_fresh(turn.last_at, now)
                && main.is_none_or(|main| turn.last_at > main.last_at)
        };
        let subagents = self.subagents.iter().filter(is_at_work).filter_map(state_of_turn);
        let subagent = subagents.max_by_key(|state| state.kind == Kind::Repeating);
        match (main.and_then(state_of_turn), subagent) {
            (Some(own), _) if own.kind.needs_user() => Some(own),
            (Some(own), Some(subagent)) if own.kind == Kind::Working && subagent.kind == Kind::Working => Some(own),
            (own, subagent) => subagent.or(own),
        }
    }
}

fn is_fresh(last_at: Timestamp, now: Timestamp) -> bool {
    (-CLOCK_SLACK_MS..LAPSE_MS).contains(&now.millis_since(last_at))
}

fn state_of_turn(turn: &Turn) -> Option<State> {
    let state = |kind, doing| Some(State { kind, since: turn.since, doing });
    match (turn.phase, &turn.streak) {
        (Phase::UnderWay, Some(streak)) if streak.count >= REPEATS => {
            let doing =
                Doing::Repeating { tool: streak.tool.clone(), arguments: streak.arguments, count: streak.count };
            Some(State { kind: Kind::Repeating, since: streak.first_at, doing: Some(doing) })
        }
        (Phase::UnderWay, _) => {
            let call = turn.open_calls.front();
            state(Kind::Working, call.map(|call| Doing::Running { tool: call.tool.clone(), since: call.at }))
        }
        (Phase::Asking, _) => state(Kind::Waiting, Some(Doing::Waiting("question"))),
        (Phase::Over, _) => state(Kind::Idle, None),
        (Phase::Limited, _) => state(Kind::Limited, None),
        (Phase::Exited, _) => None,
    }
}

pub fn of(session: &Session, now: Timestamp) -> Option<State> {
    session.evidence.as_ref()?.state(now)
}

/// The sessions that run, in the snapshot's order.
pub fn running(snapshot: &Snapshot, now: Timestamp) -> impl Iterator<Item = (&Session, State)> {
    snapshot.sessions.iter().filter_map(move |session| Some((session, of(session, now)?)))
}

/// The kind of each running session that a filter selects, whenever it last spent anything.
pub fn kinds(snapshot: &Snapshot, filter: &Filter, now: Timestamp) -> Vec<Kind> {
    let mut all: Vec<(&Session, State)> = running(snapshot, now).collect();
    let undated = filter.over(Window::default());
    if !all.is_empty() && undated != Filter::default() {
        let selected = undated.select(snapshot);
        all.retain(|(session, _)| selected.iter().any(|id| session.bundles.contains(id)));
    }
    all.into_iter().map(|(_, state)| state.kind).collect()
}
