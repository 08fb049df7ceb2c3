//! What stands between the header and the rows: where the user is, and what this page adds up to.

use unicode_width::UnicodeWidthStr;

use super::lines::spread;
use super::{header, session};
use crate::model::calendar::Window;
use crate::present::currency::Precision;
use crate::present::layout::{self, pack};
use crate::present::spell;
use crate::present::{self, Line, Tone, audit, profile, standing};
use crate::tally::profile::Share;
use crate::tally::snapshot::sum::Sum;
use crate::tui::calculation::Found;
use crate::tui::drill::STEP;
use crate::tui::state::App;
use crate::tui::subject::Subject;

pub fn lines(app: &App) -> Vec<Line> {
    let (page, room) = (app.page(), app.width.saturating_sub(2));
    let mut lines = Vec::new();
    if (!app.opened.is_empty() || page.subject.is_profile()) && app.height >= 4 {
        lines.push(trail(app, room));
    }
    if let Some(item) = page.item(page.index).filter(|_| page.detail_offset.is_some()) {
        let labels = &item.bundle.labels;
        let time = app.setup.zone.format(item.message.at, "%Y-%m-%d %H:%M:%S");
        let place = format!("{} of {}", spell::grouped(page.index as u64 + 1), spell::grouped(page.row_count() as u64));
        let facts = [
            (1, Tone::Plain.of(time)),
            (3, Tone::Accent.of(item.author())),
            (2, Tone::Plain.of(&*labels.model.id)),
            (4, Tone::Quiet.of(place)),
        ];
        lines.push(pack(facts.map(|(rank, cell)| (rank, vec![cell])).into(), " · ", room));
        lines.extend((app.height >= 16).then(Vec::new));
        return lines;
    }
    match page.subject {
        Subject::Messages if !page.is_of_prompt() => lines.extend(session::lines(app, room)),
        Subject::Audit => lines.extend(audit_lines(app, room)),
        _ => {}
    }
    if app.shows_undercount && app.height >= 14 && page.subject != Subject::Audit {
        lines.push(undercount(&page.totals, room));
    }
    lines
}

/// Says as much as fits of whose mistake the undercount is.
fn undercount(totals: &Sum, room: usize) -> Line {
    let missed = totals.undercounted;
    let tokens = spell::compact(missed.tokens);
    let share = spell::share(missed.tokens, totals.tokens.output);
    let messages = spell::counted(missed.messages, "message");
    let wordings = [
        format!(
            "Tools that read only a message's first line miss {tokens} output tokens ({share}) in {messages}. tallytop counts them."
        ),
        format!("Other ways of counting miss {tokens} output tokens ({share}). tallytop counts them."),
        format!("Other counts miss {tokens} output ({share}); not this one."),
        format!("Other counts miss {share} of output."),
    ];
    let fitting = wordings.iter().find(|words| words.len() + 2 <= room).unwrap_or(&wordings[3]);
    vec![Tone::Undercount.of("▲ "), Tone::Plain.of(fitting)]
}

/// The pages opened so far, and the last one's totals.
fn trail(app: &App, room: usize) -> Line {
    let page = app.page();
    let cost = match page.findings().map(|findings| &findings.rows) {
        Some(Found::Additions(rows)) => {
            let mut share = Share::default();
            for row in rows {
                share.add(row.addition.share);
            }
            profile::part_of(&page.totals, share).cell(app.setup.currency, Precision::Cents)
        }
        _ => present::cost(&page.totals, app.setup.currency),
    };
    let mut facts = vec![(0, vec![cost])];
    if page.subject == (Subject::Profile { by_server: true }) {
        facts.insert(0, (1, vec![Tone::Key.of("by MCP server")]));
    }
    if let Some(&bundle) = page.bundles.last().filter(|_| page.subject == Subject::Messages) {
        let (session, branch) = (app.snapshot.session_of(bundle), &app.snapshot.bundle(bundle).labels.branch);
        let named = [
            (3, Tone::Accent.of(session.project())),
            (6, Tone::Quiet.of(&**branch)),
            (5, Tone::Quiet.of(&*session.agent)),
        ];
        let gone = session.is_gone.then(|| (1, Tone::Warning.of("log gone")));
        facts.splice(
            ..0,
            named.into_iter().chain(gone).filter(|fact| !fact.1.text.is_empty()).map(|(rank, cell)| (rank, vec![cell])),
        );
    }
    let count = match page.subject {
        Subject::Undercounts => format!("{} undercounted", spell::grouped(page.row_count() as u64)),
        Subject::Costliest => format!("{} of {}", page.row_count(), spell::grouped(page.totals.messages)),
        Subject::Profile { .. } => format!("cache hits {}", profile::cache_hits(&page.totals)),
        Subject::Additions | Subject::CostliestPrompts => format!("{} costliest", page.row_count()),
        Subject::Prompts => spell::counted(page.row_count() as u64, "prompt"),
        _ => spell::counted(page.totals.messages, "message"),
    };
    facts.insert(facts.len() - 1, (4, vec![Tone::Plain.of(count)]));
    let is_of_totals = page.subject != Subject::Additions;
    facts.extend(
        standing::unlogged(&page.totals, app.setup.currency).filter(|_| is_of_totals).map(|unlogged| (4, unlogged)),
    );
    if !app.has_tabs() {
        facts.extend((app.window() != Window::default()).then(|| (2, vec![Tone::Key.of(header::period(app))])));
        facts.extend(app.pause.as_ref().map(|_| (1, header::state(app, false))));
    }
    let mut left = vec![Tone::Quiet.of(way_here(app, room)), Tone::Strong.of(&page.name)];
    let facts = pack(facts, " · ", room.saturating_sub(layout::width(&left).min(room * 3 / 5) + 2));
    left[1].text =
        spell::shorten(&page.name, room.saturating_sub(layout::width(&facts) + layout::width(&left[..1]) + 2)).into();
    spread(left, facts, room)
}

/// The names of the pages above this one. The first give way, so that this one's keeps its room.
fn way_here(app: &App, room: usize) -> String {
    let pages = [&app.views[app.view]].into_iter().chain(&app.opened).take(app.opened.len());
    let names = pages.flat_map(|page| page.name.split(STEP));
    let steps: Vec<String> = names.map(|name| format!("{}{STEP}", spell::shorten(name, 24))).collect();
    let tail = |first: usize| format!("{}{}", if first > 0 { "… › " } else { "" }, steps[first..].concat());
    let fitting = (0..steps.len()).map(tail).find(|way| way.width() <= room * 2 / 5);
    fitting.filter(|_| room >= 76).unwrap_or_default()
}

fn audit_lines(app: &App, room: usize) -> Vec<Line> {
    let totals = &app.page().totals;
    let mut lines = Vec::from_iter(
        (app.height >= 10).then(|| vec![Tone::Plain.of(spell::shorten(&audit::headline(totals), room))]),
    );
    let spacer = || (app.height >= 30).then(Vec::new);
    if app.height >= 22 {
        lines.extend(spacer().into_iter().chain(audit::comparison(totals, room, app.setup.currency)));
    }
    let bars = match app.height {
        ..7 => 0,
        7..18 | 22..24 => 3,
        _ => 6,
    };
    lines.extend(spacer().into_iter().chain(audit::bars(totals, room).into_iter().take(bars)).chain(spacer()));
    lines
}
