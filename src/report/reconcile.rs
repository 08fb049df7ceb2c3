//! The logs beside a provider's export, by UTC day and model.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::fields::{Fields, Value, fields, priced, shown};
use super::{Format, Report, write_lines};
use crate::model::calendar::{Day, Window};
use crate::model::message::Tokens;
use crate::model::money::Usd;
use crate::present::spell;
use crate::present::{self, Cell, Tone, layout};
use crate::prices::names::{self, Route};
use crate::report::bill::Bill;
use crate::tally::sum::{Pricing, Sum};

const CAVEAT: &str = "Logged dollars are the value at public list prices, which is not a bill. The usual reasons for a \
    gap: usage under a subscription is logged but never billed by the token; other programs, machines or people share \
    the account; agents make calls that they do not log, for titles, searches and retries; and discounts, credits or \
    taxes apply.";

#[derive(Default)]
struct Pair {
    logged: Option<Sum>,
    billed: Option<(f64, Tokens)>,
    /// The id as logged, or else the name on the bill.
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
    fn add_logged(&mut self, sum: &Sum) {
        self.logged.get_or_insert_default().add(sum);
    }

    fn add_billed(&mut self, (dollars, tokens): (f64, Tokens)) {
        let billed = self.billed.get_or_insert_default();
        *billed = (billed.0 + dollars, billed.1.plus(tokens));
    }

    /// The logged sum, and the billed dollars and tokens, with zero for a missing side.
    fn sides(&self) -> (Sum, f64, Tokens) {
        let (dollars, tokens) = self.billed.unwrap_or_default();
        (self.logged.unwrap_or_default(), dollars, tokens)
    }

    fn side(&self) -> Side {
        match (self.logged, self.billed) {
            (Some(_), None) => Side::LogsOnly,
            (None, Some(_)) => Side::BillOnly,
            _ => Side::Both,
        }
    }
}

/// The report's snapshot must count days in UTC.
pub fn write(report: Report, bill: &Bill, out: &mut dyn Write) -> io::Result<()> {
    let (days, asked) = (bill.charges.iter().map(|charge| charge.day), report.filter.window);
    let window =
        Window { since: days.clone().min().max(asked.since), until: days.max().into_iter().chain(asked.until).min() };
    let report = Report { filter: &report.filter.over(window), ..report };
    let pairs = pairs(report, bill);
    let total_of = |side: Option<Side>| {
        let mut total = Pair::default();
        for pair in pairs.values().filter(|pair| side.is_none_or(|side| side == pair.side())) {
            pair.logged.iter().for_each(|sum| total.add_logged(sum));
            pair.billed.into_iter().for_each(|billed| total.add_billed(billed));
        }
        total
    };
    let [total, logs_only, bill_only] = [None, Some(Side::LogsOnly), Some(Side::BillOnly)].map(total_of);
    if !matches!(report.format, Format::Table(_)) {
        let [totals, logs_only, bill_only] =
            [total, logs_only, bill_only].map(|pair| Value::Object(amounts(&pair, bill)));
        let head = fields! { note: CAVEAT, totals: totals, logs_only: logs_only, bill_only: bill_only };
        let rows = pairs.iter().map(|((day, _), pair)| row(Some(*day), pair, bill));
        return report.write_data(out, head, &row(None, &Pair::default(), bill), rows);
    }
    let heads = ["DAY", "MODEL", "LOGGED", "BILLED", "DIFFERENCE", ""].map(|head| Tone::Plain.of(head));
    let mut rows = vec![heads.to_vec()];
    rows.extend(pairs.iter().map(|((day, _), pair)| cells(&day.to_string(), pair, bill, pair.side().remark())));
    rows.extend([Vec::new(), cells("Total", &total, bill, "")]);
    let one_sided =
        [("Logs only", logs_only), ("Bill only", bill_only)].into_iter().filter(|(_, pair)| pair.side() != Side::Both);
    rows.extend(one_sided.map(|(name, pair)| cells(name, &pair, bill, "")));
    let scope = if bill.is_anthropic { "Anthropic's models" } else { "Paid models" };
    report.write_heading(
        out,
        &format!("{scope} against the bill, in {}", if bill.has_dollars { "dollars" } else { "tokens" }),
    )?;
    write_lines(
        out,
        layout::grid(&[(0, false), (0, false), (0, true), (0, true), (1, true), (2, false)], &rows, report.width()),
    )?;
    writeln!(out)?;
    report.write_sentence(out, CAVEAT)?;
    report.write_footnotes(out, &total.sides().0, None)
}

fn pairs(Report { snapshot, filter, .. }: Report, bill: &Bill) -> BTreeMap<(Day, String), Pair> {
    let mut pairs = BTreeMap::<_, Pair>::new();
    let mut known = foldhash::HashMap::<&str, String>::default();
    let mut key = |model| {
        known
            .entry(model)
            .or_insert_with(|| if bill.has_models { names::canonical(model) } else { String::new() })
            .clone()
    };
    for bundle in filter.select(snapshot).into_iter().map(|id| snapshot.bundle(id)) {
        let model = &bundle.labels.model;
        let is_billable = model.route() == Route::Paid && bundle.sum.free.messages < bundle.sum.messages;
        if is_billable && (model.is_anthropic() || !bill.is_anthropic) {
            let pair = pairs.entry((bundle.day, key(&model.id))).or_default();
            pair.add_logged(&bundle.sum);
            pair.model = pair.model.take().into_iter().chain(bill.has_models.then(|| model.id.to_string())).min();
        }
    }
    // As for the logs, a name that is whole selects no longer one.
    let wanted = filter.model.as_deref().filter(|_| bill.has_models).map(names::canonical);
    let is_whole = bill.charges.iter().any(|charge| Some(key(&charge.model)) == wanted);
    for charge in bill.charges.iter().filter(|charge| filter.window.contains(charge.day)) {
        let name = key(&charge.model);
        if wanted.as_ref().is_none_or(|wanted| {
            if is_whole { name == *wanted } else { name.contains(wanted.trim_start_matches("claude-")) }
        }) {
            let pair = pairs.entry((charge.day, name.clone())).or_default();
            pair.add_billed((charge.dollars, charge.tokens));
            pair.model = pair.model.take().or((!name.is_empty()).then_some(name));
        }
    }
    pairs
}

fn amounts<'a>(pair: &Pair, bill: &Bill) -> Fields<'a> {
    let (logged, dollars, tokens) = pair.sides();
    let own = match bill.has_dollars {
        true => fields! {
            logged_usd: priced(&logged, logged.usd()),
            billed_usd: dollars,
            difference_usd: priced(&logged, dollars - logged.usd().dollars()),
        },
        false => fields! {
            logged_tokens: logged.tokens.total(),
            billed_tokens: tokens.total(),
            difference_tokens: Value::Integer(i128::from(tokens.total()) - i128::from(logged.tokens.total())),
            logged_input: logged.tokens.input,
            billed_input: tokens.input,
            logged_output: logged.tokens.output,
            billed_output: tokens.output,
            logged_cache_read: logged.tokens.cache_read,
            billed_cache_read: tokens.cache_read,
            logged_cache_write: logged.tokens.cache_write,
            billed_cache_write: tokens.cache_write,
        },
    };
    [own, fields! { messages: logged.messages, unpriced_messages: logged.unpriced.messages }].concat()
}

fn row<'a>(day: Option<Day>, pair: &'a Pair, bill: &Bill) -> Fields<'a> {
    let key = day.iter().map(Day::to_string).chain(pair.model.clone()).collect::<Vec<_>>().join(" ");
    [
        fields! { key: key, date: shown(day), model: pair.model.as_deref(), side: pair.side().name() },
        amounts(pair, bill),
    ]
    .concat()
}

fn cells(first: &str, pair: &Pair, bill: &Bill, remark: &str) -> Vec<Cell> {
    let (logged, dollars, tokens) = pair.sides();
    let signed = |amount: f64, plus: &str| {
        let size = Usd::from_dollars((amount.abs() * 1e6).round() / 1e6);
        format!(
            "{}{}",
            if size == Usd::ZERO {
                ""
            } else if amount < 0.0 {
                "-"
            } else {
                plus
            },
            spell::dollars(size)
        )
    };
    let (ours, theirs) = (logged.tokens.total(), tokens.total());
    let [logged, billed, difference] = match bill.has_dollars {
        true => {
            let difference = match signed(dollars - logged.usd().dollars(), "+") {
                _ if logged.pricing() == Pricing::Unpriced => "?".into(),
                most if logged.unpriced.messages > 0 => format!("≤{most}"),
                exact => exact,
            };
            [present::cost(&logged).text, signed(dollars, ""), difference]
        }
        false => {
            let sign = ["-", "", "+"][(theirs.cmp(&ours) as i8 + 1) as usize];
            [spell::grouped(ours), spell::grouped(theirs), format!("{sign}{}", spell::grouped(ours.abs_diff(theirs)))]
        }
    };
    let or_dash = |text: String, is_there: bool| if is_there { text } else { "-".into() };
    let [logged, billed] = [or_dash(logged, pair.logged.is_some()), or_dash(billed, pair.billed.is_some())];
    [first.into(), pair.model.clone().unwrap_or_default(), logged, billed, difference, remark.into()]
        .map(|text: String| Tone::Plain.of(text))
        .into()
}
