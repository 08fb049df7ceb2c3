//! Asks the system which paths changed. An event is only a hint to look at a path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use notify::{Config, ErrorKind, Event, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::system::files;

/// A root with more subfolders in use than this is itself a tree of logs, as a folder of projects is.
const MAX_BRANCHES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// inotify needs a watch for each folder anyway, so only those that lead to logs get one.
    EachFolder,
    /// Elsewhere one watch covers a tree, and there can be few. A root can hold much besides logs, such as the data of
    /// every other app, so it is watched alone, and those of its subfolders that lead to logs are watched as trees.
    /// macOS still tells the process of everything below the root, and the library then drops what was not asked for.
    Branches,
}

#[derive(Debug)]
pub enum Hint {
    Changed(PathBuf),
    /// Events were lost.
    LookEverywhere,
}

pub struct Watcher {
    system: Option<RecommendedWatcher>,
    strategy: Strategy,
    watched: BTreeMap<PathBuf, RecursiveMode>,
    /// Why some changes will go unannounced.
    pub fault: Option<String>,
}

impl Watcher {
    pub fn new(send: impl Fn(Hint) + Send + 'static) -> Self {
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                event
                    .paths
                    .into_iter()
                    .flat_map(|path| database_of(&path).into_iter().chain([path]))
                    .for_each(|path| send(Hint::Changed(path)));
            }
            _ => send(Hint::LookEverywhere),
        };
        // The default mask includes opening a file, which our own reads would raise.
        let system = RecommendedWatcher::new(handle, Config::default().with_event_kinds(EventKindMask::CORE));
        let fault = system.as_ref().err().map(ToString::to_string);
        let strategy = if cfg!(target_os = "linux") { Strategy::EachFolder } else { Strategy::Branches };
        Self { system: system.ok(), strategy, watched: BTreeMap::new(), fault }
    }

    /// Returns whether the folder is newly watched. What was put in it before now was never announced.
    ///
    /// A folder must be named before those below it.
    pub fn watch(&mut self, folder: &Path) -> bool {
        let mut outcome = self.cover(folder);
        let is_at_limit = outcome.as_ref().is_err_and(|error| matches!(error.kind, ErrorKind::MaxFilesWatch));
        if is_at_limit && self.strategy == Strategy::Branches {
            outcome = self.widen_all().and_then(|()| self.cover(folder)).map(|_| true);
        }
        outcome.unwrap_or_else(|error| {
            if !matches!(error.kind, ErrorKind::PathNotFound) {
                self.fault = Some(error.set_paths(Vec::new()).to_string());
            }
            false
        })
    }

    /// Returns whether that took a new watch.
    fn cover(&mut self, folder: &Path) -> notify::Result<bool> {
        let is_tree = |above: &Path| self.watched.get(above) == Some(&RecursiveMode::Recursive);
        let has_trees = self.strategy == Strategy::Branches;
        if self.system.is_none() || self.watched.contains_key(folder) || has_trees && folder.ancestors().any(is_tree) {
            return Ok(false);
        }
        match folder.parent().filter(|parent| has_trees && self.watched.contains_key(*parent)) {
            Some(root) if self.branches(root).len() >= MAX_BRANCHES => self.widen(root)?,
            Some(_) => self.add(folder, RecursiveMode::Recursive)?,
            None => self.add(folder, RecursiveMode::NonRecursive)?,
        }
        Ok(true)
    }

    fn branches(&self, root: &Path) -> Vec<PathBuf> {
        self.watched.keys().filter(|folder| folder.parent() == Some(root)).cloned().collect()
    }

    /// Trades the watches on a root and its branches for one on the whole tree.
    fn widen(&mut self, root: &Path) -> notify::Result<()> {
        self.unwatch([self.branches(root), vec![root.into()]].concat());
        self.add(root, RecursiveMode::Recursive)
    }

    /// Makes room where the system allows only a few watches, as macOS does.
    fn widen_all(&mut self) -> notify::Result<()> {
        let roots: Vec<PathBuf> = self.watched.keys().filter(|root| !self.branches(root).is_empty()).cloned().collect();
        roots.iter().try_for_each(|root| self.widen(root))
    }

    fn add(&mut self, folder: &Path, mode: RecursiveMode) -> notify::Result<()> {
        if let Some(system) = &mut self.system {
            system.watch(folder, mode)?;
            self.watched.insert(folder.into(), mode);
        }
        Ok(())
    }

    /// Lets go of a folder that was removed or moved, and of those below it. One made in its place needs a new watch.
    pub fn release(&mut self, folder: &Path) -> bool {
        let was_watched = self.watched.contains_key(folder);
        if was_watched {
            self.unwatch(files::keys_below(&self.watched, folder));
        }
        was_watched
    }

    /// Lets go of every folder, after events were lost that may have ended their watches.
    pub fn release_all(&mut self) {
        self.unwatch(self.watched.keys().cloned().collect());
    }

    /// All at once, since macOS starts its stream anew for each call.
    fn unwatch(&mut self, folders: Vec<PathBuf>) {
        let Some(system) = &mut self.system else { return };
        for folder in &folders {
            self.watched.remove(folder);
        }
        let mut rest: Vec<PathOp> = folders.into_iter().map(PathOp::unwatch).collect();
        // The system has often dropped a watch already.
        while let Err(error) = system.update_paths(rest) {
            rest = error.remaining;
            if rest.is_empty() {
                break;
            }
        }
    }
}

/// Writes a file in a temporary folder, and waits to be told of it.
pub fn try_it() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let (send, hints) = std::sync::mpsc::channel();
    let mut watcher = Watcher::new(move |hint| _ = send.send(hint));
    watcher.watch(folder.path());
    std::fs::write(folder.path().join("probe"), "")?;
    hints.recv_timeout(std::time::Duration::from_secs(2)).map(drop).map_err(|_| anyhow::anyhow!("no event came"))
}

/// The database that a changed file may belong to. Not by its `-shm` file, which merely reading it changes.
fn database_of(path: &Path) -> Option<PathBuf> {
    let text = path.to_str()?;
    text.strip_suffix("-wal").or(text.strip_suffix("-journal")).map(Into::into)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::mpsc::{self, Receiver};
    use std::time::Duration;

    use super::*;

    fn by_branches() -> (Watcher, Receiver<Hint>) {
        let (send, hints) = mpsc::channel();
        (Watcher { strategy: Strategy::Branches, ..Watcher::new(move |hint| _ = send.send(hint)) }, hints)
    }

    /// Writes a file, and returns the paths that are announced before it is.
    fn announced_before(file: &Path, hints: &Receiver<Hint>) -> Vec<PathBuf> {
        fs::write(file, "").unwrap();
        let hints = std::iter::repeat_with(|| hints.recv_timeout(Duration::from_secs(20)).unwrap());
        let paths = hints.filter_map(|hint| if let Hint::Changed(path) = hint { Some(path) } else { None });
        paths.take_while(|path| path != file).collect()
    }

    #[test]
    fn other_folders_in_a_root_are_not_watched() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (logs, foreign) = (root.join("agent/logs"), root.join("other/cache"));
        [&logs, &foreign].into_iter().try_for_each(fs::create_dir_all).unwrap();
        let (mut watcher, hints) = by_branches();
        assert_eq!([&root, &root.join("agent"), &logs].map(|folder| watcher.watch(folder)), [true, true, false]);

        fs::write(foreign.join("noise"), "").unwrap();
        assert!(!announced_before(&logs.join("a.jsonl"), &hints).contains(&foreign.join("noise")));
    }

    #[test]
    fn a_root_with_many_folders_of_logs_takes_one_watch() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let projects: Vec<PathBuf> = (0..2 * MAX_BRANCHES).map(|number| root.join(number.to_string())).collect();
        projects.iter().try_for_each(fs::create_dir).unwrap();
        let (mut watcher, hints) = by_branches();
        [&root].into_iter().chain(&projects).for_each(|folder| _ = watcher.watch(folder));
        assert_eq!(watcher.watched.keys().collect::<Vec<_>>(), [&root]);

        for project in &projects {
            announced_before(&project.join("a.jsonl"), &hints);
        }
    }
}
