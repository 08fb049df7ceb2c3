//! Ways to arrange lines of text.

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::model::calendar::{DAY_MS, Timestamp, Zone};
use crate::present::layout::width;
use crate::present::{Cell, Line, Tone, spell};

/// Ends a line in `…` where it is too long.
pub fn cut(line: &[Cell], room: usize) -> Line {
    if width(line) <= room {
        return line.to_vec();
    }
    let (mut kept, mut left) = (Line::new(), room);
    for cell in line {
        if cell.text.width() >= left {
            let start = cell.text.unicode_truncate(left.saturating_sub(1)).0.trim_end();
            kept.extend((left > 0).then(|| cell.tone.of(format!("{start}…"))));
            break;
        }
        left -= cell.text.width();
        kept.push(cell.clone());
    }
    kept
}

pub fn spaces(count: usize) -> Cell {
    Tone::Plain.of(" ".repeat(count))
}

/// Fills a line up to a width.
pub fn padded(line: &[Cell], room: usize) -> Line {
    let mut line = cut(line, room);
    line.push(spaces(room.saturating_sub(width(&line))));
    line
}

/// One part on the left, cut if need be, and the other on the right.
pub fn spread(left: &[Cell], right: &[Cell], room: usize) -> Line {
    match room.checked_sub(width(right) + 2) {
        Some(rest) if !right.is_empty() => [padded(left, rest), vec![spaces(2)], right.to_vec()].concat(),
        _ => left.to_vec(),
    }
}

/// `today $41.20`
pub fn labelled(label: &str, value: Cell) -> Line {
    vec![Tone::Quiet.of(format!("{label} ")), value]
}

/// `━━━━╸───`
pub fn gauge(share: f64, room: usize, tone: Tone) -> Line {
    let filled = spell::bar(share, room);
    let track = "─".repeat(room - filled.chars().count());
    vec![tone.of(filled), Tone::Faint.of(track)]
}

/// The start and the end of a span of time, as briefly as tells them apart.
pub fn ends(zone: &Zone, (first, last): (Timestamp, Timestamp)) -> [String; 2] {
    let format = match last.millis_since(first) / DAY_MS {
        _ if zone.day(first) == zone.day(last) => "%H:%M",
        0 => "%a %H:%M",
        1..300 => "%b %-d",
        _ => "%b %Y",
    };
    [first, last].map(|at| zone.format(at, format))
}

/// `Tue Jan 5, 15:45–16:34`
pub fn when(zone: &Zone, (first, last): (Timestamp, Timestamp), now: Timestamp) -> String {
    let is_recent = now.millis_since(first).abs() < 300 * DAY_MS;
    let start = zone.format(first, if is_recent { "%a %b %-d, %H:%M" } else { "%b %-d %Y, %H:%M" });
    match zone.day(first) == zone.day(last) {
        true => format!("{start}–{}", zone.format(last, "%H:%M")),
        false => format!("{start} – {}", zone.format(last, "%a %b %-d, %H:%M")),
    }
}

/// Text with the first place marked where a search's word occurs. It starts shortly before that, if it would be far in.
pub fn found_in(text: &str, words: &[String]) -> Line {
    const LEAD_BYTES: usize = 16;
    const TAIL_BYTES: usize = 400;
    let starts = |word: &String| {
        let is_here = |&(start, _): &(usize, char)| {
            let mut rest = text[start..].chars().flat_map(char::to_lowercase);
            word.chars().all(|letter| rest.next() == Some(letter))
        };
        text.char_indices().find(is_here).map(|(start, _)| (start, text.ceil_char_boundary(start + word.len())))
    };
    let Some((start, end)) = words.iter().filter_map(starts).min() else { return vec![Tone::Plain.of(text)] };
    let lead = &text[text.floor_char_boundary(start.saturating_sub(LEAD_BYTES))..start];
    let before = match lead.len() < start {
        true => format!("…{}", lead.split_once(' ').map_or(lead, |(_, whole_words)| whole_words)),
        false => lead.into(),
    };
    vec![
        Tone::Plain.of(before),
        Tone::Match.of(&text[start..end]),
        Tone::Plain.of(&text[end..text.floor_char_boundary(end + TAIL_BYTES)]),
    ]
}
