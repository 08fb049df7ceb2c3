//! The live view. One channel carries keys, snapshots and signals; the loop drains it, then draws once.

pub mod alarm;
pub mod background;
pub mod calculation;
mod drill;
pub mod entry;
pub mod event;
mod fields;
mod handover;
pub mod keymap;
pub mod page;
mod scroll;
pub mod setup;
pub mod state;
pub mod steps;
pub mod subject;
mod terminal;
mod theme;
pub mod update;
pub mod view;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossterm::event::Event as Input;

use self::alarm::Alarm;
use self::background::{Background, Job};
use self::event::{Effect, Event};
use self::setup::Setup;
use self::state::App;
use self::terminal::Screen;
use self::update::update;
use crate::ingest::live::Live;
use crate::model::calendar::Timestamp;
use crate::model::text;
use crate::tally::snapshot::Snapshot;

/// How often ages and rates move on while nothing happens.
const TICK: Duration = Duration::from_secs(4);

/// How long a frame waits for its rows, so that those which come quickly never flicker.
const PATIENCE: Duration = Duration::from_millis(6);

enum Waking {
    Event(Event),
    Snapshot,
    Failure(anyhow::Error),
}

/// Only the latest snapshot waits to be shown. A queue would grow for as long as nobody reads the terminal.
#[derive(Clone, Default)]
struct Latest(Arc<Mutex<Option<Snapshot>>>);

impl Latest {
    fn replace(&self, snapshot: Option<Snapshot>) -> Option<Snapshot> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), snapshot)
    }
}

/// Is given each snapshot, or the reason why there will be no more.
pub type Publish = Box<dyn FnMut(Result<Snapshot>) + Send>;

/// `follow` starts what supplies the snapshots.
pub fn run(setup: Setup, follow: impl FnOnce(Publish) -> Result<Live>) -> Result<()> {
    let (send, events) = mpsc::channel();
    forward_signals(send.clone())?;
    let latest = Latest::default();
    let slot = latest.clone();
    let announce = send.clone();
    let live = follow(Box::new(move |snapshot| match snapshot {
        Ok(snapshot) => {
            if slot.replace(Some(snapshot)).is_none() {
                let _ = announce.send(Waking::Snapshot);
            }
        }
        Err(error) => _ = announce.send(Waking::Failure(error)),
    }))?;
    let outcome = Screen::take(setup.uses_mouse).and_then(|screen| {
        forward_input(send.clone());
        let app = App::new(setup, Timestamp::now(), crossterm::terminal::size()?);
        let alarm = Alarm::new(app.setup.alerts.clone(), app.setup.currency, app.setup.alerts_folder.clone());
        let report = send.clone();
        let background = Background::start(move |event| _ = report.send(Waking::Event(event)));
        Pane { app, alarm, screen, send, background }.show(&events, &latest)
    });
    live.stop();
    // A terminal that has closed is no fault, and there would be nobody to tell.
    outcome
        .or_else(|error| if io::stdout().is_terminal() { Err(error) } else { Ok(()) })
        .context("cannot use the terminal")
}

struct Pane {
    app: App,
    alarm: Alarm,
    screen: Screen,
    send: Sender<Waking>,
    background: Background,
}

impl Pane {
    fn show(mut self, events: &Receiver<Waking>, latest: &Latest) -> io::Result<()> {
        let mut next_tick = Instant::now() + TICK;
        let mut has_waited = false;
        loop {
            let jobs = self.app.take_jobs();
            let awaits_rows = jobs.iter().any(|job| matches!(job, Job::Calculation(_)));
            jobs.into_iter().for_each(|job| self.background.take(job));
            let early =
                (awaits_rows && !std::mem::take(&mut has_waited)).then(|| events.recv_timeout(PATIENCE).ok()).flatten();
            has_waited = early.is_some();
            let first = match early {
                Some(waking) => Ok(waking),
                None => {
                    self.screen.draw(|frame| view::draw(&self.app, frame))?;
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
                    Waking::Snapshot => match latest.replace(None) {
                        Some(snapshot) => Event::Snapshot(Box::new(snapshot)),
                        None => continue,
                    },
                };
                // A tick clears a notice, which should have a whole one to be read in.
                if matches!(event, Event::Tick | Event::Notice(_)) {
                    next_tick = Instant::now() + TICK;
                }
                let may_alert = matches!(event, Event::Tick | Event::Snapshot(_));
                match update(&mut self.app, event, Timestamp::now()) {
                    Some(Effect::Quit) => return Ok(()),
                    Some(effect) => self.carry_out(effect)?,
                    None if may_alert => self.sound_alarm()?,
                    None => {}
                }
            }
        }
    }

    fn carry_out(&mut self, effect: Effect) -> io::Result<()> {
        match effect {
            Effect::Quit => {}
            Effect::Copy(text) => {
                self.screen.copy(&text)?;
                let desktop = self.app.setup.desktop.clone();
                self.aside(move || Ok(Some(desktop.copy(&text))));
            }
            Effect::GoToPane(terminal) => {
                let tmux = self.app.setup.desktop.tmux.clone().context("tallytop does not run in tmux");
                self.aside(move || {
                    tmux.and_then(|tmux| tmux.go_to(&terminal)).context("cannot go to its pane").map(|()| None)
                });
            }
            Effect::Suspend => {
                self.screen.suspend()?;
                self.measure()?;
            }
            Effect::Repaint => {
                self.screen.enter()?;
                self.measure()?;
            }
        }
        Ok(())
    }

    /// The window may have changed while another program had it.
    fn measure(&mut self) -> io::Result<()> {
        let (width, height) = crossterm::terminal::size()?;
        update(&mut self.app, Event::Input(Input::Resize(width, height)), Timestamp::now());
        Ok(())
    }

    fn sound_alarm(&mut self) -> io::Result<()> {
        for message in self.alarm.check(self.app.latest(), Timestamp::now()) {
            let message = text::clean(&message).into_owned();
            let notification = self.app.setup.desktop.notification(&message, &self.app.setup.alert_command);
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
