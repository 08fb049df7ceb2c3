//! What each session is doing now. A state is worked out from the evidence and the clock whenever it is asked for, so
//! that it lapses without anything being read.

use crate::model::calendar::{CLOCK_SLACK_MS, MINUTE_MS, SECOND_MS, Timestamp, Window};
pub use crate::model::client::{Aside, Need};
use crate::model::client::{Client, Liveness, Status};
pub use crate::model::state::{Call, Doing, Kind, State};
use crate::model::timeline::Purpose;
use crate::model::turn::{Evidence, LAPSE_MS, OpenCall, Phase, Subagent, Turn};
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::{Session, Snapshot};

/// Sessions that work as they should do not make so many identical calls in a row.
const REPEATS: usize = 5;
/// A client writes its status and its log at about the same moment, in either order.
const WRITING_SLACK_MS: i64 = 5 * SECOND_MS;
/// How long a log alone shows that a tool runs. After that, the call may as well be waiting for an approval.
const QUIET_IN_TOOL_MS: i64 = MINUTE_MS;
/// The same for a model's reply, which can take minutes and needs nobody.
const QUIET_IN_REPLY_MS: i64 = 5 * MINUTE_MS;

impl State {
    fn waiting(since: Timestamp, need: Need, call: Option<&OpenCall>) -> Self {
        let doing = Doing::Waiting { need, call: call.map(|open| (&open.call).into()) };
        Self { kind: Kind::Waiting, since, doing: Some(doing) }
    }
}

impl Evidence {
    pub fn state(&self, now: Timestamp) -> Option<State> {
        let state = self.last_seen_state(now)?;
        match self.limited_until.filter(|&reset| state.kind == Kind::Limited && reset <= now) {
            Some(reset) => Some(State { kind: Kind::Idle, since: reset, doing: None }),
            None => Some(state),
        }
    }

    fn last_seen_state(&self, now: Timestamp) -> Option<State> {
        if let Some(remote) = &self.remote {
            return Some(remote.state.clone());
        }
        match &self.client {
            Some((client, Liveness::Alive)) if let Some(status) = client.status => {
                Some(self.state_by_status(status, client.status_since, now))
            }
            Some((client, Liveness::Ended)) if !self.has_outlived(client) => None,
            _ => {
                let last_at = self.turns().map(|turn| turn.last_at).max()?;
                let state =
                    self.state_in_log(now).filter(|_| self.live_client().is_some() || is_fresh(last_at, now))?;
                let patience_ms = if state.doing.is_some() { QUIET_IN_TOOL_MS } else { QUIET_IN_REPLY_MS };
                let is_quiet = state.kind == Kind::Working && now.millis_since(last_at) >= patience_ms;
                Some(if is_quiet { State { kind: Kind::Quiet, since: last_at, ..state } } else { state })
            }
        }
    }

    /// When the present stretch of work began, if that is known.
    pub fn work_began(&self) -> Option<Timestamp> {
        if let Some(remote) = &self.remote {
            return remote.work_began;
        }
        let busy = self.live_client().filter(|client| client.status == Some(Status::Busy));
        // Granting a permission renews the status, so that comes last.
        let by_client = busy.map(|client| client.prompted_at.unwrap_or(client.status_since));
        self.main.as_ref().and_then(|turn| turn.began).or(by_client)
    }

    /// Takes what a pane's title says for the client's status. A title has no time, so the log supplies one.
    pub fn set_status_from_title(&mut self, status: Status) {
        let since = match status {
            Status::Busy => self.turns().filter(|turn| turn.phase.is_within_turn()).map(|turn| turn.since).min(),
            _ => {
                let calling = self.turns().filter(|turn| !turn.open_calls.is_empty()).map(|turn| turn.last_at).min();
                calling.or(self.turns().map(|turn| turn.last_at).max())
            }
        };
        if let (Some((client, _)), Some(since)) = (&mut self.client, since) {
            (client.status, client.status_since) = (Some(status), since);
        }
    }

    /// Whether the log went into a phase after its client was gone, and so is written by another.
    fn has_outlived(&self, client: &Client) -> bool {
        let is_later = |turn: &Turn| turn.is_start_seen && turn.since > client.status_since.plus(WRITING_SLACK_MS);
        // A note without a status has only the time at which its process started.
        let is_dated = client.status.is_some() || client.process.is_none();
        is_dated && self.main.as_ref().is_some_and(is_later)
    }

    fn state_by_status(&self, status: Status, since: Timestamp, now: Timestamp) -> State {
        match (status, self.state_in_log(now)) {
            (Status::Waiting(_), Some(asking @ State { kind: Kind::Waiting, .. })) => asking,
            (Status::Waiting(need), _) => State::waiting(since, need, self.call_held_up_at(since)),
            (Status::Idle(_), Some(refused @ State { kind: Kind::Limited, .. })) => refused,
            (Status::Idle(aside), _) => State { kind: Kind::Idle, since, doing: aside.map(Doing::Aside) },
            (Status::Busy, Some(working @ State { kind: Kind::Working, .. })) => State { since, ..working },
            (Status::Busy, Some(looping @ State { kind: Kind::Repeating, .. })) => looping,
            (Status::Busy, Some(later)) if later.kind.needs_user() && later.since > since => later,
            (Status::Busy, _) => State { kind: Kind::Working, since, doing: None },
        }
    }

    /// The call that a client asks about: the oldest open one, in the thread that stopped nearest to that moment.
    fn call_held_up_at(&self, moment: Timestamp) -> Option<&OpenCall> {
        let candidates = self.turns().filter_map(|turn| {
            let call = turn.open_calls.iter().find(|open| open.call.purpose != Purpose::Delegation)?;
            Some((turn.last_at.millis_since(moment).abs(), call))
        });
        candidates.min_by_key(|&(distance_ms, _)| distance_ms).map(|(_, call)| call)
    }

    fn state_in_log(&self, now: Timestamp) -> Option<State> {
        let main = self.main.as_ref();
        // A subagent's log need not say that it has finished, but the main thread then moves on.
        let is_at_work = |Subagent { turn, is_open }: &&Subagent| {
            let is_ahead = is_fresh(turn.last_at, now) && main.is_none_or(|main| turn.last_at > main.last_at);
            turn.phase == Phase::UnderWay && (*is_open || is_ahead)
        };
        let subagents = self.subagents.iter().filter(is_at_work).filter_map(|one| state_of_turn(&one.turn));
        match (main.and_then(state_of_turn), subagents.min_by_key(State::urgency)) {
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
    if let Some(approval) = turn.approvals.first() {
        let call = turn.open_calls.iter().find(|open| open.call.id == approval.call);
        return Some(State::waiting(approval.at, Need::Permission, call));
    }
    match (turn.phase, &turn.streak) {
        (Phase::UnderWay, Some(streak)) if streak.count >= REPEATS => {
            let doing =
                Doing::Repeating { call: (&streak.call).into(), arguments: streak.call.arguments, count: streak.count };
            Some(State { kind: Kind::Repeating, since: streak.first_at, doing: Some(doing) })
        }
        (Phase::UnderWay, _) => {
            let running = |open: &OpenCall| Doing::Running { call: (&open.call).into(), since: open.at };
            state(Kind::Working, turn.open_calls.first().map(running))
        }
        // Calls are approved in their order, while a question is the last call that was logged.
        (Phase::Asking(Need::Permission), _) => {
            Some(State::waiting(turn.since, Need::Permission, turn.open_calls.first()))
        }
        (Phase::Asking(need), _) => {
            let asking = turn.open_calls.last().filter(|open| !open.call.is_command());
            Some(State::waiting(turn.since, need, asking))
        }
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

/// The running sessions that a filter selects, whenever they last spent anything. The most urgent comes first.
pub fn by_urgency<'a>(snapshot: &'a Snapshot, filter: &Filter, now: Timestamp) -> Vec<(&'a Session, State)> {
    let mut all: Vec<(&Session, State)> = running(snapshot, now).collect();
    let undated = filter.over(Window::default());
    if !all.is_empty() && undated != Filter::default() {
        let selected = undated.select(snapshot);
        all.retain(|(session, _)| selected.iter().any(|id| session.bundles.contains(id)));
    }
    all.sort_by_key(|(_, state)| state.urgency());
    all
}

pub fn kinds(snapshot: &Snapshot, filter: &Filter, now: Timestamp) -> Vec<Kind> {
    by_urgency(snapshot, filter, now).into_iter().map(|(_, state)| state.kind).collect()
}
