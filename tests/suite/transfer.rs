//! History between machines.

use serde_json::json;

use crate::support::{CONFIG, Sandbox, assert_has, column, log_of, reply, title};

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
