//! Which rows a report keeps, and in what order. It comes before the totals, which add up the rows that are left.

use std::cmp::Reverse;

use anyhow::Result;
use rayon::prelude::*;

use crate::model::calendar::Timestamp;
use crate::present::field::{Field, Fields};

#[derive(Clone, Debug, Default)]
pub struct Order {
    /// A field of the report's JSON rows.
    pub field: Option<String>,
    pub is_reversed: bool,
    pub last: Option<usize>,
}

impl Order {
    /// For rows that have a time, where the last are the latest whatever their order. Call it before `arrange`.
    pub fn keep_latest<T>(&self, items: &mut Vec<T>, time: impl Fn(&T) -> Timestamp) {
        let Some(count) = self.last.filter(|&count| count < items.len()) else { return };
        let mut ranks: Vec<_> = items.iter().enumerate().map(|(place, item)| Reverse((time(item), place))).collect();
        let (_, &mut Reverse(latest_dropped), _) = ranks.select_nth_unstable(count);
        let mut places = 0..;
        items.retain(|item| places.next().is_some_and(|place| (time(item), place) > latest_dropped));
    }

    /// `key` is `Field::sort_key` of an item's row.
    pub fn arrange<T: Send, R, K: Ord + Send>(
        &self,
        items: &mut Vec<T>,
        fields: &Fields<R>,
        key: impl Fn(&Field<R>, &T) -> K + Sync,
    ) -> Result<()> {
        if let Some(typed) = &self.field {
            let field = fields.find(typed)?;
            items.par_sort_by_cached_key(|item| key(field, item));
        }
        if self.is_reversed {
            items.reverse();
        }
        if let Some(count) = self.last {
            items.drain(..items.len().saturating_sub(count));
        }
        Ok(())
    }
}
