//! The logs beside a provider's export, by UTC day and model.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::bill::{Bill, Charge, Unit, WEB_SEARCH};
use super::fields::{Fields, Value, fields, priced, shown};
use super::{Format, Report, write_lines};
use crate::model::calendar::{Day, Window};
use crate::model::money::Usd;
use crate::present::spell;
use crate::present::{self, Cell, Tone, layout};
use crate::prices::{Model, names, spellings};
use crate::tally::sum::{Pricing, Sum};

const CAVEAT: &str = "Logged dollars are the value at public list prices, which is not a bill. The usual reasons for a \
    gap: usage under a subscription is logged but never billed by the token; other programs, machines or people share \
    the account; agents make calls that they do not log, for titles, searches and retries; and discounts, credits or \
    taxes apply.";

/// By day and by the bill's name for the model.
type Pairs = BTreeMap<(Day, String), Pair>;

#[derive(Default)]
struct Pair {
    logged: Option<Sum>,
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
            pair.billed.iter().for_each(|charge| total.billed.get_or_insert_default().add(*charge));
        }
        total
    }

    /// Several ids can meet one name on the bill. The first in the alphabet is shown.
    fn add_logged(&mut self, sum: &Sum, id: Option<&str>) {
        self.logged.get_or_insert_default().add(sum);
        if id.is_some_and(|id| self.model.as_deref().is_none_or(|shown| id < shown)) {
            self.model = id.map(String::from);
        }
    }

    /// With zero for a missing side.
    fn sides(&self) -> (Sum, Charge) {
        (self.logged.unwrap_or_default(), self.billed.unwrap_or_default())
    }

    fn side(&self) -> Side {
        match (&self.logged, &self.billed) {
            (Some(_), None) => Side::LogsOnly,
            (None, Some(_)) => Side::BillOnly,
            _ => Side::Both,
        }
    }
}

struct Totals {
    all: Pair,
    logs_only: Pair,
    bill_only: Pair,
}

/// The report's snapshot must count days in UTC.
pub fn write(report: Report, bill: &Bill, out: &mut dyn Write) -> io::Result<()> {
    let asked = report.filter.window;
    let since = bill.window.since.max(asked.since);
    let until = bill.window.until.into_iter().chain(asked.until).min();
    let report = Report { filter: &report.filter.over(Window { since, until }), ..report };

    let names = BilledNames::of(bill);
    let mut pairs = logged_pairs(report, bill, &names);
    add_charges(&mut pairs, report, bill, &names);
    let total_of = |side| Pair::total(pairs.values().filter(|pair| pair.side() == side));
    let totals = Totals {
        all: Pair::total(pairs.values()),
        logs_only: total_of(Side::LogsOnly),
        bill_only: total_of(Side::BillOnly),
    };
    if matches!(report.format, Format::Table(_)) {
        return write_table(report, bill, &pairs, &totals, out);
    }
    let head = fields! {
        note: CAVEAT,
        totals: Value::Object(amounts(&totals.all, bill.unit)),
        logs_only: Value::Object(amounts(&totals.logs_only, bill.unit)),
        bill_only: Value::Object(amounts(&totals.bill_only, bill.unit)),
    };
    let rows = pairs.iter().map(|((day, _), pair)| row(Some(*day), pair, bill.unit));
    report.write_data(out, head, &row(None, &Pair::default(), bill.unit), rows)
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
            .or_insert_with(|| bill.issuer.bills(agent, model).then(|| names.name_for(model)));
        let mut sum = bundle.sum;
        let is_all_free = sum.messages > 0 && sum.free.messages == sum.messages;
        let Some(name) = name.clone().filter(|_| !is_all_free) else { continue };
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

fn amounts<'a>(pair: &Pair, unit: Unit) -> Fields<'a> {
    let (logged, billed) = pair.sides();
    let own = match unit {
        Unit::Dollars => fields! {
            logged_usd: priced(&logged, logged.usd()),
            billed_usd: billed.dollars,
            difference_usd: priced(&logged, billed.dollars - logged.usd().dollars()),
        },
        Unit::Tokens => fields! {
            logged_tokens: logged.tokens.total(),
            billed_tokens: billed.tokens.total(),
            difference_tokens: Value::Integer(token_gap(&logged, billed)),
            logged_input: logged.tokens.input,
            billed_input: billed.tokens.input,
            logged_output: logged.tokens.output,
            billed_output: billed.tokens.output,
            logged_cache_read: logged.tokens.cache_read,
            billed_cache_read: billed.tokens.cache_read,
            logged_cache_write: logged.tokens.cache_write,
            billed_cache_write: billed.tokens.cache_write,
        },
    };
    [own, fields! { messages: logged.messages, unpriced_messages: logged.unpriced.messages }].concat()
}

fn token_gap(logged: &Sum, billed: Charge) -> i128 {
    i128::from(billed.tokens.total()) - i128::from(logged.tokens.total())
}

fn row<'a>(day: Option<Day>, pair: &'a Pair, unit: Unit) -> Fields<'a> {
    let key = day.iter().map(Day::to_string).chain(pair.model.clone()).collect::<Vec<_>>().join(" ");
    let labels = fields! { key: key, date: shown(day), model: pair.model.as_deref(), side: pair.side().name() };
    [labels, amounts(pair, unit)].concat()
}

fn write_table(report: Report, bill: &Bill, pairs: &Pairs, totals: &Totals, out: &mut dyn Write) -> io::Result<()> {
    let unit = bill.unit;
    let heads = ["DAY", "MODEL", "LOGGED", "BILLED", "DIFFERENCE", ""].map(|head| Tone::Plain.of(head));
    let mut rows = vec![heads.to_vec()];
    rows.extend(pairs.iter().map(|((day, _), pair)| cells(&day.to_string(), pair, unit, pair.side().remark())));
    rows.extend([Vec::new(), cells("Total", &totals.all, unit, "")]);
    for (name, pair) in [("Logs only", &totals.logs_only), ("Bill only", &totals.bill_only)] {
        rows.extend((pair.side() != Side::Both).then(|| cells(name, pair, unit, "")));
    }
    let unit_name = if unit == Unit::Dollars { "dollars" } else { "tokens" };
    report.write_heading(out, &format!("{} against the bill, in {unit_name}", bill.issuer.scope()))?;
    let columns = [(0, false), (0, false), (0, true), (0, true), (1, true), (2, false)];
    write_lines(out, layout::grid(&columns, &rows, report.width()))?;
    writeln!(out)?;
    report.write_sentence(out, CAVEAT)?;
    report.write_footnotes(out, &totals.all.sides().0, None)
}

fn cells(first: &str, pair: &Pair, unit: Unit, remark: &str) -> Vec<Cell> {
    let (logged, billed) = pair.sides();
    let [logged, billed, difference] = match unit {
        Unit::Dollars => [
            present::cost(&logged).text,
            dollars(billed.dollars),
            dollar_gap(&logged, billed.dollars - logged.usd().dollars()),
        ],
        Unit::Tokens => [
            spell::grouped(logged.tokens.total()),
            spell::grouped(billed.tokens.total()),
            signed_tokens(token_gap(&logged, billed)),
        ],
    };
    let logged = if pair.logged.is_some() { logged } else { "-".into() };
    let billed = if pair.billed.is_some() { billed } else { "-".into() };
    let texts: [String; 6] =
        [first.into(), pair.model.clone().unwrap_or_default(), logged, billed, difference, remark.into()];
    texts.map(|text| Tone::Plain.of(text)).into()
}

/// To a millionth, so that the noise of binary fractions gets no sign.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e6).round() / 1e6
}

fn dollars(amount: f64) -> String {
    let sign = if rounded(amount) < 0.0 { "-" } else { "" };
    format!("{sign}{}", spell::dollars(Usd::from_dollars(rounded(amount).abs())))
}

/// Logged usage without a price can only make the gap smaller.
fn dollar_gap(logged: &Sum, gap: f64) -> String {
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
