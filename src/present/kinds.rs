//! A sum's tokens and cost, by kind of token.

use super::{Line, Tone, layout, spell};
use crate::model::money::Usd;
use crate::tally::snapshot::sum::Sum;

const NAMES: [(&str, Tone); 4] =
    [("input", Tone::Quiet), ("output", Tone::Accent), ("cache read", Tone::Cost), ("cache write", Tone::Warning)];
/// Reading the cache costs about the same from one message to the next, so it lies at the base of a bar.
const STACKING_ORDER: [usize; 4] = [2, 3, 0, 1];

pub struct Kind {
    pub name: &'static str,
    /// That of its bars.
    pub tone: Tone,
    /// Already spelled, since output can be a lower bound.
    pub count: String,
    pub cost: Usd,
}

pub fn of(sum: &Sum) -> [Kind; 4] {
    let mut counts = sum.tokens.kinds().map(spell::compact);
    counts[1] = output(sum, spell::compact);
    let costs = sum.cost.tokens.kinds();
    std::array::from_fn(|kind| {
        let (name, tone) = NAMES[kind];
        Kind { name, tone, count: std::mem::take(&mut counts[kind]), cost: costs[kind] }
    })
}

/// `≥32.4k` where some message never got its final count.
pub fn output(sum: &Sum, number: impl Fn(u64) -> String) -> String {
    let bound = if sum.unfinished_messages > 0 { "≥" } else { "" };
    format!("{bound}{}", number(sum.tokens.output))
}

/// A cost bar in the tones of the kinds that make it up. `full` is the cost that fills the width.
pub fn stacked_bar(sum: &Sum, full: Usd, width: usize) -> Line {
    let costs = sum.cost.tokens.kinds();
    let mut line = Line::new();
    let mut so_far = Usd::ZERO;
    for kind in STACKING_ORDER {
        so_far += costs[kind];
        let reach = (so_far.dollars() / full.dollars() * width as f64).round() as usize;
        line.push(NAMES[kind].1.of("━".repeat(reach.saturating_sub(layout::width(&line)))));
    }
    if layout::width(&line) == 0 && sum.usd() > Usd::ZERO {
        line.push(Tone::Cost.of("╸"));
    }
    line
}

/// Names the tones of `stacked_bar`.
pub fn legend(width: usize) -> Line {
    let is_wide = width >= 41;
    let entry = |kind: usize| {
        let (name, tone) = NAMES[kind];
        let name = if is_wide { name.into() } else { name.replace("cache ", "").replace("put", "") };
        (0, vec![tone.of(name)])
    };
    layout::pack(STACKING_ORDER.map(entry).into(), if is_wide { " · " } else { " " }, width)
}
