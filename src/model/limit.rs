//! What agents say of a subscription's allowance.

use super::calendar::Timestamp;

/// The share of a subscription's allowance that an agent said was used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub window_minutes: u32,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    pub seen_at: Timestamp,
}

impl Limit {
    /// Keeps the latest reading of each window.
    pub fn update(self, limits: &mut Vec<Self>) {
        match limits.binary_search_by_key(&self.window_minutes, |known| known.window_minutes) {
            Ok(index) if limits[index].seen_at <= self.seen_at => limits[index] = self,
            Err(index) if limits.len() < 8 => limits.insert(index, self),
            _ => {}
        }
    }
}
