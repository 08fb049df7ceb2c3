//! The fields that a sum gives to every kind of row, and to the totals.

use super::Importance::{Essential, Lowest, Medium, VeryHigh, VeryLow};
use super::{Audience, Field, FieldContext, Fields, Value, Width};
use crate::model::calendar::SECOND_MS;
use crate::model::money::Usd;
use crate::present::currency::Currency;
use crate::present::{Amount, Tone, change, chart_tone, cost, kinds};
use crate::tally::query::subscriptions::Worth;
use crate::tally::snapshot::sum::Sum;

/// All the numbers of a row, or of the totals.
#[derive(Clone, Copy)]
pub struct Figures<'a> {
    pub sum: &'a Sum,
    /// What the same row came to in the period before, if it had usage then.
    pub earlier: Option<&'a Sum>,
    /// What it would have cost on another model.
    pub cost_as: Option<Usd>,
    pub worth: Option<&'a Worth>,
    /// Its share of one window of a limit.
    pub limit_points: Option<f64>,
}

impl<'a> Figures<'a> {
    pub fn of(sum: &'a Sum) -> Self {
        Self { sum, earlier: None, cost_as: None, worth: None, limit_points: None }
    }

    fn earlier(self) -> Sum {
        self.earlier.copied().unwrap_or_default()
    }
}

/// A row that adds up calls.
pub trait Summed {
    fn figures(&self) -> Figures<'_>;
}

impl Summed for Sum {
    fn figures(&self) -> Figures<'_> {
        Figures::of(self)
    }
}

/// Those of the totals of a report whose rows are no sums.
pub fn all(cx: &FieldContext) -> Fields<Sum> {
    Fields::new(counts(cx)).and(doubts()).and(closing(cx))
}

/// They follow a row's key.
pub fn counts<R: Summed>(cx: &FieldContext) -> Vec<Field<R>> {
    let mut fields = vec![
        Field::of_sum("messages", "CALLS", |it, _| Value::Count(it.sum.messages)).importance(VeryLow),
        Field::of_sum("lines", "LINES", |it, _| Value::Count(it.sum.lines)),
        Field::of_sum("input", "UNCACHED", |it, _| Value::Tokens(it.sum.tokens.input)).importance(Lowest),
        Field::of_sum_shown(
            "output",
            "OUTPUT",
            |it, _| Value::Tokens(it.sum.tokens.output),
            |it, cx| Tone::Plain.of(kinds::output(it.sum, |count| cx.tokens(count))),
        )
        .importance(Medium),
        Field::of_sum("cache_read", "C.READ", |it, _| Value::Tokens(it.sum.tokens.cache_read)).importance(Lowest),
        Field::of_sum("cache_write", "C.WRITE", |it, _| Value::Tokens(it.sum.tokens.cache_write)).importance(Lowest),
        Field::of_sum_shown(
            "tokens",
            "TOKENS",
            |it, _| Value::Tokens(it.sum.tokens.total()),
            |it, cx| {
                let tone = if it.sum.has_listed_usage() { Tone::Plain } else { chart_tone(it.sum) };
                tone.of(cx.tokens(it.sum.tokens.total()))
            },
        )
        .importance(VeryHigh),
        Field::of_sum("first_line_output", "FIRST-LINE OUTPUT", |it, _| Value::Tokens(it.sum.first_line.output)),
        Field::of_sum("every_line_tokens", "EVERY-LINE TOKENS", |it, _| Value::Tokens(it.sum.every_line.total())),
        Field::of_sum("cost_usd", "COST", |it, _| Value::Amount(Amount::cost_of(it.sum))).importance(Essential),
        Field::of_sum("pricing", "PRICING", |it, _| Value::text(it.sum.pricing().name())).width(Width::Whole),
        Field::of_sum("unpriced_messages", "UNPRICED CALLS", |it, _| Value::Count(it.sum.unpriced.messages)),
    ];
    if cx.price_as.is_some() {
        fields.push(cost_as().importance(Essential));
    }
    if cx.compares {
        fields.extend(comparison());
    }
    fields
}

pub fn cost_as<R: Summed>() -> Field<R> {
    Field::of_sum("cost_as_usd", "WOULD COST", |it, _| it.cost_as.map(Value::usd).into())
}

fn comparison<R: Summed>() -> [Field<R>; 3] {
    [
        Field::of_sum("previous_cost_usd", "BEFORE", |it, _| Value::Amount(Amount::cost_of(&it.earlier())))
            .importance(VeryHigh),
        Field::of_sum("previous_tokens", "TOKENS BEFORE", |it, _| Value::Tokens(it.earlier().tokens.total())),
        Field::of_sum_shown(
            "change_usd",
            "CHANGE",
            |it, _| change::difference(it.sum, &it.earlier()).map(Value::Dollars).into(),
            |it, cx| change::cell(it.sum, &it.earlier(), cx.currency),
        )
        .importance(Essential),
    ]
}

/// The moment and the dates, which every report states because logs keep moving. CSV has no place for them but its rows.
pub fn frame<R>() -> [Field<R>; 4] {
    [
        Field::new("snapshot_at", "AS OF", |_, cx| Value::Time(cx.snapshot.taken_at.floor(SECOND_MS))),
        Field::new("since", "SINCE", |_, cx| cx.window.spelled_since().map(Value::text).into()),
        Field::new("until", "UNTIL", |_, cx| cx.window.spelled_until().map(Value::text).into()),
        Field::new("timezone", "ZONE", |_, cx| Value::text(cx.snapshot.zone.name())),
    ]
    .map(|field| field.audience(Audience::Csv).width(Width::Whole))
}

/// What the counts leave out or only estimate.
pub fn doubts<R: Summed>() -> [Field<R>; 3] {
    [
        Field::of_sum("unlogged_tokens", "UNLOGGED TOKENS", |it, _| {
            it.sum.unlogged.known_tokens().map(Value::Tokens).into()
        }),
        Field::of_sum("unlogged_usd", "UNLOGGED", |it, _| it.sum.unlogged.known_cost().map(Value::usd).into()),
        Field::of_sum("estimated_messages", "ESTIMATED CALLS", |it, _| Value::Count(it.sum.estimated_messages)),
    ]
}

/// They end a row.
pub fn closing<R: Summed>(cx: &FieldContext) -> Vec<Field<R>> {
    let mut fields = Vec::new();
    if cx.currency != Currency::Dollars {
        fields.push(Field::of_sum_shown(
            "cost",
            "COST",
            |it, cx| converted(Amount::cost_of(it.sum), cx),
            |it, cx| cost(it.sum, cx.currency),
        ));
        fields.push(Field::of_sum("currency", "CURRENCY", |_, cx| currency_code(cx)).width(Width::Whole));
    }
    fields.push(Field::of_sum("cache_hit_rate", "CACHE HITS", |it, _| cache_hit_rate(it.sum)));
    fields
}

/// How much of the context that was sent came from a cache.
pub fn cache_hit_rate(sum: &Sum) -> Value<'static> {
    Value::share(sum.tokens.cache_read, sum.tokens.prompt())
}

/// The value of `cost`. Its field needs a cell of its own, or the amount would be converted twice.
pub fn converted(amount: Amount, cx: &FieldContext) -> Value<'static> {
    Value::Amount(Amount { usd: cx.currency.convert(amount.usd), ..amount })
}

pub fn currency_code(cx: &FieldContext) -> Value<'static> {
    Value::text(cx.currency.code().to_owned())
}
