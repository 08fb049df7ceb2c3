//! The table of the percentages that agents gave of their allowances.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::types::ValueRef;

use super::store::Store;
use super::table::{Column, Table};
use crate::model::limit::Limit;
use crate::model::text::Name;

pub(super) static LIMITS: Table =
    Table::new("limits", &["agent", "window_minutes", "used_percent", "resets_at", "seen_at"]);

impl Store {
    /// By agent.
    pub fn limits(&self) -> Result<BTreeMap<Name, Vec<Limit>>> {
        let mut by_agent = BTreeMap::<Name, Vec<Limit>>::new();
        LIMITS.select(self, "true ORDER BY window_minutes, seen_at", [], |row| {
            by_agent.entry(row.get("agent")?).or_default().push(Limit {
                window_minutes: row.get("window_minutes")?,
                used_percent: row.get("used_percent")?,
                resets_at: row.get("resets_at")?,
                seen_at: row.get("seen_at")?,
            });
            Ok(())
        })?;
        Ok(by_agent)
    }

    pub fn add_limits(&self, agent: &str, readings: &[Limit]) -> Result<()> {
        if readings.is_empty() {
            return Ok(());
        }
        let before = self.limits()?.remove(agent).unwrap_or_default();
        let mut after = before.clone();
        // SQLite stores a number that is none as null.
        readings.iter().filter(|limit| limit.used_percent.is_finite()).for_each(|limit| limit.update(&mut after));
        if after == before {
            return Ok(());
        }
        self.execute("DELETE FROM limits WHERE agent = ?", [agent])?;
        for limit in &after {
            let (window, percent) = (limit.window_minutes.value(), ValueRef::Real(limit.used_percent));
            LIMITS.put(self, &[agent.value(), window, percent, limit.resets_at.value(), limit.seen_at.value()])?;
        }
        Ok(())
    }
}
