//! Agents that keep only a growing total: it stays exact, and a day that is past keeps its numbers.

use serde_json::{Value, json};

use crate::more_agents::change;
use crate::support::{Sandbox, assert_has, at, column, rows};

const HERMES: &str = ".hermes/state.db";
const GOOSE: &str = ".local/share/goose/sessions/sessions.db";

/// Each day with its output.
fn days(home: &Sandbox) -> Value {
    rows(&home.json(&["daily"])).iter().map(|row| (row["key"].as_str().unwrap(), row["output"].clone())).collect()
}

fn seconds(time: &str) -> i64 {
    at(time).millis() / 1000
}

#[test]
fn droid_shares_only_the_growth_among_the_new_calls() {
    let home = Sandbox::new();
    let call = |time: &str, output: u64| {
        let message = json!({"role": "assistant", "modelId": "claude-sonnet-4-5"});
        let line = json!({"type": "message", "id": time, "timestamp": time, "message": message});
        home.append(".factory/sessions/shop/a-1.jsonl", format!("{line}\n"));
        home.write(
            ".factory/sessions/shop/a-1.settings.json",
            json!({"tokenUsage": {"outputTokens": output}}).to_string(),
        );
    };
    call("2026-10-01T10:00:00Z", 60);
    call("2026-10-01T11:00:00Z", 101);
    assert_eq!(days(&home), json!({"2026-10-01": 101}));
    call("2026-10-02T10:00:00Z", 1001);
    assert_eq!(days(&home), json!({"2026-10-01": 101, "2026-10-02": 900}));
    assert_has(&rows(&home.json(&["models"]))[0], &json!({"key": "claude-sonnet-4-5", "messages": 3}), "one model");
}

#[test]
fn hermes_dates_a_call_whose_reply_is_not_stored_yet_by_its_counter() {
    let home = Sandbox::of_case("hermes/two-days");
    let mut expected = days(&home);
    let grow = "UPDATE session_model_usage SET api_call_count = api_call_count + 1, output_tokens = output_tokens + 7";
    change(&home, HERMES, &format!("{grow}, last_seen = {} WHERE rowid = 1", seconds("2026-10-05T10:00:00Z")));
    expected["2026-10-05"] = 7.into();
    assert_eq!(days(&home), expected);
    assert_eq!(home.totals()["messages"], 6);
}

#[test]
fn hermes_counts_a_total_once_when_an_upgrade_moves_it_to_another_table() {
    let home = Sandbox::of_case("hermes/upgraded");
    change(&home, HERMES, "ALTER TABLE session_model_usage RENAME TO later; UPDATE sessions SET model = 'old-name'");
    let before = home.totals()["tokens"].take();
    change(&home, HERMES, "ALTER TABLE later RENAME TO session_model_usage; UPDATE sessions SET title = 'Changed'");
    assert_has(&home.totals(), &json!({"tokens": before, "messages": 6}), "after the upgrade");
}

#[test]
fn hermes_leaves_a_session_that_ran_in_codex_to_codex_and_reads_no_backup() {
    let home = Sandbox::of_case("hermes/two-days");
    home.write(".hermes/state-snapshots/1/state.db", std::fs::read(home.path(HERMES)).unwrap());
    let route = "UPDATE session_model_usage SET billing_provider = 'openai-codex'";
    change(
        &home,
        HERMES,
        &format!("{route}; UPDATE messages SET tool_calls = replace(tool_calls, '\"call_', '\"codex_')"),
    );
    assert_eq!(home.totals()["messages"], 1);
    assert_eq!(home.json(&["models", "--dir", &home.arg(".hermes")])["totals"]["messages"], 1);
}

#[test]
fn hermes_knows_codex_without_a_tool_call_by_a_reply_that_came_before_its_counter_moved() {
    let messages_with = |replies: &str| {
        let home = Sandbox::of_case("hermes/two-days");
        let route = "UPDATE session_model_usage SET billing_provider = 'openai-codex'";
        change(&home, HERMES, &format!("{route}; UPDATE messages SET tool_calls = NULL; {replies}"));
        home.totals()["messages"].take()
    };
    let from_codex = "UPDATE messages SET finish_reason = NULL; UPDATE session_model_usage
        SET last_seen = 0.01 + (SELECT max(timestamp) FROM messages WHERE session_id = session_model_usage.session_id)";
    assert_eq!(messages_with(from_codex), 1);
    assert_eq!(messages_with(""), 5);
}

#[test]
fn copies_in_a_hermes_branch_are_not_taken_for_codexs_replies() {
    let (home, at_openai) = (Sandbox::of_case("hermes/branch-compress"), Sandbox::of_case("hermes/branch-compress"));
    change(&at_openai, HERMES, "UPDATE session_model_usage SET billing_provider = 'openai-codex'");
    assert_eq!(at_openai.totals()["tokens"], home.totals()["tokens"]);
}

#[test]
fn an_old_goose_session_that_grows_keeps_its_first_day() {
    let home = Sandbox::of_case("goose/upgraded");
    change(&home, GOOSE, "DROP TABLE usage_ledger; DROP TABLE messages; DELETE FROM sessions WHERE id != '20260610_1'");
    assert_eq!(days(&home), json!({"2026-06-10": 1164}));
    change(&home, GOOSE, "UPDATE sessions SET accumulated_output_tokens = 1200, updated_at = '2026-06-12 09:00:00'");
    assert_eq!(days(&home), json!({"2026-06-10": 1164, "2026-06-12": 36}));
}

#[test]
fn goose_sessions_with_one_id_in_two_databases_stay_apart() {
    let (home, other) = (Sandbox::of_case("goose/upgraded"), Sandbox::of_case("goose/upgraded"));
    change(&other, GOOSE, "UPDATE sessions SET created_at = datetime(created_at, '+1 hour'), working_dir = '/lab'");
    home.run_with(&["import", "-"], other.text(&["export"])).success();
    let keys = column(&home.json(&["sessions"]), "key");
    let mut own_ids: Vec<&str> =
        keys.as_array().unwrap().iter().map(|key| tallytop::ingest::own_id(key.as_str().unwrap())).collect();
    own_ids.sort_unstable();
    assert_eq!(own_ids, ["20260610_1", "20260610_1", "20260611_1", "20260611_1"]);
}
