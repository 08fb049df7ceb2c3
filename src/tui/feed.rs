//! Supplies the screen with snapshots, and starts afresh when the config changes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::setup::Setup;
use crate::ingest::live::Live;
use crate::tally::snapshot::Snapshot;

/// The config is looked at when the screen wakes anyway, but no more often than this.
const CONFIG_PAUSE: Duration = Duration::from_secs(1);

/// Is given each snapshot, or the reason why there will be no more.
pub type Publish = Box<dyn FnMut(Result<Snapshot>) + Send>;

/// Reads the settings as they are now, and starts following the logs with them.
pub type Start<'a> = Box<dyn FnMut(Publish) -> Result<(Setup, Live)> + 'a>;

/// Is told that a snapshot waits, or why there will be no more.
type Announce = Arc<dyn Fn(Result<()>) + Send + Sync>;

pub struct Feed<'a> {
    start: Start<'a>,
    announce: Announce,
    live: Live,
    latest: Latest,
    /// Its path, and its time and size when it was last read.
    config: Option<(PathBuf, Stamp)>,
    config_seen_at: Instant,
}

type Stamp = Option<(SystemTime, u64)>;

/// Only the latest snapshot waits to be shown. A queue would grow for as long as nobody reads the terminal.
#[derive(Clone, Default)]
struct Latest(Arc<Mutex<Option<Snapshot>>>);

impl Latest {
    fn slot(&self) -> MutexGuard<'_, Option<Snapshot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn publisher(&self, announce: &Announce) -> Publish {
        let (latest, announce) = (self.clone(), announce.clone());
        Box::new(move |snapshot| match snapshot.map(|snapshot| latest.slot().replace(snapshot)) {
            Ok(Some(_unseen)) => {}
            Ok(None) => announce(Ok(())),
            Err(error) => announce(Err(error)),
        })
    }
}

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

/// A mistake in the config, for one line of the footer: where it is and what it is, without the quoted text between.
pub fn in_brief(mistake: &anyhow::Error) -> String {
    let cause = mistake.root_cause().to_string();
    let is_quotation =
        |line: &&str| line.trim_start_matches(|letter: char| letter == ' ' || letter.is_ascii_digit()).starts_with('|');
    let lines: Vec<&str> = cause.lines().filter(|line| !is_quotation(line)).collect();
    lines.join(": ").replace("TOML parse error at ", "")
}

impl<'a> Feed<'a> {
    pub fn start(
        config_path: Option<PathBuf>,
        mut start: Start<'a>,
        announce: impl Fn(Result<()>) + Send + Sync + 'static,
    ) -> Result<(Self, Setup)> {
        let (announce, latest): (Announce, _) = (Arc::new(announce), Latest::default());
        let config = config_path.map(|path| (path.clone(), stamp(&path)));
        let (setup, live) = start(latest.publisher(&announce))?;
        Ok((Self { start, announce, live, latest, config, config_seen_at: Instant::now() }, setup))
    }

    pub fn take_snapshot(&self) -> Option<Snapshot> {
        self.latest.slot().take()
    }

    /// The new settings, if the config has changed. After a mistake in it, all goes on as before.
    pub fn follow_config(&mut self) -> Option<Result<Setup>> {
        let (path, known) = self.config.as_mut().filter(|_| self.config_seen_at.elapsed() >= CONFIG_PAUSE)?;
        self.config_seen_at = Instant::now();
        let present = stamp(path);
        if std::mem::replace(known, present) == present {
            return None;
        }
        // With a slot of its own, so that no late snapshot at the old prices can take the place of a new one.
        let latest = Latest::default();
        Some((self.start)(latest.publisher(&self.announce)).map(|(setup, live)| {
            self.latest = latest;
            std::mem::replace(&mut self.live, live).stop();
            setup
        }))
    }

    pub fn stop(self) {
        self.live.stop();
    }
}
