//! What agents say of a subscription's allowance.

use super::calendar::{MINUTE_MS, Timestamp};

const MAX_WINDOW_LENGTHS: usize = 8;
/// The resets of so many past windows are kept, to place their blocks.
const PAST_WINDOWS: usize = 64;
/// The present window keeps the first reading of each of its parts, for so many parts back. That gives its pace.
const PARTS_OF_WINDOW: i64 = 30;
const PARTS_KEPT: i64 = 7;

/// The share of a subscription's allowance that an agent said was used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub window_minutes: u32,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    pub seen_at: Timestamp,
}

impl Limit {
    pub fn window_ms(&self) -> i64 {
        i64::from(self.window_minutes) * MINUTE_MS
    }

    pub fn opened_at(&self) -> Option<Timestamp> {
        self.resets_at.map(|reset| reset.plus(-self.window_ms()))
    }

    /// Some agents give the time left rather than the reset, which then wavers from one reading to the next.
    pub fn shares_window_with(&self, other: &Self) -> bool {
        self.window_minutes == other.window_minutes
            && match (self.resets_at, other.resets_at) {
                (Some(own), Some(other)) => own.millis_since(other).abs() < 5 * MINUTE_MS,
                (own, other) => own == other,
            }
    }

    /// Adds this reading to those worth keeping, which are sorted by the window's length, then by time.
    pub fn update(self, limits: &mut Vec<Self>) {
        let lengths = || limits.chunk_by(|one, next| one.window_minutes == next.window_minutes).count();
        let start = limits.partition_point(|known| known.window_minutes < self.window_minutes);
        let end = limits.partition_point(|known| known.window_minutes <= self.window_minutes);
        if start == end && lengths() >= MAX_WINDOW_LENGTHS {
            return;
        }
        let mut alike = limits[start..end].to_vec();
        match alike.binary_search_by_key(&self.seen_at, |known| known.seen_at) {
            Ok(place) => alike[place] = self,
            Err(place) => alike.insert(place, self),
        }
        limits.splice(start..end, thinned(&alike));
    }

    fn part(&self) -> i64 {
        self.seen_at.millis().div_euclid((self.window_ms() / PARTS_OF_WINDOW).max(1))
    }
}

/// Of the readings of one length of window: the last of each window, and a few more of the present one.
fn thinned(readings: &[Limit]) -> Vec<Limit> {
    let windows: Vec<&[Limit]> = readings.chunk_by(Limit::shares_window_with).collect();
    let Some(([earlier @ .., latest], past)) = windows.split_last().map(|(present, past)| (*present, past)) else {
        return Vec::new();
    };
    let ends = past[past.len().saturating_sub(PAST_WINDOWS)..].iter().filter_map(|window| window.last());
    let parts = earlier.chunk_by(|one, next| one.part() == next.part()).map(|part| &part[0]);
    ends.chain(parts.filter(|first| latest.part() - first.part() < PARTS_KEPT)).chain([latest]).copied().collect()
}
