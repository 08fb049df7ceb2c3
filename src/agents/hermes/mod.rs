//! Hermes Agent keeps running totals, one for each route of a session. Its messages say when the calls were made.

mod counters;
mod steps;

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use self::counters::Counter;
use super::shared::sessions::{Changes, select};
use super::shared::titles::repeats_prompt;
use crate::ingest::sqlite::{self, Database, DatabaseRule};
use crate::ingest::{Agent, Format, Home, ID_SUFFIX, Medium, Root, Sign};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::thread::Trust;

pub static AGENT: Agent = Agent {
    name: "hermes",
    reader_version: 2,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["hermes", "--resume"],
    roots,
    formats: &[Format {
        name: "database",
        state_version: 3,
        medium: Medium::Database,
        is_named: |name, _| name == "state.db",
        // A backup's totals are stale, and would be shared among the calls in another way.
        signature: &[
            Sign::Sure("sessions session_model_usage"),
            Sign::Sure("sessions messages state_meta"),
            Sign::Likely("/state.db sessions messages"),
            Sign::Backup("/state-snapshots/*/state.db"),
        ],
        read: sqlite::read::<Store>,
    }],
};

fn roots(home: &Home) -> Vec<Root> {
    let usual = || vec![home.path.join(".hermes"), home.folder("LOCALAPPDATA", "AppData/Local").join("hermes")];
    let folders = home.variable("HERMES_HOME").map_or_else(usual, |folder| vec![folder]);
    folders.into_iter().map(|folder| Root::of(&AGENT, folder, &["", "profiles/*"])).collect()
}

/// A chain of parents that is longer than this loops.
const MAX_ANCESTORS: usize = 1024;

struct Session {
    id: String,
    /// The id, with the start where another session can have the same.
    thread: String,
    parent: String,
    is_subagent: bool,
    title: String,
    folder: String,
    branch: String,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
}

fn text(row: &Row, column: usize) -> String {
    row.get(column).unwrap_or_default()
}

/// Times are seconds with a fraction.
fn time(row: &Row, column: usize) -> Option<Timestamp> {
    Timestamp::from_millis((row.get::<_, f64>(column).ok()? * 1000.0) as i64)
}

/// Most ids hold the time, as in `20261103_090000_a1b2c3`. Others, such as `api-…`, are made of the first message or
/// chosen by a caller, and recur in other profiles and on other machines.
fn thread_id(id: String, started_at: Option<Timestamp>) -> String {
    let has_digits = |part: &str, count| part.len() == count && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = id.split('_').collect();
    let has_time = parts.array_windows().any(|[day, time]| has_digits(day, 8) && has_digits(time, 6));
    match started_at.filter(|_| !has_time) {
        Some(at) => format!("{id}{ID_SUFFIX}{}", at.millis()),
        None => id,
    }
}

fn sessions(connection: &Connection) -> Result<Vec<Session>> {
    let columns = ["id", "parent_session_id", "source", "title", "cwd", "git_branch", "started_at", "ended_at"];
    let mut query = connection.prepare(&select(connection, "sessions", &columns)?)?;
    let rows = query.query_map([], |row| {
        Ok(Session {
            id: text(row, 0),
            thread: thread_id(text(row, 0), time(row, 6)),
            parent: text(row, 1),
            is_subagent: text(row, 2) == "subagent",
            title: text(row, 3),
            folder: text(row, 4),
            branch: text(row, 5),
            started_at: time(row, 6),
            ended_at: time(row, 7),
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Store {
    changes: Changes,
}

impl DatabaseRule for Store {
    fn read(&mut self, database: &mut Database, _: &Path, sink: &mut dyn Sink) -> Result<()> {
        database.require_any(&["sessions"])?;
        self.changes.look_at_messages(database, sink)?;
        let sessions = sessions(database.connection)?;
        let by_id: HashMap<&str, &Session> = sessions.iter().map(|session| (&*session.id, session)).collect();
        let all_counters = counters::by_session(database.connection)?;
        let steps_query = steps::query(database.connection)?;

        for session in &sessions {
            let counters = all_counters.get(&session.id).map_or(&[][..], Vec::as_slice);
            let fingerprint = counters.iter().fold(Key::of(&session.title), Counter::fingerprint);
            if !self.changes.is_due(&session.id, fingerprint, database, sink) {
                continue;
            }
            let mut steps = steps::read(database.connection, steps_query.as_deref(), &session.id, sink)?;
            counters.iter().for_each(|counter| counter.count(session, &mut steps, sink));
            steps::report(&steps, &session.thread, sink);

            let thread = sink.thread(&session.thread);
            let parent = by_id.get(&*session.parent).map_or(&session.parent, |parent| &parent.thread);
            if session.is_subagent {
                thread.set_parent(parent);
            } else {
                thread.set_forked_from(parent);
            }
            // A branch and a subagent have no folder of their own.
            let family = std::iter::successors(Some(session), |one| by_id.get(&*one.parent).copied());
            if let Some(placed) = family.take(MAX_ANCESTORS).find(|one| !one.folder.is_empty()) {
                thread.set_folder(Trust::Usual, &placed.folder);
            }
            let is_prompt = repeats_prompt(&session.title, steps::first_prompt(&steps));
            sink.offer_title(&session.thread, Trust::Usual, &session.title, is_prompt);
        }
        Ok(())
    }

    fn join(&mut self, earlier: Self, _: &mut Batch) {
        self.changes.join(earlier.changes);
    }
}
