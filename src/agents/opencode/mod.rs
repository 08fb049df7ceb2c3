//! OpenCode keeps a reply in up to four places, and forks copy it under a new id. Its time and counts identify it.

mod database;
mod files;
mod journal;
mod own_totals;
mod parts;
mod reply;
mod steps;

pub use self::database::Tables;
use crate::ingest::json::{Count, Raw, records};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, sqlite};
use crate::model::message::Marks;
use crate::model::thread::{Thread, Trust};

/// The provider that runs Claude Code, whose own transcript holds the same calls.
const CLAUDE_CODE_PROVIDER: &str = "claude-agent";

pub static AGENT: Agent = Agent {
    name: "opencode",
    reader_version: 2,
    rejects: |place, message| place.provider == CLAUDE_CODE_PROVIDER && !message.has(Marks::COMPACTION),
    keeps_logs: "until you delete them",
    resume: &["opencode", "--session"],
    roots,
    formats: &[
        Format {
            name: "database",
            state_version: 3,
            medium: Medium::Database,
            is_named: |name, _| name.starts_with("opencode") && name.ends_with(".db"),
            // Kilo has the same tables.
            signature: &[
                Sign::Likely("/opencode*.db message"),
                Sign::Possible("session_v2"),
                Sign::Possible("session message"),
                Sign::Possible("session session_message"),
            ],
            read: sqlite::read::<Tables>,
        },
        Format {
            name: "file",
            state_version: 2,
            medium: Medium::Document,
            is_named: |name, _| name.ends_with(".json") && (name.starts_with("msg_") || name.starts_with("ses_")),
            signature: &[Sign::Sure("id sessionID role"), Sign::Sure("/ses_* id time.created")],
            read: files::read,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let data = home.folder("XDG_DATA_HOME", ".local/share").join("opencode");
    let chosen = home.variable("OPENCODE_DB").map(|database| Root::of(&AGENT, data.join(database), &[]));
    [Root::of(&AGENT, data, &["", "storage/message/*", "storage/session/*"])].into_iter().chain(chosen).collect()
}

/// The programs that write this format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    OpenCode,
    Kilo,
}

records! {
    /// A message or a session, from a row, an event or a file.
    Record<'a> {
        "id" => id: Raw<'a>,
        "sessionID" => session_id: Raw<'a>,
        "parentID" => parent_id: Raw<'a>,
        "role" => role: Raw<'a>,
        "mode" => _mode: Raw<'a>,
        "agent" => agent: Raw<'a>,
        "path" => path: Folders<'a>,
        "cost" => cost: Raw<'a>,
        "tokens" => tokens: Counts<'a>,
        "modelID" => model_id: Raw<'a>,
        "providerID" => provider_id: Raw<'a>,
        "model" => model: Model<'a>,
        "time" => time: Times<'a>,
        "finish" => finish: Raw<'a>,
        "status" => status: Raw<'a>,
        "error" => error: Raw<'a>,
        /// A row of `session_message` holds its own text or parts.
        "text" => text: Raw<'a>,
        "content" => content: Vec<Part<'a>>,
        "directory" => directory: Raw<'a>,
        "title" => title: Raw<'a>,
    }
    /// A piece of a message: some text, a tool call, or the end of a step.
    Part<'a> {
        "type" => kind: Raw<'a>,
        "id" | "callID" => call_id: Raw<'a>,
        "messageID" => message_id: Raw<'a>,
        "text" => text: Raw<'a>,
        "synthetic" => is_synthetic: Raw<'a>,
        "tool" | "name" => tool: Raw<'a>,
        "state" => state: ToolState<'a>,
        "time" => time: Times<'a>,
        "model" => model: Model<'a>,
    }
    ToolState<'a> {
        "status" => status: Raw<'a>,
        "input" => input: Raw<'a>,
        "time" => time: Times<'a>,
    }
    Model<'a> {
        "id" | "modelID" => id: Raw<'a>,
        "providerID" => provider_id: Raw<'a>,
    }
    Folders<'a> {
        "cwd" => cwd: Raw<'a>,
        "root" => _root: Raw<'a>,
    }
    Times<'a> {
        "created" | "start" => created: Raw<'a>,
        "completed" | "end" => completed: Raw<'a>,
    }
    Counts<'a> {
        "total" => total: Raw<'a>,
        "input" => input: Count,
        "output" => output: Count,
        "reasoning" => reasoning: Count,
        "cache" => cache: Cache,
    }
    Cache {
        "write" => write: Count,
        "read" => read: Count,
    }
}

fn set_title(thread: &mut Thread, title: &str) {
    let is_placeholder = title.starts_with("New session - ") || title.starts_with("Child session - ");
    if !is_placeholder {
        thread.set_title(Trust::Usual, title);
    }
}
