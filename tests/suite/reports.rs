//! The command line.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tallytop::model::calendar::{HOUR_MS, MINUTE_MS, Timestamp};

use crate::support::{CONFIG, Ran, Reply, Sandbox, assert_has, at, column, log_of, reply, rows};

const REPORTS: [&[&str]; 12] = [
    &["sessions"],
    &["models"],
    &["projects"],
    &["projects", "--by-branch"],
    &["agents"],
    &["machines"],
    &["daily"],
    &["weekly"],
    &["monthly"],
    &["messages"],
    &["blocks"],
    &["audit"],
];
const SUMMED: [&str; 10] = [
    "messages",
    "lines",
    "input",
    "output",
    "cache_read",
    "cache_write",
    "tokens",
    "first_line_output",
    "every_line_tokens",
    "cost_usd",
];

pub fn assert_adds_up(parts: &[Value], whole: &Value, about: &str) {
    for field in SUMMED {
        let sum: f64 = parts.iter().map(|part| part[field].as_f64().unwrap()).sum();
        assert!((sum - whole[field].as_f64().unwrap()).abs() < 1e-9, "{about}: {field}");
    }
}

/// A reply every half hour around the 25-hour day on which New York's summer time ends.
pub fn home_across_a_clock_change() -> Sandbox {
    let home = Sandbox::new();
    for id in 0..240 {
        let (session, model) = (format!("s{}", id % 5), ["claude-opus-5-5", "claude-haiku-5-5"][id as usize % 2]);
        let one = Reply {
            at: at("2026-10-30T00:00:00Z").plus(id as i64 * 30 * MINUTE_MS),
            model,
            read: id * 997,
            write: id,
            ..reply(&session, id)
        };
        let one = one.with(json!({"cwd": format!("/p{}", id % 5 % 2), "gitBranch": format!("b{}", id % 3)}));
        home.log([Reply { output: 2, ..one.clone() }, one]);
    }
    home
}

#[test]
fn every_report_adds_up_and_all_agree_across_a_clock_change() {
    let home = home_across_a_clock_change();
    let zone = ["--timezone", "America/New_York"];
    for filters in [
        &[][..],
        &["-s", "2026-11-01", "-u", "20261101"],
        &["--project", "p1", "--model", "haiku"],
        &["--session", "s2"],
    ] {
        let expected = home.json(&[&["models"], &zone[..], filters].concat())["totals"].take();
        for command in REPORTS {
            let split: &[&str] =
                if matches!(command, ["messages" | "audit" | "models"]) { &[] } else { &["--breakdown"] };
            let (args, about) = ([command, &zone, split, filters].concat(), format!("{command:?} {filters:?}"));
            let report = home.json(&args);
            assert_adds_up(rows(&report), &report["totals"], &about);
            rows(&report)
                .iter()
                .filter_map(|row| Some((row["models"].as_array()?, row)))
                .for_each(|(parts, row)| assert_adds_up(parts, row, &about));
            // A block belongs whole to the day on which it starts.
            if command != ["blocks"] || !filters.contains(&"-s") {
                assert_eq!(report["totals"], expected, "{about}");
            }
            let csv = home.text(&[&args[..], &["--csv"]].concat());
            let mut reader = csv::Reader::from_reader(csv.as_bytes());
            let tokens = reader.headers().unwrap().iter().position(|name| name == "tokens").unwrap();
            assert_eq!(
                reader.records().map(|record| record.unwrap()[tokens].parse::<u64>().unwrap()).sum::<u64>(),
                report["totals"]["tokens"],
                "{about}"
            );
        }
    }
    assert_eq!(column(&home.json(&["daily", "-z", "America/New_York"]), "messages"), json!([8, 48, 48, 50, 48, 38]));
}

#[test]
fn every_report_states_its_window_and_moment() {
    let home = home_across_a_clock_change();
    for command in REPORTS {
        let args = [command, &["--since", "2026-11"]].concat();
        let report = home.json(&args);
        assert_has(
            &report,
            &json!({"since": "2026-11-01", "until": null, "timezone": "UTC", "skipped_lines": 0}),
            command[0],
        );
        assert!(Timestamp::parse(report["snapshot_at"].as_str().unwrap()).is_some());
        assert!(home.text(&args).contains(" · since 2026-11-01 · UTC · as of 20"));
        assert!(
            Sandbox::new()
                .text(&[command, &["--csv"]].concat())
                .contains(",snapshot_at,since,until,timezone,unlogged_tokens,")
        );
    }
}

#[test]
fn mistakes_get_a_message_that_shows_a_right_way() {
    let home = home_across_a_clock_change();
    for (args, code, saying) in [
        (&["daily", "--since", "01/02/2026"][..], 2, "2026-10-01"),
        (&["daily", "-s", "2026-11-02", "-u", "2026-11-01"], 2, "--since 2026-11-01 --until 2026-11-02"),
        (&["daily", "-z", "Berlin"], 2, "Europe/Berlin"),
        (&["daily", "--agent", "claud"], 2, "claude"),
        (&["daily", "--project", "p7"], 0, "try one of: p0, p1"),
        (&["daily", "--model", "sonnet"], 0, "claude-opus-5-5"),
        (&["daily", "--dir", "nowhere"], 2, "nowhere does not exist"),
        (&["daily", "--json", "--csv"], 2, "cannot be used with"),
        (&["models", "--compare"], 2, "--since this-week"),
        (&["blocks", "--compare", "-s", "7d"], 2, "--compare has no meaning"),
        (&["messages", "--by", "project"], 2, "daily --by project"),
        (&["sessions", "--by", "project"], 2, "each session has only one project"),
        (&["status", "--markdown"], 2, "--markdown has no meaning"),
        (&["daily", "--sort", "price"], 2, "cost_usd"),
        (&["daily", "--price-as", "nova-9"], 2, "no price is known"),
        (&["daily", "--order", "desc"], 2, "use --reverse"),
        (&["daily", "-i"], 2, "--by project"),
        (&["daily", "--mode=auto"], 2, "a flag of ccusage"),
        (&["codex", "daily"], 2, "--agent codex"),
        (&["prices", "nova-9"], 2, "claude-opus-5-5"),
        (&["import", "--demo", "-"], 2, "stay out of"),
        (&["import", "--since", "7d", "-"], 2, "takes the whole file"),
    ] {
        home.run(args).assert_ends(code, saying);
    }
    for mistake in [
        "histroy = false",
        "history = 'no'",
        "timezone = 'Berlin'",
        "routes = { x = 'cheap' }",
        "subscriptions = { cursor = 20 }",
        "subscriptions = { claude = '200' }",
        "subscriptions = { claude = { usd = 200, renews = 32 } }",
        "subscriptions = { claude = { usd = 200, renew = 17 } }",
        "currency = { code = '#(x)', per_dollar = 1 }",
        "currency = { code = 'EUR', per_dollar = 0 }",
        "currency = { code = 'EUR' }",
        "projects = { a = ['/x/*'], b = ['/x/*'] }",
        "projects = { a = ['$HOME/x'] }",
        r#"projects = { a = ["C:\new"] }"#,
    ] {
        home.write(CONFIG, format!("mouse = true\n\n{mistake}\n"));
        home.run(&["daily"]).assert_ends(1, "line 3");
    }
}

#[test]
fn without_a_terminal_it_prints_sessions_and_a_closed_pipe_is_quiet() {
    let home = home_across_a_clock_change();
    assert!(home.text(&[]).starts_with("Sessions · all time"));
    for args in
        [&["messages"][..], &["messages", "--csv"], &["messages", "--json"], &["export"], &["completions", "zsh"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::from(home.command(args).stdout(writer).output().unwrap());
        assert_eq!((ran.code, &*ran.err), (Some(0), ""), "{args:?}");
    }
    Sandbox::new().run(&[]).assert_ends(0, "--demo");
}

#[test]
fn the_audit_counts_three_ways() {
    let home = Sandbox::new();
    let line = |output| Reply { output, read: 1000, ..reply("a", 1) };
    home.log([line(3), line(3), line(900), reply("a", 2), Reply { model: "big-pickle", ..reply("a", 3) }]);
    home.log([Reply { output: 4, model: "nova-9", ..reply("a", 4) }.with(json!({"message": {"stop_reason": null}}))]);
    let audit = home.json(&["audit"]);
    assert_has(
        &audit["counted"]["every_line"],
        &json!({"input": 600, "output": 1110, "cache_read": 3000, "cost_usd": 0.02232}),
        "every",
    );
    assert_has(&audit["counted"]["first_line"], &json!({"input": 400, "output": 207, "cost_usd": 0.00306}), "first");
    assert_has(&audit["counted"]["once"], &json!({"input": 400, "output": 1104, "cost_usd": 0.021}), "once");
    assert_has(
        &audit["rows"][0],
        &json!({"key": "claude-opus-5-5", "missed_output": 897, "missed_share": 0.897, "missed_cost_usd": 0.01794}),
        "worst",
    );
    assert_has(
        &audit,
        &json!({"unfinished_messages": 1, "free": {"messages": 1, "tokens": 200}, "unpriced": {"messages": 1, "tokens": 104}}),
        "unseen",
    );
}

#[test]
fn a_fork_is_not_charged_with_the_total_that_it_inherits() {
    let home = Sandbox::new();
    let own_total = |session: &str, input: u64, output: u64| {
        let line = json!({"type": "cost-state", "sessionId": session, "totalCostUSD": 9, "startTime": 1, "modelUsage": {"claude-opus-5-5": {"inputTokens": input, "outputTokens": output}}});
        home.append(log_of(session), format!("{line}\n"));
    };
    home.log([reply("a", 1)]);
    own_total("a", 150, 100);
    home.log([reply("fork", 1).with(json!({"requestSessionId": "a"})), reply("fork", 2)]);
    own_total("fork", 250, 210);
    home.log([reply("a", 3)]);
    let audit = home.json(&["audit"]);
    assert_has(
        &audit["unlogged"],
        &json!({"sessions": 2, "tokens": 60, "cost_usd": 0.0004}),
        "50 in the parent and 10 in the fork",
    );
    assert_eq!(audit["totals"]["tokens"], 600);
}

#[test]
fn blocks_last_five_hours_and_hold_only_claudes_paid_usage() {
    let (home, start) = (Sandbox::new(), at("2026-10-20T09:00:00Z"));
    let after = |id, millis| Reply { at: start.plus(millis), ..reply("a", id) };
    home.log([after(1, 9 * MINUTE_MS), after(2, 5 * HOUR_MS), after(3, 5 * HOUR_MS + 1), after(4, 20 * HOUR_MS + 1)]);
    home.log(
        ["big-pickle", "glm-5.3", "claude-opus-5-5:free"]
            .into_iter()
            .zip(5..)
            .map(|(model, id)| Reply { model, ..after(id, -HOUR_MS) }),
    );
    let report = home.json(&["blocks"]);
    assert_eq!(column(&report, "key"), json!(["2026-10-20T09:00:00Z", "2026-10-20T14:00:00Z", "2026-10-21T05:00:00Z"]));
    assert_eq!(column(&report, "messages"), json!([2, 1, 1]));

    home.log(
        [10, 40].map(|minutes| Reply { at: Timestamp::now().plus(-minutes * MINUTE_MS), ..reply("a", minutes as u64) }),
    );
    let open = home.json(&["blocks", "--active"]);
    assert_has(&open["rows"][0], &json!({"active": true, "cost_usd": 0.0048}), "the open block");
    assert!((open["rows"][0]["cost_per_hour_usd"].as_f64().unwrap() - 0.0096).abs() < 1e-5);
    assert!(open["rows"][0]["projected_cost_usd"].as_f64().unwrap() > 0.03);
}

#[test]
fn monthly_sets_the_value_beside_the_fee() {
    let home = Sandbox::new();
    home.log([Reply { output: 2_000_000, input: 0, ..reply("a", 1) }]);
    home.write(CONFIG, "[subscriptions]\nclaude = 20");
    assert!(home.text(&["monthly"]).contains("$40.00 for $20.00 (2.0×)"));
    assert_has(
        &home.json(&["monthly"])["rows"][0],
        &json!({"subscription_usd": 20.0, "subscription_value_usd": 40.0}),
        "October",
    );
}

#[test]
fn status_lines_show_only_percentages_that_they_were_given() {
    let home = Sandbox::new();
    home.log([Reply { at: Timestamp::now(), output: 100_000, input: 0, ..reply("a", 1) }.midway()]);
    let mut hook = json!({"session_id": "a", "model": {"display_name": "Opus 5.5"}});
    let line = home.run_with(&["statusline"], hook.to_string()).success();
    assert!(
        line.starts_with("Opus 5.5 · session $2.00 · today $")
            && line.contains("$120.00/h · block $2.00 (4h")
            && !line.contains('%'),
        "{line}"
    );
    assert!(!home.text(&["status"]).contains('%'));

    let seconds = Timestamp::now().millis() / 1000;
    hook["rate_limits"] = json!({"five_hour": {"used_percentage": 23.5, "resets_at": seconds - 1}, "seven_day": {"used_percentage": 41, "resets_at": seconds + 9999}});
    assert!(home.run_with(&["statusline"], hook.to_string()).success().ends_with(" · 5h 23.5% · week 41%\n"));
    let status = home.text(&["status", "--format", "{limits}"]);
    assert!(
        status.starts_with("claude week 41% (") && !status.contains("23.5"),
        "a window that has reset is left out: {status}"
    );
}

#[test]
fn unpriced_usage_is_never_zero_dollars_in_a_rate_a_projection_or_a_comparison() {
    let home = Sandbox::new();
    let ago = |minutes: i64, model| Reply {
        at: Timestamp::now().plus(-minutes * MINUTE_MS),
        model,
        ..reply("a", minutes as u64).midway()
    };
    home.log([ago(9, "claude-opus-9"), ago(1, "claude-opus-9")]);
    home.write(CONFIG, "[subscriptions]\nclaude = 200");
    home.write("bill.csv", "date,cost_usd\n2020-01-01,0\n2200-01-01,0");
    let reconcile = ["reconcile", &home.arg("bill.csv")];
    let status = || home.text(&["status", "--format", "{today} {rate} {block}"]);
    assert_eq!(status(), "? ?/h ?\n");
    assert!(!home.text(&["blocks"]).contains("heading") && home.text(&["monthly"]).contains("? for $200.00\n"));
    assert_has(
        &home.json(&["blocks"])["rows"][0],
        &json!({"cost_per_hour_usd": null, "projected_cost_usd": null}),
        "block",
    );
    assert_eq!(home.json(&["monthly"])["rows"][0]["subscription_value_usd"], Value::Null);
    assert_eq!(home.json(&reconcile)["totals"]["difference_usd"], Value::Null);

    home.log([Reply { input: 0, output: 100_000, ..ago(2, "claude-opus-5-5") }]);
    assert!(status().contains(" ≥$") && status().contains("/h ≥$2.00"), "{}", status());
    assert!(home.text(&["blocks"]).contains("heading for ≥$") && home.text(&reconcile).contains("≤-$2.00"));
}

#[test]
fn the_block_in_the_status_line_follows_the_filters() {
    let home = Sandbox::new();
    let now = |session, id| Reply { at: Timestamp::now(), input: 0, output: 100_000, ..reply(session, id) };
    home.log([now("a", 1), now("b", 2).with(json!({"cwd": "/home/dev/blog"}))]);
    assert!(home.text(&["status"]).contains("block $4.00"));
    assert!(home.text(&["status", "--project", "blog"]).contains("block $2.00"));
    assert!(!home.text(&["status", "--agent", "codex"]).contains("block"));
}

#[test]
fn the_columns_of_a_breakdown_in_csv_add_up() {
    let home = Sandbox::new();
    home.log([reply("a", 1), Reply { model: "claude-haiku-4-5", ..reply("b", 2) }]);
    home.write(CONFIG, "[subscriptions]\nclaude = 200");
    let text = home.text(&["monthly", "-b", "--csv"]);
    let lines: Vec<BTreeMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().flatten().collect();
    let cells = |name: &str| lines.iter().map(|line| &*line[name]).collect::<Vec<_>>();
    assert_eq!([cells("sessions"), cells("subscription_usd")], [["1", "1"], ["200.000000", ""]]);
    assert_eq!(cells("first_at"), cells("last_at"));
}

#[test]
fn old_sessions_that_are_added_up_ahead_give_the_same_rows() {
    let home = Sandbox::new();
    let old = |id: u64| {
        let model = ["claude-opus-5-5", "claude-haiku-4-5", "qwen3:free", "nova-9", "claude-opus-5-5"][id as usize % 5];
        let at = at("2026-01-25T12:00:00Z").plus((id / 6 * 5 + id % 2) as i64 * 24 * 60 * MINUTE_MS);
        Reply { at, model, ..reply(&format!("s{}", id / 2), id) }
            .with(json!({"cwd": format!("/home/dev/p{}", id / 2 % 2)}))
    };
    home.log((0..60).map(old));
    let reports: [&[&str]; 7] = [
        &["monthly", "--by", "week"],
        &["weekly", "--by", "project"],
        &["monthly", "--breakdown"],
        &["models"],
        &["projects", "--by-branch"],
        &["monthly", "--model", "haiku"],
        &["monthly", "--project", "p1", "--since", "2026-02-10"],
    ];
    for (report, id) in reports.into_iter().zip(60..) {
        // Each time, an old session has changed since history was last read.
        home.log([Reply { session: "s3".into(), ..old(id) }]);
        let added_up = home.json(report);
        assert_eq!(added_up["rows"], home.json(&[report, &["--session", "s"]].concat())["rows"], "{report:?}");
    }
}
