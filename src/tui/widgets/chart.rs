//! Bar charts and sparklines, made of text.

use crate::model::calendar::Timestamp;
use crate::model::money::Usd;
use crate::present::currency::{Currency, Precision};
use crate::present::{Cell, Line, Tone, chart_tone, spell};
use crate::tally::query::series::{Measure, series};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Usage without a cost is drawn in dots, so that it never passes for dollars, with or without colour.
const DOTS: [char; 9] = [' ', '⣀', '⣀', '⣤', '⣤', '⣶', '⣶', '⣶', '⣿'];
/// Any taller, and the sparklines of a table run together.
const SPARKLINE_EIGHTHS: usize = 6;

pub struct Chart {
    /// One for each column.
    values: Vec<f64>,
    /// The value that fills the height.
    peak: f64,
    glyphs: &'static [char; 9],
    tone: Tone,
}

impl Chart {
    /// Spreads values over a width. Bars that are wide enough stand apart.
    pub fn new(values: &[f64], width: usize, tone: Tone) -> Self {
        let mut chart = Self::unbroken(values, width, tone);
        if width >= 3 * values.len() {
            let step_at = |column: usize| column * values.len() / width;
            for column in (0..width).filter(|&column| step_at(column + 1) != step_at(column)) {
                chart.values[column] = 0.0;
            }
        }
        chart
    }

    /// The same without gaps, for a level rather than amounts. A column that covers several values shows the highest.
    pub fn unbroken(values: &[f64], width: usize, tone: Tone) -> Self {
        let step_at = |column: usize| column * values.len() / width;
        let covered = |column| values.get(step_at(column)..step_at(column + 1).max(step_at(column) + 1));
        let highest = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let columns = (0..width).map(|column| covered(column).map_or(0.0, highest)).collect();
        Self { values: columns, peak: highest(values), glyphs: &BLOCKS, tone }
    }

    /// For values that are the cost of some usage, or its tokens where it has no cost.
    pub fn of_usage(values: &[f64], width: usize, sum: &Sum) -> Self {
        let glyphs = if Measure::of(sum) == Measure::Cost { &BLOCKS } else { &DOTS };
        Self { glyphs, ..Self::new(values, width, chart_tone(sum)) }
    }

    /// Some usage between two instants. What lies outside them is left out.
    pub fn between(
        snapshot: &Snapshot,
        bundles: &[BundleId],
        sum: &Sum,
        span: (Timestamp, Timestamp),
        width: usize,
    ) -> Self {
        Self::of_usage(&series(snapshot, bundles, span, width, Measure::of(sum)), width, sum)
    }

    /// Has a value fill the height, such as 100 for percentages.
    pub fn up_to(self, peak: f64) -> Self {
        Self { peak: peak.max(self.peak), ..self }
    }

    pub fn width(&self) -> usize {
        self.values.len()
    }

    /// What the tallest bar of some usage stands for.
    pub fn peak_words(&self, sum: &Sum, currency: Currency) -> String {
        match Measure::of(sum) {
            Measure::Cost => currency.spell(Usd::from_dollars(self.peak), Precision::Rounded),
            Measure::Tokens => format!("{} tokens", spell::compact(self.peak as u64)),
        }
    }

    /// From the top down. The top stays a little short, so that it does not run into the line above.
    pub fn lines(&self, height: usize) -> Vec<Line> {
        (0..height).rev().map(|row| vec![self.row(row, 8 * height - 1)]).collect()
    }

    pub fn sparkline(&self) -> Cell {
        self.row(0, SPARKLINE_EIGHTHS)
    }

    /// Anything above zero shows.
    fn row(&self, from_bottom: usize, peak_eighths: usize) -> Cell {
        let glyph = |&value: &f64| {
            let eighths = ((value / self.peak * peak_eighths as f64).round() as usize).max(usize::from(value > 0.0));
            self.glyphs[eighths.saturating_sub(8 * from_bottom).min(8)]
        };
        self.tone.of(self.values.iter().map(glyph).collect::<String>())
    }
}
