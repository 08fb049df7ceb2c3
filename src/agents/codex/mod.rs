//! Codex repeats its `token_count` events, writes a usage record beside them, and replays both in forks.

pub(super) mod clients;
mod limits;
mod line;
mod names;
mod opening;
mod replay;
mod rollout;
mod script;
mod turns;

use self::rollout::Rollout;
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, lines, sqlite};
use crate::model::levers::Levers;

pub static AGENT: Agent = Agent {
    name: "codex",
    reader_version: 2,
    // The first rule took a log that had lost its first line for a new thread, and counted it again.
    rejects: |place, _| rollout::thread_in_name(place.thread).is_some(),
    keeps_logs: "until you delete them",
    resume: &["codex", "resume"],
    roots,
    formats: &[
        Format {
            name: "rollout",
            state_version: 5,
            medium: Medium::Lines,
            is_named: |name, _| name.starts_with("rollout-") && name.trim_end_matches(".zst").ends_with(".jsonl"),
            signature: &[
                Sign::Sure("type=session_meta payload"),
                Sign::Sure("type=turn_context payload"),
                Sign::Sure("type=event_msg payload"),
                Sign::Sure("type=response_item payload"),
                Sign::Likely("/rollout-* type payload"),
                Sign::SideFile("/history.jsonl session_id text"),
            ],
            read: lines::read::<Rollout>,
        },
        Format {
            name: "names",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, _| name == "session_index.jsonl",
            signature: &[Sign::Sure("id thread_name")],
            read: lines::read::<names::Index>,
        },
        Format {
            name: "state",
            state_version: 1,
            medium: Medium::Database,
            is_named: |name, _| name.starts_with("state_") && name.ends_with(".sqlite"),
            signature: &[Sign::Sure("threads _sqlx_migrations")],
            read: sqlite::read::<names::State>,
        },
    ],
};

pub(super) static LEVERS: Levers = Levers {
    client: "Codex",
    known_since: "0.177.4",
    user_file: "~/.codex/config.toml",
    compact_at: |tokens| format!("model_auto_compact_token_limit = {tokens}"),
    standard_rate: None,
    cache_lifetime: None,
    removal: None,
};

fn roots(home: &Home) -> Vec<Root> {
    let homes = [home.folder("CODEX_HOME", ".codex"), home.path.join("Library/Developer/Xcode/CodingAssistant/codex")];
    homes.map(|folder| Root::of(&AGENT, folder, &["", "sessions/**", "archived_sessions/**"])).into()
}
