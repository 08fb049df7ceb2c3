//! The status as one JSON object.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::Status;
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::present::allowances;
use crate::present::currency::Currency;
use crate::present::groups::Group;
use crate::report::data::{self, Dollars, Shown, priced};
use crate::tally::now::limits::{Allowance, Forecast};
use crate::tally::now::states::Kind;
use crate::tally::now::{alerts, blocks};
use crate::tally::snapshot::sum::Sum;

#[derive(Serialize)]
struct Document<'a> {
    snapshot_at: Shown<Timestamp>,
    cost_usd: Option<Dollars>,
    #[serde(flatten)]
    converted: Option<Converted<'a>>,
    tokens: u64,
    unlogged_usd: Option<Dollars>,
    pricing: &'static str,
    month_cost_usd: Option<Dollars>,
    cost_per_hour_usd: Option<Dollars>,
    block: Option<Block>,
    limits: Vec<Limit<'a>>,
    budgets: Vec<Budget>,
    states: BTreeMap<&'static str, u64>,
    history_error: Option<&'a str>,
    #[serde(flatten)]
    session: Option<Session>,
}

/// The cost in the user's own currency.
#[derive(Serialize)]
struct Converted<'a> {
    cost: Option<Dollars>,
    currency: &'a str,
}

#[derive(Serialize)]
struct Block {
    cost_usd: Option<Dollars>,
    resets_at: Option<Shown<Timestamp>>,
    projected_cost_usd: Option<Dollars>,
}

#[derive(Serialize)]
struct Limit<'a> {
    agent: &'a str,
    account: Option<&'a str>,
    scope: Option<&'a str>,
    window_minutes: u32,
    used_percent: f64,
    seen_at: Shown<Timestamp>,
    resets_at: Option<Shown<Timestamp>>,
    full_at: Option<Shown<Timestamp>>,
    percent_at_reset: Option<f64>,
}

#[derive(Serialize)]
struct Budget {
    period: &'static str,
    cost_usd: Option<Dollars>,
    budget_usd: Dollars,
}

#[derive(Serialize)]
struct Session {
    model: Option<String>,
    session_cost_usd: Option<Dollars>,
    context_percent: Option<f64>,
}

impl Status<'_> {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let document = Document {
            snapshot_at: Shown(self.now.floor(SECOND_MS)),
            cost_usd: cost(&self.spent),
            converted: (self.currency != Currency::Dollars).then(|| Converted {
                cost: priced(&self.spent, self.currency.convert(self.spent.usd())),
                currency: self.currency.code(),
            }),
            tokens: self.spent.tokens.total(),
            unlogged_usd: self.spent.unlogged.known_cost().map(Dollars),
            pricing: self.spent.pricing().name(),
            month_cost_usd: cost(&self.month()),
            cost_per_hour_usd: priced(&self.rate.recent, self.rate.per_hour()),
            block: self.open_block().map(block),
            limits: self.allowances.iter().map(limit).collect(),
            budgets: self.alerts.budgets(self.snapshot, self.now).iter().map(budget).collect(),
            states: Kind::ALL.map(|kind| (kind.name(), self.count(kind))).into(),
            history_error: self.snapshot.history_error(),
            session: self.hook.map(|hook| Session {
                model: hook.model().map(|model| model.to_string()),
                session_cost_usd: self.session().as_ref().and_then(cost),
                context_percent: hook.context_percent(),
            }),
        };
        data::write_object(out, document)
    }
}

fn cost(sum: &Sum) -> Option<Dollars> {
    priced(sum, sum.usd())
}

fn block(block: Group) -> Block {
    let sum = &block.row.sum;
    let outlook = blocks::outlook(block.snapshot, block.row, block.now);
    Block {
        cost_usd: cost(sum),
        resets_at: block.block_start().map(|start| Shown(blocks::end(start))),
        projected_cost_usd: outlook.and_then(|outlook| priced(sum, outlook.cost_at_end)),
    }
}

fn limit<'a>(allowance: &Allowance<'a>) -> Limit<'a> {
    let (full_at, percent_at_reset) = match allowance.forecast {
        Some(Forecast::FullAt(at)) => (Some(Shown(at.floor(SECOND_MS))), None),
        Some(Forecast::PercentAtReset(percent)) => (None, Some(percent)),
        None => (None, None),
    };
    Limit {
        agent: allowance.agent,
        account: Some(&*allowance.window.account).filter(|account| !account.is_empty()),
        scope: Some(&*allowance.window.scope).filter(|scope| !scope.is_empty()),
        window_minutes: allowance.latest.window_minutes,
        used_percent: allowance.latest.used_percent,
        seen_at: Shown(allowance.latest.seen_at),
        resets_at: allowance.latest.resets_at.map(Shown),
        full_at,
        percent_at_reset,
    }
}

fn budget(budget: &alerts::Budget) -> Budget {
    Budget {
        period: allowances::scope_name(budget.scope),
        cost_usd: cost(&budget.spent),
        budget_usd: Dollars(budget.allowed),
    }
}
