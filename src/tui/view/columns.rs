//! Which columns each page has, and which of them give way first in a narrow pane.

use crate::present::Column::{self, *};
use crate::present::{Heading, audit};
use crate::tally::query::{self, By};
use crate::tui::state::App;
use crate::tui::subject::Subject;

const KINDS: [Column; 4] = [Input, Output, CacheRead, CacheWrite];

/// With their ranks: the highest is dropped first.
pub fn of(app: &App) -> Vec<(Column, u8)> {
    let page = app.page();
    let mut columns = match page.subject {
        Subject::Groups(by) => [names(app, by), amounts(app)].concat(),
        Subject::Audit => audit::MODEL_COLUMNS.into(),
        Subject::Messages | Subject::Undercounts | Subject::Costliest => of_messages(app),
        Subject::Profile { .. } => {
            vec![(Name(Heading::Source), 0), (Added, 4), (Billed, 2), (Cost, 0), (Share, 1), (Bar, 3)]
        }
        Subject::Additions => vec![
            (Name(Heading::Addition), 0),
            (Session, 3),
            (Author, 11),
            (Time, 10),
            (Tokens, 1),
            (Carried, 2),
            (Cost, 0),
            (Bar, 12),
        ],
        Subject::Prompts | Subject::CostliestPrompts => vec![
            (Name(Heading::Prompt), 0),
            (Session, 4),
            (Time, 1),
            (Duration, 3),
            (Messages, 2),
            (Subagents, 10),
            (Tokens, if page.totals.has_listed_usage() { 11 } else { 1 }),
            (Cost, 0),
            (Bar, 5),
        ],
    };
    let sessions = &app.snapshot.sessions;
    columns.retain(|(column, _)| match column {
        Agent => sessions.iter().any(|session| session.agent != sessions[0].agent),
        Machine => query::has_several_machines(&app.snapshot),
        // Usage that costs nothing has no change to show.
        Previous | Change => page.earlier.is_some() && !app.only_zero_cost,
        CostAs => app.only_zero_cost,
        Missed => app.shows_undercount || page.subject == Subject::Audit,
        Session => !app.is_within_session(),
        Why | KindBar => page.totals.has_listed_usage(),
        _ => true,
    });
    if app.shows_kinds && page.subject != Subject::Audit {
        for (column, rank) in &mut columns {
            *rank = match column {
                _ if KINDS.contains(column) => 0,
                // A narrow pane cannot hold it beside all four kinds.
                Cost => 1,
                _ if *rank == 0 => 0,
                _ => *rank + 1,
            };
        }
    }
    columns
}

fn names(app: &App, by: By) -> Vec<(Column, u8)> {
    let others: &[(Column, u8)] = match by {
        By::Session if app.page().running > 0 => &[
            (Agent, 13),
            (Machine, 7),
            (Project, 7),
            (Model, 9),
            (State, 1),
            (Doing, 3),
            (Context, 8),
            (Cache, 8),
            (Rate, 5),
            (Messages, 15),
        ],
        By::Session => &[(Agent, 9), (Machine, 7), (Project, 7), (Model, 8), (Last, 4), (Rate, 5), (Messages, 15)],
        By::Period(_) => &[(Model, 16), (Sessions, 17), (Messages, 15)],
        _ => &[(Sessions, 17), (Last, 16), (Messages, 15)],
    };
    [&[(Column::name_of(by), 0)], others].concat()
}

fn amounts(app: &App) -> Vec<(Column, u8)> {
    let tokens = if app.page().running > 0 { 4 } else { 3 };
    // What running sessions are doing matters more than how they compare.
    let change = if app.page().running > 0 { 4 } else { 1 };
    vec![
        (Input, 14),
        (Output, 12),
        (CacheRead, 14),
        (CacheWrite, 14),
        (Tokens, tokens),
        (Missed, 1),
        (Sparkline, 2),
        (Cost, 0),
        (Bar, 6),
        (Previous, 11),
        (Change, change),
        (CostAs, 1),
    ]
}

fn of_messages(app: &App) -> Vec<(Column, u8)> {
    let output = if app.marks_undercounts() { 1 } else { 10 };
    // Where there is no cost, the tokens stand in for it.
    let tokens = if app.page().totals.has_listed_usage() { 14 } else { 2 };
    let author = if app.has_subagents() { 4 } else { 13 };
    vec![
        (Time, 0),
        (Session, 3),
        (Author, author),
        (Did, 3),
        (Model, 11),
        (Lines, 13),
        (Input, 12),
        (CacheRead, 12),
        (CacheWrite, 12),
        (Output, output),
        (Tokens, tokens),
        (Cost, 0),
        (KindBar, 15),
        (Why, 2),
    ]
}
