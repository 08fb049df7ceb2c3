//! Divides what an agent reported of a window among the calls in it, and what happened elsewhere.
//!
//! 1. The readings of the shortest windows are cut into stretches, from which `Weights` are learned.
//! 2. In such a window, a stretch that rose far more than its calls weigh shows use elsewhere.
//! 3. A longer window's readings are too coarse for that. It goes by its short windows, and by its rise as a whole.
//! 4. The rest is divided among the calls by weight, so the parts add up to what the agent reported.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::weights::{Stretch, Weights};
use super::{LEARNING_MS, LimitWindow};
use crate::model::calendar::{DAY_MS, Timestamp};
use crate::model::text::Name;
use crate::tally::snapshot::charge::Charge;
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::{BundleId, Snapshot};

/// In a smaller rise, rounding would drown all else.
const STRETCH_POINTS: f64 = 3.0;
/// With fewer rises than this to learn from, there are no shares.
const LEAST_RISES: usize = 3;
/// A long window must have risen by so much beside short ones, before their points can be compared.
const POINTS_TO_COMPARE: f64 = 4.0;

#[derive(Debug)]
pub struct Division {
    /// The points that no known call explains.
    pub elsewhere: f64,
    /// `None` if all of it was used elsewhere.
    pub worth: Option<Worth>,
    /// In the snapshot's order.
    points: Vec<(BundleId, f64)>,
    measured: Range<Timestamp>,
    weights: Arc<Weights>,
    points_per_weight: f64,
}

/// What one point was worth, in dollars at list prices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Worth {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Division {
    /// The points of some bundles' calls.
    pub fn of_bundles(&self, bundles: &[BundleId]) -> f64 {
        bundles.iter().filter_map(|&id| self.find(id)).fold(0.0, |sum, points| sum + points)
    }

    pub fn of_call(&self, call: Item) -> f64 {
        if self.find(call.id.bundle).is_none() || !self.measured.contains(&call.message.at) {
            return 0.0;
        }
        self.estimate(&call.bundle.labels.model.id, [&Charge::of(&call.message, &call.bundle.labels.model)])
    }

    /// What calls come to at this window's rates, whether or not a reading has covered them yet.
    pub fn estimate<'a>(&self, model: &str, charges: impl IntoIterator<Item = &'a Charge>) -> f64 {
        self.points_per_weight * weigh(&self.weights, model, charges)
    }

    fn find(&self, id: BundleId) -> Option<f64> {
        self.points.binary_search_by_key(&id, |(own, _)| *own).ok().map(|place| self.points[place].1)
    }
}

/// What has been worked out for a snapshot so far. Windows that end in the same week learn from the same weeks, so
/// a window's shares stay as they are once its week is over.
#[derive(Debug, Default)]
pub struct Learned {
    /// By plan, scope and the end of the week.
    lessons: Memo<(usize, Name, Timestamp), Option<Lesson>>,
    /// By the window's place among all.
    stretches: Memo<usize, Arc<[Stretch]>>,
}

#[derive(Clone, Debug)]
struct Lesson {
    weights: Arc<Weights>,
    /// The length of the windows whose points the weights are in.
    minutes: u32,
}

#[derive(Debug)]
struct Memo<K, V>(Mutex<BTreeMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().get(&key).cloned();
        found.unwrap_or_else(|| {
            let value = work();
            known().entry(key).or_insert(value).clone()
        })
    }
}

pub fn divide(snapshot: &Snapshot, window: &LimitWindow) -> Option<Division> {
    let limits = &snapshot.limits;
    let week_end = window.seen_at().floor(7 * DAY_MS).plus(7 * DAY_MS);
    let period = week_end.plus(-LEARNING_MS)..week_end;
    let is_kin = |other: &&LimitWindow| {
        (other.plan, &other.scope) == (window.plan, &window.scope) && period.contains(&other.seen_at())
    };
    let kin: Vec<&LimitWindow> = limits.windows.iter().filter(is_kin).collect();
    let Lesson { weights, minutes } =
        limits.learned.lessons.get((window.plan, window.scope.clone(), week_end), || learn(snapshot, &kin))?;

    let measured = window.measured();
    let (mut points, mut dollars) = (Vec::new(), 0.0);
    for id in limits.bundles(snapshot, window, &measured) {
        let bundle = snapshot.bundle(id);
        let charges = bundle.charges_within(&measured);
        points.push((id, weigh(&weights, &bundle.labels.model.id, charges)));
        if bundle.sum().has_listed_usage() {
            dollars += charges.iter().map(|charge| f64::from(charge.fresh + charge.read)).sum::<f64>();
        }
    }
    let (used, weight) = (window.used_percent(), points.iter().map(|(_, weight)| weight).sum::<f64>());
    let unexplained = |window: &LimitWindow| -> f64 {
        stretches(snapshot, window).iter().map(|stretch| stretch.unexplained(weights.of_stretch(stretch))).sum()
    };
    let elsewhere = if weight <= 0.0 {
        used
    } else if window.minutes == minutes {
        // A reading that came late makes one stretch too steep and another too flat, so the whole must agree.
        unexplained(window).min(used - 0.9 * weight).max(0.0)
    } else {
        let within = kin.iter().filter(|other| other.minutes == minutes && measured.contains(&other.seen_at()));
        let seen: f64 = within.filter_map(|other| limits.division(snapshot, other)).map(|it| it.elsewhere).sum();
        let as_in_short_windows = used * seen / (seen + weight);
        // Short windows that were used only elsewhere have no readings. They show in how far the long one rose.
        let as_a_whole = points_per_short_point(&kin, window.minutes, minutes).map_or(0.0, |(scale, doubt)| {
            let excess = used - scale * weight;
            match excess > (used * (0.1 + doubt)).max(1.5) {
                true => excess,
                false if seen > weight * 0.03 => excess.midpoint(as_in_short_windows),
                false => 0.0,
            }
        });
        as_in_short_windows.max(as_a_whole).min(used * 0.99)
    };

    let own = used - elsewhere;
    let points_per_weight = if weight > 0.0 { own / weight } else { 0.0 };
    points.iter_mut().for_each(|(_, points)| *points *= points_per_weight);
    let worth = (own >= 1.0 && dollars > 0.0).then(|| {
        let is_clean = |one: &&Stretch| one.unexplained(points_per_weight * weights.of_stretch(one)) == 0.0;
        let stretches = stretches(snapshot, window);
        worth(dollars, own, stretches.iter().filter(is_clean).map(|one| one.dollars() / one.rise).collect())
    });
    Some(Division { elsewhere, worth, points, measured, weights, points_per_weight })
}

fn weigh<'a>(weights: &Weights, model: &str, charges: impl IntoIterator<Item = &'a Charge>) -> f64 {
    weights.rate(model) * charges.into_iter().fold(0.0, |sum, charge| sum + weights.dollars_of(charge))
}

/// From the shortest windows that have enough readings.
fn learn(snapshot: &Snapshot, kin: &[&LimitWindow]) -> Option<Lesson> {
    kin.chunk_by(|one, next| one.minutes == next.minutes).find_map(|alike| {
        let rises = |window: &&LimitWindow| {
            window.readings.chunk_by(|one, next| one.percent == next.percent).filter(|run| run[0].percent > 0.0).count()
        };
        if alike.iter().map(rises).sum::<usize>() < LEAST_RISES {
            return None;
        }
        let all: Vec<Arc<[Stretch]>> = alike.par_iter().map(|window| stretches(snapshot, window)).collect();
        let weights = Weights::learn(&all.iter().flat_map(|own| own.iter()).collect::<Vec<_>>())?;
        Some(Lesson { weights: Arc::new(weights), minutes: alike[0].minutes })
    })
}

fn stretches(snapshot: &Snapshot, window: &LimitWindow) -> Arc<[Stretch]> {
    let limits = &snapshot.limits;
    limits.learned.stretches.get(limits.place_of(window), || {
        let (mut stretches, mut ends) = (Vec::<Stretch>::new(), Vec::new());
        let mut reached = 0.0;
        for reading in window.readings.iter() {
            let rise = reading.percent - reached;
            if rise >= STRETCH_POINTS || rise > 0.0 && reading.percent == window.used_percent() {
                stretches.push(Stretch { rise, costs: Vec::new() });
                ends.push(reading.at);
                reached = reading.percent;
            }
        }
        let span = window.opened_at..ends.last().map_or(window.opened_at, |end| end.next());
        for id in limits.bundles(snapshot, window, &span) {
            let bundle = snapshot.bundle(id);
            for charge in bundle.charges_within(&span) {
                stretches[ends.partition_point(|&end| end < charge.at)].add(&bundle.labels.model.id, charge);
            }
        }
        stretches.into()
    })
}

/// How many points of the long windows go with one of the short ones, from how both rose in the same time.
/// The second number is the part by which rounding may have put that off.
fn points_per_short_point(kin: &[&LimitWindow], long_minutes: u32, short_minutes: u32) -> Option<(f64, f64)> {
    let (mut long_rise, mut short_rise) = (0.0, 0.0);
    for long in kin.iter().filter(|window| window.minutes == long_minutes) {
        for short in kin.iter().filter(|window| window.minutes == short_minutes) {
            let (from, to) = (short.readings[0].at.max(long.readings[0].at), short.seen_at().min(long.seen_at()));
            if from < to {
                long_rise += long.percent_at(to) - long.percent_at(from);
                short_rise += short.percent_at(to) - short.percent_at(from);
            }
        }
    }
    (long_rise >= POINTS_TO_COMPARE && short_rise > 0.0).then(|| (long_rise / short_rise, 0.5 / long_rise.sqrt()))
}

/// The range holds the middle half of the stretches, and what rounding leaves open.
fn worth(dollars: f64, points: f64, mut of_stretches: Vec<f64>) -> Worth {
    let mean = dollars / points;
    let (mut low, mut high) = (dollars / (points + 1.0), dollars / (points - 0.5));
    of_stretches.sort_by(f64::total_cmp);
    if let count @ 4.. = of_stretches.len() {
        (low, high) = (low.min(of_stretches[count / 4]), high.max(of_stretches[count - 1 - count / 4]));
    }
    Worth { mean, low, high }
}
