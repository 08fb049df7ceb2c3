//! The audit in words and bars.

use super::currency::{Currency, Precision};
use super::field::Importance::{Essential, High, Low, Medium, VeryHigh};
use super::field::{Field, FieldContext, Fields, Figures, Value, sums};
use super::groups::{self, GroupKind};
use super::{Amount, Cell, Line, Tone, at_least, layout, wrap};
use crate::model::message::Tokens;
use crate::model::money::Usd;
use crate::present::spell;
use crate::tally::query::audit::Audit;
use crate::tally::query::{By, Row};
use crate::tally::snapshot::Health;
use crate::tally::snapshot::sum::{Part, Sum};

/// Of a row that is one model.
pub fn fields(cx: &FieldContext) -> Fields<Row> {
    Fields::new([groups::key(GroupKind::By(By::Model))])
        .and(sums::counts(cx))
        .only_on_request(&["input", "cache_read", "cache_write", "tokens", "cost_usd"])
        .change("messages", |field| field.importance(Low))
        .change("output", |field| field.importance(High))
        .and([
            Field::of_sum_shown(
                "undercounted_messages",
                "UNDERCOUNTED",
                |it, _| Value::Count(it.sum.undercounted.messages),
                |it, _| if_undercounted(it, spell::grouped(it.sum.undercounted.messages)),
            )
            .importance(Medium),
            missed_output().importance(Essential),
            Field::of_sum("missed_share", "MISSED SHARE", |it, _| {
                Value::share(it.sum.undercounted.tokens, it.sum.tokens.output)
            }),
            Field::of_sum_shown(
                "missed_cost_usd",
                "MISSED COST",
                |it, _| Value::Amount(Amount::of(it.sum, it.sum.undercount_cost)),
                |it, cx| {
                    let missed = Amount::of(it.sum, it.sum.undercount_cost);
                    if_undercounted(it, missed.cell(cx.currency, Precision::Cents).text)
                },
            )
            .importance(VeryHigh),
            Field::of_sum("every_line_cost_usd", "EVERY-LINE COST", |it, _| {
                Value::Amount(Amount::of(it.sum, it.sum.every_line_cost))
            }),
            Field::of_sum("first_line_cost_usd", "FIRST-LINE COST", |it, _| {
                Value::Amount(Amount::of(it.sum, it.sum.first_line_cost))
            }),
            Field::of_sum("unfinished_messages", "UNFINISHED", |it, _| Value::Count(it.sum.unfinished_messages)),
        ])
        .and(sums::frame())
        .and(sums::doubts())
        .and(sums::closing(cx))
}

/// The output that first lines miss.
pub fn missed_output() -> Field<Row> {
    Field::of_sum_shown(
        "missed_output",
        "MISSED",
        |it, _| Value::Tokens(it.sum.undercounted.tokens),
        |it, cx| {
            let missed = it.sum.undercounted.tokens;
            if_undercounted(it, format!("{} {:>4}", cx.tokens(missed), spell::share(missed, it.sum.tokens.output)))
        },
    )
}

fn if_undercounted(figures: Figures, text: String) -> Cell {
    if figures.sum.undercounted.messages > 0 { Tone::Undercount.of(text) } else { Tone::Quiet.of("-") }
}

pub struct Way {
    key: &'static str,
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

/// What the audit found, the most telling first.
pub fn findings(sum: &Sum, currency: Currency) -> Vec<String> {
    let cost = |usd| at_least(sum, usd, currency);
    let too_high = match ratio(sum.every_line.total(), sum.tokens.total()) {
        Some(ratio) if sum.every_line.total() > sum.tokens.total() => format!(
            "Adding up every line would give {ratio:.2}× the tokens, and {} instead of {}.",
            cost(sum.every_line_cost),
            cost(sum.usd())
        ),
        _ => "Adding up every line would count nothing twice.".into(),
    };
    let too_low = match sum.undercounted.tokens {
        0 => "Keeping each message's first line would miss no output.".into(),
        missed => format!(
            "Keeping each message's first line would miss {} of the output, worth {}.",
            spell::share(missed, sum.tokens.output),
            cost(sum.undercount_cost)
        ),
    };
    vec![too_high, too_low, format!("{}.", headline(sum))]
}

/// Their titles and ranks. All but the first hold numbers.
pub const COMPARISON_COLUMNS: [(&str, u8); 8] = [
    ("COUNTING", 0),
    ("UNCACHED", 4),
    ("OUTPUT", 2),
    ("C.READ", 4),
    ("C.WRITE", 4),
    ("TOKENS", 1),
    ("RATIO", 3),
    ("COST", 0),
];

pub fn comparison_rows(sum: &Sum, number: fn(u64) -> String, currency: Currency) -> [Vec<Cell>; 3] {
    ways(sum).map(|way| {
        let mut texts = vec![way.label.into()];
        texts.extend(way.tokens.kinds().map(number));
        texts.push(number(way.tokens.total()));
        texts.push(times(way.tokens.total(), sum.tokens.total()));
        texts.push(Amount::of(sum, way.cost).cell(currency, Precision::Cents).text);
        let tone = if way.key == "once" { Tone::Strong } else { Tone::Plain };
        texts.into_iter().map(|text| tone.of(text)).collect()
    })
}

/// The three ways side by side, by kind of token.
pub fn comparison(sum: &Sum, width: usize, currency: Currency) -> Vec<Line> {
    let mut rows = vec![COMPARISON_COLUMNS.map(|(title, _)| Tone::Strong.of(title)).to_vec()];
    rows.extend(comparison_rows(sum, if width >= 110 { spell::grouped } else { spell::compact }, currency));
    let kinds: Vec<_> = COMPARISON_COLUMNS.iter().enumerate().map(|(place, &(_, rank))| (rank, place > 0)).collect();
    layout::grid(&kinds, &rows, width)
}

/// `2.49×`
fn times(count: u64, true_count: u64) -> String {
    ratio(count, true_count).map_or("-".into(), |ratio| format!("{ratio:.2}×"))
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
                Tone::Plain.of(times(count, measure(sum.tokens))),
                tone.of(spell::bar(count as f64 / longest as f64, width.saturating_sub(29).min(70))),
            ]);
        }
    }
    layout::grid(&[(0, false), (0, false), (0, true), (0, false)], &rows, width)
}

fn part(part: Part) -> String {
    format!("{} tokens in {}", spell::grouped(part.tokens), spell::counted(part.messages, "message"))
}

/// What the totals cannot include, and what cost nothing, each under its title.
pub fn remark_sections(audit: &Audit, health: &Health, currency: Currency) -> [(&'static str, Vec<String>); 2] {
    let (sum, unlogged) = (&audit.totals, audit.unlogged);
    let mut unseen = vec![
        format!(
            "{} never got a final count, so the output is a lower bound",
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
            "the agents' own totals for {} exceed their logged messages ({}) by {} and {} tokens",
            spell::counted(unlogged.sessions, "session"),
            currency.cents(unlogged.logged_cost),
            currency.cents(unlogged.extra_cost),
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
    [("What the logs cannot show (nothing is added for it)", unseen), ("Usage that cost nothing", zero_cost)]
}

pub fn remarks(audit: &Audit, health: &Health, currency: Currency, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for (title, sentences) in remark_sections(audit, health, currency) {
        lines.extend(wrap(title, Tone::Strong, 0, width));
        lines.extend(sentences.iter().flat_map(|sentence| wrap(sentence, Tone::Plain, 2, width)));
    }
    lines
}
