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
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossterm::event::Event as Input;

use self::state::App;
use self::terminal::Screen;
use self::update::{Effect, Event, update};
use crate::calendar::Timestamp;
use crate::live::Live;
use crate::settings::Settings;

/// How often ages and rates move on while nothing happens.
const TICK: Duration = Duration::from_secs(4);

pub fn run(settings: &Settings) -> Result<()> {
    let (send, events) = mpsc::channel();
    forward_signals(send.clone())?;
    let snapshots = send.clone();
    let live = Live::start(settings, move |snapshot| _ = snapshots.send(Event::Snapshot(Box::new(snapshot))))?;
    let outcome = Screen::take(settings.uses_mouse).and_then(|mut screen| {
        forward_input(send);
        show(settings, &mut screen, &events)
    });
    live.stop();
    // A terminal that has closed is no fault, and there would be nobody to tell.
    outcome
        .or_else(|error| if io::stdout().is_terminal() { Err(error) } else { Ok(()) })
        .context("cannot use the terminal")
}

fn show(settings: &Settings, screen: &mut Screen, events: &Receiver<Event>) -> io::Result<()> {
    let mut app = App::new(settings.clone(), Timestamp::now(), crossterm::terminal::size()?);
    let mut next_tick = Instant::now() + TICK;
    loop {
        screen.draw(|frame| view::draw(&app, frame))?;
        let first = events.recv_timeout(next_tick.saturating_duration_since(Instant::now())).unwrap_or(Event::Tick);
        let mut waiting: Vec<Event> = [first].into_iter().chain(events.try_iter()).collect();
        let mut has_later_snapshot = false;
        waiting.reverse();
        waiting
            .retain(|event| !matches!(event, Event::Snapshot(_)) || !std::mem::replace(&mut has_later_snapshot, true));
        for event in waiting.into_iter().rev() {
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
fn forward_input(send: Sender<Event>) {
    std::thread::spawn(move || {
        while crossterm::event::read().is_ok_and(|input| send.send(Event::Input(input)).is_ok()) {}
        let _ = send.send(Event::Signal(Effect::Quit));
    });
}

#[cfg(unix)]
fn forward_signals(send: Sender<Event>) -> io::Result<()> {
    use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGCONT])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let _ = send.send(Event::Signal(match signal {
                SIGTSTP => Effect::Suspend,
                SIGCONT => Effect::Repaint,
                _ => Effect::Quit,
            }));
        }
    });
    Ok(())
}

#[cfg(not(unix))]
fn forward_signals(_: Sender<Event>) -> io::Result<()> {
    Ok(())
}
