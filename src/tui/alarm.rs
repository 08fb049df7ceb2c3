//! Fires each alert once, however many panes are open and however often they are restarted.
//!
//! Whoever first creates an alert's marker, an empty file named by a hash, fires it. The marker of a day, a month, a
//! session or a limit's window stays until it is old. That of a state or of the hour's budget goes when its cause does.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::model::calendar::{MINUTE_MS, SECOND_MS, Timestamp};
use crate::model::message::Key;
use crate::present::currency::Currency;
use crate::present::{alerts, allowances};
use crate::system::files;
use crate::tally::now::alerts::{Alert, Budget, Rules, Scope};
use crate::tally::now::states::{Aside, Doing};
use crate::tally::snapshot::Snapshot;

const KEPT_FOR: Duration = Duration::from_secs(62 * 24 * 3600);
const PASSING: &str = "while-";
/// The last hour's spending can hover about its budget, so it has to fall to this share before it fires again.
const HOUR_REARMS_AT: f64 = 0.8;

/// A state must last so long. A client can be idle for a moment between two steps, or just before it logs a refusal.
const SETTLING_MS: i64 = SECOND_MS;

pub struct Alarm {
    rules: Rules,
    currency: Currency,
    markers: Markers,
    /// The marker of each condition that held at the last check.
    holding: HashMap<Key, String>,
    /// When the first state that was too young at the last check will have lasted long enough.
    settles_at: Option<Timestamp>,
    has_pruned: bool,
}

enum Markers {
    Shared(PathBuf),
    /// For this view alone.
    Own(HashSet<String>),
}

struct Identity {
    condition: Key,
    /// Also tells one occasion of the condition from another.
    marker: String,
}

impl Alarm {
    /// Without a folder, it shares nothing with other views.
    pub fn new(rules: Rules, currency: Currency, folder: Option<PathBuf>) -> Self {
        let markers = folder.map_or_else(|| Markers::Own(HashSet::default()), Markers::Shared);
        Self { rules, currency, markers, holding: HashMap::default(), settles_at: None, has_pruned: false }
    }

    /// How soon to check again, even if nothing changes.
    pub fn next_check_in(&self, now: Timestamp) -> Option<Duration> {
        self.settles_at.map(|at| Duration::from_millis(at.millis_since(now).max(0).cast_unsigned()))
    }

    /// The messages that this pane is to deliver.
    pub fn check(&mut self, snapshot: &Snapshot, now: Timestamp) -> Vec<String> {
        self.settles_at = None;
        if self.rules == Rules::default() || snapshot.health.reading_percent.is_some() {
            return Vec::new();
        }
        let before = std::mem::take(&mut self.holding);
        let mut messages = Vec::new();
        for alert in self.rules.alerts(snapshot, now) {
            let Identity { condition, marker } = identify(&alert);
            let earlier = before.get(&condition);
            if let (Alert::State(_, state), None) = (&alert, earlier)
                && let settles_at = state.since.plus(SETTLING_MS)
                && now < settles_at
            {
                self.settles_at = Some(self.settles_at.map_or(settles_at, |other| other.min(settles_at)));
                continue;
            }
            // A condition that never let up is no news, even if better evidence has moved its start.
            if earlier != Some(&marker) && self.markers.claim(&marker) && earlier.is_none() && !is_users_doing(&alert) {
                messages.push(alerts::message(&alert, &snapshot.zone, self.currency, now));
            }
            self.holding.insert(condition, marker);
        }
        let hour = self.rules.budget(snapshot, Scope::Hour, now).filter(|hour| hour.share() >= HOUR_REARMS_AT);
        if let Some(Identity { condition, marker }) = hour.map(|hour| identify(&Alert::Budget(hour)))
            && (before.contains_key(&condition) || self.markers.has(&marker))
        {
            self.holding.insert(condition, marker);
        }
        for marker in before.values() {
            if self.has_passed(marker) {
                self.markers.remove(marker);
            }
        }
        if !std::mem::replace(&mut self.has_pruned, true) {
            self.prune();
        }
        messages
    }

    fn has_passed(&self, marker: &str) -> bool {
        marker.starts_with(PASSING) && !self.holding.values().any(|held| held == marker)
    }

    /// Removes old markers, and those whose cause passed while no pane was open.
    fn prune(&self) {
        let Markers::Shared(folder) = &self.markers else { return };
        for file in fs::read_dir(folder).into_iter().flatten().flatten() {
            let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|made| made.elapsed().ok());
            if age > Some(KEPT_FOR) || self.has_passed(&file.file_name().to_string_lossy()) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

impl Markers {
    /// Whether it is new. Where no marker can be made, it is better to fire twice than never.
    fn claim(&mut self, marker: &str) -> bool {
        match self {
            Self::Shared(folder) => {
                let _ = files::create_private_folder(folder);
                !fs::File::create_new(folder.join(marker)).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
            }
            Self::Own(markers) => markers.insert(marker.into()),
        }
    }

    fn has(&self, marker: &str) -> bool {
        match self {
            Self::Shared(folder) => folder.join(marker).exists(),
            Self::Own(markers) => markers.contains(marker),
        }
    }

    fn remove(&mut self, marker: &str) {
        match self {
            Self::Shared(folder) => _ = fs::remove_file(folder.join(marker)),
            Self::Own(markers) => _ = markers.remove(marker),
        }
    }
}

/// Whoever opens a menu or parks a turn is at that terminal.
fn is_users_doing(alert: &Alert) -> bool {
    matches!(alert, Alert::State(_, state) if matches!(state.doing, Some(Doing::Aside(Aside::Menu | Aside::Parked))))
}

fn identify(alert: &Alert) -> Identity {
    let lasting = |condition: Key| Identity { condition, marker: format!("once-{:016x}", condition.0) };
    let passing = |condition: Key, occasion: u64| Identity {
        condition,
        marker: format!("{PASSING}{:016x}", condition.and_numbers([occasion]).0),
    };
    // A budget that the user has raised can be crossed again.
    let of_budget = |budget: &Budget| Key::of(allowances::scope_name(budget.scope)).and(budget.allowed.to_string());
    match alert {
        Alert::Budget(budget) => match budget.scope {
            Scope::Day(day) | Scope::Month(day) => lasting(of_budget(budget).and(day.to_string())),
            Scope::Hour | Scope::Session => passing(of_budget(budget), 0),
        },
        Alert::SessionBudget(session, budget) => lasting(of_budget(budget).and(&*session.thread.id)),
        Alert::Limit(allowance) => {
            let condition = Key::of(allowance.agent)
                .and([&*allowance.window.account, &*allowance.window.scope].concat())
                .and_numbers([allowance.latest.window_minutes.into()]);
            match allowance.latest.resets_at {
                Some(at) => {
                    let nearest_mark = at.plus(5 * MINUTE_MS).floor(10 * MINUTE_MS);
                    Identity { condition, ..lasting(condition.and(nearest_mark.to_string())) }
                }
                None => passing(condition, 0),
            }
        }
        Alert::State(session, state) => {
            let occasion = match &state.doing {
                // The start of a long streak lies beyond the part of the log that is read.
                Some(Doing::Repeating { arguments, .. }) => arguments.0,
                _ => state.since.millis() as u64,
            };
            passing(Key::of(&*session.thread.id).and(state.kind.name()), occasion)
        }
    }
}
