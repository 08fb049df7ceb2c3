//! Which columns each page has, and which of them give way first in a narrow pane.

use crate::tally::query::{self, By};
use crate::tui::state::App;
use crate::tui::subject::Subject;

const KINDS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];

/// By the names of their fields or charts, with their ranks: the highest is dropped first.
pub fn of(app: &App) -> Vec<(&'static str, u8)> {
    let page = app.page();
    let mut columns = match page.subject {
        Subject::Groups(by) => [names(app, by), amounts(app)].concat(),
        Subject::Audit => vec![
            ("key", 0),
            ("messages", 4),
            ("undercounted_messages", 3),
            ("output", 2),
            ("missed_output", 0),
            ("missed_cost_usd", 1),
        ],
        Subject::Messages | Subject::Undercounts | Subject::Costliest => of_messages(app),
        Subject::Profile { .. } => {
            vec![("key", 0), ("added_tokens", 4), ("tokens", 2), ("cost_usd", 0), ("share", 1), ("bar", 3)]
        }
        Subject::Additions => vec![
            ("key", 0),
            ("title", 3),
            ("by", 11),
            ("time", 10),
            ("tokens", 1),
            ("carried", 2),
            ("cost_usd", 0),
            ("bar", 12),
        ],
        Subject::Prompts | Subject::CostliestPrompts => vec![
            ("text", 0),
            ("title", 4),
            ("time", 1),
            ("duration_ms", 3),
            ("messages", 2),
            ("subagents", 10),
            ("tokens", if page.totals.has_listed_usage() { 11 } else { 1 }),
            ("cost_usd", 0),
            ("bar", 5),
        ],
    };
    let sessions = &app.snapshot.sessions;
    columns.retain(|(column, _)| match *column {
        "agent" => sessions.iter().any(|session| session.agent != sessions[0].agent),
        "machine" => query::has_several_machines(&app.snapshot),
        // Usage that costs nothing has no change to show.
        "previous_cost_usd" | "change_usd" => page.compares && !app.only_zero_cost,
        "cost_as_usd" => app.only_zero_cost,
        "missed_output" => app.shows_undercount || page.subject == Subject::Audit,
        "title" => matches!(page.subject, Subject::Groups(_)) || !app.is_within_session(),
        "why" | "kind_bar" => page.totals.has_listed_usage(),
        _ => true,
    });
    if app.shows_kinds && page.subject != Subject::Audit {
        for (column, rank) in &mut columns {
            *rank = match *column {
                _ if KINDS.contains(column) => 0,
                // A narrow pane cannot hold it beside all four kinds.
                "cost_usd" => 1,
                _ if *rank == 0 => 0,
                _ => *rank + 1,
            };
        }
    }
    columns
}

fn names(app: &App, by: By) -> Vec<(&'static str, u8)> {
    let others: &[(&'static str, u8)] = match by {
        By::Session if app.page().running > 0 => &[
            ("agent", 13),
            ("machine", 7),
            ("project", 7),
            ("top_model", 9),
            ("state", 1),
            ("doing", 3),
            ("context", 8),
            ("cache", 8),
            ("rate", 5),
            ("messages", 15),
        ],
        By::Session => &[
            ("agent", 9),
            ("machine", 7),
            ("project", 7),
            ("top_model", 8),
            ("last_at", 4),
            ("rate", 5),
            ("messages", 15),
        ],
        By::Period(_) => &[("top_model", 16), ("sessions", 17), ("messages", 15)],
        _ => &[("sessions", 17), ("last_at", 16), ("messages", 15)],
    };
    [&[(if by == By::Session { "title" } else { "key" }, 0)], others].concat()
}

fn amounts(app: &App) -> Vec<(&'static str, u8)> {
    let tokens = if app.page().running > 0 { 4 } else { 3 };
    // What running sessions are doing matters more than how they compare.
    let change = if app.page().running > 0 { 4 } else { 1 };
    vec![
        ("input", 14),
        ("output", 12),
        ("cache_read", 14),
        ("cache_write", 14),
        ("tokens", tokens),
        ("missed_output", 1),
        ("sparkline", 2),
        ("cost_usd", 0),
        ("bar", 6),
        ("previous_cost_usd", 11),
        ("change_usd", change),
        ("cost_as_usd", 1),
    ]
}

fn of_messages(app: &App) -> Vec<(&'static str, u8)> {
    let output = if app.marks_undercounts() { 1 } else { 10 };
    // Where there is no cost, the tokens stand in for it.
    let tokens = if app.page().totals.has_listed_usage() { 14 } else { 2 };
    let author = if app.has_subagents() { 4 } else { 13 };
    vec![
        ("time", 0),
        ("title", 3),
        ("by", author),
        ("tools", 3),
        ("model", 11),
        ("lines", 13),
        ("input", 12),
        ("cache_read", 12),
        ("cache_write", 12),
        ("output", output),
        ("tokens", tokens),
        ("cost_usd", 0),
        ("kind_bar", 15),
        ("why", 2),
    ]
}
