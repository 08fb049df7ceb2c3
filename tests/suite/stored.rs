//! What earlier releases stored still opens.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::Connection;
use serde_json::{Value, json};
use tallytop::agents;
use tallytop::history::{History, Store};
use tallytop::ingest::inventory::log_name;
use tallytop::model::log::Log;
use tallytop::system::files::identity;

use crate::support::{
    CONFIG, HISTORY, PATIENCE, Ran, Sandbox, assert_has, files, fixture, log_of, rows, store_says, wait_for,
};

const BACKUP: &str = ".local/share/tallytop/history-v1.db";

fn stored(name: &str) -> Vec<u8> {
    fs::read(fixture("stored").join(name)).unwrap()
}

fn home_of_version_1() -> Sandbox {
    let home = Sandbox::new();
    home.write(HISTORY, stored("history-v1.db"));
    home.write(CONFIG, stored("config-v1.toml"));
    home
}

#[track_caller]
fn assert_has_sessions_of_version_1(home: &Sandbox) {
    let expected: Vec<Value> = serde_json::from_slice(&stored("sessions-v1.json")).unwrap();
    let report = home.json(&["sessions"]);
    assert_eq!((rows(&report).len(), &report["history_error"]), (expected.len(), &Value::Null));
    rows(&report).iter().zip(&expected).for_each(|(row, expected)| assert_has(row, expected, "version 1"));
}

#[test]
fn history_and_exports_of_version_1_open_whole() {
    let (migrated, imported) = (home_of_version_1(), Sandbox::new());
    imported.run_with(&["import", "-"], stored("export-v1.jsonl")).success();
    [&migrated, &migrated, &imported].into_iter().for_each(assert_has_sessions_of_version_1);
    assert!(fs::read(migrated.path(BACKUP)).unwrap() == stored("history-v1.db"));
}

#[test]
fn a_kill_during_the_upgrade_loses_nothing() {
    let mut cut_short = 0;
    // While the old bytes are copied, while they are converted, and as the result is written over them.
    for sign in [".new", ".old", "-v1.db", "-journal"].repeat(3) {
        let home = home_of_version_1();
        let sign = home.path(if sign == "-v1.db" { BACKUP.into() } else { format!("{HISTORY}{sign}") });
        let mut child = home.command(&["daily"]).spawn().unwrap();
        wait_for("the upgrade", || sign.exists() || child.try_wait().unwrap().is_some());
        child.kill().and_then(|()| child.wait()).unwrap();
        cut_short += u32::from(home.path(format!("{HISTORY}.new")).exists());
        assert_has_sessions_of_version_1(&home);
    }
    assert!(cut_short > 0, "no kill came during the upgrade");
}

#[test]
fn what_an_older_release_is_saving_during_the_upgrade_is_kept() {
    let home = home_of_version_1();
    let older = Connection::open(home.path(HISTORY)).unwrap();
    // Without syncing, the journal is at once as it is during a commit.
    older.execute_batch("PRAGMA synchronous = OFF; BEGIN IMMEDIATE; UPDATE logs SET name = name || '.moved'").unwrap();
    let upgrade = home.command(&["daily"]).spawn().unwrap();
    wait_for("the upgrade to begin", || home.path(format!("{HISTORY}.new")).exists());
    older.execute_batch("COMMIT").unwrap();
    assert_eq!(Ran::from(upgrade.wait_with_output().unwrap()).err, "");
    assert_has_sessions_of_version_1(&home);
    let unmoved = "SELECT count(*) FROM logs WHERE name NOT LIKE '%.moved'";
    assert_eq!(Connection::open(home.path(HISTORY)).unwrap().query_row(unmoved, [], |row| row.get(0)), Ok(0));
}

#[test]
fn a_history_that_an_earlier_upgrade_emptied_gets_its_messages_back() {
    let emptied = "DELETE FROM pages; DELETE FROM threads; DELETE FROM logs; DELETE FROM limits";
    let pages_lost = "DELETE FROM pages WHERE id % 2";
    for sql in [Some(emptied), Some(pages_lost), None] {
        let home = Sandbox::new();
        home.write(BACKUP, stored("history-v1.db"));
        home.write(CONFIG, stored("config-v1.toml"));
        // Without any, the user has moved a ruined history away.
        if let Some(sql) = sql {
            home.write(HISTORY, stored("history-v1.db"));
            home.totals();
            let later = files(&home.home).into_iter().find(|file| file.to_string_lossy().contains("v1-")).unwrap();
            let later = later.file_name().unwrap().to_str().unwrap();
            let loss =
                format!("INSERT INTO losses (kept_in, what, has_messages, checksum) VALUES ('{later}', '', 1, 0)");
            as_version_2(&home, &format!("{sql}; {loss}"));
        } else {
            home.write(log_of("a"), "{}\n");
        }
        assert_has_sessions_of_version_1(&home);
        assert!(!home.text(&["doctor"]).contains("lost"), "{sql:?}");
    }
}

#[test]
fn the_copy_of_version_1_brings_nothing_back_to_a_history_that_was_converted_whole() {
    let home = home_of_version_1();
    let whole = home.totals()["messages"].as_u64();
    // As a corrected rule removes records.
    as_version_2(&home, "DELETE FROM pages WHERE id % 2");
    assert!(home.totals()["messages"].as_u64() < whole);
}

/// Moves what history holds into the tables of version 2, and changes it there.
fn as_version_2(home: &Sandbox, sql: &str) {
    fs::rename(home.path(HISTORY), home.path("present.db")).unwrap();
    let old = Connection::open(home.path(HISTORY)).unwrap();
    old.execute_batch(include_str!("../../src/history/schema.sql")).unwrap();
    old.execute("ATTACH ? AS present", [home.arg("present.db")]).unwrap();
    // The checksums of `limits` cover columns that version 2 lacks.
    for table in ["logs", "threads", "pages", "forgotten"] {
        let names = "SELECT group_concat(name) FROM pragma_table_info(?, 'main')";
        let columns: String = old.query_row(names, [table], |row| row.get(0)).unwrap();
        old.execute_batch(&format!("INSERT INTO main.{table} SELECT {columns} FROM present.{table}")).unwrap();
    }
    old.execute_batch(&format!("DETACH present; PRAGMA user_version = 2; {sql}")).unwrap();
}

#[test]
fn version_1_shows_where_it_cannot_be_upgraded() {
    let home = home_of_version_1();
    // Permissions do not bind root, so a folder stands in the new file's way instead.
    fs::create_dir(home.path(format!("{HISTORY}.new"))).unwrap();
    assert_has_sessions_of_version_1(&home);
    home.run(&["daily"]).assert_ends(0, "cannot be saved");
    assert!(fs::read(home.path(HISTORY)).unwrap() == stored("history-v1.db"));
}

#[test]
fn damage_in_version_1_costs_only_its_log() {
    let (home, whole) = (home_of_version_1(), home_of_version_1().totals()["messages"].as_u64().unwrap());
    let damage = "UPDATE logs SET head = zeroblob(9) WHERE id = (SELECT min(id) >> 24 FROM pages)";
    Connection::open(home.path(HISTORY)).unwrap().execute_batch(damage).unwrap();
    assert!((whole * 3 / 4..whole).contains(&home.totals()["messages"].as_u64().unwrap()));
    assert!(home.text(&["doctor"]).contains("lost to damage: the messages of"));
}

#[test]
fn forget_leaves_nothing_in_the_backup() {
    let home = home_of_version_1();
    home.totals();
    assert!(store_says(&home, "Extras"));
    home.run(&["forget", "--agent", "claude", "--yes"]).assert_ends(0, "also deletes");
    assert!(!store_says(&home, "Extras") && home.totals()["messages"].as_u64() > Some(0));
}

/// A stored key that a later release no longer computes would count its message twice.
#[test]
fn messages_stored_by_an_earlier_release_meet_their_logs_again() {
    let without_logs = home_of_version_1().totals();
    for case in [
        "claude/usage-extras",
        "codex/turns",
        "gemini/turns",
        "opencode/routes",
        "antigravity/september-october",
        "copilot/upgraded",
        "openclaw/one-shot",
    ] {
        let home = Sandbox::of_case(case);
        home.write(HISTORY, stored("history-v1.db"));
        assert_eq!(home.totals()["tokens"], without_logs["tokens"], "{case}");
    }
}

/// The history and the export of version 2 were made from the first half of these cases' logs, in `/tmp/home`.
const CASES_OF_VERSION_2: [&str; 4] = ["claude/interactive", "codex/turns", "gemini/turns", "copilot/upgraded"];

#[test]
fn history_and_exports_of_version_2_open_whole() {
    assert_open_whole("history-v2.db", "export-v2.jsonl", "reports-v2.json");
}

/// Versions 3 to 6 were steps on the way, which no release wrote. These hold openings and readings of limits.
#[test]
fn history_and_exports_of_version_7_open_whole() {
    assert_open_whole("history-v7.db", "export-v2-openings.jsonl", "reports-v7.json");
}

/// `reports` has some fields of each row, by command.
fn assert_open_whole(history: &str, export: &str, reports: &str) {
    let (opened, imported) = (Sandbox::new(), Sandbox::new());
    opened.write(HISTORY, stored(history));
    imported.run_with(&["import", "-"], stored(export)).success();
    let expected: Value = serde_json::from_slice(&stored(reports)).unwrap();
    for home in [opened, imported] {
        for (command, expected) in expected.as_object().unwrap() {
            let words: Vec<&str> = command.split(' ').chain(["--sort", "key"]).collect();
            let (report, expected) = (home.json(&words), expected.as_array().unwrap());
            assert_eq!(rows(&report).len(), expected.len(), "{command}");
            rows(&report).iter().zip(expected).for_each(|(row, expected)| assert_has(row, expected, command));
        }
    }
}

#[test]
fn a_history_of_version_2_is_repaired_and_gets_small_pages() {
    let whole = Sandbox::new();
    whole.write(HISTORY, stored("history-v2.db"));
    let expected = whole.totals();
    let page_size = Connection::open(whole.path(HISTORY)).unwrap().query_row("PRAGMA page_size", [], |row| row.get(0));
    assert_eq!(page_size, Ok(2048));

    // The first makes the migration fail, so that the repair meets the old tables.
    for sql in ["DROP TABLE losses", "UPDATE logs SET size_bytes = 1"] {
        let home = Sandbox::new();
        home.write(HISTORY, stored("history-v2.db"));
        Connection::open(home.path(HISTORY)).unwrap().execute_batch(sql).unwrap();
        assert!(home.text(&["doctor"]).contains("lost to damage"), "{sql}");
        assert_has(&home.totals(), &json!({"messages": expected["messages"], "tokens": expected["tokens"]}), sql);
    }
}

/// It fails when a rule's state changes shape and its format's `state_version` stays.
#[test]
fn reading_goes_on_from_the_cursors_of_version_2() {
    let (resumed, fresh) = (Sandbox::new(), Sandbox::new());
    for case in CASES_OF_VERSION_2 {
        let logs = fixture("cases").join(case).join("home");
        for file in files(&logs) {
            [&resumed, &fresh].iter().for_each(|home| home.write(&file, fs::read(logs.join(&file)).unwrap()));
        }
    }
    resumed.write(HISTORY, stored("history-v2.db"));
    let mut history = History::new(Some(resumed.path(HISTORY)), PATIENCE, Arc::new(|_, _, _| {}));
    let move_logs = |store: &Store| store.logs()?.into_iter().try_for_each(|log| store.put_log(&moved(log, &resumed)));
    history.write(PATIENCE, move_logs).unwrap();
    history.rest();
    for command in ["models", "profile", "prompts"] {
        assert_eq!(resumed.json(&[command])["rows"], fresh.json(&[command])["rows"], "{command}");
    }
    assert!(!store_says(&resumed, "(Branch)"), "a prompt that was stored as a title has gone");
}

/// Points a stored log at its file in a sandbox. If its cursor still holds, what lies before that is wiped.
fn moved(mut log: Log, home: &Sandbox) -> Log {
    // Logs go by their real paths, and on macOS the temporary folder is a link.
    let path = home.home.join(log.name.split('/').skip(3).collect::<PathBuf>()).canonicalize().unwrap();
    let agent = agents::ALL.iter().find(|agent| *agent.name == *log.reader.agent).unwrap();
    let format = agent.formats.iter().find(|format| *format.name == *log.reader.format);
    let versions = format.map(|format| (agent.reader_version, format.state_version));
    if versions == Some((log.reader.version, log.reader.state_version)) {
        let mut bytes = fs::read(&path).unwrap();
        // The last of them tell a cursor that the file is still the same.
        bytes[..log.cursor.offset_bytes.saturating_sub(1024) as usize].fill(b'\n');
        fs::write(&path, bytes).unwrap();
    }
    log.cursor.stamp.identity = identity(&path.metadata().unwrap());
    log.name = log_name(&path);
    log
}
