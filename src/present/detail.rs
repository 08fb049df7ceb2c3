//! One message with its cost worked out.

use super::currency::{Currency, Precision};
use super::{Amount, Cell, Line, Tone, layout, messages, wrap};
use crate::model::message::{Marks, Message};
use crate::model::money::Usd;
use crate::present::spell;
use crate::prices::Price;
use crate::prices::rates::{Rates, charge};
use crate::tally::profile::causes::causes;
use crate::tally::snapshot::item::Item;

pub fn lines(item: Item, width: usize, currency: Currency) -> Vec<Line> {
    let mut lines = Vec::new();
    let causes = causes(item);
    for cause in &causes {
        let [cost, otherwise] = [item.cost(), cause.otherwise].map(|usd| currency.spell(usd, Precision::Fine));
        lines.extend(wrap(&format!("Likely cause: {}", cause.reason), Tone::Warning, 0, width));
        let comparison =
            format!("{cost} instead of {otherwise} {} (inferred from the counts)", cause.reason.alternative());
        lines.extend(wrap(&comparison, Tone::Plain, 2, width));
    }
    lines.extend((!causes.is_empty()).then(Vec::new));
    lines.extend(working(item, width, currency));
    lines.push(Vec::new());
    lines.extend(messages::calls(item).flat_map(|call| wrap(&format!("→ {call}"), Tone::Plain, 0, width)));
    lines.extend(remarks(item).into_iter().flat_map(|(tone, remark)| wrap(&remark, tone, 0, width)));
    lines
}

/// A rate in trillionths of a dollar per token, as dollars per million.
pub fn per_million(rate: u64) -> String {
    without_spare_zeros(&format!("${}", charge(1_000_000, rate)))
}

/// The same in the chosen currency, like the amounts that it is multiplied into.
fn shown_per_million(rate: u64, currency: Currency) -> String {
    without_spare_zeros(&currency.spell(charge(1_000_000, rate), Precision::Exact))
}

/// Of six decimals, two always stay.
fn without_spare_zeros(exact: &str) -> String {
    let cents = exact.len() - 4;
    exact[..exact.trim_end_matches('0').len().max(cents)].into()
}

fn working(item: Item, width: usize, currency: Currency) -> Vec<Line> {
    let Message { tokens, cache_write_1h, web_searches, .. } = item.message;
    let rates = if let Price::Listed(rates) = item.price() { Some(rates) } else { None };
    let Rates { tokens: rate, cache_write_1h: hour_rate, search, .. } = rates.unwrap_or_default();
    let exactly = |amount: Usd| currency.spell(amount, Precision::Exact);
    let parts = [
        ("input", tokens.input, rate.input),
        ("cache read", tokens.cache_read, rate.cache_read),
        ("cache write", tokens.cache_write.saturating_sub(cache_write_1h), rate.cache_write),
        ("cache write 1h", cache_write_1h, hour_rate),
        ("output", tokens.output, rate.output),
        ("web searches", web_searches, search),
    ];
    let row = |(name, count, rate): (&str, u32, u64)| {
        let priced = |text: String| rates.map_or_else(Cell::default, |_| Tone::Plain.of(text));
        let unit = if name == "web searches" {
            currency.cents(charge(1, rate)) + " each"
        } else {
            shown_per_million(rate, currency) + "/M"
        };
        vec![
            Tone::Plain.of(name),
            Tone::Plain.of(spell::grouped(count.into())),
            priced(format!("× {unit}")),
            priced(exactly(charge(count.into(), rate))),
        ]
    };
    let mut rows: Vec<_> = parts.into_iter().filter(|part| part.1 > 0).map(row).collect();
    let total = Tone::Strong.of(spell::grouped(tokens.total()));
    rows.push(vec![
        Tone::Strong.of("total"),
        total,
        Cell::default(),
        Amount::cost_of(&item.sum()).cell(currency, Precision::Exact),
    ]);
    layout::grid(&[(0, false), (1, true), (2, true), (0, true)], &rows, width)
}

fn remarks(item: Item) -> Vec<(Tone, String)> {
    let (message, model) = (item.message, &item.bundle.labels.model);
    let mut remarks = vec![match (item.price(), &model.listed) {
        (Price::Listed(rates), Some(listed)) => {
            let options = listed
                .tariff
                .options(message.at)
                .filter(|option| message.has(option.1))
                .map(|option| option.0.to_owned());
            let long = rates.above_prompt.map(|above| format!("prompt above {}", spell::grouped(above)));
            let terms: Vec<String> = [listed.name.clone()].into_iter().chain(options).chain(long).collect();
            (Tone::Quiet, format!("List price of {} ({}). It is not a bill.", terms.join(", "), listed.source))
        }
        (Price::Free, _) => (Tone::Free, format!("{} is a free route.", model.id)),
        (Price::Local, _) => (Tone::Free, format!("{} runs on your own machine.", model.id)),
        _ => (Tone::Unpriced, format!("No price is known for {}. `tallytop doctor` shows how to add one.", model.id)),
    }];
    if message.lines > 1 {
        let sum = spell::grouped(message.every_line.total());
        remarks.push((Tone::Quiet, format!("Logged on {} lines, which add up to {sum} tokens.", message.lines)));
    }
    if message.undercount() > 0 {
        let [first, last] =
            [message.first_line.output, message.tokens.output].map(|count| spell::grouped(count.into()));
        remarks.push((Tone::Undercount, format!("Its first line undercounts output: {first} → {last}.")));
    }
    let doubts = [
        (
            Marks::SUBTOTAL,
            format!("The log holds only this total of {}.", spell::counted(message.calls.into(), "call")),
        ),
        (Marks::ESTIMATED_SHARE, "The log holds only a running total, and this is an even share of it.".into()),
        (Marks::UNFINISHED, "No final count was logged, so the output is a lower bound.".into()),
        (Marks::APPROXIMATE_TIME, "The log does not say exactly when this happened.".into()),
    ];
    remarks.extend(doubts.into_iter().filter(|doubt| message.has(doubt.0)).map(|doubt| (Tone::Warning, doubt.1)));
    remarks
}
