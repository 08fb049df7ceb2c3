//! OpenClaw keeps the same events in SQLite, in JSON Lines and in archives. Forks copy them with their ids.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::codex;
use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::sqlite::{self, Database, DatabaseRule, RowState, Table};
use crate::ingest::stream::Unpacker;
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id};
use crate::model::batch::{Batch, Place};
use crate::model::message::{Damaged, Key, Message, Tokens};
use crate::model::text;
use crate::model::thread::Trust;
use crate::system::files;

pub static AGENT: Agent = Agent {
    name: "openclaw",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &[],
    roots,
    formats: &[
        Format {
            name: "transcript",
            state_version: 1,
            medium: Medium::Lines,
            // Trajectories repeat the usage of transcripts.
            is_named: |name, _| name.contains(".jsonl") && !name.contains(".trajectory") && !name.ends_with(".lock"),
            signature: &[
                Sign::Possible("type=session id cwd"),
                Sign::Possible("type=message message.usage.cacheRead"),
                Sign::SideFile("/*.trajectory.jsonl*"),
            ],
            read: lines::read::<Transcript>,
        },
        Format {
            name: "store",
            state_version: 1,
            medium: Medium::Database,
            is_named: |name, _| name == "openclaw-agent.sqlite",
            signature: &[Sign::Sure("transcript_events")],
            read: sqlite::read::<Store>,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let base = home.folder("OPENCLAW_HOME", "");
    let profile = home.variable("OPENCLAW_PROFILE").filter(|name| !name.as_os_str().eq_ignore_ascii_case("default"));
    let states = match (home.variable("OPENCLAW_STATE_DIR"), profile) {
        (Some(state), _) => vec![state],
        (None, Some(profile)) => vec![base.join(format!(".openclaw-{}", profile.display()))],
        (None, None) => vec![base.join(".openclaw"), base.join(".clawdbot")],
    };
    let roots = |state: std::path::PathBuf| {
        let own = &["*/agent", "*/sessions", "*/sessions/cold", "*/session-sqlite-import-archive"];
        // Turns run through Codex are logged in full only by Codex, in a home of its own.
        let delegated = &["*/agent/codex-home/sessions/**", "*/agent/codex-home/archived_sessions/**"];
        [Root::of(&AGENT, state.join("agents"), own), Root::of(&codex::AGENT, state.join("agents"), delegated)]
    };
    states.into_iter().flat_map(roots).collect()
}

records! {
    Event<'a> {
        "type" => kind: Raw<'a>,
        "id" => id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
        "message" => message: Option<Reply<'a>>,
    }
    Reply<'a> {
        "role" => role: Raw<'a>,
        "api" => api: Raw<'a>,
        "provider" => provider: Raw<'a>,
        "model" => model: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "idempotencyKey" => idempotency_key: Raw<'a>,
        "usage" => usage: Option<Usage>,
    }
    Usage {
        "input" => input: Count,
        "output" => output: Count,
        "cacheRead" => cache_read: Count,
        "cacheWrite" => cache_write: Count,
    }
}

impl Event<'_> {
    /// Notes what the event says of its session, and adds it if it is a model call.
    fn take(&self, session: &str, batch: &mut Batch, add: fn(&mut Batch, Place, Message)) -> Result<(), Damaged> {
        if self.kind.is("session") {
            batch.thread(session).set_folder(Trust::Usual, &self.cwd.text());
            batch.thread(session).set_started(self.timestamp.time());
        }
        let Some(reply @ Reply { usage: Some(usage), .. }) = &self.message else { return Ok(()) };
        let tokens = Tokens {
            input: usage.input.0,
            output: usage.output.0,
            cache_read: usage.cache_read.0,
            cache_write: usage.cache_write.0,
        };
        // Such a row holds only the last call of a turn, and the other agent's log holds them all.
        let is_delegated = reply.api.is("cli") || reply.idempotency_key.text().starts_with("codex-app-server:");
        if self.kind.is("message") && reply.role.is("assistant") && tokens.total() > 0 && !is_delegated {
            let at = reply.timestamp.time().or_else(|| self.timestamp.time()).ok_or(Damaged)?;
            let message = Message::new(Key::of(&*self.id.text()).and_numbers([at.millis() as u64]), at, tokens)?;
            add(
                batch,
                Place {
                    thread: session,
                    model: &reply.model.text(),
                    provider: &reply.provider.text(),
                    branch: "",
                    ..Place::default()
                },
                message,
            );
        }
        Ok(())
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Transcript {
    session: String,
}

impl LineRule for Transcript {
    type Line<'a> = Event<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static KEYS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["usage\"", "session\""].map(finder));
        lines::mentions(line, &*KEYS)
    }

    fn take(&mut self, event: &Event, path: &Path, batch: &mut Batch) -> Result<(), Damaged> {
        if self.session.is_empty() {
            let named = event.id.get().filter(|_| event.kind.is("session"));
            self.session = text::name(&named.unwrap_or(file_id(path).into())).to_string();
        }
        event.take(&self.session, batch, Batch::add_line)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Store;

const EVENTS: Table = Table {
    name: "transcript_events",
    columns: &["session_id", "event_json"],
    optional_columns: &["event_zstd"],
    filter: "1",
    identity: "session_id || ' ' || seq || ' ' || created_at",
};

impl DatabaseRule for Store {
    fn read(&mut self, database: &mut Database, _: &Path, batch: &mut Batch) -> Result<()> {
        database.require_any(&[EVENTS.name])?;
        let mut sessions_by_key = foldhash::HashMap::default();
        let mut subagents = Vec::new();
        database.each_row("session_windows", &["session_id", "display_name", "session_key", "spawned_by"], |row| {
            batch.thread(&row.text(0)).set_title(Trust::Usual, &row.text(1));
            sessions_by_key.insert(Key::of(row.bytes(2)), row.text(0).into_owned());
            if !row.bytes(3).is_empty() {
                subagents.push((row.text(0).into_owned(), sessions_by_key.get(&Key::of(row.bytes(3))).cloned()));
            }
        })?;
        subagents
            .into_iter()
            .for_each(|(session, parent)| batch.thread(&session).set_parent(&parent.unwrap_or_default()));

        let mut unpacker = Unpacker::new()?;
        database.follow(&EVENTS, |row| {
            let event = if row.bytes(1).is_empty() { unpacker.unpack(row.bytes(2))? } else { row.bytes(1) };
            if Transcript::is_candidate(event) {
                json::parse::<Event>(&files::as_text(event))?.take(&row.text(0), batch, Batch::add_row)?;
            }
            Ok(RowState::Final)
        })
    }
}
