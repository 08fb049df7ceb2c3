//! Grok Build logs usage for a whole turn, by model. A turn includes the subagents that ended within it.

mod line;
mod subagents;
mod summary;
mod updates;

use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, folder_name, lines};

const LOG_NAME: &str = "updates.jsonl";

pub static AGENT: Agent = Agent {
    name: "grok",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "for 30 days by default",
    resume: &["grok", "--resume"],
    roots,
    formats: &[
        Format {
            name: "updates",
            state_version: 2,
            medium: Medium::Lines,
            is_named: |name, _| name == LOG_NAME,
            signature: &[
                Sign::Sure("params.update.sessionUpdate params._meta.agentTimestampMs"),
                Sign::Likely("/updates.jsonl params.update.sessionUpdate"),
                Sign::SideFile("/%*/*/*.jsonl"),
                Sign::SideFile("/logs/unified.jsonl"),
            ],
            read: lines::read::<updates::Updates>,
        },
        Format {
            name: "summary",
            state_version: 2,
            medium: Medium::Document,
            is_named: |name, folder| name == "summary.json" && folder_name(folder, 2) == "sessions",
            signature: &[Sign::Sure("info.id info.cwd")],
            read: summary::read,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    vec![Root::of(&AGENT, home.folder("GROK_HOME", ".grok").join("sessions"), &["*/*"])]
}
