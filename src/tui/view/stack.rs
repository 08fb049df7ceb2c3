//! A session's context over time, stacked by source. Each source has a texture, so that it reads without colour.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::calendar::Timestamp;
use crate::present::layout;
use crate::present::{Cell, Line, Tone};
use crate::tally::profile::filling::Sample;
use crate::tally::profile::sources::Source;

/// For the largest sources, from the bottom.
const TEXTURES: [(&str, Tone); 4] = [("█", Tone::Quiet), ("▒", Tone::Accent), ("⣿", Tone::Warning), ("░", Tone::Cost)];
const OTHER: (&str, Tone) = (":", Tone::Quiet);

pub struct Stack<'a> {
    /// The largest context in each column's time, or the one before where there is none.
    columns: Vec<Option<&'a Sample>>,
    /// Those that have a texture of their own.
    named: Vec<&'a Source>,
    pub legend: Line,
    pub peak: u64,
}

impl<'a> Stack<'a> {
    pub fn new(
        samples: &'a [Sample],
        (first, last): (Timestamp, Timestamp),
        width: usize,
        legend_width: usize,
    ) -> Self {
        let columns_per_ms = width as f64 / (last.millis_since(first) + 1).max(1) as f64;
        let column_of = |sample: &Sample| (sample.at.millis_since(first) as f64 * columns_per_ms) as usize;
        let (mut rest, mut latest) = (samples, None);
        let mut columns = Vec::new();
        for column in 0..width {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|sample| column_of(sample) <= column));
            columns.push(own.iter().max_by_key(|sample| sample.tokens()).or(latest));
            latest = own.last().or(latest);
        }
        let mut areas = BTreeMap::<&Source, u64>::new();
        for (source, tokens) in columns.iter().flatten().flat_map(|sample| &sample.sources) {
            *areas.entry(source).or_default() += tokens;
        }
        let mut named: Vec<&Source> = areas.keys().copied().collect();
        named.sort_by_key(|&source| (*source != Source::Opening, Reverse(areas[source])));
        named.truncate(TEXTURES.len());
        // A texture that the legend has no room for would say nothing.
        while !named.is_empty() && layout::width(&legend(&named, areas.len() > named.len())) > legend_width {
            named.pop();
        }
        let peak = samples.iter().map(Sample::tokens).max().unwrap_or(0);
        Self { columns, legend: legend(&named, areas.len() > named.len()), named, peak }
    }

    /// From the top down.
    pub fn rows(&self, height: usize) -> Vec<Line> {
        let columns: Vec<Vec<Cell>> = self.columns.iter().map(|sample| self.column(*sample, height)).collect();
        let cell = |column: &Vec<Cell>, row: usize| column.get(row).cloned().unwrap_or(Tone::Plain.of(" "));
        (0..height).rev().map(|row| columns.iter().map(|column| cell(column, row)).collect()).collect()
    }

    /// From the bottom up. Any context shows.
    fn column(&self, sample: Option<&Sample>, height: usize) -> Vec<Cell> {
        let Some(sample) = sample else { return Vec::new() };
        let size = |wanted: &Source| sample.sources.iter().find(|(source, _)| source == wanted).map_or(0, |it| it.1);
        let mut parts: Vec<_> = self.named.iter().map(|source| size(source)).zip(TEXTURES).collect();
        parts.push((sample.tokens() - parts.iter().map(|(tokens, _)| tokens).sum::<u64>(), OTHER));
        let cell_count = (sample.tokens() as f64 / self.peak as f64 * height as f64).round().max(1.0) as u64;
        // Each cell shows the source at its middle.
        let cell = |place: u64| {
            let (middle, mut end) = (sample.tokens() * (2 * place + 1) / (2 * cell_count), 0);
            let mut reaching = parts.iter().filter(|(tokens, _)| {
                end += tokens;
                end > middle
            });
            let (glyph, tone) = reaching.next().map_or(OTHER, |(_, texture)| *texture);
            tone.of(glyph)
        };
        (0..cell_count).map(cell).collect()
    }
}

fn legend(named: &[&Source], has_other: bool) -> Line {
    let label = |source: &&Source| match source {
        Source::Opening | Source::Replies => source.to_string(),
        _ => source.label(),
    };
    let entries = named.iter().map(label).zip(TEXTURES).chain(has_other.then(|| ("other".into(), OTHER)));
    entries.flat_map(|(label, (glyph, tone))| [tone.of(glyph), Tone::Quiet.of(format!("{label} "))]).collect()
}
