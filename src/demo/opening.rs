//! The lines in which Claude Code logs what it sends before a conversation.

use serde_json::{Value, json};

use super::conversation::Conversation;

/// Each with its size in bytes. With the other parts they come to about 18,000 tokens.
const TOOLS: [(&str, usize); 11] = [
    ("Agent", 4_900),
    ("AskUserQuestion", 4_300),
    ("Bash", 3_700),
    ("Edit", 1_000),
    ("Grep", 2_400),
    ("NotebookEdit", 1_600),
    ("Read", 2_100),
    ("ScheduleWakeup", 4_800),
    ("Skill", 1_800),
    ("Workflow", 5_900),
    ("Write", 700),
];
const SKILLS: [(&str, usize); 5] =
    [("deploy", 900), ("migrate", 1_400), ("release-notes", 700), ("review", 1_100), ("slides", 2_600)];

fn text(bytes: usize) -> String {
    "word ".repeat(bytes / 5)
}

pub fn write(log: &mut Conversation) {
    let mut attach = |attachment: Value, sent: &str| {
        let rendered = [json!({"content": sent})];
        log.push(
            &json!({"type": "attachment", "attachment": attachment, "rendered": rendered, "sessionId": log.session}),
        );
    };
    let listing: String = SKILLS.iter().map(|(name, bytes)| format!("- {name}: {}\n", text(*bytes))).collect();
    attach(json!({"type": "skill_listing", "content": listing, "names": SKILLS.map(|(name, _)| name)}), &listing);
    attach(json!({"type": "agent_listing_delta"}), &text(2_800));
    attach(json!({"type": "environment"}), &text(2_000));
    attach(json!({"type": "instructions", "files": [{"type": "AutoMem", "content": text(2_200)}]}), &text(17_000));
    let tools = TOOLS.map(|(name, bytes)| json!({"name": name, "description": text(bytes)}));
    let shape = json!({"system": [{"type": "text", "text": text(7_400)}], "tools": tools});
    log.push(&json!({"type": "api-request-shape", "sessionId": log.session, "shape": shape}));
}
