//! Charts made of text.

use crate::model::money::Usd;
use crate::present::currency::{Currency, Precision};
use crate::present::{Cell, Tone, chart_tone, spell};
use crate::tally::query::series::{Measure, series};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Tokens are drawn in dots, so that they never pass for dollars, with or without colour.
const DOTS: [char; 9] = [' ', '⣀', '⣀', '⣤', '⣤', '⣶', '⣶', '⣶', '⣿'];
/// Any taller, and the sparklines of a table run together.
const SPARKLINE_EIGHTHS: usize = 5;

pub struct Chart {
    /// One for each column.
    values: Vec<f64>,
    pub measure: Measure,
    tone: Tone,
}

impl Chart {
    /// Cost over the time of some usage, or tokens where there is no cost.
    pub fn spending(snapshot: &Snapshot, bundles: &[BundleId], sum: &Sum, width: usize) -> Self {
        let measure = Measure::of(sum);
        let values = series(snapshot, bundles, (sum.first_at, sum.last_at), width, measure);
        Self { values, measure, tone: chart_tone(sum) }
    }

    /// Spreads steps of spending over a width. Bars that are wide enough stand apart.
    pub fn of_steps(steps: &[f64], sum: &Sum, width: usize) -> Self {
        let step_at = |column: usize| column * steps.len() / width;
        let is_gap = |column: usize| width >= 3 * steps.len() && step_at(column + 1) != step_at(column);
        let value = |column| steps.get(step_at(column)).copied().filter(|_| !is_gap(column)).unwrap_or(0.0);
        Self { values: (0..width).map(value).collect(), measure: Measure::of(sum), tone: chart_tone(sum) }
    }

    fn peak(&self) -> f64 {
        self.values.iter().copied().fold(0.0, f64::max)
    }

    /// What the tallest bar stands for.
    pub fn scale(&self, currency: Currency) -> String {
        match self.measure {
            Measure::Cost => currency.spell(Usd::from_dollars(self.peak()), Precision::Rounded),
            Measure::Tokens => spell::compact(self.peak() as u64),
        }
    }

    /// From the top down. The top stays a little short, so that it does not run into the row above.
    pub fn rows(&self, height: usize) -> impl Iterator<Item = Cell> {
        (0..height).rev().map(move |row| self.row(row, 8 * height - 1))
    }

    pub fn sparkline(&self) -> Cell {
        self.row(0, SPARKLINE_EIGHTHS)
    }

    /// Anything above zero shows.
    fn row(&self, from_bottom: usize, peak_eighths: usize) -> Cell {
        let peak = self.peak();
        let glyphs = if self.measure == Measure::Cost { BLOCKS } else { DOTS };
        let glyph = |&value: &f64| {
            let eighths = if value > 0.0 { ((value / peak * peak_eighths as f64).round() as usize).max(1) } else { 0 };
            glyphs[eighths.saturating_sub(8 * from_bottom).min(8)]
        };
        self.tone.of(self.values.iter().map(glyph).collect::<String>())
    }
}
