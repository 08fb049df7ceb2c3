//! What happens to the live view, and what it asks of the terminal in return.

use crossterm::event::Event as Input;

use super::setup::Setup;
use crate::model::client::Terminal;
use crate::tally::snapshot::Snapshot;

pub enum Event {
    Input(Input),
    Snapshot(Box<Snapshot>),
    /// A job has something new for the screen.
    Worked,
    /// The config has changed, and holds these settings or this mistake.
    Config(Result<Box<Setup>, String>),
    /// Time has passed.
    Tick,
    /// A signal asks for what a key could.
    Signal(Effect),
    /// Something to tell the user: an alert, or how an effect went.
    Notice(String),
}

/// What only the terminal's owner can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Quit,
    Suspend,
    Repaint,
    Copy(String),
    GoToPane(Terminal),
}
