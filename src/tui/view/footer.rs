//! The bottom of the screen: the selected row in full, what is wrong, and the keys.

use super::lines::{rule, spread};
use crate::model::text;
use crate::present::groups::Group;
use crate::present::layout::{self, pack};
use crate::present::spell;
use crate::present::{Line, Tone, kinds, prompts, standing, states};
use crate::tally::query::By;
use crate::tui::entry::Entry;
use crate::tui::fields::PageFields;
use crate::tui::handover;
use crate::tui::keymap::{Action, BINDINGS, Binding};
use crate::tui::state::{App, Mode};
use crate::tui::subject::Subject;

pub fn lines(app: &App) -> Vec<Line> {
    let room = app.width.saturating_sub(2);
    let mut lines = Vec::new();
    if app.height >= 20 {
        lines.push(if has_unpriced(app) { price_hint(room) } else { rule("", room) });
        lines.extend(selection(app, room));
    }
    lines.extend(
        trouble(app).filter(|_| app.height >= 8).map(|trouble| vec![Tone::Warning.of(spell::shorten(&trouble, room))]),
    );
    lines.extend((app.height >= 5).then(|| keys(app, room)));
    lines
}

fn has_unpriced(app: &App) -> bool {
    app.page().totals.unpriced.messages > 0
}

/// A rule that ends in what to do about a `?`.
fn price_hint(room: usize) -> Line {
    let words =
        if room >= 76 { " no known price: tallytop doctor shows how to add one" } else { " see tallytop doctor" };
    let hint = vec![Tone::Unpriced.of(" ?"), Tone::Quiet.of(words)];
    [rule("", room.saturating_sub(layout::width(&hint))), hint].concat()
}

/// What narrow tables have no columns for.
fn selection(app: &App, room: usize) -> Option<Line> {
    let page = app.page();
    let sentence = |words: &str| Some(vec![Tone::Quiet.of(spell::shorten(words, room))]);
    match page.entry(page.index)? {
        Entry::Source(row) => return sentence(row.source.meaning()),
        Entry::Prompt(snapshot, prompt) => return sentence(&prompts::text(snapshot, prompt).unwrap_or_default()),
        Entry::Group(_) | Entry::Message(_) | Entry::Addition(..) => {}
    }
    let group = Group {
        snapshot: &app.snapshot,
        row: page.group(page.index).filter(|_| page.subject != Subject::Audit)?,
        now: app.now,
    };
    let sum = &group.row.sum;
    let fact = |label: &str, value: String| vec![Tone::Quiet.of(format!("{label} ")), Tone::Plain.of(value)];
    let mut facts: Vec<(u8, Line)> = Vec::new();
    if let Some(state) = group.state() {
        facts.push((0, states::phrase(&state, app.now)));
        let cx = super::table::context(app);
        let fields = PageFields::of(page.subject, &cx);
        for label in ["context", "cache"] {
            let value = fields.cell(Entry::Group(group.row), label, &cx).unwrap_or_default().text;
            facts.extend((!value.is_empty()).then(|| (0, fact(label, value))));
        }
    }
    facts.extend(kinds::of(sum).map(|kind| (1, fact(kind.name, kind.count))));
    facts.push((2, vec![Tone::Quiet.of(spell::counted(sum.messages, "message"))]));
    facts.extend(standing::unlogged(sum, app.setup.currency).map(|unlogged| (2, unlogged)));
    let zero_cost = sum.free.tokens.saturating_add(sum.local.tokens);
    facts.extend(
        (zero_cost > 0 && sum.has_listed_usage())
            .then(|| (3, vec![Tone::Free.of(format!("* {} tokens at no cost", spell::compact(zero_cost)))])),
    );
    facts.extend(
        (sum.unpriced.tokens > 0)
            .then(|| (4, vec![Tone::Unpriced.of(format!("{} tokens unpriced", spell::compact(sum.unpriced.tokens)))])),
    );
    if page.subject == Subject::Groups(By::Session) {
        let (session, machine) = (group.session(), &app.snapshot.bundle(group.row.bundles[0]).labels.machine);
        facts.extend((*machine != app.setup.machine).then(|| (3, fact("on", machine.to_string()))));
        facts.extend(session.is_gone.then(|| (3, vec![Tone::Warning.of("† log gone")])));
        facts.push((5, vec![Tone::Quiet.of(format!("{} {}", session.agent, app.snapshot.short_id(session)))]));
    }
    Some(pack(facts, "   ", room))
}

fn trouble(app: &App) -> Option<String> {
    let health = &app.snapshot.health;
    let faults = [
        standing::left_out(health),
        health
            .history_fault
            .as_ref()
            .map(|fault| fault.sentence.replace(&format!(" at {}", app.setup.history_path.display()), "")),
        health.watch_fault.as_ref().map(|_| "no file events, so polling".into()),
        health.price_fault.as_ref().map(|_| "fetched prices unreadable".into()),
    ];
    let faults: Vec<String> = faults.into_iter().flatten().collect();
    (!faults.is_empty()).then(|| format!("! {}; see tallytop doctor", text::clean(&faults.join("; "))))
}

fn keys(app: &App, room: usize) -> Line {
    let page = app.page();
    let search = |end: &str| vec![Tone::Key.of("/"), Tone::Strong.of(format!("{}{end}", text::clean(&page.search)))];
    if app.mode == Mode::Typing {
        return spread(search("▏"), vec![Tone::Quiet.of("enter keep  esc clear")], room);
    }
    if let Some(flash) = &app.flash {
        return vec![Tone::Strong.of(spell::shorten(flash, room))];
    }
    let has_tokens_by_kind = matches!(page.entry(page.index), Some(Entry::Group(_) | Entry::Message(_)));
    let hint = |binding: &Binding| {
        let (rank, key, word) = binding.hint?;
        let (is_offered, is_on) = match binding.keys[0].1 {
            Action::Open => (page.detail_offset.is_none(), false),
            Action::Messages => (matches!(page.subject, Subject::Groups(_)), false),
            Action::Costliest => (page.follows_time() || matches!(page.subject, Subject::Groups(By::Period(_))), false),
            Action::Profile => (page.subject.leads_to_profile(), false),
            Action::NextProfile => (page.subject.is_profile(), false),
            Action::Prompts => (page.subject.leads_to_prompts(), false),
            Action::Back => (!app.opened.is_empty(), false),
            Action::NextUndercount(_) => (app.shows_undercount, false),
            Action::StepPeriod(_) => (app.period.is_some(), false),
            Action::GoToPane => (handover::go_to_pane(app).is_ok(), false),
            Action::CopyResume => (handover::selected(app).is_ok(), false),
            Action::Kinds => (page.subject != Subject::Audit && has_tokens_by_kind, app.shows_kinds),
            Action::Undercount => (page.subject.has_undercounts() || app.shows_undercount, app.shows_undercount),
            Action::ZeroCost => (true, app.only_zero_cost),
            Action::Search if !page.search.is_empty() => return Some((0, search(""))),
            _ => (true, false),
        };
        let line = if is_on {
            vec![Tone::Chosen.of(format!("{key} {word}"))]
        } else {
            vec![Tone::Key.of(key), Tone::Quiet.of(format!(" {word}"))]
        };
        is_offered.then_some((if is_on { 0 } else { rank }, line))
    };
    let hints = pack(BINDINGS.iter().filter_map(hint).collect(), if room >= 100 { "   " } else { "  " }, room);
    let place = vec![Tone::Quiet.of(format!(
        "{}/{}",
        spell::grouped(page.index as u64 + 1),
        spell::grouped(page.row_count() as u64)
    ))];
    let has_room = page.row_count() > 0 && layout::width(&hints) + layout::width(&place) + 2 <= room;
    if has_room { spread(hints, place, room) } else { hints }
}
