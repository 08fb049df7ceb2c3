//! Which logs are on disk, as of the last look at each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::discover::{Found, Position, Walk};
use super::{Agent, Problem, Root, Source, stamp};
use crate::model::calendar::Timestamp;
use crate::model::log::Stamp;
use crate::model::text::Name;
use crate::system::files;

pub struct Inventory {
    roots: Vec<Root>,
    agents: &'static [&'static Agent],
    /// By name, each with the index of its root.
    sources: HashMap<Name, (usize, Source)>,
    /// The logs that were looked at, and found or missed, since that was last asked.
    looked_at: Vec<Name>,
    /// The folders that were walked since that was last asked.
    walked: Vec<(PathBuf, Position)>,
    folders: BTreeMap<PathBuf, Vec<Position>>,
    /// Made when it is first needed, which in a report is never.
    index: OnceLock<Index>,
    finds: usize,
    /// How many of the sources the present round of `patrol` has checked.
    patrolled: usize,
    /// Sorted.
    problems: Vec<Problem>,
}

/// Orders of the logs, so that one event need not go through them all.
#[derive(Default)]
struct Index {
    by_name: BTreeSet<Name>,
    by_time: BTreeSet<(i64, Name)>,
}

/// A log keeps its name when it is compressed.
pub fn log_name(path: &Path) -> Name {
    let path = files::as_text(path.as_os_str().as_encoded_bytes());
    path.strip_suffix(".zst").unwrap_or(&path).into()
}

impl Inventory {
    /// It is empty until the first sweep.
    pub fn new(roots: Vec<Root>, agents: &'static [&'static Agent]) -> Self {
        Self {
            roots,
            agents,
            sources: HashMap::default(),
            looked_at: Vec::new(),
            walked: Vec::new(),
            folders: BTreeMap::new(),
            index: OnceLock::new(),
            finds: 0,
            patrolled: 0,
            problems: Vec::new(),
        }
    }

    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// Each with the index of its root.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = (usize, &Source)> {
        self.sources.values().map(|(root, source)| (*root, source))
    }

    pub fn source(&self, name: &str) -> Option<&Source> {
        self.sources.get(name).map(|(_, source)| source)
    }

    /// Up to so many logs, the latest first.
    pub fn written_after(&self, at: Timestamp, count: usize) -> Vec<&Source> {
        let is_recent = |source: &&Source| source.stamp.modified_ms > at.millis();
        if let Some(index) = self.index.get() {
            let latest = index.by_time.iter().rev().filter_map(|(_, name)| self.source(name));
            return latest.take_while(is_recent).take(count).collect();
        }
        let mut recent: Vec<&Source> = self.sources().map(|(_, source)| source).filter(is_recent).collect();
        recent.sort_unstable_by_key(|source| Reverse(source.stamp.modified_ms));
        recent.truncate(count);
        recent
    }

    /// Grows whenever a log is found, be it again.
    pub fn finds(&self) -> usize {
        self.finds
    }

    /// Until the next sweep, an event's cost then does not depend on the number of logs.
    pub fn prepare_for_events(&self) {
        self.index();
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index {
            by_name: self.sources.keys().cloned().collect(),
            by_time: self.sources.iter().map(|(name, (_, source))| (source.stamp.modified_ms, name.clone())).collect(),
        })
    }

    /// The stamps are those of a log before and after a change, and `None` while it is not there.
    fn update_index(&mut self, name: &Name, before: Option<Stamp>, after: Option<Stamp>) {
        let Some(index) = self.index.get_mut() else { return };
        if let Some(stamp) = before {
            index.by_name.remove(name);
            index.by_time.remove(&(stamp.modified_ms, name.clone()));
        }
        if let Some(stamp) = after {
            index.by_name.insert(name.clone());
            index.by_time.insert((stamp.modified_ms, name.clone()));
        }
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub(super) fn take_looked_at(&mut self) -> Vec<Name> {
        std::mem::take(&mut self.looked_at)
    }

    /// Has every log compared with history again.
    pub(super) fn reconsider_all(&mut self) {
        self.looked_at = self.sources.keys().cloned().collect();
    }

    /// A reading has the newest stamp.
    pub(super) fn set_stamp(&mut self, name: &Name, stamp: Stamp) {
        if let Some((_, source)) = self.sources.get_mut(name).filter(|(_, source)| source.stamp != stamp) {
            let before = std::mem::replace(&mut source.stamp, stamp);
            self.update_index(name, Some(before), Some(stamp));
        }
    }

    pub(super) fn lose(&mut self, name: Name) {
        let before = self.sources.remove(&name).map(|(_, source)| source.stamp);
        self.update_index(&name, before, None);
        self.looked_at.push(name);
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

    /// Walks all roots.
    pub fn sweep(&mut self) {
        let found = self.walk(|walk| walk.all_roots());
        let before = std::mem::take(&mut self.sources);
        self.problems.clear();
        self.folders.clear();
        self.index.take();
        self.take(found);
        self.looked_at.extend(before.into_keys().filter(|name| !self.sources.contains_key(name)));
    }

    /// The logs whose files have changed, as far as there is time to check. The next call goes on where this one stopped.
    pub fn patrol(&mut self, time: Duration) -> Vec<PathBuf> {
        let (started, mut changed) = (Instant::now(), Vec::new());
        for (_, source) in self.sources.values().skip(self.patrolled) {
            let now = source.path.metadata().ok().map(|file| stamp(&source.path, &file, source.format.medium));
            changed.extend((now != Some(source.stamp)).then(|| source.path.clone()));
            self.patrolled += 1;
            if started.elapsed() >= time {
                break;
            }
        }
        if self.patrolled >= self.sources.len() {
            self.patrolled = 0;
        }
        changed
    }

    /// Looks at one path that may have changed.
    pub fn look_at(&mut self, path: &Path) {
        let name = log_name(path);
        if let Some((_, source)) = self.sources.get(&name) {
            let is_twin = source.path != path;
            match source.path.metadata().ok().filter(|file| file.is_file()) {
                Some(file) if !is_twin => {
                    self.set_stamp(&name, stamp(path, &file, source.format.medium));
                    return self.looked_at.push(name);
                }
                Some(_) => {}
                None => self.lose(name),
            }
        }
        self.problems.retain(|problem| problem.path != path);
        let positions = path.parent().and_then(|parent| self.folders.get(parent)).cloned().unwrap_or_default();
        // A log that has gone may live on compressed.
        for path in [path.into(), files::sidecar(path, ".zst")] {
            let found = self.walk(|walk| {
                positions.iter().map(|&parent| walk.entry(&path, parent)).fold(Found::default(), Found::join)
            });
            self.take(found);
        }
    }

    /// Whether `look_at` finds what lies below a folder. Only a sweep does for a root, or for the target of a link.
    pub fn can_look_below(&self, folder: &Path) -> bool {
        folder.parent().is_some_and(|parent| self.folders.contains_key(parent))
    }

    /// Lets go of what was below a folder that has been removed or moved.
    pub fn check_below(&mut self, folder: &Path) {
        let start = log_name(&folder.join(""));
        let names = self.index().by_name.range(start.clone()..).take_while(|name| name.starts_with(&*start));
        let logs: Vec<PathBuf> = names.filter_map(|name| Some(self.source(name)?.path.clone())).collect();
        for log in logs {
            self.look_at(&log);
        }
        for gone in files::keys_below(&self.folders, folder) {
            self.folders.remove(&gone);
        }
        self.problems.retain(|problem| !problem.path.starts_with(folder));
    }

    fn walk(&self, walk: impl FnOnce(Walk) -> Found) -> Found {
        let identified = |path: &Path| self.source(&log_name(path)).map(|source| (source.agent, source.format));
        walk(Walk::new(&self.roots, self.agents, &identified))
    }

    fn take(&mut self, mut found: Found) {
        // Where roots overlap, the first one says whose log a file is.
        found.sources.sort_by_key(|(root, _)| Reverse(*root));
        self.finds += found.sources.len();
        self.sources.reserve(found.sources.len());
        for (root, source) in found.sources {
            let name = log_name(&source.path);
            self.looked_at.push(name.clone());
            let after = source.stamp;
            let before = self.sources.insert(name.clone(), (root, source)).map(|(_, source)| source.stamp);
            self.update_index(&name, before, Some(after));
        }
        self.walked.append(&mut found.folders);
        self.problems.append(&mut found.problems);
        self.problems.sort();
        self.problems.dedup();
    }
}
