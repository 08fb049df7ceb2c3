//! Which rows a report keeps, and in what order. It comes before the totals, which add up the rows that are left.

use std::cmp::{Ordering, Reverse};

use anyhow::{Result, bail};
use rayon::prelude::*;
use serde::Serialize;

use super::data::{self, Cells, Value};
use crate::model::calendar::Timestamp;
use crate::model::misuse::Misuse;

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

    /// `row` gives an item's fields, whose names `blank` has too.
    pub fn arrange<T: Sync, R: Serialize>(
        &self,
        items: &mut Vec<T>,
        blank: &R,
        row: impl Fn(&T) -> R + Sync,
    ) -> Result<()> {
        if let Some(typed) = &self.field {
            let column = find_field(&data::names(blank)?, typed)?;
            let key = |item| Ok(Cells::of(&row(item))?.values().nth(column).map_or(SortKey::Null, SortKey::of));
            let keys: Vec<SortKey> = items.par_iter().with_min_len(1024).map(key).collect::<Result<_>>()?;
            let mut keyed: Vec<_> = keys.into_iter().zip(items.drain(..)).collect();
            keyed.sort_by(|(one, _), (other, _)| one.partial_cmp(other).unwrap_or(Ordering::Equal));
            items.extend(keyed.into_iter().map(|(_, item)| item));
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

/// A field's unit can be left out, as in `cost` for `cost_usd`.
fn find_field(names: &[String], typed: &str) -> Result<usize> {
    let wanted = match &*typed.to_lowercase().replace('-', "_") {
        "name" => vec!["key".into()],
        "date" => vec!["time".into(), "first_at".into(), "date".into()],
        name => vec![name.into(), format!("{name}_usd"), format!("{name}_at")],
    };
    match wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted)) {
        Some(column) => Ok(column),
        None => {
            bail!(Misuse(format!("this report has no field {typed:?} to sort by; try one of: {}", names.join(", "))))
        }
    }
}

/// Numbers come largest first, times earliest first, text in alphabetical order, and null last.
#[derive(PartialEq, PartialOrd)]
enum SortKey {
    Number(Reverse<f64>),
    Time(Timestamp),
    Text(String),
    Null,
}

impl SortKey {
    fn of(value: Value) -> Self {
        match value {
            Value::Text(text) => {
                let time = text.ends_with('Z').then(|| Timestamp::parse(text)).flatten();
                time.map_or_else(|| Self::Text(text.to_lowercase()), Self::Time)
            }
            Value::Bare(b"true") => Self::Number(Reverse(1.0)),
            Value::Bare(b"false") => Self::Number(Reverse(0.0)),
            Value::Bare(digits) => {
                String::from_utf8_lossy(digits).parse().map_or(Self::Null, |number| Self::Number(Reverse(number)))
            }
        }
    }
}
