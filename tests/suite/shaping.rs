//! The flags that shape a report, and the formats that it comes in.

use serde_json::{Value, json};
use tallytop::cli::flags::Flags;
use tallytop::report::{self, Destination, Format, Options, Report};
use tallytop::tally::query::filter::Filter;

use crate::reports::{assert_adds_up, home_across_a_clock_change};
use crate::support::{CONFIG, Reply, Running, Sandbox, assert_has, column, log_of, reply, rows, title};

const ADDED: [&str; 4] = ["previous_cost_usd", "previous_tokens", "cost_as_usd", "cost"];

fn assert_all_adds_up(parts: &[Value], whole: &Value, about: &str) {
    assert_adds_up(parts, whole, about);
    for field in ADDED {
        let sum: f64 = parts.iter().map(|part| part[field].as_f64().unwrap()).sum();
        assert!((sum - whole[field].as_f64().unwrap()).abs() < 1e-9, "{about}: {field}");
    }
}

#[test]
fn rows_and_parts_add_up_under_every_flag_across_a_clock_change() {
    let home = home_across_a_clock_change();
    home.write(CONFIG, "currency = { code = 'EUR', per_dollar = 0.923457 }");
    let run = |args: &str| home.json(&format!("{args} -z America/New_York").split(' ').collect::<Vec<_>>());
    let before = run("models -s 2026-10-31 -u 2026-11-01")["totals"].take();
    assert_eq!(before["messages"], 48 + 50);
    for (command, by, list) in [
        ("sessions", "day", "days"),
        ("models", "project", "projects"),
        ("projects", "branch", "branches"),
        ("machines", "session", "by_session"),
        ("daily", "model", "models"),
        ("weekly", "day", "days"),
        ("monthly", "week", "weeks"),
    ] {
        let args = format!("{command} -s 2026-11-02 -u 2026-11-03 --compare --price-as claude-sonnet-4-5 --by {by}");
        let whole = run(&args);
        let previous = json!({"previous_cost_usd": before["cost_usd"], "previous_tokens": before["tokens"]});
        assert_has(&whole["totals"], &previous, command);
        for report in [whole, run(&format!("{args} --last 1 --sort tokens --reverse"))] {
            assert_all_adds_up(rows(&report), &report["totals"], command);
            rows(&report).iter().for_each(|row| assert_all_adds_up(row[list].as_array().unwrap(), row, command));
        }
    }
    let days = run("daily --compare");
    assert_eq!(column(&days, "messages"), json!([8, 48, 48, 50, 48, 38, 0]));
    assert!(rows(&days).windows(2).all(|pair| pair[1]["previous_tokens"] == pair[0]["tokens"]));
}

#[test]
fn rows_are_chosen_by_time_and_ordered_by_any_field() {
    let home = home_across_a_clock_change();
    let keys = |args: &str| column(&home.json(&args.split(' ').collect::<Vec<_>>()), "key");
    assert_eq!(keys("daily --last 2 --reverse"), json!(["2026-11-03", "2026-11-02"]));
    assert_eq!(keys("daily --last 2 --sort cost --reverse"), json!(["2026-11-02", "2026-11-03"]));
    assert_eq!(keys("sessions --last 2"), json!(["s4", "s3"]));
    assert_eq!(keys("sessions --sort first"), json!(["s0", "s1", "s2", "s3", "s4"]));
    assert_eq!(keys("models --sort name"), json!(["claude-haiku-5-5", "claude-opus-5-5"]));
    assert_eq!(keys("daily --last 0"), json!([]));
    let messages = home.json(&["messages", "--last", "3", "--sort", "cache_write"]);
    assert_eq!(column(&messages, "cache_write"), json!([239, 238, 237]));
    assert_eq!(messages["totals"]["messages"], 3);
}

#[test]
fn csv_keeps_the_columns_of_0_2_0_in_their_places() {
    const SUMS: &str = "messages,lines,input,output,cache_read,cache_write,tokens,first_line_output,every_line_tokens,\
        cost_usd,pricing,unpriced_messages";
    let home = Sandbox::new();
    home.write(CONFIG, "currency = { code = 'EUR', per_dollar = 0.92 }");
    for (command, own) in [
        ("sessions", "title,agent,machine,project,folder,top_model,active,log_gone,first_at,last_at"),
        ("daily", "sessions,first_at,last_at"),
        ("blocks", "resets_at,active,cost_per_hour_usd,projected_cost_usd,first_at,last_at"),
        (
            "messages",
            "time,session,agent,machine,project,branch,by,model,cache_write_1h,web_searches,unfinished,\
            approximate_time,why,otherwise_usd",
        ),
    ] {
        let header = home.text(&[command, "--csv"]);
        assert!(header.starts_with(&format!("key,{SUMS},{own},snapshot_at,since,until,timezone,")), "{header}");
    }
}

#[test]
fn names_stay_text_in_markdown_and_csv() {
    let home = Sandbox::new();
    let name = r#"=a|b <img> [c](http://d) *e* `f` \ "g", $x$"#;
    home.append(log_of("a"), title("a", name));
    home.log([reply("a", 1)]);
    home.write(CONFIG, "[projects]\n\"@<b>\\u001b[2J\" = ['shop']");
    let table = home.text(&["sessions", "--markdown", "--project", "@<b>\u{fffd}[2J"]);
    assert!(table.contains(r#"| =a\|b \<img\> \[c\](http\://d) \*e\* \`f\` \\ "g", \$x\$ |"#), "{table}");
    assert!(!table.contains("<b>") && !table.contains('\x1b'), "{table}");

    let csv = home.text(&["sessions", "--csv"]);
    let row = csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap();
    assert_eq!([&row[13], &row[16]], [&format!("'{name}"), "'@<b>\u{fffd}[2J"]);
}

#[test]
fn unlogged_usage_stands_beside_the_totals() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    assert_has(&home.totals(), &json!({"unlogged_tokens": null, "unlogged_usd": null}), "nothing is known");
    assert!(!home.text(&["daily"]).contains("unlogged"));

    let usage = json!({
        "claude-opus-5-5": {"inputTokens": 100, "outputTokens": 100},
        "claude-haiku-4-5": {"inputTokens": 220_000, "outputTokens": 0},
    });
    let own_total =
        json!({"type": "cost-state", "sessionId": "a", "totalCostUSD": 9, "startTime": 1, "modelUsage": usage});
    home.append(log_of("a"), format!("{own_total}\n"));
    for command in ["models", "sessions", "daily", "messages", "audit"] {
        let expected = json!({"tokens": 200, "cost_usd": 0.0024, "unlogged_tokens": 220_000, "unlogged_usd": 0.22});
        assert_has(&home.json(&[command])["totals"], &expected, command);
    }
    let expected = json!({"key": "claude-haiku-4-5", "messages": 0, "unlogged_usd": 0.22});
    assert_has(&rows(&home.json(&["models"]))[1], &expected, "a model without messages");
    assert!(home.text(&["daily"]).contains("\n+$0.22 unlogged"));
}

#[test]
fn output_that_is_not_final_is_marked_and_the_audit_leads_with_its_findings() {
    let home = Sandbox::new();
    home.log([Reply { output: 20, ..reply("a", 1) }, reply("a", 1), Reply { model: "big-pickle", ..reply("a", 2) }]);
    assert!(!home.text(&["daily"]).contains('≥'));
    home.log([
        Reply { model: "claude-haiku-4-5", output: 4, ..reply("a", 3) }.with(json!({"message": {"stop_reason": null}}))
    ]);
    assert_eq!(home.text(&["daily"]).matches(" ≥204 ").count(), 2, "in the row and in the totals");

    let audit = home.text(&["audit"]);
    assert!(audit.lines().nth(3).unwrap().contains("would miss 39% of the output"), "{audit}");
    assert!(audit.contains("2 other models") && !audit.contains("big-pickle"), "{audit}");
}

#[test]
fn the_costliest_messages_keep_their_session_and_cause_at_80_columns() {
    let home = Sandbox::new();
    home.append(log_of("a"), title("a", "Fix the rounding of invoices in all currencies"));
    home.log([Reply { output: 50_000, ..reply("a", 1) }]);
    let snapshot = Running::new(&home.settings(Flags::default())).look();
    let format = Format::Table(Destination::Terminal { width: 80 });
    let report = Report { snapshot: &snapshot, filter: &Filter::default(), format, options: &Options::default() };
    let mut out = Vec::new();
    report::messages::write(report, Some(1), &mut out).unwrap();
    let table = String::from_utf8(out).unwrap();
    assert!(table.contains("Fix the") && table.contains("long output"), "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= 80), "{table}");
}
