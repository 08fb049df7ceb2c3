//! Claude Code keeps `sessions/<pid>.json` beside its transcripts for as long as it runs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::AGENT;
use crate::ingest::presence::Roster;
use crate::ingest::{Root, file_id};
use crate::model::calendar::Timestamp;
use crate::model::client::{Client, Process, Status};
use crate::model::text;

pub static ROSTER: Roster =
    Roster { agent: &AGENT, folder, is_named, parse, session_of_log: file_id, refusal_mark: "\"isApiErrorMessage\"" };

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
    let status = match file["status"].as_str() {
        Some("busy") => Some(Status::Busy),
        Some("idle") => Some(Status::Idle),
        Some("waiting") => Some(Status::Waiting(need(file["waitingFor"].as_str().unwrap_or_default()))),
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
        process,
        folder: name("cwd"),
        status,
        status_since: time("statusUpdatedAt").or(time("startedAt"))?,
    })
}

fn need(waiting_for: &str) -> &'static str {
    match waiting_for {
        "permission prompt" | "sandbox request" | "worker request" => "permission",
        "dialog open" => "dialog",
        _ => "input",
    }
}
