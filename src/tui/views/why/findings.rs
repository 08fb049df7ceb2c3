//! The top of Why: how the cost has moved, and what to change.

use ratatui::layout::Rect;

use super::question::Answer;
use crate::present::findings::{self, Advice};
use crate::present::layout::width;
use crate::present::{Cell, Line, Tone, spell, wrap};
use crate::tally::snapshot::Snapshot;
use crate::tui::context::Context;
use crate::tui::widgets::canvas::{Canvas, Panel, Split};
use crate::tui::widgets::lines::{spaces, spread};

/// The table below keeps room for so many rows.
const LEAST_TABLE_ROWS: usize = 3;
const INDENT: usize = 3;

/// How much is said of one finding.
#[derive(Clone, Copy)]
struct Detail {
    is_sentence_whole: bool,
    /// The most for what to do.
    action_lines: usize,
}

const ONE_LINE: Detail = Detail { is_sentence_whole: false, action_lines: 0 };
const SENTENCE: Detail = Detail { is_sentence_whole: true, action_lines: 0 };
const USUAL: Detail = Detail { action_lines: 2, ..SENTENCE };

/// The details of the finding in focus and of the others, tried in turn until they fit.
const DETAILS: [(Detail, Detail); 6] = [
    (Detail { action_lines: 8, ..USUAL }, USUAL),
    (USUAL, USUAL),
    (USUAL, SENTENCE),
    (USUAL, ONE_LINE),
    (Detail { action_lines: 1, ..USUAL }, ONE_LINE),
    (SENTENCE, ONE_LINE),
];

/// Takes the room that it needs off the top of the area. `cursor` counts findings first, and then the table's rows.
pub fn draw(cx: &Context, canvas: &mut Canvas, area: &mut Rect, snapshot: &Snapshot, answer: &Answer, cursor: usize) {
    let room = canvas.room(*area);
    let mut spare =
        usize::from(area.height).saturating_sub(canvas.panel_height(LEAST_TABLE_ROWS) + canvas.panel_height(0));
    let change = change_lines(cx, answer, room + 2, spare.saturating_sub(answer.findings.len() + 3));
    spare -= change.len();
    let mut top = area.take_top(change.len());
    top.take_left(1);
    canvas.lines(top, &change);

    let nothing = findings::nothing_to_gain(&answer.profile, &answer.findings);
    let nothing = nothing.map_or_default(|sentence| wrap(&sentence, Tone::Quiet, 0, room));
    let advice: Vec<_> = answer.findings.iter().map(|one| Advice::of(one, snapshot, cx.currency())).collect();
    // The panel keeps its height once the cursor has gone on into the table.
    let focus = cursor.min(advice.len().saturating_sub(1));
    let blocks = |(of_focus, of_others)| -> Vec<Vec<Line>> {
        let block = |(place, advice)| {
            let sessions = answer.findings[place as usize].sessions.len();
            lines(place + 1, advice, sessions, if place as usize == focus { of_focus } else { of_others }, room)
        };
        (0u8..).zip(&advice).map(block).collect()
    };
    let height = |blocks: &[Vec<Line>]| blocks.iter().map(Vec::len).sum::<usize>() + nothing.len();
    let fitting = DETAILS.into_iter().map(blocks).find(|blocks| height(blocks) <= spare);
    let blocks = fitting.unwrap_or_else(|| blocks((ONE_LINE, ONE_LINE)));
    if height(&blocks) == 0 {
        return;
    }
    let place = area.take_top(canvas.panel_height(height(&blocks).min(spare.max(blocks.len()))));
    let mut inside = canvas.frame(place, &Panel::new("Findings"));
    for (index, block) in blocks.iter().enumerate() {
        for (line, row) in block.iter().zip(inside.take_top(block.len()).rows()) {
            canvas.row(row, line, index, index == cursor);
        }
    }
    canvas.lines(inside, &nothing);
}

/// At most so many lines, of which the mean call gives way first.
fn change_lines(cx: &Context, answer: &Answer, room: usize, height: usize) -> Vec<Line> {
    let Some(effects) = answer.effects.as_ref().filter(|effects| effects.before.calls > 0) else { return Vec::new() };
    let mut lines = vec![Line::new()];
    for phrase in findings::effect_phrases(effects, cx.currency()) {
        if lines.last().is_some_and(|last| width(last) + width(&phrase) > room) {
            lines.push(Line::new());
        }
        lines.last_mut().into_iter().for_each(|last| last.extend_from_slice(&phrase));
    }
    let per_call = findings::per_call_sentence(effects, cx.currency()).filter(|_| height > lines.len() + 5);
    lines.extend(per_call.map_or_default(|sentence| wrap(&sentence, Tone::Quiet, 0, room)));
    lines.truncate(height.div_ceil(3));
    lines
}

fn lines(number: u8, advice: &Advice, sessions: usize, detail: Detail, room: usize) -> Vec<Line> {
    let worth = [if advice.is_past { Tone::Warning } else { Tone::Free }.of(&advice.worth)];
    let indented = |line: &[Cell]| [&[spaces(INDENT)], line].concat();
    // Only the first line shares its room with the saving.
    let beside_worth = wrap(&advice.text, Tone::Strong, 0, room.saturating_sub(INDENT + width(&worth) + 2));
    let start = if detail.is_sentence_whole { &beside_worth[0][0].text } else { &advice.text };
    let mut lines = vec![spread(&[Tone::Quiet.of(format!("{number:<INDENT$}")), Tone::Strong.of(start)], &worth, room)];
    if let Some(rest) = advice.text.strip_prefix(start).filter(|rest| !rest.is_empty()) {
        lines.extend(
            wrap(rest.trim_start(), Tone::Strong, 0, room.saturating_sub(INDENT)).iter().map(|line| indented(line)),
        );
    }
    let most = detail.action_lines;
    if most == 0 {
        return lines;
    }

    let (step, action_room) = (Tone::Plain.of(format!("{} ", advice.step)), room.saturating_sub(INDENT));
    let mut action = match &advice.setting {
        Some(setting) if width(&[step.clone(), Tone::Plain.of(setting)]) <= action_room => {
            vec![vec![step, Tone::Accent.of(setting)]]
        }
        setting => {
            let setting = setting.as_deref().map_or_default(|setting| wrap(setting, Tone::Accent, 0, action_room));
            [wrap(&advice.step, Tone::Plain, 0, action_room), setting].concat()
        }
    };
    if let (1, 2.., Some(setting)) = (most, action.len(), &advice.setting) {
        action = vec![vec![Tone::Accent.of(setting)]];
    } else if action.len() > most {
        // The last line that is shown then ends in `…`.
        let rest = action.split_off(most - 1).join(&spaces(1));
        action.push(rest);
    }
    lines.extend(action.iter().map(|line| indented(line)));
    let count = [Tone::Quiet.of(spell::counted(sessions as u64, "session"))];
    match (&advice.of_limit, lines.last_mut()) {
        (Some((_, words)), _) if most > USUAL.action_lines => {
            lines.push(indented(&[Tone::Quiet.of(format!("That is {words}, in {}.", count[0].text))]))
        }
        (_, Some(last)) if width(last) + width(&count) + 2 <= room => *last = spread(last, &count, room),
        _ => {}
    }
    lines
}
