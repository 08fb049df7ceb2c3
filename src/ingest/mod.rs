//! Finds logs and reads what is new in them. The agents say where to look and what a record means.

pub mod column;
pub mod discover;
mod intake;
pub mod inventory;
pub mod json;
pub mod lines;
pub mod live;
pub mod origin;
pub mod presence;
mod reading;
mod salvage;
mod sample;
pub mod scan;
pub mod search;
mod second_look;
pub mod sizes;
pub mod sniff;
pub mod sqlite;
pub mod stream;
mod tail;
pub mod timeline;
pub mod tools;
pub mod tracker;
pub mod watch;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Result;

pub use self::sniff::Sign;
use crate::model::log::{Cursor, Stamp};
use crate::model::message::{Key, Message};
use crate::model::sink::{Place, Sink};
use crate::system::files;

/// A program that writes logs.
#[derive(Debug)]
pub struct Agent {
    pub name: &'static str,
    /// Raise this when what the old rule stored is wrong. Logs on disk are then read again and replace what was stored.
    pub reader_version: u32,
    /// Picks out what an older rule stored and the present one does not count at all, wherever it is kept.
    pub rejects: fn(Place, &Message) -> bool,
    /// How long the agent keeps its logs, to follow "keeps logs".
    pub keeps_logs: &'static str,
    /// The command that resumes a session, up to its id. Empty if there is none.
    pub resume: &'static [&'static str],
    pub roots: fn(&Home) -> Vec<Root>,
    pub formats: &'static [Format],
}

/// Parts an agent's own id for a session from what a reader adds to it, where the agent's ids are not unique.
pub const ID_SUFFIX: char = '@';

/// The id by which an agent knows a session, and resumes it.
pub fn own_id(thread: &str) -> &str {
    thread.split_once(ID_SUFFIX).map_or(thread, |(id, _)| id)
}

/// One kind of log file.
#[derive(Debug)]
pub struct Format {
    /// Tells it from the agent's other formats in history.
    pub name: &'static str,
    /// Raise this when the rule's state changes shape, or to fill in a new field. Logs on disk are then read again, and
    /// only add to what was stored.
    pub state_version: u32,
    pub medium: Medium,
    /// Whether a file is of this kind, by its name and the folder that holds it.
    pub is_named: fn(name: &str, folder: &Path) -> bool,
    /// Recognises a file outside the agent's folders by any one of these signs. Without any, its name is enough.
    pub signature: &'static [Sign],
    /// Adds what lies past the cursor to the sink, and moves the cursor.
    pub read: fn(&Path, &mut Cursor, &mut dyn Sink) -> Result<()>,
}

impl Format {
    /// Whether a file has a name and place that the agent gives to logs of this kind.
    pub fn names(&self, path: &Path) -> bool {
        let (Some(name), Some(folder)) = (path.file_name(), path.parent()) else { return false };
        (self.is_named)(&name.to_string_lossy(), folder)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// JSON Lines, plain or compressed.
    Lines,
    Database,
    /// A file that is rewritten whole.
    Document,
}

/// A home folder, and the environment variables that apply to it.
#[derive(Clone, Debug, Default)]
pub struct Home {
    pub path: PathBuf,
    pub variables: HashMap<OsString, OsString>,
}

impl Home {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), variables: HashMap::new() }
    }

    /// The path in a variable, unless it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<PathBuf> {
        let value = self.variables.get(std::ffi::OsStr::new(name)).filter(|value| !value.is_empty())?;
        Some(self.expand(Path::new(value)))
    }

    /// The path in a variable, or else a folder below the home.
    pub fn folder(&self, variable: &str, default: &str) -> PathBuf {
        self.variable(variable).unwrap_or_else(|| self.path.join(default))
    }

    /// Where each system keeps the data of desktop applications. Any can occur, because a home may be mounted.
    pub fn application_data(&self) -> [PathBuf; 3] {
        [
            self.folder("XDG_CONFIG_HOME", ".config"),
            self.path.join("Library/Application Support"),
            self.folder("APPDATA", "AppData/Roaming"),
        ]
    }

    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.into(), |rest| self.path.join(rest))
    }
}

/// A place to look for logs: a folder or one file.
#[derive(Clone, Debug)]
pub struct Root {
    pub path: PathBuf,
    /// `None` where the logs may be any agent's.
    pub agent: Option<&'static Agent>,
    /// The folders below `path` that hold logs. `*` stands for part of a name, a final `**` for any depth, and an
    /// empty pattern for `path` itself. No other folder is entered or watched.
    pub folders: &'static [&'static str],
}

impl Root {
    pub fn of(agent: &'static Agent, path: PathBuf, folders: &'static [&'static str]) -> Self {
        Self { path, agent: Some(agent), folders }
    }

    pub fn any(path: PathBuf) -> Self {
        Self { path, agent: None, folders: &["**"] }
    }
}

/// A log on disk.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub agent: &'static Agent,
    pub format: &'static Format,
    pub stamp: Stamp,
}

/// A file or folder that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub path: PathBuf,
    pub agent: Option<&'static str>,
    pub reason: String,
}

/// Stamps a log. A database commit touches only its write-ahead log, so that is part of the stamp.
pub fn stamp(path: &Path, file: &Metadata, medium: Medium) -> Stamp {
    let mut stamp = stamp_file(file);
    if medium == Medium::Database
        && let Ok(wal) = files::sidecar(path, "-wal").metadata().map(|wal| stamp_file(&wal))
    {
        stamp.size_bytes += wal.size_bytes;
        stamp.modified_ms = stamp.modified_ms.max(wal.modified_ms);
        // Not the time of its last status change, which merely opening the database can move.
        stamp.change = stamp.change.and_numbers([wal.identity, wal.modified_ms as u64]);
    }
    stamp
}

fn stamp_file(file: &Metadata) -> Stamp {
    let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    Stamp {
        size_bytes: file.len(),
        modified_ms: modified.as_millis() as i64,
        identity: files::identity(file),
        change: Key(modified.as_nanos() as u64).and_numbers([files::status_changed_ns(file)]),
    }
}

/// The entries of a folder that have a wanted name, in order. For places whose names an agent's user chooses.
pub fn subfolders(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted));
    let mut paths: Vec<PathBuf> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The text of a small file beside a log, such as the name of a subagent.
pub fn read_note(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= 1 << 20)?;
    let mut text = std::fs::read_to_string(path).ok()?;
    text.retain(|c| c != '\u{feff}');
    Some(text)
}

/// A file's name up to its first dot, which is how agents put a session's id in it.
pub fn file_id(path: &Path) -> &str {
    path.file_prefix().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The name of the folder so many levels above a file.
pub fn folder_name(path: &Path, levels_up: usize) -> &str {
    path.ancestors().nth(levels_up).and_then(|folder| folder.file_name()?.to_str()).unwrap_or_default()
}
