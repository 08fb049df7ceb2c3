//! Where a key leads from the row under the cursor.

use super::entry::{Entry, RowKey};
use super::page::Page;
use super::state::App;
use super::subject::{Focus, PROFILES, Subject};
use crate::present;
use crate::present::groups::Group;
use crate::present::profile::SourceRow;
use crate::tally::query::{By, GroupKey};
use crate::tally::snapshot::Session;

/// Parts the names in the trail of opened pages.
pub const STEP: &str = " › ";

pub fn open(app: &mut App) {
    let page = app.page_mut();
    // While the first reading fills the table, the cursor belongs to no row until a key says so.
    page.select(page.index);
    let page = app.page();
    let opened = match page.entry(page.index) {
        None => return,
        Some(Entry::Message(_)) => return app.page_mut().detail_offset = Some(0),
        Some(Entry::Group(_)) => {
            let subject = match page.subject {
                Subject::Groups(By::Session) => Subject::Messages,
                Subject::Audit => Subject::Undercounts,
                _ => Subject::Groups(By::Session),
            };
            into_group(app, subject, "")
        }
        Some(Entry::Source(SourceRow { source, .. })) => {
            Page::new(Subject::Additions, None, source.label()).focused(Focus::Source(source.clone()))
        }
        Some(Entry::Addition(_, item)) => {
            let mut opened =
                of_session(item.session(), item.snapshot.label(item.session())).focused(Focus::WholeSession);
            (opened.cursor, opened.detail_offset) = (Some(RowKey::Message(item.message.key)), Some(0));
            opened
        }
        Some(Entry::Prompt(snapshot, prompt)) => {
            let text = present::prompts::text(snapshot, prompt);
            let name = text.map_or_else(|| snapshot.zone.format(prompt.began_at(), "%H:%M"), |text| text.to_string());
            of_session(snapshot.session_of(prompt.bundle()), &name).focused(Focus::Prompt(prompt.asked_at))
        }
    };
    app.opened.push(opened);
}

pub fn profile(app: &mut App) {
    if app.page().subject.leads_to_profile() {
        // A profile is of whole bundles, which prompts share.
        let noun = if app.page().is_of_prompt() { "session's profile" } else { "profile" };
        descend(app, PROFILES[0], noun);
    }
}

/// Those of one session in order, or else the costliest.
pub fn prompts(app: &mut App) {
    let subject = app.page().subject;
    if !subject.leads_to_prompts() {
        return;
    }
    if subject == Subject::Groups(By::Session) || app.is_within_session() {
        descend(app, Subject::Prompts, "prompts");
    } else {
        descend(app, Subject::CostliestPrompts, "costliest prompts");
    }
}

pub fn next_profile(page: &mut Page) {
    if let Some(place) = PROFILES.iter().position(|&subject| subject == page.subject) {
        let search = std::mem::take(&mut page.search);
        *page = Page::new(PROFILES[(place + 1) % PROFILES.len()], page.within.take(), std::mem::take(&mut page.name));
        page.search = search;
    }
}

fn descend(app: &mut App, subject: Subject, noun: &str) {
    app.page_mut().detail_offset = None;
    let page = into_group(app, subject, noun);
    app.opened.push(page);
}

/// A page about the group under the cursor or, where the rows are no groups, about all that this page covers.
fn into_group(app: &App, subject: Subject, noun: &str) -> Page {
    let Some(row) = app.page().group(app.page().index) else { return Page::new(subject, None, noun.into()) };
    let name = Group { snapshot: &app.snapshot, row, now: app.now }.name();
    Page::new(subject, Some(row.key.clone()), if noun.is_empty() { name } else { format!("{name}{STEP}{noun}") })
}

fn of_session(session: &Session, name: &str) -> Page {
    let key = GroupKey::Session { id: session.thread.id.clone(), agent: session.agent.clone() };
    Page::new(Subject::Messages, Some(key), name.into())
}
