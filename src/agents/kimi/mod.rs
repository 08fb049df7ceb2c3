//! Kimi Code, and the Kimi CLI that it replaces. Their logs have the same name and nothing else in common.

mod cli;
mod code;
mod state;

use std::path::Path;

use crate::ingest::json::{Count, records};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id, folder_name, lines};
use crate::model::message::Tokens;

/// The desktop app runs Kimi Code with a home of its own.
const DESKTOP_HOME: &str = "kimi-desktop/daimon-share/daimon/runtime/kimi-code/home";

pub static AGENT: Agent = Agent {
    name: "kimi",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["kimi", "--session"],
    roots,
    formats: &[
        Format {
            name: "wire",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, folder| name == "wire.jsonl" && folder_name(folder, 1) == "agents",
            signature: &[
                Sign::Sure("type=metadata protocol_version created_at"),
                Sign::Sure("type=usage.record usage"),
                Sign::Sure("type=context.append_message time"),
                Sign::SideFile("/session_index.jsonl sessionId"),
            ],
            read: lines::read::<code::Wire>,
        },
        Format {
            name: "cli wire",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, folder| name == "wire.jsonl" && folder_name(folder, 1) != "agents",
            signature: &[
                Sign::Sure("timestamp message.type=TurnBegin message.payload"),
                Sign::Sure("timestamp message.type=StatusUpdate message.payload"),
                Sign::Likely("type=metadata protocol_version"),
                Sign::SideFile("/context*.jsonl role"),
                Sign::SideFile("/user-history/*"),
            ],
            read: lines::read::<cli::Wire>,
        },
        Format {
            name: "state",
            state_version: 2,
            medium: Medium::Document,
            is_named: |name, folder| name == "state.json" && folder_name(folder, 2) == "sessions",
            signature: &[Sign::Sure("agents.main"), Sign::Sure("custom_title approval")],
            read: state::read,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let in_desktop_app = home.application_data().map(|folder| folder.join(DESKTOP_HOME));
    let code_homes = [home.folder("KIMI_CODE_HOME", ".kimi-code")].into_iter().chain(in_desktop_app);
    let code = code_homes.map(|folder| Root::of(&AGENT, folder.join("sessions"), &["*/*", "*/*/agents/*"]));
    let cli = Root::of(&AGENT, home.folder("KIMI_SHARE_DIR", ".kimi").join("sessions"), &["*/*", "*/*/subagents/*"]);
    code.chain([cli]).collect()
}

records! {
    Usage {
        "inputOther" | "input_other" => input: Count,
        "output" => output: Count,
        "inputCacheRead" | "input_cache_read" => cache_read: Count,
        "inputCacheCreation" | "input_cache_creation" => cache_write: Count,
    }
}

impl Usage {
    fn tokens(&self) -> Tokens {
        let Self { input, output, cache_read, cache_write } = self;
        Tokens { input: input.0, output: output.0, cache_read: cache_read.0, cache_write: cache_write.0 }
    }
}

/// The session of a log and its subagent, if it is a subagent's. No line says either, but the folders do.
fn owner(log: &Path) -> (&str, Option<&str>) {
    match (file_id(log), folder_name(log, 2)) {
        ("wire", "agents" | "subagents") => (folder_name(log, 3), Some(folder_name(log, 1)).filter(|id| *id != "main")),
        ("wire", _) => (folder_name(log, 1), None),
        (other_name, _) => (other_name, None),
    }
}
