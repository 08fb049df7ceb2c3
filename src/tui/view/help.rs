//! The help, built from the keymap.

use super::lines::beside;
use crate::present::groups::GONE;
use crate::present::spell;
use crate::present::{Line, Tone};
use crate::tui::keymap::BINDINGS;

const COLUMN_WIDTH: usize = 36;

const MARKS: [(Tone, &str, &str); 18] = [
    (Tone::Active, "●", "active in the last 5 min"),
    (Tone::Active, "$4.20/h", "over the last 15 min"),
    (Tone::Undercount, "▲ 3 → 912", "first line → final output"),
    (Tone::Quiet, GONE, "log gone, kept in history"),
    (Tone::Strong, "$4.20", "at list prices; not a bill"),
    (Tone::FreeBadge, "FREE", "a free route"),
    (Tone::FreeBadge, "LOCAL", "a model on your machine"),
    (Tone::Strong, "$4.20*", "part of it cost nothing"),
    (Tone::Unpriced, "?", "no price is known"),
    (Tone::Strong, "≥$4.20", "part of it has no price"),
    (Tone::Plain, "≥7", "no final count was logged"),
    (Tone::Plain, "~14:02", "not dated exactly"),
    (Tone::Cost, "▂▄▆ ⣀⣤⣶", "cost, tokens over time"),
    (Tone::Quiet, "C.READ", "tokens read from cache"),
    (Tone::Quiet, "C.WRITE", "tokens written to cache"),
    (Tone::Quiet, "LINES", "log lines for one message"),
    (Tone::Quiet, "BY", "main thread or subagent"),
    (Tone::Warning, "WHY", "inferred from the counts"),
];

/// The lines, and how wide they are.
pub fn lines(room: usize) -> (Vec<Line>, usize) {
    let entry = |tone: Tone, label: &str, meaning: &str| {
        let padding = " ".repeat(10 - label.chars().count());
        vec![tone.of(label), Tone::Plain.of(padding + &spell::shorten(meaning, room.saturating_sub(10)))]
    };
    let keys: Vec<Line> = BINDINGS.iter().map(|binding| entry(Tone::Key, binding.label, binding.help)).collect();
    let marks: Vec<Line> = MARKS.iter().map(|(tone, mark, meaning)| entry(*tone, mark, meaning)).collect();
    match 2 * COLUMN_WIDTH + 3 {
        both if both <= room => (beside(vec![(keys, COLUMN_WIDTH), (marks, COLUMN_WIDTH)]), both),
        _ => ([keys, vec![Vec::new()], marks].concat(), COLUMN_WIDTH.min(room)),
    }
}
