//! A comparison with a bill as JSON and CSV.

use serde::Serialize;

use super::Pair;
use crate::model::calendar::Day;
use crate::report::amounts::priced;
use crate::report::bill::Unit;
use crate::report::data::Dollars;

#[derive(Serialize)]
pub(super) struct Head {
    pub note: &'static str,
    pub totals: Amounts,
    pub logs_only: Amounts,
    pub bill_only: Amounts,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    key: String,
    date: String,
    model: Option<&'a str>,
    side: &'static str,
    #[serde(flatten)]
    amounts: Amounts,
}

impl<'a> Row<'a> {
    pub fn of(day: Day, pair: &'a Pair, unit: Unit) -> Self {
        let model = pair.model.as_deref();
        Self {
            key: model.map_or_else(|| day.to_string(), |model| format!("{day} {model}")),
            date: day.to_string(),
            model,
            side: pair.side().name(),
            amounts: Amounts::of(pair, unit),
        }
    }

    pub fn blank(unit: Unit) -> Self {
        let amounts = Amounts::of(&Pair::default(), unit);
        Self { key: String::new(), date: String::new(), model: None, side: "", amounts }
    }
}

#[derive(Serialize)]
pub(super) struct Amounts {
    #[serde(flatten)]
    compared: Compared,
    messages: u64,
    unpriced_messages: u64,
    unlogged_tokens: Option<u64>,
    unlogged_usd: Option<Dollars>,
}

/// In the unit of the bill.
#[derive(Serialize)]
#[serde(untagged)]
enum Compared {
    Dollars {
        logged_usd: Option<Dollars>,
        billed_usd: f64,
        difference_usd: Option<f64>,
        unexplained_usd: Option<f64>,
    },
    Tokens {
        logged_tokens: u64,
        billed_tokens: u64,
        difference_tokens: i128,
        logged_input: u64,
        billed_input: u64,
        logged_output: u64,
        billed_output: u64,
        logged_cache_read: u64,
        billed_cache_read: u64,
        logged_cache_write: u64,
        billed_cache_write: u64,
        unexplained_tokens: i128,
    },
}

impl Amounts {
    pub fn of(pair: &Pair, unit: Unit) -> Self {
        let (logged, billed) = pair.sides();
        let logged_usd = priced(&logged, logged.usd());
        let compared = match unit {
            Unit::Dollars => Compared::Dollars {
                logged_usd,
                billed_usd: billed.dollars,
                difference_usd: logged_usd.map(|_| pair.dollar_gap()),
                unexplained_usd: logged_usd.map(|_| pair.unexplained_dollars()),
            },
            Unit::Tokens => Compared::Tokens {
                logged_tokens: logged.tokens.total(),
                billed_tokens: billed.tokens.total(),
                difference_tokens: pair.token_gap(),
                logged_input: logged.tokens.input,
                billed_input: billed.tokens.input,
                logged_output: logged.tokens.output,
                billed_output: billed.tokens.output,
                logged_cache_read: logged.tokens.cache_read,
                billed_cache_read: billed.tokens.cache_read,
                logged_cache_write: logged.tokens.cache_write,
                billed_cache_write: billed.tokens.cache_write,
                unexplained_tokens: pair.unexplained_tokens(),
            },
        };
        Self {
            compared,
            messages: logged.messages,
            unpriced_messages: logged.unpriced.messages,
            unlogged_tokens: pair.known.unlogged.known_tokens(),
            unlogged_usd: pair.known.unlogged.known_cost().map(Dollars),
        }
    }
}
