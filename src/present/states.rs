//! A session's state, in words.

use super::{Cell, Line, Tone, spell};
use crate::model::calendar::Timestamp;
use crate::tally::now::activity::Cache;
use crate::tally::now::states::{Doing, Kind, State};

/// A tool of an MCP server can have a very long name.
const TOOL_WIDTH: usize = 14;

pub fn tone(kind: Kind) -> Tone {
    match kind {
        Kind::Working => Tone::Active,
        Kind::Waiting => Tone::Warning,
        Kind::Repeating | Kind::Limited => Tone::Danger,
        Kind::Idle => Tone::Plain,
    }
}

/// `working`, `WAITING`. Those that need the user stand out without colour too.
pub fn word(kind: Kind) -> Cell {
    match kind {
        Kind::Working | Kind::Idle => tone(kind).of(kind.name()),
        Kind::Waiting => Tone::WarningBadge.of(kind.name().to_uppercase()),
        Kind::Repeating | Kind::Limited => Tone::DangerBadge.of(kind.name().to_uppercase()),
    }
}

/// `Bash 7m`, `permission 2m`, `Bash ×14 3m`, or only how long the state has lasted.
pub fn doing(state: &State, now: Timestamp) -> Cell {
    let lasted = |since| spell::duration(now.millis_since(since));
    let short = |tool: &str| spell::shorten(tool.rsplit("__").next().unwrap_or(tool), TOOL_WIDTH).into_owned();
    match &state.doing {
        Some(Doing::Running { tool, since }) => Tone::Plain.of(format!("{} {}", short(tool), lasted(*since))),
        Some(Doing::Repeating { tool, count, .. }) => {
            Tone::Plain.of(format!("{} ×{count} {}", short(tool), lasted(state.since)))
        }
        Some(Doing::Waiting(need)) => Tone::Plain.of(format!("{need} {}", lasted(state.since))),
        None => Tone::Quiet.of(lasted(state.since)),
    }
}

/// `WAITING permission 2m`
pub fn phrase(state: &State, now: Timestamp) -> Line {
    vec![word(state.kind), Tone::Plain.of(" "), doing(state, now)]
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
