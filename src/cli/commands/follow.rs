//! `export --follow`: what a linked machine runs.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Instant;

use anyhow::{Context, Result};

use crate::cli::flags::FollowFlags;
use crate::cli::settings::Settings;
use crate::history::export::Disclose;
use crate::ingest::live::{Following, Observer};
use crate::ingest::presence::Presence;
use crate::ingest::tracker::Tracker;
use crate::ledger::Ledger;
use crate::link::bookmark::{Bookmark, Holdings};
use crate::link::stream::Note;
use crate::link::{HEARTBEAT, send};
use crate::meter::Meter;
use crate::meter::export::Exporter;
use crate::tally::snapshot::{BundleId, Snapshot};

/// Ends once nobody reads its output, which it finds out by the next heartbeat.
pub fn run(settings: &Settings, disclose: Disclose, flags: FollowFlags, with_words: bool) -> Result<()> {
    Note::hello(&settings.machine).write(&mut io::stdout())?;
    let (sent, snapshots) = mpsc::channel();
    let (bookmark, own_settings) = (Bookmark::read(flags.after.as_deref().unwrap_or_default()), settings.clone());
    // Upgrading a long history takes longer than the other end waits for a heartbeat.
    let starting = std::thread::spawn(move || {
        let (settings, failed) = (own_settings.clone(), sent.clone());
        let live = own_settings.follow_with(|meter| MessageSender { meter, settings, disclose, bookmark, sent });
        live.map_err(|error| failed.send(Err(error)).is_ok()).ok()
    });
    let mut sessions = send::Sessions::new(with_words, disclose);
    let (mut latest, mut next_heartbeat) = (None, Instant::now());
    let outcome = (|| loop {
        match snapshots.recv_timeout(next_heartbeat.saturating_duration_since(Instant::now())) {
            Ok(snapshot) => latest = Some(snapshots.try_iter().last().unwrap_or(snapshot)?),
            Err(RecvTimeoutError::Timeout) => {
                Note::Heartbeat.write(&mut io::stdout())?;
                next_heartbeat = Instant::now() + HEARTBEAT;
            }
            Err(ended) => return Err(ended).context("the logs are no longer followed"),
        }
        // A state also changes with time alone, so the heartbeat looks at them too.
        match &latest {
            Some(_) if flags.once => return Ok(()),
            Some((snapshot, bundles)) => sessions.write(snapshot, bundles, &mut io::stdout())?,
            None => {}
        }
    })();
    if let Ok(Some(live)) = starting.join() {
        live.stop();
    }
    outcome.and_then(|()| Ok(io::stdout().flush()?))
}

/// Writes messages on the thread that follows the logs, since only there does history stand still for a snapshot.
struct MessageSender {
    meter: Meter,
    settings: Settings,
    disclose: Disclose,
    bookmark: Bookmark,
    /// Each snapshot whose messages are out, with the bundles that the filters select.
    sent: Sender<Result<(Snapshot, Vec<BundleId>)>>,
}

impl Observer for MessageSender {
    fn observe(&mut self, tracker: &mut Tracker, following: &Following, presence: &Presence) -> Result<()> {
        // Each wave of a long reading adds to the same spans of time, which would be sent again and again.
        if following.reading_percent.is_some() {
            return Ok(());
        }
        let snapshot = self.meter.live_snapshot(tracker, following, presence)?;
        let filter = self.settings.filter(snapshot.zone.day(snapshot.taken_at));
        let (bundles, courses) = (filter.select(&snapshot), self.meter.courses_of(&filter)?);
        // A session that has had no reply yet is not in history, and would only look like a change to it.
        let mut stored = bundles.clone();
        stored.retain(|&id| snapshot.session_of(id).bundles.len() > 1 || !snapshot.bundle(id).is_unlogged());
        let ledger = Ledger::for_reading(self.meter.store().context("history is not open")?, tracker.rules())?;
        let mut exporter = Exporter::new(&snapshot, &stored, ledger, self.disclose);
        let held = Holdings { snapshot: &snapshot, bundles: &stored, courses: &courses };
        send::history(held, &self.settings.machine, &mut exporter, &mut self.bookmark, &mut io::stdout())?;
        let _ = self.sent.send(Ok((snapshot, bundles)));
        Ok(())
    }

    fn fail(&mut self, error: anyhow::Error) {
        let _ = self.sent.send(Err(error));
    }
}
