//! How events change the state.

use crossterm::event::{Event as Input, KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};

use super::drill;
use super::event::{Effect, Event};
use super::handover::{self, Refusal};
use super::keymap::{self, Action};
use super::page::Page;
use super::scroll::{go_to, keeping_place, reveal_cursor, scroll_help, scroll_notes, travel};
use super::state::{App, Mode, Pause, VIEWS};
use super::subject::Subject;
use super::view;
use crate::model::calendar::{MINUTE_MS, Period, Timestamp};
use crate::model::text;
use crate::tally::now::{blocks, states};
use crate::tally::query::{GroupKey, Row};
use crate::tally::snapshot::Snapshot;

const WHEEL_ROWS: isize = 3;
const MAX_SEARCH_BYTES: usize = 200;

pub fn update(app: &mut App, event: Event, now: Timestamp) -> Option<Effect> {
    let mut effect = None;
    match event {
        Event::Snapshot(snapshot) => match &mut app.pause {
            Some(pause) => pause.waiting = Some(*snapshot),
            None => show(app, *snapshot, now),
        },
        Event::Findings(findings) => {
            keeping_place(app, |app| app.page_mut().take_findings(findings));
            for key in std::mem::take(&mut app.typed_ahead) {
                effect = press(app, key, now).or(effect);
            }
        }
        Event::Recalled if app.page().search.is_empty() => {}
        Event::Recalled => keeping_place(app, App::refresh),
        Event::Tick => {
            app.flash = None;
            pass_time(app, now);
        }
        Event::Notice(words) => app.flash = Some(text::clean(&words).into()),
        Event::Signal(asked) => effect = Some(asked),
        Event::Input(Input::Resize(width, height)) => {
            (app.width, app.height) = (width.into(), height.into());
            app.refresh();
            reveal_cursor(app);
        }
        Event::Input(Input::Mouse(mouse)) => effect = point(app, mouse, now),
        Event::Input(input) => effect = input.as_key_press_event().and_then(|key| press(app, key, now)),
    }
    effect
}

fn show(app: &mut App, snapshot: Snapshot, now: Timestamp) {
    keeping_place(app, |app| app.show(snapshot, now));
}

fn pass_time(app: &mut App, now: Timestamp) {
    if app.pause.is_some() {
        return;
    }
    let (day_before, before) = (app.today(), std::mem::replace(&mut app.now, now));
    let is_over = |block: &Row| matches!(block.key, GroupKey::Block(start) if !blocks::is_open(start, now));
    if app.block.as_ref().is_some_and(is_over) || now < before {
        app.refresh_block();
    }
    let has_lapsed = states::kinds(&app.snapshot, &app.flags(), now) != app.overview.kinds;
    // The part of the period before that a running one is set against grows with the clock.
    let is_new_minute = now.millis() / MINUTE_MS != before.millis() / MINUTE_MS;
    let has_cut_moved = is_new_minute && app.comparison().is_some_and(|comparison| comparison.cut_at.is_some());
    if app.today() != day_before || has_lapsed || has_cut_moved || app.page().sort == "rate" {
        app.refresh();
        reveal_cursor(app);
    } else {
        app.refresh_present();
    }
}

fn press(app: &mut App, key: KeyEvent, now: Timestamp) -> Option<Effect> {
    app.flash = None;
    if must_wait(app, key) {
        app.typed_ahead.push(key);
        return None;
    }
    if app.mode == Mode::Typing && type_into_search(app, key) {
        app.refresh();
        reveal_cursor(app);
        return None;
    }
    act(app, keymap::action(key)?, now)
}

/// A key that needs rows waits for them, and later keys wait behind it. Only the ways out never do.
fn must_wait(app: &App, key: KeyEvent) -> bool {
    let action = keymap::action(key);
    if !app.page().awaits_rows() || keymap::is_control(key) && action.is_some() {
        return false;
    }
    if app.typed_ahead.is_empty() {
        return app.mode == Mode::Browsing && action.is_some_and(Action::needs_rows);
    }
    let may_be_text = app.typed_ahead.iter().any(|&earlier| keymap::action(earlier) == Some(Action::Search));
    may_be_text || action != Some(Action::Quit)
}

/// Returns whether the key belonged to the filter.
fn type_into_search(app: &mut App, key: KeyEvent) -> bool {
    let search = &mut app.page_mut().search;
    match (key.code, keymap::is_control(key)) {
        (KeyCode::Char('u' | 'w'), true) | (KeyCode::Esc, _) => search.clear(),
        (KeyCode::Char('h'), true) | (KeyCode::Backspace, _) => _ = search.pop(),
        (KeyCode::Char(letter), false) => search.extend((search.len() < MAX_SEARCH_BYTES).then_some(letter)),
        (KeyCode::Enter | KeyCode::Left | KeyCode::Right, _) => {}
        _ => return false,
    }
    if matches!(key.code, KeyCode::Enter | KeyCode::Esc) {
        app.mode = Mode::Browsing;
    }
    true
}

fn point(app: &mut App, mouse: MouseEvent, now: Timestamp) -> Option<Effect> {
    let action = match mouse.kind {
        MouseEventKind::ScrollUp => Action::Move(-WHEEL_ROWS),
        MouseEventKind::ScrollDown => Action::Move(WHEEL_ROWS),
        MouseEventKind::Down(MouseButton::Left) if matches!(app.mode, Mode::Help { .. }) => Action::Help,
        MouseEventKind::Down(MouseButton::Left) => {
            let page = app.page();
            match view::body(app).row_at(page, mouse.row.into()).filter(|_| page.detail_offset.is_none()) {
                Some(row) if row == page.index => Action::Open,
                Some(row) => Action::Move(row as isize - page.index as isize),
                None => Action::View(view::tab_at(app, mouse.column.into(), mouse.row.into())?),
            }
        }
        _ => return None,
    };
    act(app, action, now)
}

fn act(app: &mut App, action: Action, now: Timestamp) -> Option<Effect> {
    match (action, app.mode) {
        (Action::Quit, _) => return Some(Effect::Quit),
        (Action::Suspend, _) => return Some(Effect::Suspend),
        (Action::Repaint, _) => return Some(Effect::Repaint),
        (Action::Move(lines), Mode::Help { offset }) => scroll_help(app, offset, lines),
        (Action::MovePages(pages), Mode::Help { offset }) => {
            scroll_help(app, offset, pages * (app.height as isize - 2).max(1))
        }
        (_, Mode::Help { .. }) => app.mode = Mode::Browsing,
        (Action::Help, _) => app.mode = Mode::Help { offset: 0 },
        (Action::Move(rows), _) => travel(app, rows),
        (Action::MovePages(pages), _) => travel(app, pages * view::body(app).height.max(1) as isize),
        (Action::First, _) => go_to(app, 0),
        (Action::Last, _) => {
            go_to(app, usize::MAX);
            scroll_notes(app, isize::MAX);
        }
        (Action::Costliest, _) => go_to(app, app.page().costliest?),
        (Action::NextUndercount(step), _) => next_undercount(app, step),
        (Action::CopyId, _) => return hand_over(app, handover::copy_id),
        (Action::CopyResume, _) => return hand_over(app, handover::copy_resume_command),
        (Action::GoToPane, _) => return hand_over(app, handover::go_to_pane),
        (Action::Open | Action::Profile | Action::Prompts, _) if app.page().is_on_placeholder() => {
            app.flash = Some("it was used only in the period before".into());
        }
        (Action::Kinds, _) => app.shows_kinds ^= true,
        (Action::Pause, _) => match app.pause.take() {
            Some(Pause { waiting: Some(snapshot) }) => show(app, snapshot, now),
            Some(Pause { waiting: None }) => pass_time(app, now),
            None => app.pause = Some(Pause::default()),
        },
        (action, _) => {
            ask_anew(app, action);
            app.refresh();
            reveal_cursor(app);
        }
    }
    None
}

/// The actions that change which rows there are, or their order.
fn ask_anew(app: &mut App, action: Action) {
    let shows_undercount = app.shows_undercount;
    let page = app.page_mut();
    match action {
        Action::Open => drill::open(app),
        Action::Profile => drill::profile(app),
        Action::NextProfile => drill::next_profile(page),
        Action::Prompts => drill::prompts(app),
        Action::Messages if page.subject != Subject::Costliest => {
            page.detail_offset = None;
            app.opened.push(Page::new(Subject::Costliest, None, "Costliest messages".into()));
        }
        Action::Back if page.detail_offset.is_some() => page.detail_offset = None,
        Action::Back if !page.search.is_empty() => page.search.clear(),
        Action::Back => _ = app.opened.pop(),
        Action::Sort => page.next_sort(shows_undercount),
        Action::Reverse => page.is_reversed ^= true,
        Action::Search => {
            page.detail_offset = None;
            app.mode = Mode::Typing;
        }
        Action::View(view) => switch_view(app, view),
        Action::NextView(step) => switch_view(app, (app.view + VIEWS.len()).saturating_add_signed(step) % VIEWS.len()),
        Action::Undercount => app.shows_undercount ^= true,
        Action::ZeroCost => app.only_zero_cost ^= true,
        Action::Period => {
            app.period = match app.period {
                None => Some((Period::Day, 0)),
                Some((Period::Day, _)) => Some((Period::Week, 0)),
                Some((Period::Week, _)) => Some((Period::Month, 0)),
                Some((Period::Month, _)) => None,
            };
        }
        Action::StepPeriod(step) => {
            let (period, steps) = app.period.unwrap_or((Period::Day, 0));
            app.period = Some((period, (steps + step).min(0)));
        }
        _ => {}
    }
}

fn switch_view(app: &mut App, view: usize) {
    app.views[view].search = std::mem::take(&mut app.views[app.view].search);
    app.view = view;
    app.opened.clear();
}

fn hand_over(app: &mut App, attempt: fn(&App) -> Result<Effect, Refusal>) -> Option<Effect> {
    let outcome = attempt(app);
    app.flash = match &outcome {
        Ok(_) => None,
        Err(refusal) => Some(refusal.to_string()),
    };
    outcome.ok()
}

fn next_undercount(app: &mut App, step: isize) {
    app.shows_undercount = true;
    let (page, count) = (app.page(), app.page().row_count());
    let mut around =
        (1..=count).map(|distance| (page.index + count).saturating_add_signed(step * distance as isize) % count);
    match around.find(|&row| page.has_undercount(row)) {
        Some(row) => go_to(app, row),
        None => app.flash = Some("no first line undercounts here".into()),
    }
}
