//! Fires each alert once, however many panes are open and however often they are restarted.
//!
//! Whoever first creates an alert's marker, an empty file named by a hash, fires it. The marker of a day, a month, a
//! session or a limit's window stays until it is old. That of a state or of the hour's budget goes when its cause does.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use crate::model::calendar::{MINUTE_MS, Timestamp};
use crate::model::message::Key;
use crate::present::{alerts, allowances};
use crate::system::files;
use crate::tally::now::alerts::{Alert, Budget, Rules, Scope};
use crate::tally::now::states::Doing;
use crate::tally::snapshot::Snapshot;

const KEPT_FOR: Duration = Duration::from_secs(62 * 24 * 3600);
const PASSING: &str = "while-";
/// The last hour's spending can hover about its budget, so it has to fall to this share before it fires again.
const HOUR_REARMS_AT: f64 = 0.8;

pub struct Alarm {
    rules: Rules,
    folder: PathBuf,
    /// The marker of each condition that held at the last check.
    holding: HashMap<Key, String>,
    has_pruned: bool,
}

struct Identity {
    condition: Key,
    /// Also tells one occasion of the condition from another.
    marker: String,
}

impl Alarm {
    pub fn new(rules: Rules, folder: PathBuf) -> Self {
        Self { rules, folder, holding: HashMap::default(), has_pruned: false }
    }

    /// The messages that this pane is to deliver.
    pub fn check(&mut self, snapshot: &Snapshot, now: Timestamp) -> Vec<String> {
        if self.rules == Rules::default() || snapshot.health.reading_percent.is_some() {
            return Vec::new();
        }
        let before = std::mem::take(&mut self.holding);
        let mut messages = Vec::new();
        for alert in self.rules.alerts(snapshot, now) {
            let Identity { condition, marker } = identify(&alert);
            // A condition that never let up is no news, even if better evidence has moved its start.
            let earlier = before.get(&condition);
            if earlier != Some(&marker) && self.claim(&marker) && earlier.is_none() {
                messages.push(alerts::message(&alert, &snapshot.zone, now));
            }
            self.holding.insert(condition, marker);
        }
        let hour = self.rules.budget(snapshot, Scope::Hour, now).filter(|hour| hour.share() >= HOUR_REARMS_AT);
        if let Some(Identity { condition, marker }) = hour.map(|hour| identify(&Alert::Budget(hour)))
            && (before.contains_key(&condition) || self.folder.join(&marker).exists())
        {
            self.holding.insert(condition, marker);
        }
        for marker in before.values().filter(|marker| self.has_passed(marker)) {
            let _ = fs::remove_file(self.folder.join(marker));
        }
        if !std::mem::replace(&mut self.has_pruned, true) {
            self.prune();
        }
        messages
    }

    /// Where no marker can be made, it is better to fire twice than never.
    fn claim(&self, marker: &str) -> bool {
        let _ = files::create_private_folder(&self.folder);
        !fs::File::create_new(self.folder.join(marker)).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }

    fn has_passed(&self, marker: &str) -> bool {
        marker.starts_with(PASSING) && !self.holding.values().any(|held| held == marker)
    }

    /// Removes old markers, and those whose cause passed while no pane was open.
    fn prune(&self) {
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|made| made.elapsed().ok());
            if age > Some(KEPT_FOR) || self.has_passed(&file.file_name().to_string_lossy()) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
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
            let condition = Key::of(allowance.agent).and_numbers([allowance.latest.window_minutes.into()]);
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

/// Runs the user's command, without a shell, and waits for it to end.
pub fn run_command(command: &[String], message: &str) -> Result<()> {
    let Some((program, arguments)) = command.split_first() else { return Ok(()) };
    let mut command = Command::new(program);
    command.args(arguments).arg(message).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let status = command.status().with_context(|| format!("cannot run the alert command {program}"))?;
    ensure!(status.success(), "the alert command {program} failed ({status})");
    Ok(())
}
