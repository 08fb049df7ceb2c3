//! The help: the keys, built from the keymap, and what the marks and the header's figures mean.

use unicode_width::UnicodeWidthStr;

use super::lines::{beside, rule};
use crate::present::currency::Currency;
use crate::present::groups::GONE;
use crate::present::{Line, Tone, wrap};
use crate::tui::keymap::BINDINGS;

const COLUMN_WIDTH: usize = 36;
const LABEL_WIDTH: usize = 10;

type Entry = (Tone, &'static str, &'static str);

const MARKS: &[Entry] = &[
    (Tone::Active, "working", "a turn is under way"),
    (Tone::WarningBadge, "WAITING", "it needs you"),
    (Tone::DangerBadge, "REPEATING", "5 or more identical calls"),
    (Tone::DangerBadge, "LIMITED", "refused for a usage limit"),
    (Tone::Plain, "idle", "its turn is over"),
    (Tone::Quiet, "CACHE", "time that it stays warm"),
    (Tone::Undercount, "▲ 3 → 912", "first line → final output"),
    (Tone::Quiet, GONE, "log gone, kept in history"),
    (Tone::Strong, "$4.20", "at list prices; not a bill"),
    (Tone::FreeBadge, "FREE", "a free route"),
    (Tone::FreeBadge, "LOCAL", "a model on your machine"),
    (Tone::Strong, "$4.20*", "part of it cost nothing"),
    (Tone::Unpriced, "?", "no price: tallytop doctor"),
    (Tone::Strong, "≥$4.20", "part of it has no price"),
    (Tone::Plain, "≥7", "no final count was logged"),
    (Tone::Plain, "~14:02", "not dated exactly"),
    (Tone::Cost, "▂▄▅ ⣀⣤⣶", "cost, tokens over time"),
    (Tone::Cost, "━━╸ ━━▶", "cost; beyond the scale"),
    (Tone::Quiet, "C.READ", "tokens read from cache"),
    (Tone::Quiet, "C.WRITE", "tokens written to cache"),
    (Tone::Quiet, "LINES", "log lines for one message"),
    (Tone::Quiet, "BY", "main thread or subagent"),
    (Tone::Quiet, "DID", "the tools that it called"),
    (Tone::Quiet, "ADDED", "tokens put in the context"),
    (Tone::Quiet, "BILLED", "those, each time sent"),
    (Tone::Quiet, "CARRIED", "messages that sent it"),
    (Tone::Warning, "WHY", "why it was expensive"),
];

const HEADER: &[Entry] = &[
    (Tone::Strong, "today", "what today's usage is worth at list prices"),
    (Tone::Rate, "now $4/h", "how fast the sessions at work spend, over their last 5 minutes"),
    (Tone::Active, "2 working", "the running sessions, by state"),
    (Tone::Strong, "total", "cost, tokens and messages (model calls) of the period"),
    (Tone::Warning, "vs before", "its change from the same part of the period before"),
    (Tone::Plain, "unlogged", "calls that only the agent's own total shows; in no other figure"),
    (Tone::Plain, "line sum", "how many times too high it would be to add up every log line"),
    (Tone::Strong, "5h week", "the share of a limit that the agent last said was used"),
    (Tone::Warning, "full at", "when that reaches 100% at the present pace"),
    (Tone::Quiet, "on pace", "what it reaches by its reset at that pace"),
    (Tone::Strong, "hour day", "spending against the budgets in the config; month too"),
    (Tone::Strong, "block", "cost in Claude's open 5-hour window"),
    (Tone::Quiet, "heading", "that cost at the window's reset, at the present rate"),
    (Tone::Plain, "Oct (6×)", "the billing period's value beside your subscriptions' fees"),
    (Tone::Cost, "$40/day ┤", "the chart's tallest bar, and the time that a bar covers"),
];

/// The lines, and how wide they are.
pub fn lines(room: usize, currency: Currency) -> (Vec<Line>, usize) {
    let keys: Vec<Entry> = BINDINGS.iter().map(|binding| (Tone::Key, binding.label, binding.help)).collect();
    let two_columns = 2 * COLUMN_WIDTH + 3;
    let width = if two_columns <= room { two_columns } else { COLUMN_WIDTH.min(room) };
    let keys = section(&keys, COLUMN_WIDTH.min(room), currency);
    let marks = section(MARKS, COLUMN_WIDTH.min(room), currency);
    let mut lines = if width == two_columns {
        beside(vec![(keys, COLUMN_WIDTH), (marks, COLUMN_WIDTH)])
    } else {
        [keys, vec![Line::new()], marks].concat()
    };
    lines.extend([Line::new(), rule("The header", width)]);
    lines.extend(section(HEADER, width, currency));
    (lines, width)
}

fn section(entries: &[Entry], width: usize, currency: Currency) -> Vec<Line> {
    let mut lines = Vec::new();
    for &(tone, label, meaning) in entries {
        let label = label.replace('$', &currency.sign());
        let labels = [&*label].into_iter().chain(std::iter::repeat(""));
        for (label, words) in labels.zip(wrap(meaning, Tone::Plain, 0, width.saturating_sub(LABEL_WIDTH))) {
            let padding = Tone::Plain.of(" ".repeat(LABEL_WIDTH.saturating_sub(label.width()).max(1)));
            lines.push([vec![tone.of(label), padding], words].concat());
        }
    }
    lines
}
