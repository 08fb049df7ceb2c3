//! Pi and its fork oh-my-pi keep one file of entries per session. Forks copy entries with their times and counts.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::shared::entries::{Client, Entry, Reading, Session};
use crate::ingest::lines::{self, LineRule};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id};
use crate::model::message::Damaged;
use crate::model::sink::Sink;
use crate::model::thread::Trust;

pub static AGENT: Agent = Agent {
    name: "pi",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["pi", "--session"],
    roots,
    formats: &[Format {
        name: "session",
        state_version: 2,
        medium: Medium::Lines,
        is_named: |name, _| name.ends_with(".jsonl") || name.ends_with(".jsonl.gz"),
        // OpenClaw writes the same entries, so most files are told apart by their names.
        signature: &[
            Sign::Sure("type=title v pad"),
            Sign::Likely("/????-??-??T*_* type=session id cwd"),
            Sign::Likely("/????-??-??T*_* type=message message.usage.cacheRead"),
            Sign::Likely("type=message message.role=system message.toolsAdded"),
        ],
        read: lines::read::<Transcript>,
    }],
};

fn roots(home: &Home) -> Vec<Root> {
    let agent_folders = &["sessions/**", "archive/sessions/**"];
    let config_folders = &[
        "agent/sessions/**",
        "agent/archive/sessions/**",
        "profiles/*/agent/sessions/**",
        "profiles/*/agent/archive/sessions/**",
    ];
    let mut roots = vec![
        Root::of(&AGENT, home.folder("PI_CODING_AGENT_DIR", ".pi/agent"), agent_folders),
        Root::of(&AGENT, home.path.join(home.variable("PI_CONFIG_DIR").unwrap_or(".omp".into())), config_folders),
        Root::of(&AGENT, home.folder("XDG_DATA_HOME", ".local/share").join("omp"), agent_folders),
    ];
    roots.extend(home.variable("PI_CODING_AGENT_SESSION_DIR").map(|folder| Root::of(&AGENT, folder, &["**"])));
    roots
}

#[derive(Default, Serialize, Deserialize)]
struct Transcript {
    session: Session,
    /// oh-my-pi writes a title before the header that names its session.
    #[serde(skip)]
    early_title: String,
}

impl LineRule for Transcript {
    type Line<'a> = Entry<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        Entry::is_candidate(line)
    }

    fn take(&mut self, entry: &Entry, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        if entry.kind().is("title") {
            self.early_title = entry.title().text().into_owned();
            return Ok(());
        }
        if self.session.id.is_empty() {
            self.begin(entry, path, sink);
        }
        self.session
            .take(entry, &mut Reading { client: Client::Pi, sink, add: |sink, place, line| sink.add_line(place, line) })
    }
}

impl Transcript {
    /// `first` is the header, unless the file has lost that.
    fn begin(&mut self, first: &Entry, path: &Path, sink: &mut dyn Sink) {
        let name = file_id(path);
        self.session = Session::new(&first.session().get().unwrap_or(session_in(name).unwrap_or(name).into()));
        let thread = sink.thread(&self.session.id);
        thread.set_title(Trust::Usual, &self.early_title);

        // The header's parent is a path or an id, and means a fork's origin as well as a subagent's parent.
        let parent = first.parent_session().text();
        let named = parent.rsplit(['/', '\\']).find_map(session_in);
        // A subagent's file lies in a folder that is named like the file of its parent.
        match path.ancestors().skip(1).map(file_id).find_map(session_in) {
            Some(enclosing) => thread.set_parent(named.unwrap_or(enclosing)),
            None => thread.set_forked_from(named.unwrap_or(&parent)),
        }
    }
}

/// The id in a name such as `2027-01-02T14-27-09-486Z_<id>.jsonl`.
fn session_in(name: &str) -> Option<&str> {
    let (time, id) = name.split_once("Z_")?;
    let is_time = time.contains('T') && time.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'T'));
    id.split('.').next().filter(|_| is_time)
}
