//! The fields of a comparison with a bill.

use super::Pair;
use crate::model::calendar::Day;
use crate::present::Amount;
use crate::present::field::{Field, Fields, Value, sums};
use crate::report::bill::Unit;

pub(super) struct Row {
    /// `None` for a total.
    pub day: Option<Day>,
    pub pair: Pair,
}

type Own = Field<Row>;

/// Those that totals lack.
pub(super) const NAMES: [&str; 4] = ["key", "date", "model", "side"];

impl Row {
    fn date(&self) -> String {
        self.day.map_or_default(|day| day.to_string())
    }

    /// Null where the logged usage has no price.
    fn gap(&self, dollars: f64) -> Value<'static> {
        Amount::cost_of(&self.pair.sides().0).known().map(|_| Value::Dollars(dollars)).into()
    }
}

pub(super) fn fields(unit: Unit) -> Fields<Row> {
    let (compared, unexplained) = match unit {
        Unit::Dollars => in_dollars(),
        Unit::Tokens => in_tokens(),
    };
    Fields::new([
        Own::new("key", "KEY", |row, _| match &row.pair.model {
            Some(model) => Value::text(format!("{} {model}", row.date())),
            None => Value::text(row.date()),
        }),
        Own::new("date", "DAY", |row, _| Value::text(row.date())),
        Own::new("model", "MODEL", |row, _| row.pair.model.clone().map(Value::text).into()),
        Own::new("side", "SIDE", |row, _| Value::text(row.pair.side().name())),
    ])
    .and(compared)
    .and([
        Own::new("messages", "CALLS", |row, _| Value::Count(row.pair.sides().0.messages)),
        Own::new("unpriced_messages", "UNPRICED CALLS", |row, _| Value::Count(row.pair.sides().0.unpriced.messages)),
    ])
    .and(sums::frame())
    .and([
        Own::new("unlogged_tokens", "UNLOGGED TOKENS", |row, _| {
            row.pair.known.unlogged.known_tokens().map(Value::Tokens).into()
        }),
        Own::new("unlogged_usd", "UNLOGGED", |row, _| row.pair.known.unlogged.known_cost().map(Value::usd).into()),
        unexplained,
        Own::new("cache_hit_rate", "CACHE HITS", |row, _| sums::cache_hit_rate(&row.pair.sides().0)),
    ])
}

fn in_dollars() -> (Vec<Own>, Own) {
    let compared = vec![
        Own::new("logged_usd", "LOGGED", |row, _| Value::Amount(Amount::cost_of(&row.pair.sides().0))),
        Own::new("billed_usd", "BILLED", |row, _| Value::Dollars(row.pair.sides().1.dollars)),
        Own::new("difference_usd", "DIFFERENCE", |row, _| row.gap(row.pair.dollar_gap())),
    ];
    (compared, Own::new("unexplained_usd", "UNEXPLAINED", |row, _| row.gap(row.pair.unexplained_dollars())))
}

fn in_tokens() -> (Vec<Own>, Own) {
    let compared = vec![
        Own::new("logged_tokens", "LOGGED", |row, _| Value::Tokens(row.pair.sides().0.tokens.total())),
        Own::new("billed_tokens", "BILLED", |row, _| Value::Tokens(row.pair.sides().1.tokens.total())),
        Own::new("difference_tokens", "DIFFERENCE", |row, _| Value::Difference(row.pair.token_gap())),
        Own::new("logged_input", "LOGGED UNCACHED", |row, _| Value::Tokens(row.pair.sides().0.tokens.input)),
        Own::new("billed_input", "BILLED UNCACHED", |row, _| Value::Tokens(row.pair.sides().1.tokens.input)),
        Own::new("logged_output", "LOGGED OUTPUT", |row, _| Value::Tokens(row.pair.sides().0.tokens.output)),
        Own::new("billed_output", "BILLED OUTPUT", |row, _| Value::Tokens(row.pair.sides().1.tokens.output)),
        Own::new("logged_cache_read", "LOGGED C.READ", |row, _| Value::Tokens(row.pair.sides().0.tokens.cache_read)),
        Own::new("billed_cache_read", "BILLED C.READ", |row, _| Value::Tokens(row.pair.sides().1.tokens.cache_read)),
        Own::new("logged_cache_write", "LOGGED C.WRITE", |row, _| Value::Tokens(row.pair.sides().0.tokens.cache_write)),
        Own::new("billed_cache_write", "BILLED C.WRITE", |row, _| Value::Tokens(row.pair.sides().1.tokens.cache_write)),
    ];
    (compared, Own::new("unexplained_tokens", "UNEXPLAINED", |row, _| Value::Difference(row.pair.unexplained_tokens())))
}
