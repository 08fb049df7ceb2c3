//! What readers make of a log's words: prompts, tool calls and the ends of turns.

use std::path::Path;

use serde_json::{Value, json};
use tallytop::agents::{antigravity, claude, codex, copilot, gemini};
use tallytop::demo::Demo;
use tallytop::ingest::{self, Agent, Medium, Source, timeline};
use tallytop::model::batch::Batch;
use tallytop::model::log::Cursor;
use tallytop::model::message::Marks;
use tallytop::model::timeline::{Event, Happening, Reach};

use crate::support::{Sandbox, at, files, log_of, reply};

/// A log of the agent's first format.
fn source(agent: &'static Agent, path: &Path) -> Source {
    let stamp = ingest::stamp(path, &path.metadata().unwrap(), Medium::Lines);
    Source { path: path.into(), agent, format: &agent.formats[0], stamp }
}

fn log_named(home: &Sandbox, agent: &'static Agent, part: &str) -> Source {
    let paths = files(&home.home).into_iter().map(|file| home.home.join(file));
    let mut logs = paths.filter(|path| agent.formats[0].names(path) && path.to_str().unwrap().contains(part));
    source(agent, &logs.next().unwrap())
}

fn read(source: &Source) -> Batch {
    let mut batch = Batch::default();
    (source.format.read)(&source.path, &mut Cursor::default(), &mut batch).unwrap();
    batch
}

/// The events in a few words each, without those that only say that work goes on.
fn story(source: &Source, reach: Reach) -> Vec<String> {
    let words = |event: Event| match event.happening {
        Happening::Working => None,
        Happening::Prompt(text) => Some(format!("> {text}")),
        Happening::ToolCall(call) => Some(format!("{} {}", call.name, call.subject).trim().into()),
        Happening::ToolResult(_) => Some("ToolResult".into()),
        other => Some(format!("{other:?}")),
    };
    timeline::read(source, &mut Cursor::default(), reach).unwrap().into_iter().filter_map(words).collect()
}

/// Each tool call's name, with the context size of the message that made it.
fn callers(source: &Source) -> Vec<(String, u64)> {
    let batch = read(source);
    let caller = |event: &Event| {
        let Happening::ToolCall(call) = &event.happening else { return None };
        let message = batch.records[batch.position(call.message?)?].message;
        assert!(!message.has(Marks::STAND_IN | Marks::OUTPUT_ONLY), "a tool goes with the record that counts");
        Some((call.name.to_string(), message.tokens.prompt()))
    };
    timeline::read(source, &mut Cursor::default(), Reach::Whole).unwrap().iter().filter_map(caller).collect()
}

fn user(minute: u32, content: Value, mut fields: Value) -> String {
    fields["type"] = json!("user");
    fields["sessionId"] = json!("a");
    fields["timestamp"] = json!(format!("2026-10-20T12:{minute:02}:00Z"));
    fields["message"] = json!({"role": "user", "content": content});
    format!("{fields}\n")
}

fn says(minute: u32, text: &str) -> String {
    user(minute, json!(text), json!({}))
}

fn calls(minute: u64, tool: &str, input: Value) -> String {
    let content = json!([{"type": "tool_use", "id": format!("toolu_{minute}"), "name": tool, "input": input}]);
    reply("a", minute).with(json!({"message": {"content": content, "stop_reason": "tool_use"}})).line()
}

fn result(minute: u32, text: &str) -> String {
    user(minute, json!([{"type": "tool_result", "content": text}]), json!({}))
}

fn transcript(home: &Sandbox, lines: &[String]) -> Source {
    home.write(log_of("a"), lines.concat());
    source(&claude::AGENT, &home.path(log_of("a")))
}

#[test]
fn only_what_the_user_asked_of_claude_is_a_prompt() {
    let home = Sandbox::new();
    let refusal = json!({"error": "rate_limit", "message": {"model": "<synthetic>"}});
    let lines = [
        user(0, json!("Caveat: these are local commands"), json!({"isMeta": true})),
        says(0, "<command-name>/model</command-name><command-message>model</command-message>"),
        says(0, "<local-command-stdout>Set</local-command-stdout>"),
        says(1, "<system-reminder>Be brief</system-reminder>\nFix the cart"),
        calls(2, "Edit", json!({"file_path": "/shop/cart.py"})),
        result(3, "done"),
        user(4, json!("This session is being continued"), json!({"isCompactSummary": true})),
        user(5, json!([{"type": "text", "text": "[Request interrupted by user]"}]), json!({})),
        says(
            6,
            "<command-message>review</command-message><command-name>/review</command-name><command-args>7</command-args>",
        ),
        calls(7, "AskUserQuestion", json!({"questions": []})),
        result(8, "yes"),
        reply("a", 9).with(refusal).line(),
        says(10, "<command-name>/exit</command-name>"),
    ];
    let expected = "> Fix the cart, Edit cart.py, ToolResult, TurnEnd, > /review 7, AskUserQuestion, Asking(Answer), ToolResult, Limited, Exit";
    assert_eq!(story(&transcript(&home, &lines), Reach::Whole).join(", "), expected);
}

#[test]
fn the_turn_after_a_background_task_follows_from_the_prompt_that_started_it() {
    let home = Sandbox::new();
    let lines = [
        says(1, "Build it"),
        calls(2, "Bash", json!({"command": "make", "run_in_background": true})),
        says(3, "Meanwhile, explain the cart"),
        reply("a", 4).line(),
        says(5, "<task-notification><tool-use-id>toolu_2</tool-use-id></task-notification>"),
        reply("a", 6).line(),
        says(7, "Thanks"),
        reply("a", 8).line(),
    ];
    let prompts: Vec<_> = read(&transcript(&home, &lines)).records.iter().map(|one| one.message.prompt_at).collect();
    assert_eq!(prompts, [None, None, Some(at("2026-10-20T12:01:00Z")), None]);
}

#[test]
fn a_timeline_reads_only_as_far_as_it_must_and_goes_on_from_its_cursor() {
    let home = Sandbox::new();
    let bulk = format!("{}\n", json!({"type": "progress", "data": "x".repeat(600_000)}));
    let lines =
        [says(1, "First"), bulk.repeat(5), says(2, "Second"), calls(3, "Bash", json!({"command": "make"})), bulk];
    let log = transcript(&home, &lines);
    assert_eq!(story(&log, Reach::Start), ["> First"]);
    assert_eq!(story(&log, Reach::End), ["> Second", "Bash make"]);

    let mut cursor = Cursor::default();
    assert_eq!(timeline::read(&log, &mut cursor, Reach::Whole).unwrap().len(), 3);
    home.append(log_of("a"), result(4, "built"));
    let news = timeline::read(&log, &mut cursor, Reach::Whole).unwrap();
    std::assert_matches!(news[..], [Event { happening: Happening::ToolResult(_), .. }]);
    assert!(!String::from_utf8_lossy(&cursor.state).contains("make"), "a rule remembers no words");
}

#[test]
fn a_tool_call_is_tied_to_its_message_in_whichever_order_they_are_logged() {
    for (case, agent, log, tool, context) in [
        ("codex/subagents", &codex::AGENT, "b25ce1fe8105", "exec_command", 38_711),
        ("codex/old-fork", &codex::AGENT, "587d798b7b88", "exec_command", 20_030),
        ("codex/old-resume", &codex::AGENT, "2686791b7fc2", "shell", 28_352),
        ("gemini/turns", &gemini::AGENT, "0571256c", "list_directory", 33_978),
        ("copilot/resume-otel", &copilot::AGENT, "fe3cb1c8", "bash", 21_409),
        ("copilot/upgraded", &copilot::AGENT, "6beef706", "bash", 31_782),
    ] {
        let home = Sandbox::of_case(case);
        assert_eq!(callers(&log_named(&home, agent, log))[0], (tool.into(), context), "{case}");
    }
}

#[test]
fn each_agents_first_turn_reads_as_it_happened() {
    for (case, agent, log, start) in [
        ("codex/old-fork", &codex::AGENT, "587d798b7b88", "> List the files, exec_command ls, ToolResult, TurnEnd"),
        ("gemini/turns", &gemini::AGENT, "0571256c", "> List the files, list_directory ., ToolResult, list_directory"),
        ("copilot/resume-otel", &copilot::AGENT, "fe3cb1c8", "bash echo ok, ToolResult, TurnEnd, Exit, > "),
        ("reported/antigravity-fork-without-ids", &antigravity::AGENT, "9deaa317", "TurnEnd, > "),
    ] {
        let home = Sandbox::of_case(case);
        let story = story(&log_named(&home, agent, log), Reach::Whole).join(", ");
        assert!(story.starts_with('>') && story.contains(start), "{case}: {story}");
    }
}

#[test]
fn a_codex_fork_has_only_its_own_prompts() {
    for (case, log) in [("codex/old-fork", "d00b8d9dff99"), ("codex/subagents", "07933c77ec5a")] {
        let home = Sandbox::of_case(case);
        let mut prompts = story(&log_named(&home, &codex::AGENT, log), Reach::Whole);
        prompts.retain(|event| event.starts_with('>'));
        assert!(prompts.len() == 1 && prompts[0] != "> List the files", "{case}: {prompts:?}");
    }
}

#[test]
fn four_of_the_demos_sessions_are_in_the_middle_of_a_tool_call() {
    let now = at("2026-10-20T14:32:00Z");
    let demo = Demo::create(now).unwrap();
    let mut working = 0;
    for path in files(demo.home()).iter().map(|file| demo.home().join(file)) {
        let agent = if path.starts_with(demo.home().join(".codex")) { &codex::AGENT } else { &claude::AGENT };
        if agent.formats[0].names(&path) {
            let last =
                timeline::read(&source(agent, &path), &mut Cursor::default(), Reach::End).unwrap().pop().unwrap();
            assert!(last.at <= now, "{path:?}");
            working += u32::from(matches!(last.happening, Happening::ToolCall(_)));
        }
    }
    assert_eq!(working, 4);
}
