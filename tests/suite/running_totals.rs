//! Agents that keep only a growing total: it stays exact, and a day that is past keeps its numbers.

use serde_json::{Value, json};

use crate::journeys::{Pane, assert_shows};
use crate::more_agents::change;
use crate::support::{CONFIG, HISTORY, Sandbox, assert_has, at, column, fixture, rows};

const HERMES: &str = ".hermes/state.db";
const GOOSE: &str = ".local/share/goose/sessions/sessions.db";

/// Each day with its output.
fn days(home: &Sandbox) -> Value {
    rows(&home.json(&["daily"])).iter().map(|row| (row["key"].as_str().unwrap(), row["output"].clone())).collect()
}

fn seconds(time: &str) -> i64 {
    at(time).millis() / 1000
}

const DROID: &str = ".factory/sessions/shop/a-1";

/// A session of so many calls, a day apart.
fn write_droid(home: &Sandbox, calls: u64, output: u64) {
    let line = |day| {
        let message = json!({"role": "assistant", "modelId": "claude-sonnet-4-5"});
        format!(
            "{}\n",
            json!({"type": "message", "timestamp": format!("2026-10-{day:02}T10:00:00Z"), "message": message})
        )
    };
    home.write(format!("{DROID}.jsonl"), (1..=calls).map(line).collect::<String>());
    home.write(format!("{DROID}.settings.json"), json!({"tokenUsage": {"outputTokens": output}}).to_string());
}

#[test]
fn a_total_stays_exact_however_its_histories_are_read_rebuilt_and_imported() {
    let mut random = fastrand::Rng::with_seed(2027);
    for round in 0..6 {
        let homes = [Sandbox::new(), Sandbox::new()];
        homes.iter().zip(["one", "other"]).for_each(|(home, name)| home.write(CONFIG, format!("machine = '{name}'")));
        // The most that each history has been told of, and what each one's logs hold.
        let (mut known, mut logged) = ([0; 2], [0; 2]);
        let (mut calls, mut output) = (1, 0);
        for step in 0..12 {
            let (here, there) = if random.bool() { (0, 1) } else { (1, 0) };
            match random.usize(..6) {
                0 => {
                    let _ = std::fs::remove_dir_all(homes[here].path(HISTORY).with_file_name(""));
                    known[here] = logged[here];
                }
                1 | 2 => {
                    homes[here].run_with(&["import", "-"], homes[there].text(&["export"])).success();
                    known[here] = known[here].max(known[there]);
                }
                _ => {
                    (calls, output) = (calls + random.u64(..3), output + random.u64(1..1000));
                    write_droid(&homes[here], calls, output);
                    (known[here], logged[here]) = (output, output);
                }
            }
            assert_eq!(homes[here].totals()["output"], known[here], "round {round}, step {step}");
        }
    }
}

#[test]
fn forgetting_a_day_leaves_the_shares_of_the_others() {
    let [early, late] = [(); 2].map(|()| Sandbox::new());
    for (calls, output) in [(1, 1000), (2, 10_000)] {
        write_droid(&early, calls, output);
        early.totals();
    }
    write_droid(&late, 2, 10_000);
    late.run_with(&["import", "-"], early.text(&["export"])).success();
    assert_eq!(days(&late), json!({"2026-10-01": 5000, "2026-10-02": 5000}));
    late.run(&["forget", "--until", "2026-10-01", "--yes"]).success();
    assert_eq!(days(&late), json!({"2026-10-02": 5000}));
}

#[test]
fn the_live_view_calls_a_share_what_it_is() {
    let home = Sandbox::new();
    write_droid(&home, 2, 100);
    let mut pane = Pane::on(home, 120, 30);
    assert_shows(&pane.keys("\n").selected(), "share of a total");
    assert_shows(&pane.keys("\n").screen(), "only a running total");
}

#[test]
fn an_export_that_states_no_total_is_weighed_by_its_shares() {
    let (old, new) = (Sandbox::new(), Sandbox::new());
    for (calls, output) in [(1, 1000), (2, 10_000)] {
        write_droid(&old, calls, output);
        old.totals();
    }
    write_droid(&new, 2, 10_000);
    new.run_with(&["import", "-"], old.text(&["export"]).replace("running_total", "ignored")).success();
    assert_eq!(days(&new), json!({"2026-10-01": 5000, "2026-10-02": 5000}));
}

#[test]
fn exports_that_state_no_total_can_be_passed_on_and_taken_in_parts() {
    let [first, second, third] = [(); 3].map(|()| Sandbox::new());
    for (calls, output) in [(1, 4000), (2, 10_000)] {
        write_droid(&first, calls, output);
        first.totals();
    }
    write_droid(&second, 1, 4000);
    let second_day = first.text(&["export", "--since", "2026-10-02"]).replace("running_total", "ignored");
    second.run_with(&["import", "-"], second_day).success();
    third.run_with(&["import", "-"], second.text(&["export"])).success();
    for home in [second, third] {
        assert_eq!(days(&home), json!({"2026-10-01": 4000, "2026-10-02": 6000}));
    }
}

#[test]
fn an_import_moves_nothing_between_the_models_of_a_total_that_was_read_whole() {
    let (early, late) = (Sandbox::of_case("hermes/two-days"), Sandbox::of_case("hermes/two-days"));
    let first_route = "WHERE model = 'gpt-4.1' AND task = ''";
    for (calls, output) in [("- 1", "- 100"), ("+ 1", "+ 100")] {
        let step = format!("api_call_count = api_call_count {calls}, output_tokens = output_tokens {output}");
        change(&early, HERMES, &format!("UPDATE session_model_usage SET {step} {first_route}"));
        let its_session = format!("id IN (SELECT session_id FROM session_model_usage {first_route})");
        change(&early, HERMES, &format!("UPDATE sessions SET {step} WHERE {its_session}"));
        early.totals();
    }
    let before = column(&late.json(&["models"]), "tokens");
    late.run_with(&["import", "-"], early.text(&["export"])).success();
    assert_eq!(column(&late.json(&["models"]), "tokens"), before);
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
fn hermes_leaves_a_route_that_ran_in_codex_to_codex_and_reads_no_backup() {
    let home = Sandbox::of_case("hermes/two-days");
    home.write(".hermes/state-snapshots/1/state.db", std::fs::read(home.path(HERMES)).unwrap());
    let route = "UPDATE session_model_usage SET billing_provider = 'openai-codex'";
    change(
        &home,
        HERMES,
        &format!("{route}; UPDATE messages SET tool_calls = replace(tool_calls, '\"call_', '\"codex_')"),
    );
    // The two calls on the session's other route stay, and so does a side call.
    assert_eq!(home.totals()["messages"], 3);
    assert_eq!(home.json(&["models", "--dir", &home.arg(".hermes")])["totals"]["messages"], 3);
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
fn hermes_keeps_own_calls_beside_a_notice_and_beside_a_later_turn_in_codex() {
    let codex_call = r#"'[{"id":"codex_exec_1","function":{"name":"exec"}}]'"#;
    for (case, database, calls) in [
        ("hermes/upgraded", ".hermes/profiles/writer/state.db", "NULL"),
        ("hermes/upgraded", HERMES, "NULL"),
        ("hermes/two-days", HERMES, codex_call),
    ] {
        let home = Sandbox::of_case(case);
        let later_reply = format!(
            "INSERT INTO messages (session_id, role, tool_calls, timestamp)
             SELECT session_id, 'assistant', {calls}, max(timestamp) + 600 FROM messages"
        );
        let table = if database == HERMES { "session_model_usage" } else { "sessions" };
        change(&home, database, &format!("UPDATE {table} SET billing_provider = 'openai-codex'; {later_reply}"));
        assert_eq!(home.totals()["tokens"], Sandbox::of_case(case).totals()["tokens"], "{case} {database}");
    }
}

#[test]
fn goose_does_not_judge_past_calls_by_a_later_provider() {
    let (home, switched) = (Sandbox::of_case("goose/upgraded"), Sandbox::of_case("goose/upgraded"));
    change(&switched, GOOSE, "UPDATE sessions SET provider_name = 'claude-acp' WHERE id = '20260611_1'");
    assert_eq!(switched.totals()["tokens"], home.totals()["tokens"]);

    let home = Sandbox::of_case("goose/ledger");
    let delegated =
        "UPDATE messages SET metadata_json = json_set(metadata_json, '$.inference.provider', 'claude-code')";
    change(&home, GOOSE, &format!("{delegated} WHERE session_id = '20260930_1'"));
    assert_eq!(home.totals()["tokens"], 78_711);
    change(&home, GOOSE, "DELETE FROM messages; UPDATE sessions SET name = 'Cleared'");
    assert_eq!(home.totals()["tokens"], 78_711);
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

#[test]
fn an_old_goose_total_is_no_long_prompt_and_its_cost_is_an_estimate() {
    let home = Sandbox::of_case("goose/upgraded");
    change(&home, GOOSE, "DROP TABLE usage_ledger; DROP TABLE messages; DELETE FROM sessions WHERE id != '20260610_1'");
    let model = r#"model_config_json = '{"model_name":"claude-sonnet-4-5"}'"#;
    let counts = "accumulated_input_tokens = 1000000, accumulated_output_tokens = 0";
    change(&home, GOOSE, &format!("UPDATE sessions SET {model}, {counts}"));
    assert_eq!(home.totals()["cost_usd"], 3.0);
    assert!(home.text(&["models"]).contains("~$3.00"));
}

#[test]
fn hermes_counts_what_a_sessions_row_holds_beyond_its_routes() {
    for case in ["hermes/two-days", "hermes/upgraded"] {
        let home = Sandbox::of_case(case);
        let amounts = || ["messages", "output"].map(|field| home.totals()[field].as_u64().unwrap());
        let [messages, output] = amounts();
        let grow = "api_call_count = api_call_count + 2, output_tokens = output_tokens + 70";
        change(&home, HERMES, &format!("UPDATE sessions SET {grow} WHERE rowid = 1"));
        assert_eq!(amounts(), [messages + 2, output + 70], "{case}");
    }
}

#[test]
fn a_hermes_session_that_gains_its_start_counts_once_beside_an_export_without_it() {
    let home = Sandbox::of_case("reported/hermes-one-id-in-two-profiles");
    let before = home.totals()["tokens"].take();
    let export = std::fs::read_to_string(fixture("stored/export-v2-hermes.jsonl")).unwrap();
    home.run_with(&["import", "-"], export).success();
    assert_eq!(home.totals()["tokens"], before);
}

#[test]
fn a_repair_neither_loses_nor_inflates_a_total() {
    for table in ["pages", "threads"] {
        let home = Sandbox::new();
        for (calls, output) in [(1, 1000), (2, 10_000)] {
            write_droid(&home, calls, output);
            home.totals();
        }
        change(&home, HISTORY, &format!("UPDATE {table} SET checksum = ~checksum"));
        home.text(&["doctor"]);
        let report = home.json(&["models"]);
        assert_eq!([&report["totals"]["output"], &report["history_error"]], [&json!(10_000), &Value::Null], "{table}");
    }
}

#[test]
fn forgotten_shares_do_not_come_back_when_their_total_grows() {
    let home = Sandbox::new();
    write_droid(&home, 2, 10_000);
    home.text(&["forget", "--yes"]);
    write_droid(&home, 3, 10_007);
    assert_eq!(days(&home), json!({"2026-10-03": 7}));
}

#[test]
fn hermes_turns_through_codex_leave_a_history_or_import_that_had_counted_them() {
    let route = "UPDATE session_model_usage SET billing_provider = 'openai-codex'";
    let in_codex = "UPDATE messages SET tool_calls = replace(tool_calls, '\"call_', '\"codex_');
        UPDATE sessions SET title = 'Read again ' || id";
    let [upgraded, fresh] = [(); 2].map(|()| Sandbox::of_case("hermes/two-days"));
    change(&upgraded, HERMES, route);
    let old_export = upgraded.text(&["export"]);
    assert_eq!(upgraded.totals()["messages"], 5);
    change(&upgraded, HERMES, in_codex);
    change(&fresh, HERMES, &format!("{route}; {in_codex}"));
    fresh.run_with(&["import", "-"], old_export).assert_ends(0, "0 new");
    assert_eq!([&upgraded.totals()["messages"], &fresh.totals()["messages"]], [3, 3]);
}
