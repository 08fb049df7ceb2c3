//! What the division of a limit needs of a call, in so few bytes that weeks of calls can stay in memory.

use crate::model::calendar::Timestamp;
use crate::model::message::{Message, Tokens};
use crate::prices::rates::Rates;
use crate::prices::{Model, Price};

/// A model without a price still uses the limit. Its rate is learned, so only these proportions matter.
const STAND_IN: Tokens = Tokens { input: 3_000_000, output: 15_000_000, cache_read: 300_000, cache_write: 3_750_000 };

#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub at: Timestamp,
    /// Dollars for all but cache reads.
    pub fresh: f32,
    pub read: f32,
}

impl Charge {
    pub fn of(message: &Message, model: &Model) -> Self {
        let rates = match model.price(message) {
            Price::Listed(rates) => rates,
            _ => Rates { tokens: STAND_IN, cache_write_1h: STAND_IN.cache_write, ..Rates::default() },
        };
        let cost = rates.cost(message);
        let read = cost.tokens.cache_read;
        Self { at: message.at, fresh: cost.total().above(read).dollars() as f32, read: read.dollars() as f32 }
    }
}
