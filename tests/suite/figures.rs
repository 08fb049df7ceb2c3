//! One question has one answer, however it is asked.

use serde_json::{Value, json};
use tallytop::cli::flags::Flags;

use crate::agreement::mixed_home;
use crate::support::{CONFIG, Reply, Sandbox, assert_has, at, column, files, log_of, reply, rows};

/// A call that costs so many dollars.
fn spent(session: &str, id: u64, dollars: u64, time: &str) -> Reply {
    Reply { at: at(time), input: 0, output: dollars * 50_000, ..reply(session, id) }
}

fn ask(home: &Sandbox, session: &str, text: &str) {
    let line = json!({"type": "user", "sessionId": session, "timestamp": "2026-10-20T11:00:00Z", "message": {"role": "user", "content": text}});
    home.append(log_of(session), format!("{line}\n"));
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn cost(home: &Sandbox, line: &str) -> Value {
    home.json(&words(line))["totals"]["cost_usd"].take()
}

#[test]
fn the_two_sides_of_a_moment_add_up_to_the_whole_in_every_report() {
    let home = mixed_home();
    let calls = home.json(&["messages"]);
    // The second is the very time of a call, which belongs to the later side.
    for moment in ["2026-10-26T14:00:00Z", rows(&calls)[20]["time"].as_str().unwrap()] {
        let tokens = |row: &Value| row["tokens"].as_u64().unwrap();
        let is_before = |row: &&Value| at(row["time"].as_str().unwrap()) < at(moment);
        let before: u64 = rows(&calls).iter().filter(is_before).map(tokens).sum();
        for report in ["monthly", "sessions", "messages", "prompts", "profile"] {
            let side = |flag| tokens(&home.json(&[report, flag, moment, "-z", "Asia/Tokyo"])["totals"]);
            assert_eq!([side("--until"), side("--since")], [before, tokens(&calls["totals"]) - before], "{report}");
        }
    }
    home.run(&words("daily -s 14:30 -u 14:30")).assert_ends(2, "no time between");
    home.run(&words("daily -s 14:30 -u 9:00")).assert_ends(2, "is after");
}

#[test]
fn a_time_of_day_meets_as_long_a_time_before_it_but_days_meet_the_same_hours() {
    let home = Sandbox::new();
    let calls = [(1, "19T09"), (2, "19T15"), (4, "20T09"), (8, "20T12"), (16, "20T15"), (32, "20T18")];
    home.log(calls.map(|(dollars, time)| spent("a", dollars, dollars, &format!("2026-10-{time}:00:00Z"))));
    let compared = |report| home.json(&words(&format!("{report} -s 2026-10-20T14:00 -u 2026-10-20T17:00 --compare")));
    let models = compared("models");
    assert_has(&models["totals"], &json!({"cost_usd": 16.0, "previous_cost_usd": 8.0}), "models");
    assert_has(&models, &json!({"since": "2026-10-20T14:00:00Z", "previous_since": "2026-10-20T11:00:00Z"}), "dates");
    assert_has(&compared("daily")["totals"], &json!({"cost_usd": 16.0, "previous_cost_usd": 2.0}), "daily");
}

#[test]
fn a_day_meets_one_day_even_where_the_month_before_is_longer() {
    let home = Sandbox::new();
    let day = |id: u64| Reply {
        at: at("2026-01-01T12:00:00Z").plus(id as i64 * 86_400_000),
        ..spent("a", id, 1, "2026-01-01T12:00:00Z")
    };
    home.log((0..59).map(day));
    let report = home.json(&words("daily -s 2026-02 -u 2026-02 --compare"));
    assert_eq!(column(&report, "previous_cost_usd"), json!(vec![1.0; 31]));
    assert_has(&report["totals"], &json!({"cost_usd": 28.0, "previous_cost_usd": 31.0}), "totals");
    for dates in ["-s 0000-01-01", "-s 0000-01-01T00:30", "-s 9999-12-31", "-s 0000-01 -u 9999-12"] {
        assert_eq!(cost(&home, &format!("projects --compare {dates}")) == 59.0, !dates.starts_with("-s 9"), "{dates}");
    }
}

#[test]
fn a_model_is_found_in_all_its_spellings_and_a_name_means_its_newest() {
    let home = Sandbox::new();
    let models = ["claude-haiku-4-5-20251001", "claude-haiku-4-5", "claude-opus-5-5"].into_iter().zip(1..);
    home.log(models.map(|(model, id)| Reply { model, ..reply("a", id) }));
    for name in ["claude-haiku-4-5", "claude-haiku-4.5", "claude-haiku-4-5-20251001", "Claude Haiku 4.5", "haiku"] {
        assert_eq!(home.json(&["daily", "--model", name])["totals"]["messages"], 2, "{name}");
    }
    let chosen = |name| home.json(&["models", "--price-as", name])["price_as"].take();
    assert_eq!([chosen("sonnet"), chosen("Opus")], ["claude-sonnet-5-6", "claude-opus-5-6"]);
    assert_eq!(chosen("claude-sonnet-4-5"), "claude-sonnet-4-5");
    assert!(home.text(&words("models --price-as sonnet")).contains("rates of claude-sonnet-5-6"));
}

#[test]
fn a_source_without_a_price_is_unknown_and_not_zero() {
    let home = Sandbox::new();
    let fetches = json!({"message": {"content": [{"type": "tool_use", "id": "t", "name": "WebFetch"}]}});
    let unpriced = |id, read| Reply { model: "nova-9", read, ..reply("b", id) };
    home.log([reply("a", 1), unpriced(2, 0).with(fetches), unpriced(3, 900)]);
    let report = home.json(&["profile"]);
    let source = |key| rows(&report).iter().find(|row| row["key"] == key).unwrap();
    // Of its 800 tokens, the last 100 lie beyond the 900 that were cached.
    assert_has(source("tool:WebFetch"), &json!({"cost_usd": null, "tokens": 800, "cache_hit_rate": 0.875}), "tool");
    assert_has(source("output"), &json!({"cost_usd": 0.002, "cache_hit_rate": null}), "output");
}

#[test]
fn prompts_reach_a_pipe_only_when_asked_for_and_are_then_sorted_by() {
    let home = Sandbox::new();
    for (session, text) in [("a", "secret b"), ("b", "secret a"), ("c", "secret c")] {
        ask(&home, session, text);
        home.log([reply(session, session.as_bytes()[0].into())]);
    }
    for report in
        ["", "daily --by session", "messages", "prompts --last 5", "prompts --session a", "sessions --markdown"]
    {
        assert!(!home.text(&words(report)).contains("secret"), "{report}");
        assert!(home.text(&words(&format!("{report} --text"))).contains("secret"), "{report}");
    }
    assert_eq!(column(&home.json(&words("sessions --text --sort title")), "key"), json!(["b", "a", "c"]));
}

#[test]
fn why_a_call_was_expensive_is_the_same_in_every_zone_and_in_the_profile() {
    let home = Sandbox::new();
    let hourly = json!({"message": {"usage": {"cache_creation": {"ephemeral_1h_input_tokens": 100_000}}}});
    home.log([
        Reply { at: at("2026-10-05T23:50:00Z"), write: 100_000, ..reply("a", 1) }.with(hourly.clone()),
        Reply { at: at("2026-10-06T00:05:00Z"), read: 100_000, ..reply("a", 2) },
        Reply { at: at("2026-10-06T00:25:00Z"), write: 100_000, ..reply("a", 3) }.with(hourly),
    ]);
    assert_eq!(home.json(&["profile"])["causes"][0]["key"], "cache_lost");
    for zone in ["UTC", "Asia/Tokyo"] {
        assert_eq!(rows(&home.json(&["messages", "-z", zone]))[2]["why"], "cache lost, no reason logged", "{zone}");
    }
}

#[test]
fn an_invoice_has_only_the_columns_that_were_asked_for() {
    let home = Sandbox::new();
    home.log([spent("a", 1, 10, "2026-10-05T10:00:00Z"), Reply { input: 100, read: 300, ..reply("a", 2) }]);
    home.write(CONFIG, "currency = { code = 'EUR', per_dollar = 0.5 }");
    let csv = |columns| home.text(&["daily", "-u", "2026-10-05", "--csv", "--columns", columns]);
    assert_eq!(csv("day,cost"), "key,cost\n2026-10-05,5.000000\n");
    assert_eq!(csv("Cost-USD, date"), "cost_usd,key\n10.000000,2026-10-05\n");
    assert_eq!(home.json(&["daily"])["totals"]["cache_hit_rate"], 0.75);
    let unknown = home.run(&words("daily --columns day,price"));
    unknown.assert_ends(2, "no field \"price\"; try one of: key, messages");
    assert_eq!(unknown.out, "");
    assert_has(&home.json(&words("status -u 2026-10-05")), &json!({"cost": 5.0, "currency": "EUR"}), "status");
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    let home = Sandbox::new();
    for line in [
        "messages -b",
        "audit -b",
        "status -b",
        "models -b",
        "profile --by-server -b",
        "daily --text",
        "messages --csv --text",
        "daily --json --columns key",
        "doctor --columns key",
        "completions bash --since today",
        "prices opus --project shop",
        "status --json --color",
    ] {
        home.run(&words(line)).assert_ends(2, "--");
    }
    home.log([reply("a", 1)]);
    assert_eq!(rows(&home.json(&["profile", "-b"])), rows(&home.json(&words("profile --by model"))));
}

#[test]
fn each_session_is_shown_by_a_start_of_its_id_that_selects_it_alone() {
    let home = Sandbox::new();
    let ids = ["20261005_101500_aa", "20261005_101507_bb", "20261005_101507_bc", "20261006_090000_dd"];
    home.log(ids.iter().zip(1..).map(|(session, id)| reply(session, id)));
    let table = home.text(&words("sessions --reverse --columns id"));
    let shown: Vec<&str> = table.lines().filter(|line| line.starts_with("2026")).collect();
    assert_eq!(shown, ["20261005_101500", "20261005_101507_bb", "20261005_101507_bc", "20261006_0900"]);
}

#[test]
fn the_audit_does_not_call_another_agents_totals_claude_codes() {
    let has_own_totals = |home: &Sandbox| home.json(&["audit"])["unlogged"]["sessions"] != 0;
    let of_opencode = crate::support::cases().into_iter().filter(|(name, _)| name.starts_with("opencode/"));
    let home = of_opencode.map(|(name, _)| Sandbox::of_case(&name)).find(has_own_totals).unwrap();
    let audit = home.text(&["audit"]);
    assert!(audit.contains("own totals") && !audit.contains("Claude Code"), "{audit}");
}

#[test]
fn adding_up_old_sessions_ahead_changes_no_report() {
    let home = mixed_home();
    // They must be old on any day that this runs.
    for log in files(&home.home) {
        home.write(&log, std::fs::read_to_string(home.path(&log)).unwrap().replace("\"2026-1", "\"2025-1"));
    }
    let machine = home.settings(Flags::default()).machine;
    let by_machine = format!("projects --machine {machine}");
    for report in ["monthly --by project", "models --project p1", "weekly --model haiku -s 2025-10-27", &by_machine] {
        // A filter by session, even one that takes all, has each loaded by itself.
        let [ahead, singly] = ["", "--session s"].map(|more| home.json(&words(&format!("{report} {more}"))));
        assert!(!rows(&ahead).is_empty());
        assert_eq!((rows(&ahead), &ahead["totals"]), (rows(&singly), &singly["totals"]), "{report}");
    }
}

#[test]
fn the_modules_of_the_figures_build_on_each_other_one_way() {
    let tally = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tally");
    let order = ["snapshot", "query", "profile", "now"];
    for (place, module) in order.iter().enumerate() {
        let later = order[place + 1..].iter().map(|later| format!("crate::tally::{later}"));
        let outside = ["agents", "ingest", "meter", "present", "report"].map(|outside| format!("crate::{outside}"));
        for barred in later.chain(outside) {
            for file in files(&tally.join(module)) {
                let source = std::fs::read_to_string(tally.join(module).join(&file)).unwrap();
                assert!(!source.contains(&barred), "{module}/{} uses {barred}", file.display());
            }
        }
    }
}
