//! How events change the state.

use crossterm::event::{Event as Input, KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::{App, Mode, Pause};
use super::context::Context;
use super::event::{Effect, Event};
use super::handover::{self, Refusal};
use super::keymap::{self, Action};
use super::view::{Outcome, Page, Scope};
use super::views::{self, TABS};
use super::widgets::canvas::Target;
use super::widgets::text::Scroll;
use crate::model::calendar::{MINUTE_MS, Period, Timestamp};
use crate::model::text;
use crate::tally::snapshot::Session;

const WHEEL_ROWS: isize = 3;
const MAX_SEARCH_BYTES: usize = 200;

pub fn update(app: &mut App, event: Event, now: Timestamp) -> Option<Effect> {
    let mut effect = None;
    match event {
        Event::Snapshot(snapshot) => match &mut app.pause {
            Some(pause) => pause.waiting = Some(*snapshot),
            None => app.show(*snapshot, now),
        },
        Event::Worked => app.refresh(),
        Event::Config(Ok(setup)) => {
            (app.config_fault, app.notice) = (None, Some("The changed config now applies.".into()));
            app.set_up(*setup);
        }
        Event::Config(Err(fault)) => app.config_fault = Some(fault),
        Event::Tick => {
            app.notice = None;
            pass_time(app, now);
        }
        Event::Notice(words) => app.notice = Some(text::clean(&words).into()),
        Event::Signal(asked) => effect = Some(asked),
        Event::Input(Input::Mouse(mouse)) => effect = point(app, mouse, now),
        Event::Input(input) => effect = input.as_key_press_event().and_then(|key| press(app, key, now)),
    }
    if !app.page().view.is_waiting() {
        for key in std::mem::take(&mut app.typed_ahead) {
            effect = press(app, key, now).or(effect);
        }
    }
    effect
}

fn pass_time(app: &mut App, now: Timestamp) {
    if app.pause.is_some() {
        return;
    }
    let shared = &mut app.shared;
    let (day_before, before) = (shared.today(), std::mem::replace(&mut shared.now, now));
    let states = shared.states_now();
    let has_changed = shared.today() != day_before || states != shared.states;
    shared.states = states;
    // The part of the period before that a running one is set against grows with the clock.
    let is_new_minute = now.floor(MINUTE_MS) != before.floor(MINUTE_MS);
    if has_changed || is_new_minute && app.context().comparison().is_some_and(|it| it.cut_at.is_some()) {
        app.refresh();
    } else {
        app.with_view(|view, cx| view.tick(cx));
    }
}

fn press(app: &mut App, key: KeyEvent, now: Timestamp) -> Option<Effect> {
    app.notice = None;
    if must_wait(app, key) {
        app.typed_ahead.push(key);
        return None;
    }
    if app.mode == Mode::Typing && type_into_search(app, key) {
        return None;
    }
    act(app, keymap::action(key)?, now)
}

/// A key that needs rows waits for them, and later keys wait behind it. Only the ways out never do.
fn must_wait(app: &App, key: KeyEvent) -> bool {
    let action = keymap::action(key);
    if !app.page().view.is_waiting() || keymap::is_control(key) && action.is_some() {
        return false;
    }
    if app.typed_ahead.is_empty() {
        return app.mode == Mode::Browsing && action.is_some_and(Action::needs_rows);
    }
    let may_be_text = app.typed_ahead.iter().any(|&earlier| keymap::action(earlier) == Some(Action::Search));
    may_be_text || action != Some(Action::Quit)
}

/// Returns whether the key belonged to the search.
fn type_into_search(app: &mut App, key: KeyEvent) -> bool {
    let search = &mut app.page_mut().search;
    let length_before = search.len();
    match (key.code, keymap::is_control(key)) {
        (KeyCode::Char('u' | 'w'), true) | (KeyCode::Esc, _) => search.clear(),
        (KeyCode::Char('h'), true) | (KeyCode::Backspace, _) => _ = search.pop(),
        (KeyCode::Char(letter), false) => search.extend((search.len() < MAX_SEARCH_BYTES).then_some(letter)),
        (KeyCode::Enter | KeyCode::Left | KeyCode::Right, _) => {}
        _ => return false,
    }
    let has_grown = search.len() > length_before;
    if matches!(key.code, KeyCode::Enter | KeyCode::Esc) {
        app.mode = Mode::Browsing;
    }
    app.refresh();
    if has_grown {
        app.with_view(|view, cx| view.act(Action::First, cx));
    }
    true
}

fn point(app: &mut App, mouse: MouseEvent, now: Timestamp) -> Option<Effect> {
    let action = match mouse.kind {
        MouseEventKind::ScrollUp => Action::Move(-WHEEL_ROWS),
        MouseEventKind::ScrollDown => Action::Move(WHEEL_ROWS),
        MouseEventKind::Down(MouseButton::Left) if app.mode == Mode::Help => Action::Help,
        MouseEventKind::Down(MouseButton::Left) => {
            let place = Position::new(mouse.column, mouse.row);
            app.targets.borrow().iter().find(|(area, _)| area.contains(place)).map(|&(_, Target(action))| action)?
        }
        _ => return None,
    };
    act(app, action, now)
}

fn act(app: &mut App, action: Action, now: Timestamp) -> Option<Effect> {
    match action {
        Action::Quit => return Some(Effect::Quit),
        Action::Suspend => return Some(Effect::Suspend),
        Action::Repaint => return Some(Effect::Repaint),
        _ if app.mode == Mode::Help => {
            if let Outcome::Ignored = app.help.act(action) {
                app.mode = Mode::Browsing;
            }
            return None;
        }
        _ => {}
    }
    let outcome = match (app.with_view(|view, cx| view.act(action, cx)), action) {
        (Outcome::Ignored, Action::GoToPane) => match with_session(app, handover::pane) {
            Ok(terminal) => return Some(Effect::GoToPane(terminal)),
            Err(refusal) => Outcome::say(refusal),
        },
        (outcome, _) => outcome.or_else(|| act_everywhere(app, action, now)),
    };
    if let (Action::NextUndercount(_), Outcome::Done) = (action, &outcome) {
        app.shared.switches.marks_undercounts = true;
    }
    match outcome {
        Outcome::Ignored => app.notice = Some("That key does nothing here. ? lists the keys.".into()),
        Outcome::Done => {}
        Outcome::Changed => app.refresh(),
        Outcome::Open(page) => {
            app.mode = Mode::Browsing;
            app.opened.push(page);
            app.refresh();
        }
        Outcome::Say(words) => app.notice = Some(words),
        Outcome::Copy(text) => return Some(Effect::Copy(text)),
    }
    None
}

/// What a key does that the view has no use of its own for.
fn act_everywhere(app: &mut App, action: Action, now: Timestamp) -> Outcome {
    let has_calls = app.page().view.totals().is_some();
    let switches = &mut app.shared.switches;
    match action {
        Action::Undercount if has_calls || switches.marks_undercounts => switches.marks_undercounts ^= true,
        Action::Kinds if has_calls => switches.shows_kinds ^= true,
        Action::Undercount | Action::NextUndercount(_) | Action::Kinds => {
            return Outcome::say("That key works in lists of sessions, models, projects, days and calls.");
        }
        Action::ZeroCost => switches.only_zero_cost ^= true,
        Action::Help => (app.mode, app.help) = (Mode::Help, Scroll::default()),
        Action::Search if app.page().view.can_search() => app.mode = Mode::Typing,
        Action::Search => return Outcome::say("This page has no rows to search."),
        Action::Back if !app.page().search.is_empty() => app.page_mut().search.clear(),
        Action::Back if app.opened.is_empty() => return Outcome::say("There is nothing to go back to. q quits."),
        Action::Back => _ = app.opened.pop(),
        Action::Tab(tab) if tab < TABS.len() => switch_tab(app, tab),
        Action::NextTab(step) => switch_tab(app, (app.tab + TABS.len()).saturating_add_signed(step) % TABS.len()),
        Action::Period | Action::StepPeriod(_) => return change_period(app, action),
        Action::Pause => match app.pause.take() {
            Some(Pause { waiting: Some(snapshot) }) => app.show(snapshot, now),
            Some(Pause { waiting: None }) => pass_time(app, now),
            None => app.pause = Some(Pause::default()),
        },
        Action::Why => return open_on_selection(app, "Why", views::why::page),
        Action::Prompts => return open_on_selection(app, "Costliest prompts", views::prompts::page),
        Action::CostliestCalls => {
            let scope = Scope::named("Costliest calls").with_words(&app.context().search);
            return Outcome::Open(views::calls::costliest(scope));
        }
        Action::CopyId => return copy(app, |_, session| Ok(session.thread.id.to_string())),
        Action::CopyResume => return copy(app, handover::resume_command),
        Action::Open => return Outcome::say("There is nothing to open here."),
        Action::Sort | Action::Reverse => return Outcome::say("This page has a fixed order."),
        _ => return Outcome::Ignored,
    }
    Outcome::Changed
}

fn switch_tab(app: &mut App, tab: usize) {
    app.opened.clear();
    app.page_mut().search.clear();
    (app.tab, app.mode) = (tab, Mode::Browsing);
}

fn change_period(app: &mut App, action: Action) -> Outcome {
    if app.context().dates.is_none() {
        return Outcome::say("This page has dates of its own. Esc goes back.");
    }
    app.shared.period = match (action, app.shared.period) {
        (Action::StepPeriod(1), None | Some((_, 0))) => return Outcome::say("There is no later period."),
        (Action::StepPeriod(step), Some((period, steps))) => Some((period, steps + step)),
        (Action::StepPeriod(step), None) => Some((Period::Day, step)),
        (_, None) => Some((Period::Day, 0)),
        (_, Some((Period::Day, _))) => Some((Period::Week, 0)),
        (_, Some((Period::Week, _))) => Some((Period::Month, 0)),
        (_, Some((Period::Month, _))) => None,
    };
    Outcome::Changed
}

fn open_on_selection(app: &App, step: &str, page: fn(Scope) -> Page) -> Outcome {
    Outcome::Open(page(app.page().view.selected_scope(&app.context()).unwrap_or_default().then(step)))
}

fn with_session<T>(app: &App, work: fn(&Context, &Session) -> Result<T, Refusal>) -> Result<T, Refusal> {
    let cx = app.context();
    work(&cx, app.page().view.selected_session(&cx).ok_or("Select a session first.")?)
}

fn copy(app: &App, text: fn(&Context, &Session) -> Result<String, Refusal>) -> Outcome {
    with_session(app, text).map_or_else(Outcome::say, Outcome::Copy)
}
