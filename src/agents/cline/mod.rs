//! Cline rewrites whole JSON documents: sessions in new clients, and task folders in old ones. Roo Code and the earlier
//! Kilo Code are forks that keep task folders too.

mod conversation;
mod session;
mod task;

use std::path::PathBuf;

use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, subfolders};

const EDITORS: &[&str] = &["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"];
const EXTENSIONS: &[&str] = &["saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "kilocode.kilo-code"];

/// The provider that runs Claude Code, whose own transcript holds the same calls.
const CLAUDE_CODE_PROVIDER: &str = "claude-code";

pub static AGENT: Agent = Agent {
    name: "cline",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["cline", "--id"],
    roots,
    formats: &[
        Format {
            name: "session",
            state_version: 1,
            medium: Medium::Document,
            is_named: |name, _| name.ends_with(".messages.json"),
            signature: &[
                Sign::Sure("sessionId agent messages"),
                Sign::Likely("/*.messages.json messages"),
                Sign::SideFile("/data/db/*.db"),
            ],
            read: session::read,
        },
        Format {
            name: "task",
            state_version: 4,
            medium: Medium::Document,
            is_named: |name, _| name == "ui_messages.json",
            signature: &[],
            read: task::read,
        },
        Format {
            name: "task list",
            state_version: 1,
            medium: Medium::Document,
            is_named: |name, _| name == "taskHistory.json",
            signature: &[],
            read: task::read_list,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let data = home.variable("CLINE_DATA_DIR").unwrap_or_else(|| home.folder("CLINE_DIR", ".cline").join("data"));
    let mut roots = vec![Root::of(&AGENT, data, &["sessions/*", "tasks/*", "state"])];
    roots.extend(home.variable("CLINE_SESSION_DATA_DIR").map(|sessions| Root::of(&AGENT, sessions, &["*"])));
    roots.extend(extension_folders(home).map(|folder| Root::of(&AGENT, folder, &["tasks/*", "state"])));
    roots
}

/// Only those that exist, since there could be dozens. Any system's place can occur, because a home may be mounted.
fn extension_folders(home: &Home) -> impl Iterator<Item = PathBuf> {
    let app_data = [
        home.folder("XDG_CONFIG_HOME", ".config"),
        home.path.join("Library/Application Support"),
        home.folder("APPDATA", "AppData/Roaming"),
    ];
    let editors = app_data.into_iter().flat_map(|folder| subfolders(&folder, |name| EDITORS.contains(&name)));
    editors.flat_map(|editor| subfolders(&editor.join("User/globalStorage"), |name| EXTENSIONS.contains(&name)))
}
