//! The logs beside a provider's export, by UTC day and model.

mod rows;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use self::rows::Row;
use super::Report;
use super::bill::{Bill, Charge, Issuer, Unit, WEB_SEARCH};
use super::data::Object;
use super::table::OwnColumn;
use crate::model::calendar::{Day, Window};
use crate::model::message::Marks;
use crate::model::money::Usd;
use crate::present::currency::Currency;
use crate::present::spell;
use crate::present::{self, Cell, Tone};
use crate::prices::{Model, names, spellings};
use crate::tally::snapshot::bundle::Bundle;
use crate::tally::snapshot::sum::{Pricing, Sum};

const CAVEAT: &str = "Logged dollars are the value at public list prices, which is not a bill. The usual reasons for a \
    gap: usage under a subscription is logged but never billed by the token; other programs, machines or people share \
    the account; agents make calls that they do not log, for titles, searches and retries; and discounts, credits or \
    taxes apply.";

const UNLOGGED_NOTE: &str = "UNLOGGED is what the agents' own totals include and no line records. UNEXPLAINED is the \
    difference without it.";

/// By day and by the bill's name for the model.
type Pairs = BTreeMap<(Day, String), Pair>;

#[derive(Default)]
struct Pair {
    logged: Option<Sum>,
    /// Both logged and unlogged usage. Only messages put a model on the logs' side, so this is kept apart.
    known: Sum,
    billed: Option<Charge>,
    /// The id in the logs, or else the name on the bill.
    model: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Both,
    LogsOnly,
    BillOnly,
}

impl Side {
    fn name(self) -> &'static str {
        match self {
            Self::Both => "both",
            Self::LogsOnly => "logs_only",
            Self::BillOnly => "bill_only",
        }
    }

    fn remark(self) -> &'static str {
        match self {
            Self::Both => "",
            Self::LogsOnly => "logs only",
            Self::BillOnly => "bill only",
        }
    }
}

impl Pair {
    fn total<'a>(pairs: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for pair in pairs {
            pair.logged.iter().for_each(|sum| total.logged.get_or_insert_default().add(sum));
            total.known.add(&pair.known);
            pair.billed.iter().for_each(|charge| total.billed.get_or_insert_default().add(*charge));
        }
        total
    }

    /// Several ids can meet one name on the bill. The first in the alphabet is shown.
    fn add_logged(&mut self, sum: &Sum, id: Option<&str>) {
        self.known.add(sum);
        if sum.messages > 0 || sum.usd() > Usd::ZERO {
            self.logged.get_or_insert_default().add(sum);
        }
        if id.is_some_and(|id| self.model.as_deref().is_none_or(|shown| id < shown)) {
            self.model = id.map(String::from);
        }
    }

    /// With zero for a missing side.
    fn sides(&self) -> (Sum, Charge) {
        (self.logged.unwrap_or_default(), self.billed.unwrap_or_default())
    }

    /// Billed minus logged.
    fn dollar_gap(&self) -> f64 {
        let (logged, billed) = self.sides();
        billed.dollars - logged.usd().dollars()
    }

    fn token_gap(&self) -> i128 {
        let (logged, billed) = self.sides();
        i128::from(billed.tokens.total()) - i128::from(logged.tokens.total())
    }

    fn unexplained_dollars(&self) -> f64 {
        self.dollar_gap() - self.known.unlogged.cost.dollars()
    }

    fn unexplained_tokens(&self) -> i128 {
        self.token_gap() - i128::from(self.known.unlogged.tokens)
    }

    fn side(&self) -> Side {
        match (&self.logged, &self.billed) {
            (Some(_), Some(_)) => Side::Both,
            (None, Some(_)) => Side::BillOnly,
            (_, None) => Side::LogsOnly,
        }
    }
}

#[derive(Serialize)]
struct Head<'a> {
    note: &'static str,
    totals: Object<'a>,
    logs_only: Object<'a>,
    bill_only: Object<'a>,
}

struct Totals {
    all: Pair,
    logs_only: Pair,
    bill_only: Pair,
}

/// The report's snapshot must count days in UTC.
pub fn write(report: Report, bill: &Bill, out: &mut dyn Write) -> Result<()> {
    let asked = report.filter.window;
    let since = bill.window.since.max(asked.since);
    let until = bill.window.until.into_iter().chain(asked.until).min();
    let report = Report { filter: &report.filter.over(Window::days(since, until)), ..report };

    let names = BilledNames::of(bill);
    let mut pairs = logged_pairs(report, bill, &names);
    add_charges(&mut pairs, report, bill, &names);
    let total_of = |side| Pair::total(pairs.values().filter(|pair| pair.side() == side));
    let totals = Totals {
        all: Pair::total(pairs.values()),
        logs_only: total_of(Side::LogsOnly),
        bill_only: total_of(Side::BillOnly),
    };
    if report.is_table() {
        return Ok(write_table(report, bill, &pairs, &totals, out)?);
    }
    let fields = rows::fields(bill.unit);
    let amounts: Vec<_> = fields.in_json().filter(|field| !rows::NAMES.contains(&field.column.name)).collect();
    let of_total = |pair| Object::of(&amounts, &Row { day: None, pair }, &report.context());
    let Totals { all, logs_only, bill_only } = totals;
    let head =
        Head { note: CAVEAT, totals: of_total(all), logs_only: of_total(logs_only), bill_only: of_total(bill_only) };
    let rows = pairs.into_iter().map(|((day, _), pair)| Row { day: Some(day), pair });
    Ok(report.write_rows(out, head, &report.columns(&fields)?, rows)?)
}

/// The names that a bill has for what it charges. There are none if it has only a total for each day.
struct BilledNames<'a>(BTreeSet<&'a str>);

impl<'a> BilledNames<'a> {
    fn of(bill: &'a Bill) -> Self {
        Self(bill.charges.keys().map(|(_, name)| name.as_str()).filter(|name| !name.is_empty()).collect())
    }

    /// The name to set a model beside. Where the bill has none for it, that is the model's own.
    fn name_for(&self, model: &Model) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let mut candidates = [&model.id, &model.logged_id].into_iter().flat_map(|id| spellings::billed_names(id));
        candidates.find(|name| self.0.contains(&**name)).unwrap_or_else(|| names::canonical(&model.id))
    }

    /// Whether `--model` selects a name. As for the logs, one that is whole selects no longer one.
    fn is_selected(&self, name: &str, typed: &str) -> bool {
        match spellings::billed_names(typed).into_iter().find(|whole| self.0.contains(&**whole)) {
            Some(whole) => name == whole,
            None => self.0.is_empty() || name.contains(names::canonical(typed).trim_start_matches("claude-")),
        }
    }
}

fn logged_pairs(Report { snapshot, filter, .. }: Report, bill: &Bill, names: &BilledNames) -> Pairs {
    // A bill does not say which model searched, so with `--model` its searches are left out and the logs' stay put.
    let has_searches_apart = names.0.contains(WEB_SEARCH) && filter.model.is_none();
    let mut pairs = Pairs::new();
    // For an agent, a provider and an id: the name on the bill, or `None` if the usage is not this issuer's.
    let mut known = foldhash::HashMap::default();
    for id in filter.select(snapshot) {
        let bundle = snapshot.bundle(id);
        let model = &bundle.labels.model;
        let agent = &*snapshot.session_of(id).agent;
        let name = known
            .entry((agent, &*model.provider, &*model.logged_id))
            .or_insert_with(|| bill.issuer.bills(bundle.labels.vendor).then(|| names.name_for(model)));
        let mut sum = bundle.sum();
        let is_all_free = sum.messages > 0 && sum.free.messages == sum.messages;
        let Some(name) = name.clone().filter(|_| !is_all_free) else { continue };
        if bill.issuer == Issuer::Anthropic && is_regional(bundle) {
            continue;
        }
        if has_searches_apart && sum.cost.searches > Usd::ZERO {
            let mut searches = Sum::default();
            std::mem::swap(&mut searches.cost.searches, &mut sum.cost.searches);
            pairs.entry((bundle.day, WEB_SEARCH.into())).or_default().add_logged(&searches, Some(WEB_SEARCH));
        }
        let shown_id = (!name.is_empty()).then_some(&*model.id);
        pairs.entry((bundle.day, name)).or_default().add_logged(&sum, shown_id);
    }
    pairs
}

/// A cloud's regional endpoint can answer with the maker's own id. The messages of a bundle share this mark.
fn is_regional(bundle: &Bundle) -> bool {
    bundle.with_records(|records| records.first().is_some_and(|record| record.message.has(Marks::REGIONAL)))
}

fn add_charges(pairs: &mut Pairs, Report { filter, .. }: Report, bill: &Bill, names: &BilledNames) {
    for ((day, name), charge) in &bill.charges {
        if filter.window.contains(*day) && filter.model.as_deref().is_none_or(|typed| names.is_selected(name, typed)) {
            let pair = pairs.entry((*day, name.clone())).or_default();
            pair.billed = Some(*charge);
            if pair.model.is_none() && !name.is_empty() {
                pair.model = Some(name.clone());
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Amount {
    Logged,
    Billed,
    Difference,
    Unlogged,
    Unexplained,
}

impl Amount {
    fn head(self) -> &'static str {
        match self {
            Self::Logged => "LOGGED",
            Self::Billed => "BILLED",
            Self::Difference => "DIFFERENCE",
            Self::Unlogged => "UNLOGGED",
            Self::Unexplained => "UNEXPLAINED",
        }
    }

    /// A narrow table drops the highest first.
    fn rank(self) -> u8 {
        match self {
            Self::Logged | Self::Billed => 0,
            Self::Difference => 1,
            Self::Unlogged | Self::Unexplained => 2,
        }
    }

    /// `None` where the pair has no such amount.
    fn text(self, pair: &Pair, unit: Unit) -> Option<String> {
        let logged = pair.sides().0;
        Some(match (self, unit) {
            (Self::Logged, Unit::Dollars) => present::cost(pair.logged.as_ref()?, Currency::Dollars).text,
            (Self::Billed, Unit::Dollars) => dollars(pair.billed?.dollars),
            (Self::Difference, Unit::Dollars) => signed_dollars(&logged, pair.dollar_gap()),
            (Self::Unlogged, Unit::Dollars) => Currency::Dollars.cents(pair.known.unlogged.known_cost()?),
            (Self::Unexplained, Unit::Dollars) => signed_dollars(&logged, pair.unexplained_dollars()),
            (Self::Logged, Unit::Tokens) => spell::grouped(pair.logged?.tokens.total()),
            (Self::Billed, Unit::Tokens) => spell::grouped(pair.billed?.tokens.total()),
            (Self::Difference, Unit::Tokens) => signed_tokens(pair.token_gap()),
            (Self::Unlogged, Unit::Tokens) => spell::grouped(pair.known.unlogged.known_tokens()?),
            (Self::Unexplained, Unit::Tokens) => signed_tokens(pair.unexplained_tokens()),
        })
    }
}

fn write_table(report: Report, bill: &Bill, pairs: &Pairs, totals: &Totals, out: &mut dyn Write) -> io::Result<()> {
    let (unit_name, has_unlogged) = match bill.unit {
        Unit::Dollars => ("dollars", totals.all.known.unlogged.cost > Usd::ZERO),
        Unit::Tokens => ("tokens", totals.all.known.unlogged.tokens > 0),
    };
    let mut amounts = vec![Amount::Logged, Amount::Billed, Amount::Difference];
    if has_unlogged {
        amounts.extend([Amount::Unlogged, Amount::Unexplained]);
    }
    let cells = |first: &str, pair: &Pair, remark: &str| -> Vec<Cell> {
        let labels = [first.into(), pair.model.clone().unwrap_or_default()];
        let texts = amounts.iter().map(|amount| amount.text(pair, bill.unit).unwrap_or_else(|| "-".into()));
        labels.into_iter().chain(texts).chain([remark.into()]).map(|text| Tone::Plain.of(text)).collect()
    };

    let mut rows = Vec::new();
    rows.extend(pairs.iter().map(|((day, _), pair)| cells(&day.to_string(), pair, pair.side().remark())));
    rows.extend([Vec::new(), cells("Total", &totals.all, "")]);
    for (name, side, total) in
        [("Logs only", Side::LogsOnly, &totals.logs_only), ("Bill only", Side::BillOnly, &totals.bill_only)]
    {
        rows.extend(pairs.values().any(|pair| pair.side() == side).then(|| cells(name, total, "")));
    }

    let mut columns = vec![OwnColumn::text("DAY", 0), OwnColumn::text("MODEL", 0)];
    columns.extend(amounts.iter().map(|amount| OwnColumn::number(amount.head(), amount.rank())));
    columns.push(OwnColumn::text("", 3));
    report.write_heading(out, &format!("{} against the bill, in {unit_name}", bill.issuer.scope()))?;
    report.write_grid(out, &columns, rows)?;
    writeln!(out)?;
    report.write_sentence(out, CAVEAT)?;
    // Unlogged usage has a column here, and a note of its own.
    let logged = Sum { unlogged: Default::default(), ..totals.all.sides().0 };
    report.write_footnotes(out, &logged, has_unlogged.then(|| UNLOGGED_NOTE.into()))
}

/// To a millionth, so that the noise of binary fractions gets no sign.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e6).round() / 1e6
}

fn dollars(amount: f64) -> String {
    let sign = if rounded(amount) < 0.0 { "-" } else { "" };
    format!("{sign}{}", Currency::Dollars.cents(Usd::from_dollars(rounded(amount).abs())))
}

/// Logged usage without a price can only make the gap smaller.
fn signed_dollars(logged: &Sum, gap: f64) -> String {
    if logged.pricing() == Pricing::Unpriced {
        return "?".into();
    }
    let bound = if logged.unpriced.messages > 0 { "≤" } else { "" };
    let plus = if rounded(gap) > 0.0 { "+" } else { "" };
    format!("{bound}{plus}{}", dollars(gap))
}

fn signed_tokens(count: i128) -> String {
    let sign = match count {
        ..0 => "-",
        0 => "",
        1.. => "+",
    };
    format!("{sign}{}", spell::grouped(u64::try_from(count.unsigned_abs()).unwrap_or(u64::MAX)))
}
