//! Cline rewrites whole JSON documents: sessions in new clients, and task folders in old ones. Roo Code, Zoo Code and
//! the earlier Kilo Code are forks that keep task folders too.

mod conversation;
mod session;
mod task;
mod written;

use std::path::PathBuf;

use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, subfolders};

const EDITORS: &[&str] = &["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"];
const EXTENSIONS: &[&str] =
    &["saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "zoocodeorganization.zoo-code", "kilocode.kilo-code"];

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
            state_version: 5,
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

/// Only those that exist, since there could be dozens.
fn extension_folders(home: &Home) -> impl Iterator<Item = PathBuf> {
    let app_data = home.application_data().into_iter();
    let editors = app_data.flat_map(|folder| subfolders(&folder, |name| EDITORS.contains(&name)));
    // Over SSH, in WSL and in containers, an editor keeps its data in a folder such as `.vscode-server-insiders`.
    let servers = subfolders(&home.path, |name| name.starts_with('.') && name.contains("-server"));
    let editors = editors.chain(servers.into_iter().map(|server| server.join("data")));
    let storages = editors.map(|editor| editor.join("User/globalStorage"));
    let in_editors = storages.flat_map(|storage| subfolders(&storage, |name| EXTENSIONS.contains(&name)));
    // Roo Code's command-line client stands in for an editor that has only this one extension.
    in_editors.chain(subfolders(&home.path.join(".vscode-mock"), |name| name == "global-storage"))
}
