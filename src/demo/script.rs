//! What simulated users ask for, and what their agents do about it.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

/// A tool call, as Claude Code names it.
#[derive(Clone)]
pub struct Action {
    pub tool: &'static str,
    pub argument: &'static str,
    pub subject: &'static str,
    /// How much its result adds to the context.
    pub result_tokens: Range<u64>,
}

const fn action(
    tool: &'static str,
    argument: &'static str,
    subject: &'static str,
    result_tokens: Range<u64>,
) -> Action {
    Action { tool, argument, subject, result_tokens }
}

/// Each with how often it is chosen.
const ACTIONS: [(u32, Action); 17] = [
    (10, action("Read", "file_path", "src/invoice.py", 1600..4200)),
    (8, action("Read", "file_path", "src/worker.py", 700..3000)),
    (6, action("Read", "file_path", "tests/test_totals.py", 600..2400)),
    (4, action("Read", "file_path", "README.md", 500..1500)),
    (1, action("Read", "file_path", "db/schema.sql", 28_000..42_000)),
    (12, action("Bash", "command", "pytest -x", 200..1600)),
    (6, action("Bash", "command", "git diff", 300..2000)),
    (4, action("Bash", "command", "npm run build", 200..900)),
    (1, action("Bash", "command", "docker compose logs", 9000..24_000)),
    (12, action("Edit", "file_path", "src/invoice.py", 60..220)),
    (8, action("Edit", "file_path", "src/worker.py", 60..220)),
    (6, action("Edit", "file_path", "tests/test_totals.py", 60..220)),
    (6, action("Grep", "pattern", "round_half", 150..900)),
    (4, action("Grep", "pattern", "TODO", 150..1400)),
    (3, action("mcp__docs__search", "query", "decimal rounding modes", 1200..4000)),
    (2, action("mcp__docs__read_page", "url", "https://docs.example.com/decimal", 2000..6000)),
    (2, action("Skill", "skill", "code-review", 1500..2500)),
];

pub const DELEGATION: Action = action("Agent", "description", "Find every caller", 300..900);
pub const QUESTION: Action = action("AskUserQuestion", "question", "Re-embed the old documents too?", 20..60);
pub const FLAKY_TEST: Action = action("Bash", "command", "pytest tests/test_checkout.py", 900..1100);
pub const SUBAGENT_TASK: &str = "Find every caller of the changed code, and say which of them need a change";

const FOLLOW_UPS: [&str; 8] = [
    "Add a test for that",
    "The build fails now. Find out why",
    "Does that hold for empty input too?",
    "Check it against the schema",
    "Make the error message say what to do",
    "Review your changes and simplify them",
    "Update the docs to match",
    "Run everything once more, then commit",
];

pub fn follow_up(rng: &mut Rng) -> &'static str {
    FOLLOW_UPS[rng.usize(..FOLLOW_UPS.len())]
}

impl Action {
    /// Never the previous one again, which would look like an agent that is stuck.
    pub fn after(previous: Option<&Self>, rng: &mut Rng) -> Self {
        let is_new = |action: &Self| previous.is_none_or(|previous| previous.subject != action.subject);
        let choices = ACTIONS.iter().filter(|(_, action)| is_new(action));
        let weighted: Vec<&Self> =
            choices.flat_map(|(weight, action)| std::iter::repeat_n(action, *weight as usize)).collect();
        weighted[rng.usize(..weighted.len())].clone()
    }

    pub fn arguments(&self) -> Value {
        json!({self.argument: self.subject})
    }

    pub fn mcp_server(&self) -> Option<&'static str> {
        Some(self.tool.strip_prefix("mcp__")?.split_once("__")?.0)
    }

    /// The name and arguments of the same call in Codex, which does nearly everything through the shell.
    pub fn in_codex(&self) -> (&'static str, Value) {
        let subject = self.subject;
        let run = |command: String| ("exec_command", json!({"cmd": command}));
        match self.tool {
            "Read" => run(format!("cat {subject}")),
            "Grep" => run(format!("rg {subject}")),
            "Skill" => run(format!("cat .agents/skills/{subject}/SKILL.md")),
            "Bash" => run(subject.into()),
            "Edit" => ("apply_patch", json!({"input": format!("*** Begin Patch\n*** Update File: {subject}\n")})),
            tool => (tool, self.arguments()),
        }
    }
}
