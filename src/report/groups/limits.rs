//! What stands under the table of limits.

use crate::present::field::FieldContext;
use crate::present::{allowances, limits};
use crate::tally::now::limit_use;
use crate::tally::now::limits::current;
use crate::tally::query::Row;

/// Where each open window stands, and what the columns mean.
pub fn notes(rows: &[Row], cx: &FieldContext) -> Vec<String> {
    let FieldContext { snapshot, now, currency, .. } = *cx;
    let mut notes = Vec::new();
    for open in current(snapshot, now) {
        let place = snapshot.limits.place_of(open.window);
        if !rows.iter().any(|row| row.limit.is_some_and(|it| it.window == place)) {
            continue;
        }
        let mut words = vec![allowances::percent(&open.latest) + " used"];
        words.extend(open.latest.resets_at.map(|at| format!("resets {}", allowances::moment(&snapshot.zone, at, now))));
        let forecast = open.forecast.into_iter().flat_map(|it| allowances::forecast(&snapshot.zone, it, now));
        words.extend(forecast.map(|cell| cell.text));
        let left =
            limit_use::left(snapshot, open.window).map_or_default(|left| format!("; {}", limits::left(left, currency)));
        notes.push(format!("{}: {}{left}.", limits::name(snapshot, open.window), words.join(", ")));
    }
    let has_shares = |row: &Row| row.limit.is_some_and(|it| it.points.is_some());
    if rows.iter().any(has_shares) {
        notes.push("USED is what the agent reported. Its split into HERE, for the calls in your logs, and ELSEWHERE is an estimate.".into());
    }
    if rows.iter().any(|row| row.limit.is_some() && !has_shares(row)) {
        notes.push(format!("A window without HERE has {}.", limits::TOO_FEW_READINGS));
    }
    if rows.iter().any(|row| row.limit.is_none()) {
        notes.push("A window without USED has no reading, and its times are a guess. `tallytop setup` connects Claude Code's readings.".into());
    }
    notes
}
