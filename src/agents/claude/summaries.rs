//! Old clients write a summary into whichever session is open. Its `leafUuid` names a line of the session that it is
//! about, which lies in the same folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashMap;

use crate::ingest::{file_id, search};
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::text::{self, Name};
use crate::model::thread::Trust;

pub struct Summary {
    pub leaf: Key,
    pub title: Name,
}

/// For each line that a summary in one folder names, the sessions that hold it. A resumed copy holds it too.
type Holders = HashMap<Key, Vec<Name>>;

/// A search answers for all summaries in a folder. Searching once per log instead would take quadratic time.
static FOLDERS: LazyLock<Mutex<HashMap<PathBuf, Arc<Mutex<Holders>>>>> = LazyLock::new(Mutex::default);

/// Titles the sessions that a transcript's summaries are about.
pub fn place(summaries: &[Summary], transcript: &Path, sink: &mut dyn Sink) {
    let Some(folder) = transcript.parent().filter(|_| !summaries.is_empty()) else { return };
    let holders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).entry(folder.into()).or_default().clone();
    let mut holders = holders.lock().unwrap_or_else(PoisonError::into_inner);
    if summaries.iter().any(|summary| !holders.contains_key(&summary.leaf)) {
        *holders = find_holders(folder, summaries);
    }
    for summary in summaries {
        for session in holders.get(&summary.leaf).into_iter().flatten() {
            sink.thread(session).set_title(Trust::Weak, &summary.title);
        }
    }
}

/// A log that cannot be searched only goes without a title. Its own reading reports what is wrong with it.
fn find_holders(folder: &Path, summaries: &[Summary]) -> Holders {
    let is_session = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.trim_end_matches(".zst").ends_with(".jsonl") && !name.starts_with("agent-") && path.is_file()
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sessions: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_session).collect();

    let mut holders: Holders = summaries.iter().map(|summary| (summary.leaf, Vec::new())).collect();
    for path in &sessions {
        let _ = search::ids_under(path, "\"leafUuid\"", |leaf| _ = holders.entry(Key::of(leaf)).or_default());
    }
    for path in &sessions {
        let session = text::name(file_id(path));
        let _ = search::ids_under(path, "\"uuid\"", |uuid| {
            if let Some(holders) = holders.get_mut(&Key::of(uuid)).filter(|known| known.last() != Some(&session)) {
                holders.push(session.clone());
            }
        });
    }
    holders
}
