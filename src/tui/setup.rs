//! What the live view needs to know of the flags, the config and the terminal.

use std::path::PathBuf;

use crate::ingest::Agent;
use crate::link::Machine;
use crate::model::calendar::{Dates, Day, Period, Zone};
use crate::model::text::Name;
use crate::present::currency::Currency;
use crate::system::desktop::Desktop;
use crate::tally::now::alerts::Rules;
use crate::tally::query::filter::Filter;
use crate::tally::query::subscriptions::Plans;

pub struct Setup {
    pub zone: Zone,
    pub machine: Name,
    pub linked_machines: Vec<Machine>,
    pub agents: &'static [&'static Agent],
    /// Where logs are looked for, for people.
    pub places: Vec<String>,
    pub history_path: PathBuf,
    /// What the flags select on a given day, since `today` moves on while the view is open.
    pub filter: Box<dyn Fn(Day) -> Filter + Send>,
    pub dates: Dates,
    pub currency: Currency,
    /// The period to open on.
    pub period: Option<Period>,
    pub subscriptions: Plans,
    pub alerts: Rules,
    /// A program and its first arguments, or nothing.
    pub alert_command: Vec<String>,
    /// Holds a marker for each alert that has fired. `None` for a look at other logs, which must use up no alert.
    pub alerts_folder: Option<PathBuf>,
    pub desktop: Desktop,
    pub uses_mouse: bool,
    pub uses_colour: bool,
    /// Without it, ASCII stands in for frames, bars and all else.
    pub has_unicode: bool,
}
