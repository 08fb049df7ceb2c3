//! The live view. One channel carries keys, snapshots and signals; the loop drains it, then draws once.

pub mod alarm;
pub mod app;
pub mod background;
pub mod chrome;
pub mod context;
pub mod event;
pub mod feed;
mod handover;
pub mod keymap;
pub mod setup;
mod terminal;
mod theme;
pub mod update;
pub mod view;
pub mod views;
pub mod widgets;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use self::alarm::Alarm;
use self::app::App;
use self::event::{Effect, Event};
use self::feed::{Feed, Start};
use self::setup::Setup;
use self::terminal::Screen;
use self::update::update;
use crate::model::calendar::Timestamp;
use crate::model::text;

/// How often ages and rates move on while nothing happens.
const TICK: Duration = Duration::from_secs(4);

/// How long a frame waits for its rows, so that those which come quickly never flicker.
const PATIENCE: Duration = Duration::from_millis(6);

enum Waking {
    Event(Event),
    Snapshot,
    Failure(anyhow::Error),
}

/// `start` is called again whenever the file at `config_path` changes.
pub fn run(config_path: Option<PathBuf>, start: Start) -> Result<()> {
    let (send, events) = mpsc::channel();
    forward_signals(send.clone())?;
    let wake = send.clone();
    let announce = move |news: Result<()>| _ = wake.send(news.map_or_else(Waking::Failure, |()| Waking::Snapshot));
    let (mut feed, setup) = Feed::start(config_path, start, announce)?;
    let outcome = Screen::take(setup.uses_mouse).and_then(|screen| {
        forward_input(send.clone());
        let alarm = alarm_for(&setup);
        Pane { app: App::new(setup, Timestamp::now()), alarm, screen, send }.show(&events, &mut feed)
    });
    feed.stop();
    // A terminal that has closed is no fault, and there would be nobody to tell.
    outcome
        .or_else(|error| if io::stdout().is_terminal() { Err(error) } else { Ok(()) })
        .context("cannot use the terminal")
}

fn alarm_for(setup: &Setup) -> Alarm {
    Alarm::new(setup.alerts.clone(), setup.currency, setup.alerts_folder.clone())
}

struct Pane {
    app: App,
    alarm: Alarm,
    screen: Screen,
    send: Sender<Waking>,
}

impl Pane {
    fn show(mut self, events: &Receiver<Waking>, feed: &mut Feed) -> io::Result<()> {
        let mut next_tick = Instant::now() + TICK;
        let mut has_waited = false;
        loop {
            self.follow_config(feed)?;
            self.start_jobs();
            let is_patient = self.app.page().view.is_waiting() && !has_waited;
            let early = if is_patient { events.recv_timeout(PATIENCE).ok() } else { None };
            has_waited = early.is_some();
            let first = match early {
                Some(waking) => Ok(waking),
                None => {
                    self.screen.draw(|frame| chrome::draw(&self.app, frame))?;
                    // The rows that have come into sight may need their words.
                    self.start_jobs();
                    let until_alarm = self.alarm.next_check_in(Timestamp::now()).unwrap_or(TICK);
                    events.recv_timeout(next_tick.saturating_duration_since(Instant::now()).min(until_alarm))
                }
            };
            let waiting: Vec<Waking> =
                [first.unwrap_or(Waking::Event(Event::Tick))].into_iter().chain(events.try_iter()).collect();
            for waking in waiting {
                let event = match waking {
                    Waking::Event(event) => event,
                    Waking::Failure(error) => return Err(io::Error::other(error)),
                    Waking::Snapshot => match feed.take_snapshot() {
                        Some(snapshot) => Event::Snapshot(Box::new(snapshot)),
                        None => continue,
                    },
                };
                let (is_tick, notice_before) = (matches!(event, Event::Tick), self.app.notice.clone());
                let may_alert = is_tick || matches!(event, Event::Snapshot(_));
                match update(&mut self.app, event, Timestamp::now()) {
                    Some(Effect::Quit) => return Ok(()),
                    Some(effect) => self.carry_out(effect)?,
                    None if may_alert => self.sound_alarm()?,
                    None => {}
                }
                // A tick clears a notice, which should have a whole one to be read in.
                if is_tick || self.app.notice.is_some() && self.app.notice != notice_before {
                    next_tick = Instant::now() + TICK;
                }
            }
        }
    }

    fn start_jobs(&self) {
        for job in self.app.shared.jobs.take() {
            let send = self.send.clone();
            std::thread::spawn(move || {
                std::thread::sleep(job.rest);
                job.run(&|| _ = send.send(Waking::Event(Event::Worked)));
            });
        }
    }

    fn follow_config(&mut self, feed: &mut Feed) -> io::Result<()> {
        let Some(outcome) = feed.follow_config() else { return Ok(()) };
        if let Ok(setup) = &outcome {
            self.alarm = alarm_for(setup);
            self.screen.use_mouse(setup.uses_mouse)?;
        }
        let outcome = outcome.map(Box::new).map_err(|mistake| feed::in_brief(&mistake));
        update(&mut self.app, Event::Config(outcome), Timestamp::now());
        Ok(())
    }

    fn carry_out(&mut self, effect: Effect) -> io::Result<()> {
        match effect {
            Effect::Quit => {}
            Effect::Copy(text) => {
                self.screen.copy(&text)?;
                let desktop = self.app.shared.setup.desktop.clone();
                self.aside(move || Ok(Some(desktop.copy(&text))));
            }
            Effect::GoToPane(terminal) => {
                let tmux = self.app.shared.setup.desktop.tmux.clone().context("tallytop does not run in tmux");
                self.aside(move || {
                    tmux.and_then(|tmux| tmux.go_to(&terminal)).context("cannot go to its pane").map(|()| None)
                });
            }
            Effect::Suspend => self.screen.suspend()?,
            Effect::Repaint => self.screen.enter()?,
        }
        Ok(())
    }

    fn sound_alarm(&mut self) -> io::Result<()> {
        for message in self.alarm.check(self.app.latest(), Timestamp::now()) {
            let message = text::clean(&message).into_owned();
            let notification =
                self.app.shared.setup.desktop.notification(&message, &self.app.shared.setup.alert_command);
            self.screen.send(&notification.sequence)?;
            let _ = self.send.send(Waking::Event(Event::Notice(message)));
            self.aside(move || notification.run_command().context("the alert command").map(|()| None));
        }
        Ok(())
    }

    /// Another program may take any time, so it is waited for on a thread of its own. What comes of it is shown.
    fn aside(&self, work: impl FnOnce() -> Result<Option<String>> + Send + 'static) {
        let send = self.send.clone();
        std::thread::spawn(move || {
            if let Some(notice) = work().unwrap_or_else(|error| Some(format!("{error:#}"))) {
                let _ = send.send(Waking::Event(Event::Notice(notice)));
            }
        });
    }
}

/// The thread is never joined: once the terminal closes, `read` does not return.
fn forward_input(send: Sender<Waking>) {
    std::thread::spawn(move || {
        while crossterm::event::read().is_ok_and(|input| send.send(Waking::Event(Event::Input(input))).is_ok()) {}
        let _ = send.send(Waking::Event(Event::Signal(Effect::Quit)));
    });
}

#[cfg(unix)]
fn forward_signals(send: Sender<Waking>) -> io::Result<()> {
    use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGCONT])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let effect = match signal {
                SIGTSTP => Effect::Suspend,
                SIGCONT => Effect::Repaint,
                _ => Effect::Quit,
            };
            let is_quit = effect == Effect::Quit;
            let _ = send.send(Waking::Event(Event::Signal(effect)));
            if is_quit {
                // A terminal that nobody reads blocks the drawing for ever. History is saved as it goes.
                std::thread::sleep(Duration::from_secs(3));
                let _ = crossterm::terminal::disable_raw_mode();
                std::process::exit(1);
            }
        }
    });
    Ok(())
}

#[cfg(not(unix))]
fn forward_signals(_: Sender<Waking>) -> io::Result<()> {
    Ok(())
}
