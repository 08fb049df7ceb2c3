//! The columns of a row that is one prompt.

use super::messages::Style;
use super::{Cell, Column, Tone, spell};
use crate::model::text::Name;
use crate::tally::profile::prompts::Prompt;
use crate::tally::snapshot::Snapshot;

/// Its start, once that has been read from the log.
pub fn text(snapshot: &Snapshot, prompt: &Prompt) -> Option<Name> {
    snapshot.session_of(prompt.bundle()).words().prompt(prompt.asked_at?)
}

/// Every column but the drawn ones.
pub fn cell(snapshot: &Snapshot, prompt: &Prompt, column: Column, style: Style) -> Cell {
    let session = snapshot.session_of(prompt.bundle());
    match column {
        Column::Name(_) => match (text(snapshot, prompt), prompt.asked_at) {
            (Some(text), _) => Tone::Plain.of(&*text),
            (None, None) => Tone::Quiet.of("(no prompt known)"),
            (None, Some(_)) if session.is_gone => Tone::Quiet.of("(log gone)"),
            (None, Some(_)) => Tone::Quiet.of("…"),
        },
        Column::Time => Tone::Plain.of(snapshot.zone.format(prompt.began_at(), style.time)),
        Column::Session => Tone::Plain.of(session.label()),
        Column::Duration => Tone::Plain.of(spell::short_duration(prompt.duration_ms())),
        Column::Subagents if prompt.subagents > 0 => Tone::Accent.of(prompt.subagents.to_string()),
        column => column.sum_cell(&prompt.sum, style.number).unwrap_or_default(),
    }
}
