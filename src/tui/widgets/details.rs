//! The lines of a side panel, which tells more of the selected row than columns could.

use std::cmp::Reverse;

use super::lines::{cut, spaces};
use crate::model::money::Usd;
use crate::present::currency::Currency;
use crate::present::groups::Group;
use crate::present::kinds::{self, Kind};
use crate::present::layout::grid;
use crate::present::{self, Cell, Line, Tone, spell};
use crate::tally::query::{By, GroupKey, Row};
use crate::tally::snapshot::sum::Sum;
use crate::tui::context::Context;

const LABEL_WIDTH: usize = 10;
/// Of a row's models, projects and the like.
const PARTS_SHOWN: usize = 5;

/// `project   shop`
pub fn fact(label: &str, value: &[Cell]) -> Line {
    [&[Tone::Quiet.of(format!("{label:LABEL_WIDTH$}"))], value].concat()
}

/// Lines under a heading, after an empty line. Nothing if there are none.
pub fn section(heading: &str, lines: Vec<Line>) -> Vec<Line> {
    if lines.is_empty() { lines } else { [vec![Line::new(), vec![Tone::Strong.of(heading)]], lines].concat() }
}

/// What a sum came to.
pub fn amounts(sum: &Sum, currency: Currency) -> Vec<Line> {
    let counts = format!("{} in {}", spell::compact(sum.tokens.total()), spell::counted(sum.messages, "call"));
    let mut lines = vec![fact("cost", &[present::cost(sum, currency)]), fact("tokens", &[Tone::Plain.of(counts)])];
    if let Some(cost) = sum.unlogged.known_cost().filter(|&cost| cost > Usd::ZERO) {
        lines.push(fact("besides", &[Tone::Plain.of(currency.cents(cost)), Tone::Quiet.of(" that no log line shows")]));
    }
    lines
}

/// Rows of cells, each followed by a bar for its share of something.
pub fn with_bars(columns: &[(u8, bool)], rows: Vec<(Vec<Cell>, f64)>, room: usize) -> Vec<Line> {
    let bar_width = (room / 5).min(16);
    let (cells, shares): (Vec<Vec<Cell>>, Vec<f64>) = rows.into_iter().unzip();
    let lines = grid(columns, &cells, room.saturating_sub(bar_width + 2));
    let with_bar =
        |(line, share): (Line, f64)| [line, vec![spaces(2), Tone::Cost.of(spell::bar(share, bar_width))]].concat();
    lines.into_iter().zip(shares).map(with_bar).map(|line| cut(&line, room)).collect()
}

/// A sum by kind of token.
pub fn by_kind(sum: &Sum, currency: Currency, room: usize) -> Vec<Line> {
    let mut kinds = Vec::from(kinds::of(sum));
    kinds.extend((sum.cost.searches > Usd::ZERO).then(|| Kind {
        name: "web searches",
        count: String::new(),
        cost: sum.cost.searches,
    }));
    kinds.sort_by_key(|kind| Reverse(kind.cost));
    let row = |kind: Kind| {
        let cost = if sum.has_listed_usage() { currency.cents(kind.cost) } else { String::new() };
        (vec![Tone::Plain.of(kind.name), Tone::Quiet.of(kind.count), Tone::Plain.of(cost)], share(kind.cost, sum))
    };
    with_bars(&[(0, false), (1, true), (0, true)], kinds.into_iter().map(row).collect(), room)
}

/// The costliest parts of a row under another grouping.
pub fn parts(cx: &Context, row: &Row, by: By, room: usize) -> Vec<Line> {
    let mut parts = row.split(cx.snapshot, by);
    parts.sort_by_key(|part| Reverse(part.sum.usd()));
    let line = |part: &Row| {
        let name = match &part.key {
            GroupKey::Model(id) => spell::short_model(id),
            _ => Group { snapshot: cx.snapshot, row: part, now: cx.now }.name(),
        };
        (vec![Tone::Plain.of(name), present::cost(&part.sum, cx.currency())], share(part.sum.usd(), &row.sum))
    };
    let mut lines = with_bars(&[(0, false), (0, true)], parts.iter().take(PARTS_SHOWN).map(line).collect(), room);
    if parts.len() > PARTS_SHOWN {
        lines.push(vec![Tone::Quiet.of(format!("and {} more", parts.len() - PARTS_SHOWN))]);
    }
    lines
}

fn share(part: Usd, whole: &Sum) -> f64 {
    part.dollars() / whole.usd().dollars().max(f64::MIN_POSITIVE)
}
