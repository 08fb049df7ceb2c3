//! Claude Code writes a message on one line per content block, and copies old lines into forks and resumed sessions.

pub(super) mod clients;
mod cowork;
mod keys;
pub(super) mod levers;
mod limits;
mod line;
mod opening;
mod own_total;
mod summaries;
mod transcript;
mod turns;

pub use self::limits::account_of_transcript;
use self::transcript::Transcript;
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, lines};

pub static AGENT: Agent = Agent {
    name: "claude",
    reader_version: 3,
    // The first rule took an empty `usage` for a message.
    rejects: |_, message| message.tokens.total() == 0,
    keeps_logs: "for 30 days by default",
    resume: &["claude", "--resume"],
    roots,
    formats: &[
        Format {
            name: "transcript",
            state_version: 6,
            medium: Medium::Lines,
            is_named: |name, _| {
                let name = name.trim_end_matches(".zst");
                name.ends_with(".jsonl") || name.ends_with(".jsonl.record")
            },
            signature: &[
                Sign::Sure("parentUuid isSidechain message.content"),
                Sign::Sure("parentUuid isSidechain userType"),
                Sign::Sure("type=assistant sessionId message.usage.input_tokens"),
                Sign::Sure("type=assistant requestId message.usage.input_tokens"),
                Sign::Sure("type=assistant session_id parent_tool_use_id message.usage.input_tokens"),
                Sign::Sure("type=attachment sessionId attachment.type"),
                Sign::Sure("type=summary leafUuid"),
                Sign::Sure("type=custom-title sessionId"),
                Sign::Sure("type=ai-title sessionId"),
                Sign::Sure("type=queue-operation sessionId"),
                Sign::Sure("type=file-history-snapshot messageId"),
                Sign::Sure("type=mode sessionId"),
                Sign::Sure("type=permission-mode sessionId"),
                Sign::Sure("type=api-request-route sessionId"),
                Sign::Sure("type=worktree-state sessionId"),
                Sign::SideFile("/history.jsonl display"),
                Sign::SideFile("/audit.jsonl session_id"),
            ],
            read: lines::read::<Transcript>,
        },
        limits::CACHED_USAGE,
        limits::DESKTOP_USAGE,
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let mut configs = match home.variable("CLAUDE_CONFIG_DIR") {
        // Other usage tools take a list here.
        Some(list) if !list.exists() => {
            list.to_string_lossy().split(',').map(|one| home.expand(one.trim().as_ref())).collect()
        }
        Some(folder) => vec![folder],
        None => vec![home.path.join(".claude"), home.path.join(".config/claude")],
    };
    configs.push(home.path.join("Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"));
    let projects = configs.iter().map(|config| Root::of(&AGENT, config.join("projects"), &["**"]));
    projects.chain(cowork::roots(home)).chain(limits::roots(home, &configs)).collect()
}
