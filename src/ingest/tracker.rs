//! Keeps the ledger in step with the logs on disk and with history.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::history::History;
use crate::ingest::discover::{Found, Position, Walk};
use crate::ingest::reading::{Plan, Reading};
use crate::ingest::{self, Agent, Medium, Problem, Root, Source, sqlite};
use crate::ledger::{Entry, Ledger};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::log::{Cursor, Head, Stamp};
use crate::model::message::Key;
use crate::model::text::Name;
use crate::system::files;

/// A commit can become visible without the file's stamp moving again, so a stamp this young is not relied on.
const SETTLING_MS: i64 = 2 * SECOND_MS;

const SAVE_EVERY_BYTES: u64 = 1 << 30;

pub struct Tracker {
    pub ledger: Ledger,
    pub history: Option<History>,
    /// What is wrong with history, if anything.
    pub history_fault: Option<String>,
    roots: Vec<Root>,
    agents: &'static [&'static Agent],
    /// The logs on disk by name, each with the index of its root.
    sources: HashMap<Name, (usize, Source)>,
    /// The logs that were looked at since `unread` was last asked.
    looked_at: Vec<Name>,
    walked: Vec<(PathBuf, Position)>,
    folders: HashMap<PathBuf, Vec<Position>>,
    walk_problems: Vec<Problem>,
    /// With the stamp until whose change it is no use trying again.
    read_problems: HashMap<Name, (Problem, Option<Stamp>)>,
    /// Whether anything that is shown has changed since this was last cleared.
    pub has_news: bool,
}

/// A log keeps its name when it is compressed.
fn log_name(path: &Path) -> Name {
    let path = files::as_text(path.as_os_str().as_encoded_bytes());
    path.strip_suffix(".zst").unwrap_or(&path).into()
}

impl Tracker {
    /// Loads history and finds the logs, but reads none of them.
    pub fn start(roots: Vec<Root>, agents: &'static [&'static Agent], mut history: Option<History>) -> Self {
        let mut ledger = Ledger::default();
        let load = || {
            let loaded = history.as_mut().map(|history| history.load(&mut ledger));
            ledger.settle();
            loaded.and_then(Result::err).map(|fault| fault.to_string())
        };
        let (history_fault, found) = rayon::join(load, || Walk::new(&roots, agents, &|_| None).all_roots());
        let (sources, looked_at, walked, folders, walk_problems, read_problems) = Default::default();
        let mut tracker = Self {
            ledger,
            history,
            history_fault,
            roots,
            agents,
            sources,
            looked_at,
            walked,
            folders,
            walk_problems,
            read_problems,
            has_news: true,
        };
        tracker.take(found);
        tracker.leave_newer_history();
        tracker
    }

    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// The logs on disk, each with the index of its root.
    pub fn sources(&self) -> impl Iterator<Item = (usize, &Source)> {
        self.sources.values().map(|(root, source)| (*root, source))
    }

    pub fn log_count(&self) -> usize {
        self.sources.len()
    }

    /// The folders that were walked since the last call.
    pub fn new_folders(&mut self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for (folder, position) in std::mem::take(&mut self.walked) {
            let positions = self.folders.entry(folder.clone()).or_default();
            if !positions.contains(&position) {
                positions.push(position);
            }
            folders.push(folder);
        }
        folders
    }

    pub fn entry(&self, source: &Source) -> Option<&Entry> {
        self.ledger.entry(&log_name(&source.path))
    }

    /// Roughly how much there is to read in a log.
    pub fn unread_bytes(&self, source: &Source) -> u64 {
        let read = self.entry(source).map_or(0, |entry| entry.log.head.cursor.stamp.size_bytes);
        source.stamp.size_bytes.saturating_sub(read)
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut all: Vec<Problem> =
            self.read_problems.values().map(|problem| &problem.0).chain(&self.walk_problems).cloned().collect();
        all.sort();
        all.dedup_by(|one, other| one.path == other.path);
        all
    }

    /// The logs that are likeliest to change next, or that were locked.
    pub fn recent(&self, count: usize, since: Timestamp) -> Vec<PathBuf> {
        let mut recent: Vec<&Source> =
            self.sources().map(|found| found.1).filter(|s| s.stamp.modified_ms > since.millis()).collect();
        recent.sort_unstable_by_key(|source| Reverse(source.stamp.modified_ms));
        let locked = self.read_problems.values().filter(|(_, stamp)| stamp.is_none()).map(|(problem, _)| &problem.path);
        recent.iter().take(count).map(|source| &source.path).chain(locked).cloned().collect()
    }

    /// Walks all roots again.
    pub fn sweep(&mut self) {
        let found = self.walk(|walk| walk.all_roots());
        let (before, problems_before) = (std::mem::take(&mut self.sources), std::mem::take(&mut self.walk_problems));
        self.folders.clear();
        self.take(found);
        self.has_news |= self.walk_problems != problems_before;
        for name in before.into_keys() {
            if !self.sources.contains_key(&name) {
                self.lose(&name);
            }
        }
    }

    /// Looks at one path that may have changed.
    pub fn look_at(&mut self, path: &Path) {
        let name = log_name(path);
        if let Some((_, source)) = self.sources.get_mut(&name) {
            let is_twin = source.path != path;
            match source.path.metadata().ok().filter(|file| file.is_file()) {
                Some(file) if !is_twin => {
                    source.stamp = ingest::stamp(path, &file, source.format.medium);
                    return self.looked_at.push(name);
                }
                Some(_) => {}
                None => self.lose(&name),
            }
        }
        let positions = path.parent().and_then(|parent| self.folders.get(parent)).cloned().unwrap_or_default();
        // A log that has gone may live on compressed.
        for path in [path.into(), files::sidecar(path, ".zst")] {
            let found = self.walk(|walk| {
                positions.iter().map(|&parent| walk.entry(&path, parent)).fold(Found::default(), Found::join)
            });
            self.has_news |= !found.problems.is_empty();
            self.take(found);
        }
    }

    fn walk(&self, walk: impl FnOnce(Walk) -> Found) -> Found {
        let sources = &self.sources;
        let identified = |path: &Path| sources.get(&log_name(path)).map(|(_, source)| (source.agent, source.format));
        walk(Walk::new(&self.roots, self.agents, &identified))
    }

    fn take(&mut self, mut found: Found) {
        // Where roots overlap, the first one says whose log a file is.
        found.sources.sort_by_key(|(root, _)| Reverse(*root));
        self.sources.reserve(found.sources.len());
        for (root, source) in found.sources {
            let name = log_name(&source.path);
            self.has_news |= self.ledger.set_present(&name, true);
            self.looked_at.push(name.clone());
            self.sources.insert(name, (root, source));
        }
        self.walked.append(&mut found.folders);
        self.walk_problems.append(&mut found.problems);
        self.walk_problems.sort();
        self.walk_problems.dedup();
    }

    fn lose(&mut self, name: &str) {
        self.sources.remove(name);
        self.has_news |= self.ledger.set_present(name, false) | self.read_problems.remove(name).is_some();
    }

    /// The logs that were looked at since the last call, and hold something unread.
    pub fn unread(&mut self) -> Vec<Source> {
        let mut names = std::mem::take(&mut self.looked_at);
        let is_unread = |name: &Name, source: &Source| match self.read_problems.get(name) {
            Some((_, stamp)) => *stamp != Some(source.stamp),
            None => self.ledger.entry(name).is_none_or(|entry| {
                entry.log.head.cursor.stamp != source.stamp
                    || entry.log.head.reader_version < source.agent.reader_version
            }),
        };
        names.retain(|name| self.sources.get(name).is_some_and(|(_, source)| is_unread(name, source)));
        names.sort_unstable();
        names.dedup();
        names.iter().map(|name| self.sources[name].1.clone()).collect()
    }

    /// Reads logs on all cores. `progress` is told the unread size of each as it is done.
    pub fn read(&mut self, mut sources: Vec<Source>, mut progress: impl FnMut(u64) + Send) {
        // Starting the largest last would leave the other cores idle at the end.
        sources.sort_by_key(|source| Reverse(source.stamp.size_bytes));
        let mut traces = self.corrected_agents(&sources);
        let plan = |source: Source| {
            let known = self.entry(&source).map(|entry| (entry.log.head.cursor.clone(), entry.log.head.reader_version));
            Plan {
                size_bytes: self.unread_bytes(&source),
                wants_traces: traces.contains_key(source.agent.name),
                known,
                source,
            }
        };
        let plans: Vec<Plan> = sources.into_iter().map(plan).collect();
        let (mut left_bytes, mut unsaved_bytes) = (plans.iter().map(|plan| plan.size_bytes).sum::<u64>(), 0);
        let mut take = |reading: Reading| {
            let Plan { source, size_bytes, .. } = &reading.plan;
            traces
                .get_mut(source.agent.name)
                .into_iter()
                .for_each(|all| all.extend(reading.batch.line_traces.iter().flatten()));
            progress(*size_bytes);
            (left_bytes, unsaved_bytes) = (left_bytes - size_bytes, unsaved_bytes + size_bytes);
            self.add(reading);
            // A long reading keeps its progress, and waits for the disk while the other threads go on.
            // Saves come closer together towards the end, so that little is left for the last.
            if unsaved_bytes > (4 * left_bytes).min(SAVE_EVERY_BYTES)
                && left_bytes > SAVE_EVERY_BYTES / 16
                && traces.is_empty()
            {
                unsaved_bytes = 0;
                self.save();
            }
        };
        if plans.len() > 1 {
            let (send, readings) = mpsc::channel();
            std::thread::scope(|scope| {
                scope.spawn(|| readings.into_iter().flatten().for_each(take));
                Plan::parcels(plans).par_bridge().for_each_with(send, |send, parcel| {
                    let _ = send.send(parcel.into_iter().map(Plan::carry_out).collect::<Vec<_>>());
                });
            });
        } else {
            plans.into_iter().map(Plan::carry_out).for_each(&mut take);
        }
        for agent in self.agents {
            if let Some(traces) = traces.get(agent.name) {
                self.ledger.retire_copies(agent.name, agent.reader_version, traces);
            }
        }
    }

    /// The agents of which history has logs that an older rule counted, each with room for its lines' traces. Gone
    /// logs stay that way for ever, but only a log that is new to this rule can hold their lines.
    fn corrected_agents(&self, sources: &[Source]) -> HashMap<&'static str, HashSet<(Timestamp, u64)>> {
        let counted = || self.ledger.entries().iter().map(|entry| &entry.log).filter(|log| !log.pages.is_empty());
        let is_corrected = |agent: &&&Agent| {
            let is_new = |source: &Source| {
                source.agent.name == agent.name
                    && self.entry(source).is_none_or(|entry| entry.log.head.reader_version < agent.reader_version)
            };
            sources.iter().any(is_new)
                && counted().any(|log| log.head.reader_version < agent.reader_version && *log.head.agent == *agent.name)
        };
        self.agents.iter().filter(is_corrected).map(|agent| (agent.name, HashSet::default())).collect()
    }

    fn add(&mut self, reading: Reading) {
        let Reading { plan: Plan { source, known, .. }, mut cursor, batch, outcome, replaces } = reading;
        let name = log_name(&source.path);
        if self.ledger.entry(&name).map(|entry| &entry.log.head.cursor) != known.as_ref().map(|known| &known.0) {
            // Another process stored its own reading meanwhile, so this one starts in the wrong place.
            return self.looked_at.push(name);
        }
        let problem_before = self.read_problems.remove(&name).map(|problem| problem.0);
        if let Err(error) = &outcome {
            if !source.path.exists() {
                return self.lose(&name);
            }
            let problem = Problem { path: source.path.clone(), agent: Some(source.agent.name), reason: reason(error) };
            self.has_news |= problem_before.as_ref() != Some(&problem);
            self.read_problems.insert(name.clone(), (problem, (!sqlite::is_locked(error)).then_some(source.stamp)));
            // What came before the fault counts. The next reading starts over and meets it again without harm.
            if batch.messages.is_empty() || replaces.is_some() {
                return;
            }
            cursor = Cursor { lineage: cursor.lineage, skipped: cursor.skipped, ..Cursor::default() };
        } else if let Some((_, known)) = self.sources.get_mut(&name) {
            self.has_news |= problem_before.is_some();
            known.stamp = cursor.stamp;
            let age_ms = Timestamp::now().millis() - cursor.stamp.modified_ms;
            if source.format.medium != Medium::Lines && age_ms.abs() < SETTLING_MS {
                cursor.stamp.change = Key::NONE;
            }
        }
        if let Some(remains) = replaces {
            self.ledger.retire_reading(&name, remains, &batch);
        }
        self.has_news |= self.ledger.add_reading(name, source.agent.name, source.agent.reader_version, cursor, batch);
    }

    /// Exchanges news with history.
    pub fn save(&mut self) {
        let Some(history) = &mut self.history else { return };
        let outcome = history.save(&mut self.ledger);
        if !matches!(outcome, Ok(false)) {
            // After another process's `forget` the ledger starts over from history.
            self.sources.keys().for_each(|name| _ = self.ledger.set_present(name, true));
            self.looked_at = self.sources.keys().cloned().collect();
        }
        let fault = outcome.as_ref().err().map(ToString::to_string);
        self.has_news |= matches!(outcome, Ok(true)) || fault != self.history_fault;
        self.history_fault = fault;
        if matches!(outcome, Ok(true)) {
            self.leave_newer_history();
        }
    }

    /// Storing logs under this release's rule would undo a correction that a newer one has made.
    fn leave_newer_history(&mut self) {
        let is_newer = |head: &Head| {
            self.agents.iter().any(|agent| head.reader_version > agent.reader_version && *head.agent == *agent.name)
        };
        if self.ledger.entries().iter().any(|entry| entry.log.head.machine.is_none() && is_newer(&entry.log.head)) {
            self.history = None;
            self.history_fault =
                Some("history was counted by a newer tallytop and is left untouched; upgrade to add to it".into());
        }
    }
}

/// SQLite's errors repeat themselves in their causes.
fn reason(error: &anyhow::Error) -> String {
    if error.is::<rusqlite::Error>() { error.to_string() } else { format!("{error:#}") }
}
