//! Codex locks `thread-writer-locks/<thread>.lock` while it has a thread open. That it waits for an approval shows only
//! in its terminal's title.

use std::path::Path;

use super::{AGENT, rollout};
use crate::ingest::file_id;
use crate::ingest::presence::{Listing, Roster};
use crate::model::client::{Need, Status};

pub static ROSTER: Roster = Roster {
    agent: &AGENT,
    folder: |root| Some(root.path.join("thread-writer-locks")),
    is_named: |path| path.extension().is_some_and(|ending| ending == "lock"),
    thread_of_log,
    listing: Listing::Locks { read_title },
};

fn thread_of_log(log: &Path) -> &str {
    rollout::thread_in_name(file_id(log)).unwrap_or_default()
}

/// `[ ! ] Action Required | name | folder` while it waits, and `⠹ name | folder` at work. A title with neither proves
/// nothing, since the spinner can be turned off.
fn read_title(title: &str) -> Option<(Status, &str)> {
    let waiting = ["[ ! ] Action Required", "[ . ] Action Required"].iter().find_map(|sign| title.strip_prefix(sign));
    match waiting {
        Some(rest) => Some((Status::Waiting(Need::Permission), rest.trim_start_matches([' ', '|']))),
        None => Some((Status::Busy, title.strip_prefix(|c| matches!(c, '\u{2800}'..='\u{28ff}'))?.trim_start())),
    }
}
