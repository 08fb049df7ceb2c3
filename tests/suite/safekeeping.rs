//! What becomes of history when its file is damaged, locked, replaced or cannot be written, and when processes die.

use std::fs;
use std::process::Child;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::{Value, json};
use tallytop::history::History;

use crate::more_agents::change;
use crate::support::{
    HISTORY, PATIENCE, Ran, Sandbox, assert_has, files, home_with_a_session, log_of, reply, store_says, title, total,
    wait_for,
};

const DAMAGED_COPY: &str = ".local/share/tallytop/history-damaged.db";
const SESSIONS: u64 = 20;

fn write_session(home: &Sandbox, session: u64) {
    let name = format!("s{session:02}");
    let replies: String = (0..50).map(|id| reply(&name, session * 50 + id).line()).collect();
    home.write(log_of(&name), title(&name, &format!("Title {name}")) + &replies);
}

/// A thousand messages that only history has.
fn home_with_a_past() -> Sandbox {
    let home = Sandbox::new();
    (0..SESSIONS).for_each(|session| write_session(&home, session));
    home.totals();
    home.delete_logs();
    home.totals();
    home
}

fn execute(home: &Sandbox, sql: &str) {
    Connection::open(home.path(HISTORY)).unwrap().execute_batch(sql).unwrap();
}

fn overwrite(home: &Sandbox, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = fs::read(home.path(HISTORY)).unwrap();
    change(&mut bytes);
    home.write(HISTORY, &bytes);
    bytes
}

#[test]
fn a_damaged_page_costs_only_its_messages_and_is_named_and_kept() {
    let home = home_with_a_past();
    execute(
        &home,
        "UPDATE pages SET records = zeroblob(9) WHERE log = (SELECT id FROM logs WHERE name LIKE '%s07.jsonl')",
    );
    let damaged = fs::read(home.path(HISTORY)).unwrap();
    home.run(&["export"]).assert_ends(1, "nothing was exported");
    let doctor = home.text(&["doctor"]);
    assert!(
        doctor.contains("lost to damage: 50 messages of claude from 2026-10-20") && doctor.contains("s07.jsonl"),
        "{doctor}"
    );
    assert!(fs::read(home.path(DAMAGED_COPY)).unwrap() == damaged);

    let report = home.json(&["models"]);
    assert!(report["totals"]["messages"] == 950 && report["history_error"].is_string(), "{report}");
    assert!(home.text(&["status"]).contains("history missing"));
    home.run(&["export"]).assert_ends(1, "nothing was exported");
    fs::remove_file(home.path(DAMAGED_COPY)).unwrap();
    assert_eq!((home.text(&["export"]).lines().count(), &home.json(&["models"])["history_error"]), (950, &Value::Null));
}

#[test]
fn damage_to_a_page_whose_log_is_there_costs_nothing() {
    let home = home_with_a_session();
    let before = home.totals();
    execute(&home, "UPDATE pages SET records = zeroblob(9)");
    home.text(&["doctor"]);
    assert_has(&home.json(&["models"]), &json!({"totals": before, "history_error": null}), "after the repair");
}

/// Flips a bit in one row, as damage that SQLite cannot see.
fn damage(home: &Sandbox, table: &str, rowid: i64) {
    execute(home, &format!("UPDATE {table} SET checksum = (checksum | 1) - (checksum & 1) WHERE rowid = {rowid}"));
}

fn rowids(home: &Sandbox, table: &str) -> Vec<i64> {
    let history = Connection::open(home.path(HISTORY)).unwrap();
    let mut query = history.prepare(&format!("SELECT rowid FROM {table}")).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn whichever_row_is_damaged_the_totals_stay_or_the_report_says_so() {
    let counts = |report: &Value| ["messages", "tokens", "cost_usd"].map(|field| report["totals"][field].clone());
    let mut random = fastrand::Rng::with_seed(21);
    for agent in ["claude", "codex", "opencode", "copilot", "droid", "hermes", "goose"] {
        let names: Vec<String> =
            crate::support::cases().into_iter().map(|case| case.0).filter(|name| name.starts_with(agent)).collect();
        for (table, has_logs) in
            [("pages", true), ("threads", true), ("logs", true), ("pages", false), ("threads", false)]
        {
            let name = random.choice(&names).unwrap();
            let home = Sandbox::of_case(name);
            let before = home.json(&["models"]);
            let Some(rowid) = random.choice(rowids(&home, table)) else { continue };
            if !has_logs {
                home.delete_logs();
            }
            damage(&home, table, rowid);
            home.text(&["doctor"]);
            let (after, about) = (home.json(&["models"]), format!("{name}, row {rowid} of {table}"));
            assert!(home.path(DAMAGED_COPY).exists(), "{about}");
            assert_eq!(after["history_error"].is_null(), has_logs, "{about}");
            assert!(!has_logs || counts(&after) == counts(&before), "{about}");
        }
    }
}

#[test]
fn a_loss_is_reported_until_the_log_brings_back_those_very_messages() {
    let home = Sandbox::new();
    let lines = |ids: std::ops::Range<u64>| ids.map(|id| reply("a", id).line()).collect::<String>();
    home.write(log_of("a"), lines(0..600));
    home.totals();
    home.write(log_of("a"), lines(5..600));
    home.totals();
    rowids(&home, "pages").into_iter().for_each(|page| damage(&home, "pages", page));
    home.text(&["doctor"]);
    for (log, messages, is_whole) in [(5..600, 595, false), (5..700, 695, false), (0..700, 700, true)] {
        home.write(log_of("a"), lines(log));
        let report = home.json(&["models"]);
        assert_eq!((&report["totals"]["messages"], report["history_error"].is_null()), (&json!(messages), is_whole));
        assert_eq!(home.text(&["doctor"]).contains("no longer needs"), is_whole);
    }
}

#[test]
fn a_loss_of_rows_that_a_database_has_deleted_is_reported() {
    let (home, database) = (Sandbox::of_case("opencode/routes"), ".local/share/opencode/opencode.db");
    home.totals();
    change(&home, database, "DELETE FROM message WHERE rowid % 3 = 0");
    rowids(&home, "pages").into_iter().for_each(|page| damage(&home, "pages", page));
    home.text(&["doctor"]);
    home.run(&["export"]).assert_ends(1, "incomplete after damage");
}

#[test]
fn what_is_committed_while_a_repair_waits_is_kept() {
    let home = home_with_a_past();
    damage(&home, "pages", 1);
    let writer = Connection::open(home.path(HISTORY)).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE; DELETE FROM pages WHERE id = 2").unwrap();
    let doctor = home.command(&["doctor"]).spawn().unwrap();
    wait_for("the repair to begin", || home.path(format!("{HISTORY}.new")).exists());
    writer.execute_batch("COMMIT").unwrap();
    doctor.wait_with_output().unwrap();
    assert_eq!(home.totals()["messages"], 900);
}

#[test]
fn a_file_of_zeros_is_started_anew() {
    let home = home_with_a_session();
    home.totals();
    overwrite(&home, |bytes| bytes.fill(0));
    assert_eq!(home.run(&["daily"]).err, "");
    home.delete_logs();
    assert_eq!(home.totals()["messages"], 2);
}

#[test]
fn a_bug_is_passed_on_and_not_tried_again_on_a_copy() {
    let home = home_with_a_past();
    let (mut history, mut attempts) = (History::new(Some(home.path(HISTORY)), PATIENCE, Arc::new(|_, _, _| {})), 0);
    let outcome = history.write(PATIENCE, |_| -> anyhow::Result<()> {
        attempts += 1;
        anyhow::bail!("a bug")
    });
    assert_eq!((outcome.unwrap_err().to_string(), attempts), ("a bug".into(), 1));
    assert!(history.read(|_| -> anyhow::Result<()> { Err(rusqlite::Error::InvalidQuery.into()) }).is_err());
    assert!(history.is_shared() && !home.path(DAMAGED_COPY).exists());
}

#[test]
fn sums_and_cursors_of_a_newer_release_are_left_alone_and_history_still_shows() {
    for has_newer_sums in [true, false] {
        let home = home_with_a_past();
        home.log([reply("a", 2000)]);
        home.totals();
        if has_newer_sums {
            execute(&home, "UPDATE edition SET sums_version = 999");
        } else {
            let mut history = History::new(Some(home.path(HISTORY)), PATIENCE, Arc::new(|_, _, _| {}));
            let raise = |store: &tallytop::history::Store| {
                let mut log = store.logs()?.into_iter().find(|log| log.is_on_disk).unwrap();
                log.reader.state_version += 1;
                store.put_log(&log)
            };
            history.write(PATIENCE, raise).unwrap();
            history.rest();
        }
        let before = fs::read(home.path(HISTORY)).unwrap();
        home.log([reply("a", 2001)]);
        home.run(&["daily"]).assert_ends(0, "newer tallytop");
        assert_has(&home.json(&["models"])["totals"], &json!({"messages": 1002}), "from a copy");
        assert!(fs::read(home.path(HISTORY)).unwrap() == before);
    }
}

/// As on a full disk, where SQLite cannot make its shared index.
#[test]
fn history_shows_with_its_latest_changes_where_no_file_can_be_made_beside_it() {
    let home = home_with_a_past();
    write_session(&home, 20);
    home.text(&["status"]);
    home.delete_logs();
    assert!(home.path(format!("{HISTORY}-wal")).metadata().unwrap().len() > 0);
    let index = home.path(format!("{HISTORY}-shm"));
    fs::remove_file(&index).and_then(|()| fs::create_dir(&index)).unwrap();
    write_session(&home, 21);
    home.run(&["daily"]).assert_ends(0, "cannot be saved");
    assert_has(&home.json(&["models"])["totals"], &json!({"messages": 1100}), "from a copy");
}

#[cfg(unix)]
#[test]
fn a_linked_history_is_made_repaired_and_cleared_where_it_lies() {
    let (home, elsewhere) = (home_with_a_session(), Sandbox::new());
    std::os::unix::fs::symlink(elsewhere.path(HISTORY), home.path(HISTORY)).unwrap();
    home.log([reply("b", 3)]);
    home.totals();
    damage(&home, "pages", 1);
    home.text(&["doctor"]);
    home.log([reply("b", 4)]);
    assert_eq!(home.totals()["messages"], 4);
    assert!(home.path(HISTORY).is_symlink() && home.path(DAMAGED_COPY).exists());
    let copied = Sandbox::new();
    fs::copy(elsewhere.path(HISTORY), copied.path(HISTORY)).unwrap();
    assert!(copied.totals()["messages"] == 4 && store_says(&elsewhere, "Secret plan"));

    fs::remove_file(home.path(log_of("a"))).unwrap();
    home.text(&["forget", "--session", "a", "--yes"]);
    assert!(!store_says(&home, "Secret plan") && !store_says(&elsewhere, "Secret plan"));
}

#[test]
fn a_report_that_waits_for_its_reader_does_not_keep_forget_from_clearing_bytes() {
    use std::io::Read;
    let home = home_with_a_past();
    for (report, session) in [(&["messages", "--json"][..], "s01"), (&["export"], "s02")] {
        let mut paged = home.command(report).spawn().unwrap();
        paged.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        home.text(&["forget", "--session", session, "--yes"]);
        assert!(!store_says(&home, &format!("Title {session}")) && paged.try_wait().unwrap().is_none());
        assert!(paged.wait_with_output().unwrap().status.success());
    }
}

#[test]
fn no_flipped_bit_or_lost_block_changes_a_count_silently_or_costs_more_than_it_touches() {
    let sound = fs::read(home_with_a_past().path(HISTORY)).unwrap();
    let mut random = fastrand::Rng::with_seed(2027);
    let in_use: Vec<usize> = (8192..sound.len()).filter(|&at| sound[at] != 0).collect();
    for round in 0..24 {
        let home = Sandbox::new();
        home.write(HISTORY, &sound);
        let at = in_use[random.usize(..in_use.len())];
        overwrite(&home, |bytes| match round {
            0 => bytes.truncate(sound.len() - 8192),
            1..8 => bytes[at / 512 * 512..][..512].fill(0),
            _ => bytes[at] ^= 1 << random.u8(..8),
        });
        home.text(&["doctor"]);
        let report = home.json(&["messages"]);
        let (messages, tokens) = (report["totals"]["messages"].as_u64().unwrap(), &report["totals"]["tokens"]);
        assert!(messages >= 800 && *tokens == messages * 200, "round {round}: {messages} messages");
        assert!(messages == 1000 || report["history_error"].is_string(), "round {round}");
    }
}

#[test]
fn a_store_that_cannot_be_used_is_left_untouched_and_the_logs_still_count() {
    type Fault<'a> = &'a dyn Fn(&Sandbox);
    let faults: [(&str, Fault); 3] = [
        ("newer tallytop", &|home| execute(home, "PRAGMA user_version = 99")),
        ("damaged", &|home| _ = overwrite(home, |bytes| bytes[..100].fill(7))),
        ("damaged", &|home| {
            home.write(HISTORY, "");
            execute(home, "CREATE TABLE another_programs (x)");
        }),
    ];
    for (saying, cause) in faults {
        let home = home_with_a_session();
        home.totals();
        cause(&home);
        let before = fs::read(home.path(HISTORY)).unwrap();
        home.log([reply("a", 3)]);
        let report = home.json(&["models"]);
        assert!(report["totals"]["messages"] == 3 && report["history_error"].as_str().unwrap().contains(saying));
        for command in [&["forget", "--yes"][..], &["export"]] {
            let ran = home.run(command);
            ran.assert_ends(1, saying);
            assert_eq!(ran.out, "");
        }
        assert!(fs::read(home.path(HISTORY)).unwrap() == before);
    }
}

#[test]
fn a_store_that_cannot_be_made_is_named() {
    let home = home_with_a_session();
    home.write(".local/share/tallytop", "a file where the folder should be");
    home.run(&["models"]).assert_ends(0, "cannot be saved");
    assert_eq!(home.totals()["messages"], 2);
}

#[test]
fn a_stopped_writer_keeps_neither_history_nor_new_lines_from_a_status_line() {
    let home = home_with_a_past();
    let writer = Connection::open(home.path(HISTORY)).unwrap();
    writer.execute_batch("PRAGMA cache_size = 1; BEGIN EXCLUSIVE; DELETE FROM pages").unwrap();
    let quiet = home.run(&["status", "--since", "2026-10"]);
    assert!(quiet.out.contains("$2.40") && quiet.err.is_empty(), "{}{}", quiet.out, quiet.err);
    (20..22).for_each(|session| write_session(&home, session));
    let busy = home.run(&["status", "--since", "2026-10"]);
    assert!(busy.out.contains("$2.64") && !busy.out.contains("missing"), "{}", busy.out);
    busy.assert_ends(0, "cannot be saved");
    // This one would wait for an hour, if the writer were at work.
    let (settings, hour) = (home.settings(Default::default()), Duration::from_secs(3600));
    let (mut tracker, _) =
        settings.instruments(tallytop::meter::Scope::everything(), hour, Arc::new(|_, _, _| {})).unwrap();
    tracker.start(|_| {}).and_then(|()| tracker.catch_up()).unwrap();
    assert!(tracker.history.refusal().is_some_and(|fault| !fault.is_missing));
}

#[test]
fn a_backup_can_be_copied_or_moved_into_place_under_a_running_view() {
    for is_moved in [false, true] {
        let home = home_with_a_past();
        write_session(&home, 20);
        home.totals();
        fs::copy(home.path(HISTORY), home.path("backup.db")).unwrap();
        let mut view = home.start();
        home.text(&["forget", "--session", "s00", "--yes"]);
        home.append(log_of("s20"), (2000..2600).map(|id| reply("s20", id).line()).collect::<String>());
        // This leaves a write-ahead log that does not fit the backup.
        home.text(&["status"]);
        view.tracker.refresh().unwrap();
        view.tracker.history.pause(u64::MAX);
        assert!(home.path(format!("{HISTORY}-wal")).metadata().unwrap().len() > 0);
        match is_moved {
            true => fs::rename(home.path("backup.db"), home.path(HISTORY)).unwrap(),
            false => _ = fs::copy(home.path("backup.db"), home.path(HISTORY)).unwrap(),
        }
        home.log([reply("s20", 2600)]);
        assert_eq!(total(&view.look()).messages, 1651);
        assert_eq!(total(&view.look()), total(&home.start().look()));
        assert!(!home.text(&["doctor"]).contains("damage"));
    }
}

/// Returns whether it was still writing.
fn kill_once_it_writes(home: &Sandbox, mut child: Child, delay: Duration) -> bool {
    let history = Connection::open(home.path(HISTORY)).unwrap();
    history.busy_timeout(Duration::ZERO).unwrap();
    let edition = || history.query_row("SELECT token FROM edition", [], |row| row.get::<_, i64>(0)).ok();
    let before = edition();
    wait_for("a write", || {
        std::thread::sleep(Duration::from_millis(1));
        history.execute_batch("BEGIN IMMEDIATE; ROLLBACK").is_err() || child.try_wait().unwrap().is_some()
    });
    std::thread::sleep(delay);
    child.kill().and_then(|()| child.wait()).unwrap();
    before.is_some() && edition() == before
}

#[test]
fn reports_that_are_killed_leave_history_whole() {
    let (home, mut cut_short) = (home_with_a_past(), 0);
    for round in 0..12 {
        let sessions = SESSIONS + 4 * round..SESSIONS + 4 * (round + 1);
        sessions.clone().for_each(|session| write_session(&home, session));
        let child = home.command(&["daily"]).spawn().unwrap();
        cut_short += u32::from(kill_once_it_writes(&home, child, Duration::from_millis(round * round / 2)));
        assert_eq!(home.run(&["daily"]).err, "");
        // From here on only history has them, so a later kill cannot hide its damage behind the logs.
        home.delete_logs();
        let count = 50 * sessions.end;
        assert_has(&home.totals(), &json!({"messages": count, "lines": count}), "after a kill");
    }
    assert!(cut_short > 0, "no kill came during a write");
    assert!(!home.text(&["doctor"]).contains("damage"));
    assert!(!files(&home.home).iter().any(|file| file.to_string_lossy().contains("damaged")));
}

#[test]
fn first_starts_that_race_leave_each_line_once() {
    let home = Sandbox::new();
    (0..SESSIONS).for_each(|session| write_session(&home, session));
    let racers: Vec<_> = (0..8).map(|_| home.command(&["models", "--csv"]).spawn().unwrap()).collect();
    for ran in racers.into_iter().map(|racer| Ran::from(racer.wait_with_output().unwrap())) {
        assert!(ran.err.is_empty() && ran.out.contains("claude-opus-5-5,1000,1000,"), "{}{}", ran.err, ran.out);
    }
    home.delete_logs();
    assert_has(&home.totals(), &json!({"messages": 1000, "lines": 1000}), "from history");
}
