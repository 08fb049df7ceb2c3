//! Asks the disk which repository a folder lies in. That is done when a log is read, since worktrees come and go.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::model::project;
use crate::model::text::{self, Name};
use crate::model::thread::Thread;

/// A folder can lie on a mount that never answers, so another thread asks, and is given up after this long.
const PATIENCE: Duration = Duration::from_millis(400);
/// After so many silences, the rest of a reading uses only paths.
const MAX_SILENCES: usize = 3;
/// How long a silent place is left alone.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Repositories {
    known: HashMap<Name, Name>,
    asker: Option<(Sender<PathBuf>, Receiver<Option<PathBuf>>)>,
    /// The folders above those that gave no answer, and when.
    silent: Vec<(PathBuf, Instant)>,
    silences: usize,
}

impl Repositories {
    /// For each reading, since a folder can be another repository's worktree by then.
    pub fn start_over(&mut self) {
        self.known.clear();
        self.silent.retain(|(_, since)| since.elapsed() < SILENCE);
        self.silences = 0;
    }

    /// Puts the repository in the place of a thread's folder.
    pub fn resolve(&mut self, thread: &mut Thread) {
        if let Some(folder) = &mut thread.folder {
            folder.text = self.of(&folder.text);
        }
    }

    /// The folder itself if it lies in none.
    pub fn of(&mut self, folder: &Name) -> Name {
        if let Some(known) = self.known.get(folder) {
            return known.clone();
        }
        let found =
            self.ask(Path::new(&**folder)).map_or_else(|| folder.clone(), |root| text::name(&root.to_string_lossy()));
        self.known.insert(folder.clone(), found.clone());
        found
    }

    fn ask(&mut self, folder: &Path) -> Option<PathBuf> {
        let is_hopeless =
            self.silences >= MAX_SILENCES || self.silent.iter().any(|(above, _)| folder.starts_with(above));
        if !folder.is_absolute() || is_hopeless {
            return None;
        }
        let (questions, answers) = self.asker.get_or_insert_with(|| {
            let ((questions, inbox), (outbox, answers)) = (mpsc::channel::<PathBuf>(), mpsc::channel());
            std::thread::spawn(move || inbox.iter().try_for_each(|folder| outbox.send(root_of(&folder))));
            (questions, answers)
        });
        questions.send(folder.into()).ok()?;
        answers.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            self.asker = None;
            self.silent.extend(folder.parent().map(|above| (above.into(), Instant::now())));
            self.silences += 1;
            None
        })
    }
}

fn root_of(folder: &Path) -> Option<PathBuf> {
    let is_home =
        |above: &Path| project::is_home(&above.to_string_lossy()) || std::env::home_dir().as_deref() == Some(above);
    // A home that is a repository of dotfiles must not swallow every folder in it.
    let mut candidates = folder.ancestors().take_while(|above| *above == folder || !is_home(above));
    let (root, link) = candidates.find_map(|above| Some((above, above.join(".git").metadata().ok()?)))?;
    let main_checkout = || {
        let link = std::fs::read_to_string(root.join(".git")).ok()?;
        let target = root.join(link.strip_prefix("gitdir: ")?.trim_end());
        let shared = target.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
        // Git can write the link relative to the worktree.
        let is_relative = shared.components().any(|part| part == std::path::Component::ParentDir);
        let shared = if is_relative { shared.canonicalize().ok()? } else { shared.into() };
        let is_hidden = shared.file_name()?.to_string_lossy().starts_with('.');
        Some(if is_hidden { shared.parent()?.into() } else { shared.with_extension("") })
    };
    Some((link.is_file() && link.len() < 4096).then(main_checkout).flatten().unwrap_or_else(|| root.into()))
}
