//! Walks the roots and finds the logs in them.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use foldhash::HashSet;
use rayon::prelude::*;
use wildmatch::WildMatch;

use super::sniff::{Encounter, Verdict, sniff};
use super::stream::is_compressed;
use super::{Agent, Format, Problem, Root, Source, stamp};

/// A folder's place within a root's patterns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    root: usize,
    depth: usize,
    /// A bit for each pattern that the path so far agrees with.
    patterns: u32,
}

#[derive(Debug, Default)]
pub struct Found {
    /// Each with the index of the root that led to it.
    pub sources: Vec<(usize, Source)>,
    pub folders: Vec<(PathBuf, Position)>,
    pub problems: Vec<Problem>,
}

impl Found {
    pub fn join(mut self, mut other: Self) -> Self {
        if self.sources.len() < other.sources.len() {
            std::mem::swap(&mut self, &mut other);
        }
        self.sources.append(&mut other.sources);
        self.folders.append(&mut other.folders);
        self.problems.append(&mut other.problems);
        self
    }
}

/// Says which format a file had when it was last identified by its content.
pub type Identified<'a> = &'a (dyn Fn(&Path) -> Option<(&'static Agent, &'static Format)> + Sync);

pub struct Walk<'a> {
    roots: &'a [Root],
    agents: &'static [&'static Agent],
    identified: Identified<'a>,
    /// The targets of links already followed, which ends loops.
    followed: Mutex<HashSet<(PathBuf, usize)>>,
}

impl<'a> Walk<'a> {
    pub fn new(roots: &'a [Root], agents: &'static [&'static Agent], identified: Identified<'a>) -> Self {
        Self { roots, agents, identified, followed: Mutex::default() }
    }

    pub fn all_roots(&self) -> Found {
        (0..self.roots.len()).into_par_iter().map(|root| self.root(root)).reduce(Found::default, Found::join)
    }

    fn root(&self, index: usize) -> Found {
        let (root, mut found) = (&self.roots[index], Found::default());
        let position = Position { root: index, depth: 0, patterns: (1 << root.folders.len()) - 1 };
        match root.path.metadata().and_then(|file| Ok((file, root.path.canonicalize()?))) {
            Ok((file, path)) if file.is_dir() => return self.folder(path, position),
            Ok((file, path)) => match self.identify(root, &path, Encounter::Chosen) {
                Verdict::Log(agent, format) => self.add(path, Ok(file), (agent, format), position, &mut found),
                Verdict::Unknown(reason) => self.report(path, position, reason, &mut found),
                Verdict::Nothing => {}
            },
            Err(error) => self.report_error(root.path.clone(), position, &error, &mut found),
        }
        found
    }

    /// Looks at one entry of a folder found earlier.
    pub fn entry(&self, path: &Path, parent: Position) -> Found {
        let mut found = Found::default();
        if let Ok(file) = path.symlink_metadata()
            && let Some((folder, position)) = self.visit(path.into(), file.file_type(), || Ok(file), parent, &mut found)
        {
            return found.join(self.folder(folder, position));
        }
        found
    }

    fn folder(&self, path: PathBuf, position: Position) -> Found {
        let (mut found, mut children) = (Found::default(), Vec::new());
        match fs::read_dir(&path) {
            Ok(entries) => {
                for entry in entries.flatten() {
                    let Ok(kind) = entry.file_type() else { continue };
                    // Windows answers from the folder's own record, which lags behind a file that is still open.
                    let metadata = || if cfg!(windows) { entry.path().metadata() } else { entry.metadata() };
                    children.extend(self.visit(entry.path(), kind, metadata, position, &mut found));
                }
                found.folders.push((path, position));
            }
            Err(error) => self.report_error(path, position, &error, &mut found),
        }
        let below = children.into_par_iter().map(|(path, position)| self.folder(path, position));
        found.join(below.reduce(Found::default, Found::join))
    }

    /// Adds a log to `found`, or returns a folder to enter.
    fn visit(
        &self,
        path: PathBuf,
        kind: fs::FileType,
        metadata: impl FnOnce() -> io::Result<Metadata>,
        parent: Position,
        found: &mut Found,
    ) -> Option<(PathBuf, Position)> {
        let root = &self.roots[parent.root];
        // Logs go by their real path, so that two ways to one file count it once.
        let target = if kind.is_symlink() { Some(path.canonicalize().ok()?) } else { None };
        if target.as_ref().map_or(kind.is_dir(), |target| target.is_dir()) {
            let position = parent.enter(root, &path.file_name()?.to_string_lossy())?;
            let is_new =
                |target: &PathBuf| self.followed.lock().is_ok_and(|mut all| all.insert((target.clone(), parent.root)));
            return target.as_ref().is_none_or(is_new).then(|| (target.unwrap_or(path), position));
        }
        if !parent.holds_logs(root) {
            return None;
        }
        match self.identify(root, &path, Encounter::InFolder) {
            Verdict::Log(agent, format) => {
                let file = target.as_ref().map_or_else(metadata, |target| target.metadata());
                self.add(target.unwrap_or(path), file, (agent, format), parent, found);
            }
            Verdict::Unknown(reason) => self.report(path, parent, reason, found),
            Verdict::Nothing => {}
        }
        None
    }

    fn add(
        &self,
        path: PathBuf,
        file: io::Result<Metadata>,
        (agent, format): (&'static Agent, &'static Format),
        position: Position,
        found: &mut Found,
    ) {
        match file {
            // Opening a named pipe would wait for ever.
            Ok(file) if !file.is_file() => self.report(path, position, "not a regular file".into(), found),
            Ok(_) if is_compressed(&path) && path.with_extension("").is_file() => {}
            Ok(file) => {
                let stamp = stamp(&path, &file, format.medium);
                found.sources.push((position.root, Source { path, agent, format, stamp }));
            }
            Err(error) => self.report_error(path, position, &error, found),
        }
    }

    fn report_error(&self, path: PathBuf, position: Position, error: &io::Error, found: &mut Found) {
        if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
            self.report(path, position, error.to_string(), found);
        }
    }

    fn report(&self, path: PathBuf, position: Position, reason: String, found: &mut Found) {
        found.problems.push(Problem { path, agent: self.roots[position.root].agent.map(|agent| agent.name), reason });
    }

    fn identify(&self, root: &Root, path: &Path, encounter: Encounter) -> Verdict {
        let Some(agent) = root.agent else {
            let known = (self.identified)(path).map(|(agent, format)| Verdict::Log(agent, format));
            return known.unwrap_or_else(|| sniff(self.agents, path, encounter));
        };
        // A variable such as `OPENCODE_DB` can give a log any name.
        let usual = agent.formats.first().filter(|_| encounter == Encounter::Chosen);
        let format = agent.formats.iter().find(|format| format.names(path)).or(usual);
        format.map_or(Verdict::Nothing, |format| Verdict::Log(agent, format))
    }
}

impl Position {
    /// For each pattern still in play, its bit and the part that applies below this folder.
    fn next_parts(self, root: &Root) -> impl Iterator<Item = (u32, Option<&'static str>)> {
        let in_play = root.folders.iter().zip(0..).filter(move |(_, bit)| self.patterns & (1 << bit) != 0);
        in_play.map(move |(pattern, bit)| {
            let part = pattern.split_terminator('/').nth(self.depth);
            (bit, part.or(pattern.ends_with("**").then_some("**")))
        })
    }

    fn enter(self, root: &Root, name: &str) -> Option<Self> {
        let agrees = |part: &str| matches!(part, "*" | "**") || WildMatch::new(part).matches(name);
        let patterns =
            self.next_parts(root).filter(|(_, part)| part.is_some_and(agrees)).map(|(bit, _)| 1 << bit).sum();
        (patterns != 0).then_some(Self { depth: self.depth + 1, patterns, ..self })
    }

    fn holds_logs(self, root: &Root) -> bool {
        self.next_parts(root).any(|(_, part)| matches!(part, None | Some("**")))
    }
}
