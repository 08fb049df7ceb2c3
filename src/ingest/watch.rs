//! Asks the system which paths changed. An event is only a hint to look at a path.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

/// inotify needs a watch for each folder anyway, so only those that hold logs get one. Elsewhere one watch covers a
/// tree, and there can be few.
const WATCHES_EACH_FOLDER: bool = cfg!(target_os = "linux");

#[derive(Debug)]
pub enum Hint {
    Changed(PathBuf),
    /// Events were lost.
    LookEverywhere,
}

pub struct Watcher {
    system: Option<RecommendedWatcher>,
    watched: HashSet<PathBuf>,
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
        Self { system: system.ok(), watched: HashSet::default(), fault }
    }

    /// Returns whether the folder is newly watched. What was put in it before now was never announced.
    pub fn watch(&mut self, folder: &Path) -> bool {
        let covered = self.watched.contains(folder)
            || !WATCHES_EACH_FOLDER && folder.ancestors().any(|above| self.watched.contains(above));
        let (false, Some(system)) = (covered, &mut self.system) else { return false };
        let mode = if WATCHES_EACH_FOLDER { RecursiveMode::NonRecursive } else { RecursiveMode::Recursive };
        match system.watch(folder, mode) {
            Ok(()) => return self.watched.insert(folder.into()),
            Err(error) if matches!(error.kind, notify::ErrorKind::PathNotFound) => {}
            Err(error) => self.fault = Some(error.set_paths(Vec::new()).to_string()),
        }
        false
    }

    /// Lets go of a folder that was removed or moved, and of those below it. One made in its place needs a new watch.
    pub fn release(&mut self, folder: &Path) -> bool {
        let was_watched = self.watched.contains(folder);
        if let (true, Some(system)) = (was_watched, &mut self.system) {
            for below in self.watched.extract_if(|watched| watched.starts_with(folder)) {
                // The system has usually dropped the watch already.
                let _ = system.unwatch(&below);
            }
        }
        was_watched
    }

    /// Lets go of every folder, after events were lost that may have ended their watches.
    pub fn release_all(&mut self) {
        for folder in self.watched.clone() {
            self.release(&folder);
        }
    }
}

/// Writes a file in a temporary folder, and waits to be told of it.
pub fn try_it() -> anyhow::Result<()> {
    let (folder, (send, hints)) = (tempfile::tempdir()?, std::sync::mpsc::channel());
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
