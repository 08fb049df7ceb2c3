//! The audit in words and bars.

use super::{Cell, Column, Line, Tone, amount, layout, wrap};
use crate::model::message::Tokens;
use crate::model::money::Usd;
use crate::present::spell;
use crate::tally::By;
use crate::tally::audit::Audit;
use crate::tally::snapshot::Health;
use crate::tally::sum::{Part, Sum};

/// With their ranks.
pub const MODEL_COLUMNS: [(Column, u8); 6] = [
    (Column::name_of(By::Model), 0),
    (Column::Messages, 4),
    (Column::Undercounted, 3),
    (Column::Output, 2),
    (Column::Missed, 0),
    (Column::MissedCost, 1),
];

pub struct Way {
    /// Its name in JSON.
    pub key: &'static str,
    label: &'static str,
    pub tokens: Tokens,
    pub cost: Usd,
}

pub fn ways(sum: &Sum) -> [Way; 3] {
    [
        Way { key: "every_line", label: "every line", tokens: sum.every_line, cost: sum.every_line_cost },
        Way { key: "first_line", label: "first line", tokens: sum.first_line, cost: sum.first_line_cost },
        Way { key: "once", label: "each once", tokens: sum.tokens, cost: sum.usd() },
    ]
}

pub fn ratio(count: u64, true_count: u64) -> Option<f64> {
    (true_count > 0).then(|| count as f64 / true_count as f64)
}

pub fn repeated_lines(sum: &Sum) -> u64 {
    sum.lines.saturating_sub(sum.messages)
}

pub fn headline(sum: &Sum) -> String {
    let (lines, messages) = (spell::counted(sum.lines, "line"), spell::counted(sum.messages, "message"));
    format!("{lines} for {messages}; {} of lines repeat", spell::share(repeated_lines(sum), sum.lines))
}

/// The three ways side by side, by kind of token.
pub fn comparison(sum: &Sum, width: usize) -> Vec<Line> {
    let heads = ["COUNTING", "INPUT", "OUTPUT", "C.READ", "C.WRITE", "TOKENS", "RATIO", "COST"];
    let number = if width >= 110 { spell::grouped } else { spell::compact };
    let row = |way: Way| {
        let tone = if way.key == "once" { Tone::Strong } else { Tone::Plain };
        let counts = way.tokens.kinds().into_iter().chain([way.tokens.total()]).map(number);
        let ratio = ratio(way.tokens.total(), sum.tokens.total()).map_or("-".into(), |ratio| format!("{ratio:.2}×"));
        let texts =
            [way.label.into()].into_iter().chain(counts).chain([ratio, amount(sum, way.cost, spell::dollars).text]);
        texts.map(|text| tone.of(text)).collect()
    };
    let rows: Vec<Vec<Cell>> =
        [heads.map(|head| Tone::Strong.of(head)).into()].into_iter().chain(ways(sum).map(row)).collect();
    layout::grid(
        &[(0, false), (4, true), (2, true), (4, true), (4, true), (1, true), (3, true), (0, true)],
        &rows,
        width,
    )
}

/// Bars for all tokens, where a line sum is far too high, and for output, where first lines fall short.
pub fn bars(sum: &Sum, width: usize) -> Vec<Line> {
    let mut rows = Vec::new();
    for name in ["tokens", "output"] {
        let measure = |tokens: Tokens| if name == "output" { tokens.output } else { tokens.total() };
        let longest = ways(sum).iter().map(|way| measure(way.tokens)).max().unwrap_or(0).max(1);
        for (way, tone) in ways(sum).into_iter().zip([Tone::Warning, Tone::Undercount, Tone::Cost]) {
            let count = measure(way.tokens);
            rows.push(vec![
                Tone::Strong.of(if way.key == "every_line" { name } else { "" }),
                Tone::Plain.of(way.label),
                Tone::Plain.of(ratio(count, measure(sum.tokens)).map_or("-".into(), |ratio| format!("{ratio:.2}×"))),
                tone.of(spell::bar(count as f64 / longest as f64, width.saturating_sub(29).min(70))),
            ]);
        }
    }
    layout::grid(&[(0, false), (0, false), (0, true), (0, false)], &rows, width)
}

fn part(part: Part) -> String {
    format!("{} tokens in {}", spell::grouped(part.tokens), spell::counted(part.messages, "message"))
}

/// What the totals cannot include, and what cost nothing.
pub fn remarks(audit: &Audit, health: &Health, width: usize) -> Vec<Line> {
    let (sum, unlogged) = (&audit.totals, audit.unlogged);
    let mut unseen = vec![
        format!(
            "{} never got a final count; their output is a lower bound",
            spell::counted(sum.unfinished_messages, "message")
        ),
        format!(
            "{} skipped and {} unreadable",
            spell::counted(health.skipped_lines, "line"),
            spell::counted(health.unreadable_files as u64, "file")
        ),
        format!("{} with no known price", part(sum.unpriced)),
    ];
    if unlogged.sessions > 0 {
        unseen.push(format!(
            "Claude Code's own totals for {} exceed their logged messages ({}) by {} and {} tokens",
            spell::counted(unlogged.sessions, "session"),
            spell::dollars(unlogged.logged_cost),
            spell::dollars(unlogged.extra_cost),
            spell::grouped(unlogged.extra_tokens),
        ));
    }
    if sum.approximately_dated_messages > 0 {
        unseen.push(format!(
            "{} could not be dated exactly",
            spell::counted(sum.approximately_dated_messages, "message")
        ));
    }
    let zero_cost = vec![format!("free routes: {}", part(sum.free)), format!("local models: {}", part(sum.local))];
    let section = |(title, sentences): (&str, Vec<String>)| {
        let body = sentences.into_iter().flat_map(|sentence| wrap(&sentence, Tone::Plain, 2, width));
        [Vec::new()].into_iter().chain(wrap(title, Tone::Strong, 0, width)).chain(body).collect::<Vec<_>>()
    };
    [("What the logs cannot show (nothing is added for it)", unseen), ("Usage that cost nothing", zero_cost)]
        .into_iter()
        .flat_map(section)
        .collect()
}
