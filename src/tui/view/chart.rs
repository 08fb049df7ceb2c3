//! Charts made of text.

use crate::model::calendar::Timestamp;
use crate::present::{Cell, Tone, chart_tone};
use crate::tally::series::{Measure, series};
use crate::tally::snapshot::{BundleId, Snapshot};
use crate::tally::sum::Sum;

const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Tokens are drawn in dots, so that they never pass for dollars, with or without colour.
const DOTS: [char; 9] = [' ', '⣀', '⣀', '⣤', '⣤', '⣶', '⣶', '⣶', '⣿'];

pub struct Chart {
    values: Vec<f64>,
    pub measure: Measure,
    tone: Tone,
}

impl Chart {
    /// Cost over a span of time, or tokens where there is no cost.
    pub fn spending(
        snapshot: &Snapshot,
        bundles: &[BundleId],
        sum: &Sum,
        span: (Timestamp, Timestamp),
        width: usize,
    ) -> Self {
        Self::of_spending(series(snapshot, bundles, span, width, Measure::of(sum)), sum)
    }

    pub fn of_spending(values: Vec<f64>, sum: &Sum) -> Self {
        Self { values, measure: Measure::of(sum), tone: chart_tone(sum) }
    }

    pub fn context(snapshot: &Snapshot, bundles: &[BundleId], span: (Timestamp, Timestamp), width: usize) -> Self {
        Self {
            values: series(snapshot, bundles, span, width, Measure::Context),
            measure: Measure::Context,
            tone: Tone::Accent,
        }
    }

    pub fn peak(&self) -> f64 {
        self.values.iter().copied().fold(0.0, f64::max)
    }

    /// From the top down. Anything above zero shows.
    pub fn rows(&self, height: usize) -> impl Iterator<Item = Cell> {
        let (peak, glyphs) = (self.peak(), if self.measure == Measure::Cost { BLOCKS } else { DOTS });
        // The top of a chart stays a little short, so that it does not run into the row above.
        let full = 8.0 * height as f64 - 2.0;
        let eighths = move |value: f64| if value > 0.0 { ((value / peak * full).round() as usize).max(1) } else { 0 };
        (0..height).rev().map(move |row| {
            self.tone.of(self
                .values
                .iter()
                .map(|&value| glyphs[eighths(value).saturating_sub(8 * row).min(8)])
                .collect::<String>())
        })
    }
}
