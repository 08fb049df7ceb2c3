//! A session's state, in words.

use super::{Cell, Line, Tone, spell};
use crate::model::calendar::Timestamp;
use crate::tally::now::activity::Cache;
use crate::tally::now::states::{Aside, Call, Doing, Kind, Need, State};

/// A tool of an MCP server can have a very long name.
const TOOL_WIDTH: usize = 14;

pub fn tone(kind: Kind) -> Tone {
    match kind {
        Kind::Working => Tone::Active,
        Kind::Waiting => Tone::Warning,
        Kind::Repeating | Kind::Limited => Tone::Danger,
        Kind::Quiet | Kind::Idle => Tone::Plain,
    }
}

/// `working`, `WAITING`. Those that need the user stand out without colour too.
pub fn word(kind: Kind) -> Cell {
    match kind {
        Kind::Working | Kind::Quiet | Kind::Idle => tone(kind).of(kind.name()),
        Kind::Waiting => Tone::WarningBadge.of(kind.name().to_uppercase()),
        Kind::Repeating | Kind::Limited => Tone::DangerBadge.of(kind.name().to_uppercase()),
    }
}

/// What a session asks, repeats or runs: `may I run: rm -r dist`, `npm test ×14`, `Edit worker.py`, `quiet for 15m`.
/// It holds the user's own words, so it is for the screen alone. It can be empty, or as long as a command.
pub fn in_words(state: &State, now: Timestamp) -> Cell {
    let words = match &state.doing {
        Some(Doing::Running { call, .. }) if state.kind != Kind::Quiet => call_in_words(call),
        Some(Doing::Running { call, .. }) => format!("{} after {}", quiet_for(state, now), call_in_words(call)),
        Some(Doing::Repeating { call, count, .. }) => format!("{} ×{count}", call_in_words(call)),
        Some(Doing::Waiting { need, call }) => request(*need, call.as_ref()),
        Some(Doing::Aside(Aside::BackgroundCommand)) => "a command runs in the background".into(),
        Some(Doing::Aside(Aside::Parked)) => "its turn went to the background".into(),
        Some(Doing::Aside(Aside::Menu)) => "a menu is open".into(),
        None if state.kind == Kind::Quiet => quiet_for(state, now),
        None if state.kind == Kind::Limited => "refused for a usage limit".into(),
        None => String::new(),
    };
    if state.kind >= Kind::Quiet { Tone::Quiet.of(words) } else { Tone::Plain.of(words) }
}

fn quiet_for(state: &State, now: Timestamp) -> String {
    format!("quiet for {}", spell::duration(now.millis_since(state.since)))
}

fn request(need: Need, call: Option<&Call>) -> String {
    match (need, call) {
        (Need::Permission, Some(call)) if call.subject.is_empty() => format!("may I use {}", tool_name(call)),
        (Need::Permission, Some(call)) if call.is_command => format!("may I run: {}", call.subject),
        (Need::Permission, Some(call)) => format!("may I use {}: {}", tool_name(call), call.subject),
        (Need::Permission, None) => "asks for permission".into(),
        (Need::Answer, Some(call)) if !call.subject.is_empty() => call.subject.to_string(),
        (Need::Answer, _) => "has a question".into(),
        (Need::Plan, _) => "has a plan to approve".into(),
        (Need::Input, _) => "needs your input".into(),
    }
}

fn call_in_words(call: &Call) -> String {
    match &*call.subject {
        "" => tool_name(call).into(),
        command if call.is_command => command.into(),
        subject => format!("{} {subject}", tool_name(call)),
    }
}

/// Without its MCP server.
fn tool_name(call: &Call) -> &str {
    call.tool.rsplit("__").next().unwrap_or(&call.tool)
}

/// `Bash 7m`, `permission 2m`, `Bash ×14 3m`, or only how long the state has lasted.
pub fn doing(state: &State, now: Timestamp) -> Cell {
    let lasted = |since| spell::duration(now.millis_since(since));
    let short = |call| spell::shorten(tool_name(call), TOOL_WIDTH);
    match &state.doing {
        Some(Doing::Running { call, since }) => Tone::Plain.of(format!("{} {}", short(call), lasted(*since))),
        Some(Doing::Repeating { call, count, .. }) => {
            Tone::Plain.of(format!("{} ×{count} {}", short(call), lasted(state.since)))
        }
        Some(other) => Tone::Plain.of(format!("{} {}", other.name(), lasted(state.since))),
        None => Tone::Quiet.of(lasted(state.since)),
    }
}

/// `WAITING 2m`, `idle 14m`, `working`
pub fn with_age(state: &State, now: Timestamp) -> Line {
    let age = match spell::age(now.millis_since(state.since).max(0)) {
        age if age == "now" || matches!(state.kind, Kind::Working | Kind::Quiet) => String::new(),
        age => format!(" {age}"),
    };
    vec![word(state.kind), (if state.kind.needs_user() { tone(state.kind) } else { Tone::Quiet }).of(age)]
}

/// `2 need you`, if any do.
pub fn needing_user(kinds: &[Kind]) -> Option<Cell> {
    match kinds.iter().filter(|kind| kind.needs_user()).count() {
        0 => None,
        1 => Some(Tone::Alert.of("1 needs you")),
        count => Some(Tone::Alert.of(format!("{count} need you"))),
    }
}

/// `2 working`, for each kind that occurs.
pub fn counts(kinds: &[Kind]) -> impl Iterator<Item = (Kind, Cell)> {
    Kind::ALL.into_iter().filter_map(|kind| {
        let count = kinds.iter().filter(|&&one| one == kind).count();
        (count > 0).then(|| (kind, tone(kind).of(format!("{count} {}", kind.name()))))
    })
}

/// How long a cache stays warm, or `cold`.
pub fn cache(cache: &Cache) -> Cell {
    match cache {
        Cache::Warm { for_ms } => Tone::Plain.of(spell::duration(*for_ms)),
        Cache::Cold { .. } => Tone::Quiet.of("cold"),
    }
}
