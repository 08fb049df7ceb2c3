//! How a cost has moved since the period before.

use super::currency::Currency;
use super::{Cell, Line, Tone};
use crate::model::money::Usd;
use crate::tally::snapshot::sum::{Pricing, Sum};

/// In dollars. `None` if either side has usage and no price for any of it.
pub fn difference(now: &Sum, earlier: &Sum) -> Option<f64> {
    let is_known = [now, earlier].iter().all(|sum| sum.pricing() != Pricing::Unpriced);
    is_known.then(|| now.usd().dollars() - earlier.usd().dollars())
}

fn is_new(now: &Sum, earlier: &Sum) -> bool {
    earlier.messages == 0 && now.messages > 0
}

/// `+$4.10  +25%`, `-$0.30 -100%`, `+$2.00   new`, with `~` where part of either side has no price.
pub fn cell(now: &Sum, earlier: &Sum, currency: Currency) -> Cell {
    if difference(now, earlier).is_none() {
        return Tone::Unpriced.of("?");
    }
    let (tone, sign, amount) = match now.usd().cmp(&earlier.usd()) {
        std::cmp::Ordering::Greater => (Tone::Warning, '+', now.usd().above(earlier.usd())),
        std::cmp::Ordering::Less => (Tone::Free, '-', earlier.usd().above(now.usd())),
        std::cmp::Ordering::Equal if is_new(now, earlier) => return Tone::Quiet.of("new"),
        std::cmp::Ordering::Equal => return Tone::Quiet.of("same"),
    };
    let share = match amount.dollars() / earlier.usd().dollars() {
        _ if earlier.usd() == Usd::ZERO => "new".into(),
        times @ 9.995.. => format!("{:.0}×", times + 1.0),
        part => format!("{sign}{:.0}%", part * 100.0),
    };
    let doubt = if now.unpriced.messages + earlier.unpriced.messages > 0 { "~" } else { "" };
    tone.of(format!("{doubt}{sign}{} {share:>5}", currency.cents(amount)))
}

/// `+$4.10 +25% vs last week`, and ever shorter ways to say it. `earlier_name` is what the period before is called.
pub fn wordings(now: &Sum, earlier: &Sum, earlier_name: &str, currency: Currency) -> Vec<Line> {
    let Cell { text, tone } = cell(now, earlier, currency);
    let words: Vec<&str> = text.trim_start_matches('~').split_whitespace().collect();
    let (whole, share) = (words.join(" "), words.last().copied().unwrap_or_default());
    let link = match share {
        "new" | "?" => return Vec::new(),
        "same" => "as",
        _ => "vs",
    };
    let short_name = earlier_name.trim_start_matches("this time ");
    let wording = |(figure, name): (&str, &str)| vec![tone.of(figure), Tone::Quiet.of(format!(" {link} {name}"))];
    [(&*whole, earlier_name), (share, earlier_name), (share, short_name)].map(wording).into()
}
