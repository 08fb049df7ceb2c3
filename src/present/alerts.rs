//! What an alert says.

use super::currency::Currency;
use super::{allowances, spell};
use crate::model::calendar::{Timestamp, Zone};
use crate::tally::now::alerts::Alert;
use crate::tally::now::states::Doing;
use crate::tally::snapshot::Session;

const TITLE_WIDTH: usize = 60;

/// It starts with words of our own, so that no command can take a session's title for an option.
pub fn message(alert: &Alert, zone: &Zone, currency: Currency, now: Timestamp) -> String {
    // An alert leaves the screen, so it never names a session by its first prompt. An id would tell nobody anything.
    let name = |session: &Session| {
        let place = session.repository.as_ref().map_or(&session.agent, |project| &project.name);
        match session.title() {
            Some(title) => format!("{} ({place})", spell::shorten(title, TITLE_WIDTH)),
            None => place.to_string(),
        }
    };
    match alert {
        Alert::Budget(budget) => {
            format!(
                "The {}'s budget is spent: {}",
                allowances::scope_name(budget.scope),
                allowances::spent_of(budget, currency)
            )
        }
        Alert::SessionBudget(session, budget) => {
            format!("A session's budget is spent, {}: {}", allowances::spent_of(budget, currency), name(session))
        }
        Alert::Limit(allowance) => {
            let limit = &allowance.latest;
            let reset = limit.resets_at.map(|at| format!(", and resets {}", allowances::moment(zone, at, now)));
            let window = super::limits::short_name(allowance.window);
            let percent = allowances::percent(limit);
            format!("The {} {window} limit is at {percent}{}", allowance.agent, reset.unwrap_or_default())
        }
        Alert::State(session, state) => {
            let detail = match &state.doing {
                Some(Doing::Repeating { call, count, .. }) => format!(" ({} ×{count})", call.tool),
                Some(doing) => format!(" ({})", doing.name()),
                None => String::new(),
            };
            format!("A session is {}{detail}: {}", state.kind.name(), name(session))
        }
    }
}
