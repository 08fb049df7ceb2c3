//! Rare shapes of logs that no recorded case has.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, column, files, log_of, reply, rows};

fn sessions(home: &Sandbox, field: &str) -> Value {
    let report = home.json(&["sessions"]);
    rows(&report).iter().map(|row| (row["key"].as_str().unwrap(), row[field].clone())).collect()
}

#[test]
fn titles_and_projects_are_found_outside_the_logs() {
    for (case, field, expected) in [
        ("claude-cowork-title", "title", "Sort the receipts"),
        ("claude-cowork-title", "project", "Cowork"),
        ("codex-title-outside-index", "title", "Speed up the search"),
        ("gemini-hashed-project", "project", "shop"),
    ] {
        let home = Sandbox::of_case(&format!("reported/{case}"));
        assert_eq!(column(&home.json(&["sessions"]), field), json!([expected]), "{case}");
    }
}

#[test]
fn a_summary_names_the_session_of_its_leaf_also_when_it_comes_later() {
    let home = Sandbox::new();
    let summary = |leaf: &str| format!("{}\n", json!({"type": "summary", "summary": leaf, "leafUuid": leaf}));
    home.log([reply("a", 1).with(json!({"uuid": "one"})), reply("b", 2).with(json!({"uuid": "two"})), reply("c", 3)]);
    home.append(log_of("c"), summary("one") + &summary("of a session that is gone"));
    assert_eq!(sessions(&home, "title"), json!({"a": "one", "b": null, "c": null}));
    home.append(log_of("a"), summary("two"));
    assert_eq!(sessions(&home, "title"), json!({"a": "one", "b": "two", "c": null}));
}

#[test]
fn a_codex_thread_is_named_by_the_state_database() {
    let home = Sandbox::of_case("reported/codex-web-search");
    let state = "CREATE TABLE threads (id, title, name); INSERT INTO threads VALUES ('t1', 'a prompt', 'VAT rates')";
    Connection::open(home.path(".codex/state_5.sqlite")).unwrap().execute_batch(state).unwrap();
    assert_eq!(sessions(&home, "title"), json!({"t1": "VAT rates"}));
}

#[test]
fn codex_logs_that_lose_their_first_line_count_as_before() {
    for case in ["codex/old-fork", "codex/old-resume", "codex/fork-revert"] {
        let home = Sandbox::of_case(case);
        let before = home.totals();
        for file in files(&home.home).iter().filter(|file| file.to_str().unwrap().contains("rollout-")) {
            let log = fs::read_to_string(home.home.join(file)).unwrap();
            home.write(file, log.split_once('\n').unwrap().1);
        }
        assert_has(&home.totals(), &json!({"messages": before["messages"], "tokens": before["tokens"]}), case);
    }
}

#[test]
fn a_reply_that_a_crash_fused_to_a_torn_tool_result_counts() {
    let home = Sandbox::new();
    let torn = r#"{"type":"user","message":{"role":"user","content":[{"tool_use_id":"t","content":""#;
    home.write(log_of("a"), reply("a", 1).line() + torn + &"x".repeat(9000) + &reply("a", 2).line());
    let report = home.json(&["models"]);
    assert_eq!([&report["totals"]["messages"], &report["skipped_lines"]], [2, 1]);
}

#[test]
fn no_record_is_lost_to_a_torn_tool_result_before_it() {
    let results =
        [("grok/fork-subagent", "\"Completed\""), ("qwen/turns", "\"tool_result\""), ("droid/fork", "\"tool_result\"")];
    for (case, mark) in results {
        let (whole, torn) = (Sandbox::of_case(case), Sandbox::of_case(case));
        for log in files(&torn.home).iter().filter(|file| file.extension().is_some_and(|end| end == "jsonl")) {
            let text = std::fs::read_to_string(torn.path(log)).unwrap();
            let Some(result) = text.lines().find(|line| line.contains(mark)) else { continue };
            let start = &result[..result.len() - 30];
            torn.write(log, text.replace("}\n{", &format!("}}\n{start}{{")));
        }
        for report in ["messages", "prompts"] {
            assert_eq!(torn.json(&[report])["rows"], whole.json(&[report])["rows"], "{case}: {report}");
        }
    }
}
