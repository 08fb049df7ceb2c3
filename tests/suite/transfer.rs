//! History between machines.

use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{CONFIG, HISTORY, Sandbox, assert_has, column, files, log_of, reply, rows, title};

/// Reply 0 was synced to every machine.
fn machine(name: &str, own_reply: u64) -> Sandbox {
    let home = Sandbox::new();
    home.write(CONFIG, format!("machine = '{name}'"));
    home.log([reply("synced", 0), reply(name, own_reply)]);
    home.append(log_of(name), title(name, "Secret plan"));
    home
}

fn send(from: &Sandbox, to: &Sandbox) {
    to.run_with(&["import", "-"], from.text(&["export"])).success();
}

#[test]
fn importing_twice_in_any_order_or_in_a_circle_changes_nothing() {
    let machines = [machine("a", 1), machine("b", 2), machine("c", 3)];
    let (forward, backward) = (Sandbox::new(), Sandbox::new());
    machines.iter().for_each(|one| send(one, &forward));
    machines.iter().rev().chain(&machines).for_each(|one| send(one, &backward));
    assert_eq!(forward.json(&["messages"])["rows"], backward.json(&["messages"])["rows"]);
    (0..6).for_each(|turn| send(&machines[turn % 3], &machines[(turn + 1) % 3]));
    for home in machines.iter().chain([&forward]) {
        assert_has(&home.totals(), &json!({"messages": 4, "lines": 4}), "everywhere");
    }
    assert_eq!(column(&machines[0].json(&["sessions", "--machine", "b"]), "key"), json!(["b"]));
    assert_eq!(column(&machines[0].json(&["sessions", "--machine", "a"]), "title"), json!(["Secret plan", null]));
}

#[test]
fn titles_and_paths_leave_only_when_asked_for() {
    let home = machine("a", 1);
    let (plain, full) = (home.text(&["export"]), home.text(&["export", "--titles", "--paths"]));
    assert!(plain.contains("\"project\":\"shop\"") && !plain.contains("Secret") && !plain.contains("/home"));
    assert!(full.contains("\"project\":\"/home/dev/shop\"") && full.contains("Secret plan"));
}

#[test]
fn a_bad_file_is_refused_whole_with_its_line() {
    let export = machine("a", 1).text(&["export"]);
    let (first, second) = export.split_once('\n').unwrap();
    for (line, saying) in [
        (second[..80].to_owned(), "line 2: EOF"),
        (second.replace("\"version\":2", "\"version\":3"), "line 2: it has export version 3"),
        (second.replace("\"input\":100", "\"input\":-1"), "line 2: invalid value"),
        (second.replace("2026-10-20", "soon"), "is not a time"),
        ("x".repeat(2 << 20), "line 2: it is longer than 1 MiB"),
    ] {
        let home = Sandbox::new();
        home.run_with(&["import", "-"], format!("{first}\n{line}")).assert_ends(1, saying);
        assert_eq!(home.totals()["messages"], 0);
    }
}

#[test]
fn an_export_that_windows_saved_imports_the_same() {
    let text = format!("\u{feff}{}\r\n", machine("a", 1).text(&["export"]).replace('\n', "\r\n"));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        Sandbox::new().run_with(&["import", "-"], bytes).assert_ends(0, "2 messages from a; 2 new");
    }
}

#[test]
fn imported_store_rows_supersede_the_usage_records_that_were_synced_without_them() {
    let (source, synced) = (Sandbox::of_case("copilot/resume-otel"), Sandbox::of_case("copilot/resume-otel"));
    std::fs::remove_file(synced.path(".copilot/session-store.db")).unwrap();
    send(&source, &synced);
    assert_eq!(synced.totals(), source.totals());
}

#[test]
fn messages_under_an_older_rules_keys_give_way_in_either_order() {
    let new = machine("a", 1).text(&["export"]);
    let outdate = |(line, id): (&str, u64)| {
        let mut record: serde_json::Value = serde_json::from_str(line).unwrap();
        (record["reader_version"], record["id"], record["alias"]) =
            (json!(0), json!(format!("{id:016x}")), json!(null));
        format!("{record}\n")
    };
    let old: String = new.lines().zip(1..).map(outdate).collect();
    for exports in [[&old, &new], [&new, &old]] {
        let home = Sandbox::new();
        exports.iter().for_each(|export| _ = home.run_with(&["import", "-"], export).success());
        assert_eq!(home.totals()["messages"], 2);
    }
}

#[test]
fn an_import_outlasts_a_forget_that_came_after_its_start() {
    let (home, export) = (machine("a", 1), machine("b", 2).text(&["export"]));
    let mut importer = home.start();
    importer.look();
    home.text(&["forget", "--session", "a", "--yes"]);
    let import = tallytop::history::export::Import::read(export.as_bytes()).unwrap();
    importer.tracker.change(|ledger| ledger.import(&import)).unwrap();
    assert_eq!(column(&home.json(&["sessions"]), "key"), json!(["b", "synced"]));
}

#[test]
fn an_empty_machine_name_exports_and_imports() {
    let export = machine("", 1).text(&["export"]);
    let nameless: String = export
        .lines()
        .map(|line| {
            let mut record: serde_json::Value = serde_json::from_str(line).unwrap();
            assert_ne!(record["machine"].take(), "");
            record["machine"] = json!("");
            format!("{record}\n")
        })
        .collect();
    Sandbox::new().run_with(&["import", "-"], export).assert_ends(0, "2 new");
    Sandbox::new().run_with(&["import", "-"], nameless).assert_ends(0, "from unnamed; 2 new");
}

fn machines(home: &Sandbox) -> Value {
    let report = home.json(&["machines"]);
    rows(&report).iter().map(|row| (row["key"].as_str().unwrap(), row["messages"].clone())).collect()
}

#[test]
fn a_machine_keeps_its_name_when_its_logs_are_read_too_in_either_order() {
    for (setting, is_imported_first) in [("homes", true), ("homes", false), ("dirs", true), ("dirs", false)] {
        let (laptop, other) = (Sandbox::new(), Sandbox::new());
        laptop.write(CONFIG, "machine = 'laptop'");
        laptop.log([reply("own", 1)]);
        other.log([reply("b", 2)]);
        let export = other.text(&["export"]);
        std::fs::remove_dir_all(other.path(HISTORY).with_file_name("")).unwrap();
        let name = serde_json::from_str::<Value>(&export).unwrap()["machine"].take();
        let export = export.replace(&format!("\"machine\":{name}"), "\"machine\":\"box\"");
        if is_imported_first {
            laptop.run_with(&["import", "-"], &export).success();
        }
        laptop.append(CONFIG, format!("\n{setting} = [{}]", json!(other.home)));
        laptop.totals();
        if !is_imported_first {
            laptop.run_with(&["import", "-"], &export).success();
        }
        other.log([reply("b", 3), reply("later", 4)]);
        assert_eq!(machines(&laptop), json!({"laptop": 1, "box": 3}), "{setting}");
        laptop.write(CONFIG, "machine = 'laptop'");
        Connection::open(laptop.path(HISTORY)).unwrap().execute_batch("DELETE FROM edition").unwrap();
        assert_eq!(machines(&laptop), json!({"laptop": 1, "box": 3}), "without the folder");
    }
}

#[test]
fn another_home_goes_by_the_name_in_its_own_config_and_not_by_that_of_an_own_backup() {
    let (laptop, named, unnamed) = (Sandbox::new(), machine("box", 1), Sandbox::new());
    laptop.log([reply("own", 5)]);
    unnamed.log([reply("second account", 6)]);
    let remembered = Sandbox::new();
    remembered.write(".local/share/tallytop/machine", "desk\n");
    remembered.log([reply("desk", 8)]);
    let config = |name| format!("machine = '{name}'\nhomes = {}", json!([named.home, unnamed.home, remembered.home]));
    laptop.write(CONFIG, config("laptop"));
    assert_eq!(machines(&laptop), json!({"laptop": 2, "box": 2, "desk": 1}));
    let backup = laptop.text(&["export"]);
    laptop.write(CONFIG, config("renamed"));
    laptop.run_with(&["import", "-"], backup).success();
    unnamed.log([reply("second account", 7)]);
    assert_eq!(machines(&laptop), json!({"renamed": 2, "laptop": 1, "box": 2, "desk": 1}));
}

#[test]
fn an_own_export_leaves_a_session_of_subagents_in_its_project() {
    let home = Sandbox::new();
    let in_folder = |session, id, owner| reply(session, id).with(json!({"cwd": format!("/home/dev/{owner}/api")}));
    home.log([
        in_folder("g", 1, "globex"),
        in_folder("w", 2, "acme").with(json!({"isSidechain": true, "agentId": "1"})),
    ]);
    send(&home, &home);
    assert_eq!(column(&home.json(&["projects"]), "key"), json!(["acme/api", "globex/api"]));
}

#[test]
fn a_file_of_several_parts_is_refused_whole_or_counts_each_message_once() {
    let export = machine("a", 1).text(&["export"]);
    let long = format!("{export}{}{export}", "\n".repeat(20_000));
    let home = Sandbox::new();
    home.run_with(&["import", "-"], format!("{long}{{")).assert_ends(1, "line 20005");
    assert_eq!(home.totals()["messages"], 0);
    home.write("long.jsonl", long);
    home.run(&["import", &home.arg("long.jsonl")]).assert_ends(0, "2 new");
    assert_has(&home.totals(), &json!({"messages": 2, "lines": 2}), "twice in one file");
}

#[test]
fn a_grok_subagent_counts_once_between_a_history_that_had_its_log_and_one_that_had_not() {
    let [with, without] = [(); 2].map(|()| Sandbox::of_case("grok/fork-subagent"));
    let is_childs = |file: &PathBuf| file.iter().any(|part| part == "01a2d6e4-9cba-7432-81c2-3c47db7b9f94");
    for file in files(&without.home).into_iter().filter(is_childs) {
        std::fs::remove_file(without.path(file)).unwrap();
    }
    let expected = with.totals();
    send(&without, &with);
    send(&with, &without);
    assert_eq!([with.totals(), without.totals()], [expected.clone(), expected]);
}

#[test]
fn a_part_of_an_old_export_supersedes_nothing_before_its_first_line() {
    let (source, synced) = (Sandbox::of_case("copilot/resume-otel"), Sandbox::of_case("copilot/resume-otel"));
    std::fs::remove_file(synced.path(".copilot/session-store.db")).unwrap();
    let home = Sandbox::new();
    home.run_with(&["import", "-"], synced.text(&["export"]).replace("\"overlap\"", "\"ignored\"")).success();
    let before = home.totals()["tokens"].take();
    home.run_with(&["import", "-"], source.text(&["export"]).lines().last().unwrap()).success();
    assert_eq!(home.totals()["tokens"], before);
}
