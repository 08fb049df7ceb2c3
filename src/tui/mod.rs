//! The live view. One channel carries keys, snapshots and signals; the loop drains it, then draws once.

pub mod keymap;
pub mod page;
pub mod state;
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

use self::state::App;
use self::terminal::Screen;
use self::update::{Effect, Event, update};
use crate::cli::settings::Settings;
use crate::model::calendar::Timestamp;
use crate::tally::snapshot::Snapshot;

/// How often ages and rates move on while nothing happens.
const TICK: Duration = Duration::from_secs(4);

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

pub fn run(settings: &Settings) -> Result<()> {
    let (send, events) = mpsc::channel();
    forward_signals(send.clone())?;
    let latest = Latest::default();
    let (slot, announce) = (latest.clone(), send.clone());
    let live = settings.follow(move |snapshot| match snapshot {
        Ok(snapshot) => {
            if slot.replace(Some(snapshot)).is_none() {
                let _ = announce.send(Waking::Snapshot);
            }
        }
        Err(error) => _ = announce.send(Waking::Failure(error)),
    })?;
    let outcome = Screen::take(settings.uses_mouse).and_then(|mut screen| {
        forward_input(send);
        show(settings, &mut screen, &events, &latest)
    });
    live.stop();
    // A terminal that has closed is no fault, and there would be nobody to tell.
    outcome
        .or_else(|error| if io::stdout().is_terminal() { Err(error) } else { Ok(()) })
        .context("cannot use the terminal")
}

fn show(settings: &Settings, screen: &mut Screen, events: &Receiver<Waking>, latest: &Latest) -> io::Result<()> {
    let mut app = App::new(settings.clone(), Timestamp::now(), crossterm::terminal::size()?);
    let mut next_tick = Instant::now() + TICK;
    loop {
        screen.draw(|frame| view::draw(&app, frame))?;
        let first = events.recv_timeout(next_tick.saturating_duration_since(Instant::now()));
        let waiting: Vec<Waking> =
            [first.unwrap_or(Waking::Event(Event::Tick))].into_iter().chain(events.try_iter()).collect();
        let event_of = |waking| match waking {
            Waking::Event(event) => Some(Ok(event)),
            Waking::Failure(error) => Some(Err(io::Error::other(error))),
            Waking::Snapshot => latest.replace(None).map(|snapshot| Ok(Event::Snapshot(Box::new(snapshot)))),
        };
        for event in waiting.into_iter().filter_map(event_of) {
            let event = event?;
            if matches!(event, Event::Tick) {
                next_tick = Instant::now() + TICK;
            }
            match update(&mut app, event, Timestamp::now()) {
                Some(Effect::Quit) => return Ok(()),
                Some(Effect::Copy(id)) => screen.copy(&id)?,
                Some(effect) => {
                    if effect == Effect::Suspend {
                        screen.suspend()?
                    } else {
                        screen.enter()?
                    }
                    // The window may have changed while another program had it.
                    let (width, height) = crossterm::terminal::size()?;
                    update(&mut app, Event::Input(Input::Resize(width, height)), Timestamp::now());
                }
                None => {}
            }
        }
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
