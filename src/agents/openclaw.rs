//! OpenClaw keeps Pi's entries in SQLite, in JSON Lines and in archives. Forks copy them with their ids.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::shared::entries::{Client, Entry, Reading, Session};
use super::shared::lines::gather;
use super::shared::sessions::select;
use super::shared::titles::repeats_prompt;
use super::{codex, gemini};
use crate::ingest::lines::{self, LineRule};
use crate::ingest::sqlite::{self, Database, DatabaseRule, RowState, Table};
use crate::ingest::stream::Unpacker;
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id, json, subfolders};
use crate::model::batch::Batch;
use crate::model::message::{Damaged, Key};
use crate::model::sink::Sink;
use crate::model::thread::Trust;
use crate::system::files;

pub static AGENT: Agent = Agent {
    name: "openclaw",
    reader_version: 2,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &[],
    roots,
    formats: &[
        Format {
            name: "transcript",
            state_version: 2,
            medium: Medium::Lines,
            // Trajectories repeat the usage of transcripts.
            is_named: |name, _| name.contains(".jsonl") && !name.contains(".trajectory") && !name.ends_with(".lock"),
            signature: &[
                Sign::Sure("kind=header sessionId generation"),
                Sign::Sure("kind=event row.event_json"),
                Sign::Sure("type=message message.__openclaw"),
                Sign::Sure("type=custom customType=model-snapshot"),
                Sign::Sure("/agents/*/sessions/* type=session id cwd"),
                Sign::Possible("type=session id cwd"),
                Sign::Possible("type=message message.usage.cacheRead"),
                Sign::SideFile("/*.trajectory.jsonl*"),
            ],
            read: lines::read::<Transcript>,
        },
        Format {
            name: "store",
            state_version: 3,
            medium: Medium::Database,
            is_named: |name, _| name == "openclaw-agent.sqlite",
            signature: &[Sign::Sure("transcript_events"), Sign::SideFile("/openclaw*.sqlite")],
            read: sqlite::read::<Store>,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let own = &["*/agent", "*/sessions", "*/sessions/cold", "*/session-sqlite-import-archive"];
    // Turns run through Codex or Gemini CLI are logged in full only by those, in homes that OpenClaw keeps for them.
    let of_codex = &["*/agent/codex-home/sessions/**", "*/agent/codex-home/archived_sessions/**"];
    let of_gemini = &["*/agent/google-gemini-cli-home/profiles/*/.gemini/tmp/*/chats/**"];
    let mut roots = Vec::new();
    for agents in state_folders(home).iter().map(|state| state.join("agents")) {
        roots.push(Root::of(&AGENT, agents.clone(), own));
        roots.push(Root::of(&codex::AGENT, agents.clone(), of_codex));
        roots.push(Root::of(&gemini::AGENT, agents, of_gemini));
    }
    roots
}

fn state_folders(home: &Home) -> Vec<PathBuf> {
    if let Some(state) = home.variable("OPENCLAW_STATE_DIR") {
        return vec![state];
    }
    let base = home.folder("OPENCLAW_HOME", "");
    // `openclaw --profile x` sets no variable that could be seen here, so only its folder gives it away.
    let others = subfolders(&base, |name| name == ".clawdbot" || name.starts_with(".openclaw-"));
    [base.join(".openclaw")].into_iter().chain(others).collect()
}

#[derive(Default, Serialize, Deserialize)]
struct Transcript {
    session: Session,
}

impl LineRule for Transcript {
    type Line<'a> = Entry<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        Entry::is_candidate(line)
    }

    fn take(&mut self, entry: &Entry, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        if self.session.id.is_empty() {
            self.session = Session::new(&entry.session().get().unwrap_or(file_id(path).into()));
        }
        let mut reading =
            Reading { client: Client::OpenClaw, sink, add: |sink, place, line| sink.add_line(place, line) };
        match entry.archived().get() {
            Some(archived) => self.session.take(&json::parse(&archived)?, &mut reading),
            None => self.session.take(entry, &mut reading),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Store {
    /// For each session, the title that has been compared with its first prompt.
    judged_titles: BTreeMap<Key, Key>,
}

const EVENTS: Table = Table {
    name: "transcript_events",
    columns: &["session_id", "event_json"],
    optional_columns: &["event_zstd"],
    filter: "1",
    identity: "session_id || ' ' || seq || ' ' || created_at",
};

impl DatabaseRule for Store {
    fn read(&mut self, database: &mut Database, path: &Path, sink: &mut dyn Sink) -> Result<()> {
        database.require_any(&[EVENTS.name])?;
        let mut unpacker = Unpacker::new()?;
        if !sink.wants_words() {
            link_subagents(database, sink)?;
            self.read_titles(database, path, &mut unpacker, sink)?;
        }
        let mut session = Session::default();
        let mut reading = Reading { client: Client::OpenClaw, sink, add: |sink, place, row| sink.add_row(place, row) };
        database.follow(&EVENTS, |row| {
            let entry = stored_entry(row.bytes(1), row.bytes(2), &mut unpacker)?;
            if session.id.as_bytes() != row.bytes(0) {
                session = Session::new(&row.text(0));
            }
            if reading.sink.wants_words() || Entry::is_candidate(entry) {
                session.take(&json::parse(&files::as_text(entry))?, &mut reading)?;
            }
            Ok(RowState::Final)
        })
    }
}

impl Store {
    /// A session that nobody has named is called by words of its first prompt, which must not reach history.
    fn read_titles(
        &mut self,
        database: &Database,
        path: &Path,
        unpacker: &mut Unpacker,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut new_titles = Vec::new();
        database.each_row("session_windows", &["session_id", "display_name"], |row| {
            let is_judged = self.judged_titles.get(&Key::of(row.bytes(0))) == Some(&Key::of(row.bytes(1)));
            if !row.bytes(1).is_empty() && !is_judged {
                new_titles.push((row.text(0).into_owned(), row.text(1).into_owned()));
            }
        })?;
        let mut archives = BTreeMap::new();
        if !new_titles.is_empty() {
            database.each_row("session_transcript_cold_archives", &["session_id", "archive_name"], |row| {
                archives.insert(row.text(0).into_owned(), row.text(1).into_owned());
            })?;
        }
        for (session, title) in new_titles {
            let archived = || first_archived_prompt(path, archives.get(&session)?);
            let Some(prompt) = first_prompt(database.connection, &session, unpacker)?.or_else(archived) else {
                continue;
            };
            self.judged_titles.insert(Key::of(&session), Key::of(&title));
            // A prompt from a chat channel begins with its sender, which the title leaves out.
            let is_quoted = title.contains(' ') && prompt.contains(title.trim_end_matches(['.', '…']));
            sink.offer_title(&session, Trust::Usual, &title, is_quoted || repeats_prompt(&title, &prompt));
        }
        Ok(())
    }
}

fn first_prompt(connection: &Connection, session: &str, unpacker: &mut Unpacker) -> Result<Option<String>> {
    let columns = select(connection, EVENTS.name, &["event_json", "event_zstd"])?;
    let mut query = connection.prepare_cached(&format!("{columns} WHERE session_id = ? ORDER BY seq"))?;
    let mut prompts = query.query_map([session], |row| {
        let bytes = |column| row.get_ref_unwrap(column).as_bytes().unwrap_or_default();
        let entry = stored_entry(bytes(0), bytes(1), unpacker).unwrap_or_default();
        Ok(json::parse::<Entry>(&files::as_text(entry)).ok().and_then(|entry| entry.prompt()))
    })?;
    Ok(prompts.find_map(Result::transpose).transpose()?)
}

/// The store is `<agent>/agent/openclaw-agent.sqlite`, and an idle session's entries move out of it.
fn first_archived_prompt(store: &Path, archive_name: &str) -> Option<String> {
    let archive = store.ancestors().nth(2)?.join("sessions/cold").join(Path::new(archive_name).file_name()?);
    gather::<FirstPrompt>(&archive, &mut Batch::default()).ok()?.0
}

#[derive(Default, Serialize, Deserialize)]
struct FirstPrompt(Option<String>);

impl LineRule for FirstPrompt {
    type Line<'a> = Entry<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        Entry::is_candidate(line)
    }

    fn take(&mut self, entry: &Entry, _: &Path, _: &mut dyn Sink) -> Result<(), Damaged> {
        if let (None, Some(archived)) = (&self.0, entry.archived().get()) {
            self.0 = json::parse::<Entry>(&archived)?.prompt();
        }
        Ok(())
    }
}

/// A large entry is stored compressed instead.
fn stored_entry<'a>(plain: &'a [u8], packed: &[u8], unpacker: &'a mut Unpacker) -> Result<&'a [u8], Damaged> {
    if plain.is_empty() { unpacker.unpack(packed) } else { Ok(plain) }
}

/// A subagent names its parent by a key, which passes to a new session at each reset. The latest before it is meant.
fn link_subagents(database: &Database, sink: &mut dyn Sink) -> Result<()> {
    let mut sessions_by_key: foldhash::HashMap<Key, String> = foldhash::HashMap::default();
    database.each_row("session_windows", &["session_id", "session_key", "spawned_by"], |row| {
        if let Some(parent) = sessions_by_key.get(&Key::of(row.bytes(2))).filter(|_| !row.bytes(2).is_empty()) {
            sink.thread(&row.text(0)).set_parent(parent);
        }
        sessions_by_key.insert(Key::of(row.bytes(1)), row.text(0).into_owned());
    })
}
