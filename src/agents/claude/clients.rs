//! Claude Code keeps `sessions/<pid>.json` beside its transcripts for as long as it runs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::line::Line;
use super::{AGENT, turns};
use crate::ingest::presence::{Listing, Roster, last_bytes};
use crate::ingest::{Root, Source, file_id, json};
use crate::model::calendar::Timestamp;
use crate::model::client::{Aside, Client, Need, Process, Status};
use crate::model::text;
use crate::system::files;

/// How far from its end a log's last dated line is looked for.
const LAST_LINES_BYTES: u64 = 64 << 10;

pub static ROSTER: Roster = Roster {
    agent: &AGENT,
    folder,
    is_named,
    thread_of_log: file_id,
    listing: Listing::Notes { parse, marks: &["\"isApiErrorMessage\"", "\"compact_boundary\""], moved_to },
};

fn folder(root: &Root) -> Option<PathBuf> {
    root.path.ends_with("projects").then(|| root.path.with_file_name("sessions"))
}

/// The folder also holds secret keys, so no file by any other name may be opened.
fn is_named(path: &Path) -> bool {
    let process_id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
    process_id.is_some_and(|id| id.parse::<u32>().is_ok())
}

fn parse(json: &str) -> Option<Client> {
    let file: Value = serde_json::from_str(json).ok()?;
    let name = |field: &str| file[field].as_str().filter(|value| !value.is_empty()).map(text::name);
    let time = |field: &str| file[field].as_i64().and_then(Timestamp::from_millis);
    let status = match (file["status"].as_str(), file["waitingFor"].as_str().unwrap_or_default()) {
        // Such a file keeps the status that it had when its turn left.
        _ if name("parkedJobId").is_some() => Some(Status::Idle(Some(Aside::Parked))),
        (Some("busy"), _) => Some(Status::Busy),
        (Some("idle"), _) => Some(Status::Idle(None)),
        (Some("shell"), _) => Some(Status::Idle(Some(Aside::BackgroundCommand))),
        (Some("waiting"), "dialog open") => Some(Status::Idle(Some(Aside::Menu))),
        (Some("waiting"), "permission prompt" | "sandbox request" | "worker request" | "goal proposal") => {
            Some(Status::Waiting(Need::Permission))
        }
        (Some("waiting"), _) => Some(Status::Waiting(Need::Input)),
        _ => None,
    };
    let process = Process {
        id: file["pid"].as_u64()?.try_into().ok()?,
        start_ticks: file["procStart"].as_str().and_then(|ticks| ticks.parse().ok()),
        seen_at: time("startedAt"),
        domain: name("pidDomain"),
    };
    Some(Client {
        session: name("sessionId")?,
        process: Some(process),
        folder: name("cwd"),
        status,
        status_since: time("statusUpdatedAt").or(time("startedAt"))?,
        prompted_at: time("promptedAt"),
    })
}

/// After `/clear`, the file can go on naming the session before. The new log then begins after the old one's last line.
/// It also begins before the file's status, which tells it from the log of another client that has since left.
fn moved_to<'a>(client: &Client, named: &Source, others: &[&'a Source]) -> Option<&'a Source> {
    if others.is_empty() {
        return None;
    }
    let end = last_bytes(named, LAST_LINES_BYTES).ok()?;
    let last_at =
        files::as_text(&end).lines().rev().find_map(|line| json::parse::<Line>(line).ok()?.timestamp.time())?;
    let since = last_at.max(client.process.as_ref()?.seen_at.unwrap_or(last_at))..=client.status_since;
    let later = others.iter().filter(|log| !since.is_empty() && log.stamp.modified_ms >= since.start().millis());
    let cleared = later.filter_map(|&log| Some((turns::cleared_at(&log.path).filter(|at| since.contains(at))?, log)));
    cleared.max_by_key(|&(at, _)| at).map(|(_, log)| log)
}
