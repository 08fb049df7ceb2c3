//! Values over time, for sparklines and charts.

use crate::model::calendar::{HOUR_MS, Timestamp};
use crate::model::record::Record;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

const LONG_STEP_MS: i64 = 4 * HOUR_MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Cost,
    Tokens,
}

impl Measure {
    /// Usage without a cost is measured by its tokens.
    pub fn of(sum: &Sum) -> Self {
        if sum.has_listed_usage() { Self::Cost } else { Self::Tokens }
    }
}

/// Divides the time from `first` to `last` into equal steps. Earlier usage is left out.
pub fn series(
    snapshot: &Snapshot,
    bundles: &[BundleId],
    (first, last): (Timestamp, Timestamp),
    steps: usize,
    measure: Measure,
) -> Vec<f64> {
    let mut values = vec![0.0; steps];
    let steps_per_ms = steps as f64 / (last.millis_since(first) + 1).max(1) as f64;
    let step = |at: Timestamp| ((at.millis_since(first) as f64 * steps_per_ms) as usize).min(steps - 1);
    let bundles = bundles.iter().filter(|_| steps > 0).map(|&id| snapshot.bundle(id));
    for bundle in bundles.filter(|bundle| bundle.last_at >= first) {
        let whole = Some(step(bundle.first_at)).filter(|&whole| whole == step(bundle.last_at));
        // Messages are not loaded merely to part a short bundle between two long steps.
        let length_ms = bundle.last_at.millis_since(bundle.first_at);
        let is_short = steps_per_ms * length_ms.max(LONG_STEP_MS) as f64 <= 1.0;
        let whole = whole.or(is_short.then(|| step(bundle.first_at.plus(length_ms / 2))));
        match (measure, whole.filter(|_| bundle.first_at >= first)) {
            (Measure::Cost, Some(whole)) => values[whole] += bundle.sum().usd().dollars(),
            (Measure::Tokens, Some(whole)) => values[whole] += bundle.sum().tokens.total() as f64,
            (Measure::Cost, None) => {
                for point in bundle.points().iter().filter(|point| point.at >= first) {
                    values[step(point.at)] += f64::from(point.dollars);
                }
            }
            (Measure::Tokens, None) => {
                for Record { message, .. } in bundle.records().iter().filter(|record| record.message.at >= first) {
                    values[step(message.at)] += message.tokens.total() as f64;
                }
            }
        }
    }
    values
}
