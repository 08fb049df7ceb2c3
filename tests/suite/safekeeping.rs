//! What becomes of history when its file is damaged, locked, replaced or cannot be written, and when processes die.

use std::fs;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{HISTORY, Ran, Sandbox, assert_has, files, home_with_a_session, log_of, reply, title, total};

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
}

#[test]
fn a_backup_can_be_copied_or_moved_into_place_under_a_running_view() {
    for is_moved in [false, true] {
        let home = home_with_a_past();
        write_session(&home, 20);
        home.totals();
        fs::copy(home.path(HISTORY), home.path("backup.db")).unwrap();
        let mut view = home.start();
        home.text(&["forget", "--session", "s0", "--yes"]);
        home.append(log_of("s20"), (2000..2600).map(|id| reply("s20", id).line()).collect::<String>());
        assert_eq!(total(&view.look()).messages, 1150);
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

#[test]
fn reports_that_are_killed_leave_history_whole() {
    let home = home_with_a_past();
    for round in 0..16 {
        let sessions = SESSIONS + 4 * round..SESSIONS + 4 * (round + 1);
        sessions.clone().for_each(|session| write_session(&home, session));
        let mut child = home.command(&["daily"]).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(6 * round));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(home.run(&["daily"]).err, "");
        // From here on only history has them, so a later kill cannot hide its damage behind the logs.
        home.delete_logs();
        let count = 50 * sessions.end;
        assert_has(&home.totals(), &json!({"messages": count, "lines": count}), "after a kill");
    }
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
