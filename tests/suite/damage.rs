//! Damaged and hostile logs lose nothing but their damaged parts, and say so.

use std::io::Write;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Reply, Sandbox, assert_has, at, cases, column, files, log_of, reply, title};

const OPENCODE: &str = ".local/share/opencode/opencode.db";

#[test]
fn a_damaged_line_loses_only_itself() {
    let (good, other) = (reply("a", 1).line(), reply("a", 2).line());
    let with_usage = |count: &str| other.replace("\"output_tokens\":100", &format!("\"output_tokens\":{count}"));
    let with_field = |value: &str| other.replacen('{', &format!("{{\"odd\":{value},"), 1);
    for (about, line, messages, skipped) in [
        ("torn", format!("{}\n", &other[..150]), 1, 1),
        ("torn before its usage", format!("{}\n", &other[..20]), 1, 1),
        ("torn and fused", format!("{}{other}", &good[..40]), 2, 1),
        ("fused", format!("{}{other}", good.trim()), 2, 0),
        ("not JSON", "usage\" \u{1}\n".into(), 1, 1),
        ("not an object", "[\"usage\"]\n".into(), 1, 1),
        ("negative", with_usage("-1"), 1, 1),
        ("textual", with_usage("\"7\""), 1, 1),
        ("near 2^64", with_usage("18446744073709551615"), 1, 1),
        ("above 2^64", with_usage("1e30"), 1, 1),
        ("written as a float", with_usage("100.0"), 2, 0),
        ("deeply nested", with_field(&("[".repeat(100_000) + &"]".repeat(100_000))), 2, 0),
        ("half an emoji", with_field("\"\\ud83d\""), 2, 0),
        ("half an emoji in its folder", other.replace("/shop", "/\\ud83d"), 2, 0),
        ("spaced", other.replace("\":", "\" : "), 2, 0),
        ("endless iterations", format!("{{\"message\":{{\"usage\":{}\n", "{\"iterations\":[".repeat(50_000)), 1, 1),
    ] {
        let home = Sandbox::new();
        home.write(log_of("a"), [&*good, &line, &good].concat());
        let report = home.json(&["models"]);
        assert_eq!([&report["totals"]["messages"], &report["skipped_lines"]], [messages, skipped], "{about}");
    }
}

#[test]
fn a_line_over_the_limit_is_skipped_once_even_while_it_grows() {
    let home = Sandbox::new();
    let long = |megabytes: usize| {
        reply("a", 2).line().replacen('{', &format!("{{\"text\":\"{}\",", "x".repeat(megabytes << 20)), 1)
    };
    home.append(log_of("a"), reply("a", 1).line() + &long(66)[..65 << 20]);
    assert_has(&home.json(&["models"]), &json!({"skipped_lines": 1}), "while it grows");
    home.append(log_of("a"), "rest\"}\n".to_owned() + &long(3) + &reply("a", 3).line());
    let report = home.json(&["models"]);
    assert_eq!([&report["totals"]["messages"], &report["skipped_lines"]], [3, 1]);
    assert!(home.text(&["doctor"]).contains("a.jsonl: 1 line (longer than 64 MiB)"));
}

#[test]
fn a_compressed_log_counts_around_a_huge_line_and_up_to_a_cut() {
    let home = Sandbox::new();
    let mut packer = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packer.write_all(reply("a", 1).line().as_bytes()).unwrap();
    (0..70).for_each(|_| packer.write_all(&vec![b'x'; 1 << 20]).unwrap());
    packer.write_all(format!("\n{}", reply("a", 2).line()).as_bytes()).unwrap();
    home.write(log_of("a") + ".zst", packer.finish().unwrap());
    let whole = zstd::encode_all(reply("b", 3).line().as_bytes(), 1).unwrap();
    home.write(log_of("b") + ".zst", [&whole, &whole[..20]].concat());
    let report = home.json(&["models"]);
    assert_eq!([&report["totals"]["messages"], &report["skipped_lines"], &report["unreadable_files"]], [3, 1, 1]);
}

#[test]
fn a_large_log_read_on_all_cores_gives_what_its_lines_say() {
    let home = Sandbox::new();
    let filler = format!("{{\"type\":\"user\",\"text\":\"{}\"}}\n", "y".repeat(9000));
    let lines = |id| Reply { output: 1, ..reply("a", id) }.line() + &filler + &reply("a", id).line() + "torn\n";
    home.write(log_of("a"), (0..4000).map(lines).collect::<String>());
    let report = home.json(&["models"]);
    assert_has(
        &report["totals"],
        &json!({"messages": 4000, "lines": 8000, "output": 400_000, "first_line_output": 4000}),
        "large",
    );
    assert_eq!(report["skipped_lines"], 4000);
}

#[test]
fn the_first_and_last_year_count_in_every_report() {
    let home = Sandbox::new();
    home.log([
        Reply { at: at("0000-01-01T00:00:00Z"), ..reply("a", 1) },
        Reply { at: at("9999-12-31T23:59:59.999Z"), ..reply("a", 2) },
    ]);
    for report in ["daily", "weekly", "monthly", "blocks", "sessions", "messages", "audit"] {
        for zone in ["-11:00", "+14:00"] {
            assert_eq!(home.json(&[report, "-z", zone])["totals"]["messages"], 2, "{report}");
            assert!(home.text(&[report, "-z", zone]).contains("all time"));
        }
    }
}

#[test]
fn a_broken_database_is_named_and_stops_no_other_log() {
    let home = Sandbox::of_case("opencode/routes");
    let whole = std::fs::read(home.path(OPENCODE)).unwrap();
    home.write(".local/share/opencode/opencode-half.db", &whole[..whole.len() / 8]);
    home.write(".copilot/session-store.db", "not a database at all");
    Connection::open(home.path(".openclaw/agents/a/agent/openclaw-agent.sqlite"))
        .unwrap()
        .execute("CREATE TABLE future (x)", [])
        .unwrap();
    let report = home.json(&["models"]);
    assert_eq!([&report["totals"]["messages"], &report["unreadable_files"]], [15, 3]);
    let doctor = home.text(&["doctor"]);
    for reason in [
        "opencode-half.db: database disk image is malformed",
        "session-store.db: file is not a database",
        "unknown schema",
    ] {
        assert!(doctor.contains(reason), "{reason} in {doctor}");
    }
}

#[test]
fn a_locked_database_is_read_once_it_is_free() {
    let home = Sandbox::of_case("opencode/routes");
    let owner = Connection::open(home.path(OPENCODE)).unwrap();
    owner.execute_batch("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE; UPDATE session SET title = 'x'").unwrap();
    assert!(home.text(&["doctor"]).contains("database is locked"));
    owner.execute_batch("COMMIT").unwrap();
    assert_eq!(home.totals()["messages"], 15);
}

/// A copy of a running agent's files is what tallytop sees through a mount that locks do not cross.
#[test]
fn an_index_that_no_lock_protects_is_read_and_never_written() {
    let (owner_home, home) = (Sandbox::of_case("opencode/routes"), Sandbox::new());
    let owner = Connection::open(owner_home.path(OPENCODE)).unwrap();
    owner.execute_batch("PRAGMA journal_mode = WAL; UPDATE session SET title = 'Only in the WAL'").unwrap();
    let names = ["", "-wal", "-shm"].map(|ending| format!("{OPENCODE}{ending}"));
    names.iter().for_each(|name| home.write(name, std::fs::read(owner_home.path(name)).unwrap()));
    let state = || {
        let paths = names.each_ref().map(|name| home.path(name));
        paths.map(|path| (std::fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap()))
    };
    let before = state();
    assert!(home.text(&["sessions"]).contains("Only in the WAL"));
    assert!(state() == before);
}

#[test]
#[cfg(unix)]
fn a_named_pipe_among_the_logs_is_not_opened() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    assert!(std::process::Command::new("mkfifo").arg(home.path(log_of("pipe"))).status().unwrap().success());
    for report in [home.json(&["models"]), home.json(&["models", "--dir", &home.arg(".claude")])] {
        assert_eq!([&report["totals"]["messages"], &report["unreadable_files"]], [1, 1]);
    }
}

#[test]
fn text_from_logs_stays_text() {
    let (home, evil) = (Sandbox::new(), "=cmd()\u{1b}[2J\u{9b}\u{202e}\u{7}\n#(x)");
    let fields = json!({"cwd": evil, "gitBranch": evil, "sessionId": evil, "message": {"model": evil}});
    home.write(log_of("a"), reply("a", 1).with(fields).line() + &title(evil, evil) + "torn\n");
    let hook = json!({"model": {"display_name": evil}}).to_string();
    let commands: [&[&str]; 10] = [
        &["sessions"],
        &["models"],
        &["projects", "--by-branch"],
        &["messages"],
        &["audit"],
        &["doctor"],
        &["prices"],
        &["status"],
        &["statusline"],
        &["models", "--model", "none"],
    ];
    for command in commands {
        let ran = home.run_with(command, &hook);
        assert!(!(ran.err.clone() + &ran.success()).contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7}']), "{command:?}");
    }
    assert!(!home.text(&["status"]).contains('#'));
    for command in &commands[..5] {
        let csv = home.text(&[command, &["--csv"][..]].concat());
        assert!(csv.contains("'=cmd()") && !csv.contains(",=") && !csv.contains("\n="), "{csv}");
    }
    assert_eq!(column(&home.json(&["sessions"]), "title"), json!(["=cmd()�[2J��� #(x)"]));
}

#[test]
fn every_line_of_every_case_counts_when_fused_to_a_torn_one() {
    for (name, truth) in cases().iter().filter(|(name, _)| !name.starts_with("claude-reported")) {
        let home = Sandbox::of_case(name);
        for log in files(&home.home).iter().filter(|file| file.extension().is_some_and(|end| end == "jsonl")) {
            let text = std::fs::read_to_string(home.home.join(log)).unwrap();
            let torn = format!("{{\"type\":\"user\",\"payload\":{{\"text\":\"{}", "x".repeat(400));
            let fuse = |line: &str| {
                if line.contains("assistant.message") { format!("{line}\n") } else { format!("{torn}{line}\n") }
            };
            home.write(log, text.lines().map(fuse).collect::<String>());
        }
        assert_has(&home.totals(), &truth["totals"], name);
    }
}

#[test]
fn a_log_with_a_torn_first_line_is_still_known_by_its_content() {
    for case in ["claude/subagents", "codex/turns", "gemini/turns", "copilot/shutdown-only", "openclaw/legacy-jsonl"] {
        let home = Sandbox::of_case(case);
        for log in files(&home.home).iter().filter(|file| file.extension().is_some_and(|end| end == "jsonl")) {
            let text = std::fs::read_to_string(home.path(log)).unwrap();
            home.write(
                log,
                text.split_once('\n').map_or(String::new(), |(first, rest)| format!("{}\n{rest}", &first[..9])),
            );
        }
        let (own, loose) =
            (home.json(&["agents", "--home", &home.arg("")]), home.json(&["agents", "--dir", &home.arg("")]));
        assert!(own["totals"]["messages"].as_u64() > Some(0), "{case}");
        assert_eq!(
            [column(&loose, "key"), column(&loose, "tokens")],
            [column(&own, "key"), column(&own, "tokens")],
            "{case}"
        );
    }
}

#[test]
fn yaml_that_nests_deeply_or_multiplies_itself_costs_no_more_than_its_size() {
    let home = Sandbox::of_case("copilot/killed");
    let workspace = files(&home.home).into_iter().find(|file| file.ends_with("workspace.yaml")).unwrap();
    let doubling: String = (1..60).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    for filler in [format!("deep:\n{}x\n", "- ".repeat(100_000)), format!("a0: &a0 x\n{doubling}")] {
        home.write(&workspace, format!("summary: ~\n{filler}name: 'Still named'\nuser_named: true\n"));
        assert!(home.text(&["sessions"]).contains("Still named"));
    }
}

#[test]
fn logs_count_the_same_after_a_tool_has_sorted_their_keys() {
    let sort = |line: &str| serde_json::from_str::<Value>(line).map_or(line.into(), |record| record.to_string()) + "\n";
    for (case, _) in cases().iter().filter(|(case, _)| !case.ends_with("unfinished-last-line")) {
        let home = Sandbox::of_case(case);
        let report = |name| home.json(&[name, "--home", &home.arg("")])["rows"].take();
        let before = ["models", "sessions"].map(report);
        for log in files(&home.home)
            .iter()
            .filter(|file| file.extension().is_some_and(|end| end == "jsonl" || end == "record"))
        {
            if let Ok(text) = std::fs::read_to_string(home.path(log)) {
                home.write(log, text.lines().map(sort).collect::<String>());
            }
        }
        assert_eq!(["models", "sessions"].map(report), before, "{case}");
    }
}
