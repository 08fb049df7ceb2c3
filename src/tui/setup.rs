//! What the live view needs to know of the flags, the config and the terminal.

use std::path::PathBuf;

use crate::ingest::Agent;
use crate::model::calendar::{Day, Period, Zone};
use crate::model::text::Name;
use crate::tally::now::alerts::Rules;
use crate::tally::query::filter::Filter;
use crate::tally::query::subscriptions::Plans;

pub struct Setup {
    pub zone: Zone,
    pub machine: Name,
    pub agents: &'static [&'static Agent],
    /// Where logs are looked for, for people.
    pub places: Vec<String>,
    pub history_path: PathBuf,
    /// What the flags select on a given day, since `today` moves on while the view is open.
    pub filter: Box<dyn Fn(Day) -> Filter>,
    /// The period to open on.
    pub period: Option<Period>,
    pub subscriptions: Plans,
    pub alerts: Rules,
    /// A program and its first arguments, or nothing.
    pub alert_command: Vec<String>,
    /// Holds a marker for each alert that has fired.
    pub alerts_folder: PathBuf,
    pub notifications: Notifications,
    pub uses_mouse: bool,
    pub uses_colour: bool,
}

/// How the terminal takes a notification. Several know both codes, and would show two if they were sent both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notifications {
    /// Those built on VTE, and urxvt, know only OSC 777. The others get OSC 9.
    pub needs_osc_777: bool,
    pub is_in_tmux: bool,
}

impl Notifications {
    /// The bell, then the notification. `message` must hold no control characters.
    pub fn sequence(self, message: &str) -> String {
        let code = if self.needs_osc_777 { "777;notify;tallytop;" } else { "9;tallytop: " };
        let notification = format!("\x1b]{code}{message}\x07");
        if self.is_in_tmux { format!("\x07\x1bPtmux;\x1b{notification}\x1b\\") } else { format!("\x07{notification}") }
    }
}
