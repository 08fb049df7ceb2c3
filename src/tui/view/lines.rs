//! Ways to arrange lines of text.

use crate::model::calendar::{DAY_MS, Timestamp, Zone};
use crate::present::layout::width;
use crate::present::{Line, Tone};

/// One part on the left and, if there is room, the other on the right.
pub fn spread(left: Line, right: Line, room: usize) -> Line {
    match room.checked_sub(width(&left) + width(&right)) {
        Some(space @ 1..) => [left, vec![Tone::Plain.of(" ".repeat(space))], right].concat(),
        _ => left,
    }
}

/// Panels side by side, each with its width.
pub fn beside(panels: Vec<(Vec<Line>, usize)>) -> Vec<Line> {
    let line = |row: usize| {
        let part = |(lines, room): &(Vec<Line>, usize)| {
            let own = lines.get(row).cloned().unwrap_or_default();
            let padding = Tone::Plain.of(" ".repeat((room + 3).saturating_sub(width(&own))));
            own.into_iter().chain([padding])
        };
        panels.iter().flat_map(part).collect()
    };
    (0..panels.iter().map(|panel| panel.0.len()).max().unwrap_or(0)).map(line).collect()
}

pub fn rule(title: &str, room: usize) -> Line {
    labelled_rule(title, "", room)
}

/// A rule with the start and the end of a span of time at its ends. `is_cut` says that earlier usage is left out.
pub fn axis(zone: &Zone, (first, last): (Timestamp, Timestamp), is_cut: bool, room: usize) -> Line {
    let format = match last.millis_since(first) / DAY_MS {
        _ if zone.day(first) == zone.day(last) => "%H:%M",
        0 => "%a %H:%M",
        1..300 => "%b %-d",
        _ => "%Y-%m-%d",
    };
    let start = zone.format(first, if is_cut { "only from %Y-%m-%d" } else { format });
    labelled_rule(&start, &zone.format(last, format), room)
}

fn labelled_rule(left: &str, right: &str, room: usize) -> Line {
    let space = |label: &str| if label.is_empty() { "" } else { " " };
    let (left, right) = (format!("{left}{}", space(left)), format!("{}{right}", space(right)));
    let line = "─".repeat(room.saturating_sub(left.len() + right.len()));
    vec![Tone::Quiet.of(left), Tone::Faint.of(line), Tone::Quiet.of(right)]
}
