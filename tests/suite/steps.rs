//! The prompts, tools and turns in the logs of the agents that share their readers' parts.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tallytop::ingest::timeline;
use tallytop::model::log::Cursor;
use tallytop::model::timeline::{Event, Happening, Reach};

use crate::support::{Sandbox, cases, store_says};

const AGENTS: &[&str] =
    &["opencode", "openclaw", "pi", "qwen", "kilo", "cline", "kimi", "goose", "grok", "hermes", "droid"];

/// The events of all logs, each log in its own order.
fn events(home: &Sandbox, reach: Reach) -> Vec<Event> {
    let running = home.start();
    let mut sources: Vec<_> = running.tracker.inventory.sources().map(|(_, source)| source).collect();
    sources.sort_by_key(|source| &source.path);
    sources.into_iter().flat_map(|source| timeline::read(source, &mut Cursor::default(), reach).unwrap()).collect()
}

/// The events in a few words each, without those that only say that work goes on.
fn story(events: &[Event]) -> String {
    let words = |event: &Event| match &event.happening {
        Happening::Working | Happening::Compacted(_) => None,
        Happening::Prompt(text) => Some(format!("> {}", text.split(" [").next().unwrap())),
        Happening::ToolCall(call) => Some(format!("{} {}", call.name, call.subject).trim().into()),
        Happening::ToolResult(_) => Some("ToolResult".into()),
        other => Some(format!("{other:?}")),
    };
    events.iter().filter_map(words).collect::<Vec<_>>().join(" | ")
}

fn exported(home: &Sandbox) -> Vec<Value> {
    let lines = home.text(&["export"]);
    lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["model"].is_string())
        .collect()
}

#[test]
fn a_turn_reads_alike_in_every_agents_log() {
    for (case, tool) in [
        ("opencode/fork-child", "bash"),
        ("opencode/v2-compaction", "shell"),
        ("openclaw/cold-storage", "exec"),
        ("openclaw/one-shot", "exec"),
        ("pi/turns", "bash"),
        ("qwen/upgrade", "run_shell_command"),
        ("kilo/fork-child", "bash"),
        ("kimi/fork-subagent", "Bash"),
        ("kimi/legacy-migrated", "Shell"),
        ("goose/ledger", "shell"),
        ("grok/rewind-compact", "run_terminal_command"),
        ("hermes/two-days", "terminal"),
        ("droid/fork", "Execute"),
    ] {
        let home = Sandbox::of_case(case);
        for reach in [Reach::Whole, Reach::End] {
            let story = story(&events(&home, reach));
            let opening = format!(". | {tool} echo ok | ToolResult | ");
            assert!(story.starts_with("> ") && story.contains(&opening), "{case}: {story}");
            assert!(story.contains("ToolResult | TurnEnd"), "{case}: {story}");
        }
    }
}

#[test]
fn cline_tells_the_same_story_in_both_formats() {
    let session = story(&events(&Sandbox::of_case("cline/undo-fork"), Reach::Whole));
    assert!(session.starts_with("> Fix the cart. | run_commands"), "{session}");
    assert!(session.contains("| ToolResult | TurnEnd | > "), "{session}");
    let task = story(&events(&Sandbox::of_case("cline/tasks"), Reach::Whole));
    assert!(
        task.starts_with("> Fix the cart. | execute_command echo ok | ToolResult | attempt_completion | TurnEnd"),
        "{task}"
    );
}

#[test]
fn history_has_each_messages_prompt_and_tools_and_none_of_their_words() {
    let is_recorded_here =
        |truth: &Value| truth["origin"] == "recorded" && AGENTS.iter().any(|agent| truth["source"] == *agent);
    for (case, _) in cases().iter().filter(|(_, truth)| is_recorded_here(truth)) {
        let home = Sandbox::of_case(case);
        let messages = exported(&home);
        for words in ["the cart", "echo ok", "List the files"] {
            assert!(!store_says(&home, words) && !json!(messages).to_string().contains(words), "{case}: {words}");
        }
        // A stored tool and a call in the timeline lead to each other, unless the call's own usage is not logged.
        let with_tools = messages.iter().filter(|message| message["tools"] != json!([]));
        let stored: BTreeSet<&str> = with_tools.map(|message| message["id"].as_str().unwrap()).collect();
        let caller = |event: Event| match event.happening {
            Happening::ToolCall(call) => call.message.map(|key| format!("{:016x}", key.0)),
            _ => None,
        };
        let tied: BTreeSet<String> = events(&home, Reach::Whole).into_iter().filter_map(caller).collect();
        assert!(stored.iter().all(|id| tied.contains(*id)), "{case}: {stored:?} among {tied:?}");
    }
}

#[test]
fn messages_belong_to_the_prompts_that_the_user_typed() {
    for (case, prompts) in [
        ("opencode/revert-delete", 5),
        ("opencode/upgrade", 10),
        ("opencode/v2-compaction", 3),
        ("openclaw/legacy-jsonl", 3),
        ("pi/turns", 5),
        ("qwen/turns", 4),
        ("kilo/fork-child", 3),
        ("cline/turns", 4),
        ("cline/tasks", 3),
        ("kimi/fork-subagent", 3),
        ("goose/ledger", 3),
        ("grok/background", 3),
        ("hermes/branch-compress", 5),
        ("droid/fork", 2),
    ] {
        let messages = exported(&Sandbox::of_case(case));
        let own = messages.iter().filter(|message| message["subagent"].is_null());
        let times: BTreeSet<_> = own.map(|message| message["prompt_time"].as_str()).collect();
        assert!(times.len() == prompts && !times.contains(&None), "{case}: {times:?}");
    }
}

#[test]
fn a_question_and_a_refusal_for_a_limit_are_noticed() {
    let home = Sandbox::new();
    let reply = |reply: Value| json!({"type": "message", "timestamp": "2026-10-20T12:00:00Z", "message": reply});
    let question = json!([{"type": "toolCall", "name": "ask", "arguments": {"question": "Which cart?"}}]);
    let lines = [
        reply(json!({"role": "assistant", "content": question, "stopReason": "toolUse"})),
        reply(json!({"role": "toolResult"})),
        reply(json!({"role": "assistant", "stopReason": "error", "errorMessage": "429 Too many requests"})),
    ];
    home.write(".pi/agent/sessions/shop/a.jsonl", lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(story(&events(&home, Reach::End)), "ask Which cart? | Asking(Answer) | ToolResult | Limited");
}
