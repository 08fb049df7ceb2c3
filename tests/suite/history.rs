//! History outlives the logs, and survives what happens to it.

use std::fs;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::{Value, json};
use tallytop::history::History;
use tallytop::ledger::Ledger;
use tallytop::model::batch::{Batch, Place};
use tallytop::model::log::Cursor;
use tallytop::model::message::{Key, Message, Tokens};

use crate::support::{
    CONFIG, HISTORY, PATIENCE, Ran, Reply, Sandbox, assert_has, column, files, fixture, home_with_a_session, log_of,
    reply, store_says, total,
};

#[test]
fn nothing_done_to_a_log_lowers_or_doubles_its_messages() {
    let log = log_of("a");
    type Change<'a> = &'a dyn Fn(&Sandbox, Vec<u8>);
    let changes: [(&str, Change); 6] = [
        ("deleted", &|home, _| home.delete_logs()),
        ("truncated", &|home, bytes| home.write(&log, &bytes[..bytes.len() / 2])),
        ("rewritten", &|home, bytes| home.write(&log, [b"{}\n", &bytes[..]].concat())),
        ("touched", &|home, bytes| home.write(&log, bytes)),
        ("moved", &|home, _| fs::rename(home.path(&log), home.path(".claude/projects/other/b.jsonl")).unwrap()),
        ("compressed", &|home, bytes| {
            home.write(log.clone() + ".zst", zstd::encode_all(&bytes[..], 1).unwrap());
            assert_eq!(home.totals()["lines"], 3, "beside its compressed twin");
            fs::remove_file(home.path(&log)).unwrap();
        }),
    ];
    for (change, apply) in changes {
        let home = home_with_a_session();
        let before = home.totals();
        apply(&home, fs::read(home.path(&log)).unwrap());
        assert_eq!(home.totals(), before, "{change}");
        assert_eq!(column(&home.json(&["sessions"]), "log_gone"), json!([change == "deleted"]), "{change}");
    }
    let home = home_with_a_session();
    fs::copy(home.path(&log), home.path(log_of("copy"))).unwrap();
    assert_has(&home.totals(), &json!({"messages": 2, "tokens": 400, "lines": 6}), "copied");
}

#[test]
fn a_reply_whose_estimated_opening_line_is_lost_still_counts_once() {
    let line = |input, output, stop: Value| {
        Reply { input, output, ..reply("a", 1) }
            .with(json!({"requestId": null, "message": {"stop_reason": stop}}))
            .line()
    };
    let (opening, last) = (line(900, 0, Value::Null), line(800, 50, json!("end_turn")));
    for place in ["a", "copy"] {
        let home = Sandbox::new();
        home.write(log_of("a"), opening.clone() + &last);
        home.totals();
        home.write(log_of(place), &last);
        assert_has(&home.totals(), &json!({"messages": 1, "input": 800, "output": 50, "first_line_output": 0}), place);
    }
}

#[test]
fn processes_that_saw_a_copy_and_a_move_come_to_agree() {
    let home = home_with_a_session();
    home.totals();
    let mut view = home.start();
    fs::copy(home.path(log_of("a")), home.path(log_of("moved"))).unwrap();
    assert_eq!(total(&view.look()).lines, 6);
    fs::remove_file(home.path(log_of("a"))).unwrap();
    assert_eq!(home.totals()["lines"], 3);
    view.save();
    assert_eq!(total(&view.look()).lines, 3);
}

#[test]
fn a_start_reads_only_what_is_new() {
    let home = home_with_a_session();
    home.log((3..20).map(|id| reply("a", id)));
    home.totals();
    assert!(home.start().tracker.unread().is_empty());
    // An edit far before the cursor shows whether the old part is read again.
    let edited = fs::read_to_string(home.path(log_of("a"))).unwrap().replacen(
        "\"output_tokens\":100",
        "\"output_tokens\":999",
        1,
    );
    home.write(log_of("a"), edited + &reply("a", 20).line());
    assert_eq!(home.totals()["output"], 2000);
}

#[test]
fn a_price_correction_reaches_messages_whose_logs_are_gone() {
    let home = home_with_a_session();
    assert_eq!(home.totals()["cost_usd"], 0.0048);
    home.delete_logs();
    home.write(CONFIG, "[prices.claude-opus-5-5]\ninput = 1\noutput = 1");
    assert_eq!(home.totals()["cost_usd"], 0.0004);
}

#[test]
fn a_corrected_rule_replaces_its_rows_and_keeps_those_that_only_history_has() {
    let home = home_with_a_session();
    let (mut ledger, folder) = (Ledger::default(), home.path(log_of("a")).parent().unwrap().canonicalize().unwrap());
    // Reader version 0 stored a row for each line. Reply 9 was cut from its log, and session b's log is gone.
    for (session, lines) in
        [("a", &[(1, 1), (1, 100), (2, 100), (9, 100)][..]), ("b", &[(5, 100)]), ("moved-from", &[(2, 100)])]
    {
        let mut batch = Batch::default();
        for &(id, output) in lines {
            let (key, tokens) =
                (Key::of(session).and_numbers([id, output]), Tokens { input: 100, output, ..Tokens::default() });
            let place = Place { thread: session, model: "claude-opus-5-5", ..Place::default() };
            batch.add_line(place, Message::new(key, reply(session, id).at, tokens).unwrap());
        }
        ledger.add_reading(
            folder.join(format!("{session}.jsonl")).to_str().unwrap().into(),
            "claude",
            0,
            Cursor::default(),
            batch,
        );
    }
    History::at(home.path(HISTORY), PATIENCE).save(&mut ledger).unwrap();
    for run in ["upgrading", "afterwards"] {
        assert_has(&home.totals(), &json!({"messages": 4, "lines": 5, "output": 400}), run);
    }
}

#[test]
fn a_corrected_rule_with_the_same_keys_loses_nothing_of_gone_or_truncated_logs() {
    let (home, mut ledger) = (home_with_a_session(), Ledger::default());
    let opening = |session, id| Reply { output: 1, ..reply(session, id) };
    home.log([opening("gone", 5), reply("gone", 5), opening("fork", 5).with(json!({"requestSessionId": "gone"}))]);
    for path in ["a", "gone", "fork"].map(|session| home.path(log_of(session)).canonicalize().unwrap()) {
        let (mut cursor, mut batch) = (Cursor::default(), Batch::default());
        (tallytop::agents::claude::AGENT.formats[0].read)(&path, &mut cursor, &mut batch).unwrap();
        ledger.add_reading(path.to_str().unwrap().into(), "claude", 0, cursor, batch);
    }
    History::at(home.path(HISTORY), PATIENCE).save(&mut ledger).unwrap();
    let before = home.json(&["sessions", "--home", &home.arg("")]);
    fs::remove_file(home.path(log_of("gone"))).unwrap();
    home.write(log_of("a"), opening("a", 1).line());
    let after = home.json(&["sessions"]);
    assert_eq!([&after["totals"], &column(&after, "output")], [&before["totals"], &json!([100, 200])]);
}

#[test]
fn every_released_format_still_opens() {
    let expected: Value = serde_json::from_slice(&fs::read(fixture("stored/sessions-v1.json")).unwrap()).unwrap();
    let (stored, imported) = (Sandbox::new(), Sandbox::new());
    stored.write(HISTORY, fs::read(fixture("stored/history-v1.db")).unwrap());
    stored.write(CONFIG, fs::read(fixture("stored/config-v1.toml")).unwrap());
    imported.text(&["import", fixture("stored/export-v1.jsonl").to_str().unwrap()]);
    for home in [stored, imported] {
        let report = home.json(&["sessions"]);
        assert_eq!(report["rows"].as_array().unwrap().len(), expected.as_array().unwrap().len());
        expected
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
            .for_each(|(index, row)| assert_has(&report["rows"][index], row, "version 1"));
    }
}

/// A stored key that a later release no longer computes would count its message twice.
#[test]
fn messages_stored_by_an_earlier_release_meet_their_logs_again() {
    for case in [
        "claude/usage-extras",
        "codex/turns",
        "gemini/turns",
        "opencode/routes",
        "antigravity/september-october",
        "copilot/upgraded",
        "openclaw/one-shot",
    ] {
        let (home, without_logs) = (Sandbox::of_case(case), Sandbox::new());
        [&home, &without_logs]
            .iter()
            .for_each(|home| home.write(HISTORY, fs::read(fixture("stored/history-v1.db")).unwrap()));
        assert_eq!(home.totals()["tokens"], without_logs.totals()["tokens"], "{case}");
    }
}

#[test]
fn a_store_that_cannot_be_used_is_left_untouched_and_the_logs_still_count() {
    let overwrite = |home: &Sandbox, change: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(home.path(HISTORY)).unwrap();
        change(&mut bytes);
        home.write(HISTORY, bytes);
    };
    let execute = |home: &Sandbox, sql| Connection::open(home.path(HISTORY)).unwrap().execute_batch(sql).unwrap();
    type Fault<'a> = &'a dyn Fn(&Sandbox);
    let faults: [(&str, Fault); 6] = [
        ("newer tallytop", &|home| execute(home, "PRAGMA user_version = 2")),
        ("damaged", &|home| overwrite(home, &|bytes| bytes[..100].fill(7))),
        ("damaged", &|home| overwrite(home, &|bytes| bytes.truncate(bytes.len() / 2))),
        ("damaged", &|home| execute(home, "UPDATE pages SET messages = zeroblob(length(messages))")),
        ("damaged", &|home| execute(home, "DELETE FROM pages")),
        ("damaged", &|home| execute(home, "DROP TABLE progress")),
    ];
    for (saying, cause) in faults {
        let home = home_with_a_session();
        home.totals();
        cause(&home);
        let before = fs::read(home.path(HISTORY)).unwrap();
        home.log([reply("a", 3)]);
        home.run(&["models"]).assert_ends(0, saying);
        assert_eq!(home.totals()["messages"], 3);
        home.run(&["forget", "--yes"]).assert_ends(1, saying);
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
fn reports_that_race_or_are_killed_leave_history_whole() {
    let home = Sandbox::new();
    (0..40).for_each(|session| {
        home.write(
            log_of(&format!("s{session}")),
            (0..50).map(|id| reply(&format!("s{session}"), session * 50 + id).line()).collect::<String>(),
        )
    });
    for delay_ms in (0..120).step_by(8) {
        let mut child = home.command(&["daily"]).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(delay_ms));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    let expected = home.totals();
    assert_has(&expected, &json!({"messages": 2000, "lines": 2000}), "after kills");
    fs::remove_file(home.path(HISTORY)).unwrap();
    let racers: Vec<_> = (0..8).map(|_| home.command(&["daily"]).spawn().unwrap()).collect();
    racers.into_iter().for_each(|racer| assert_eq!(Ran::from(racer.wait_with_output().unwrap()).err, ""));
    home.delete_logs();
    assert_eq!(home.totals(), expected);
}

#[test]
fn history_is_private_and_can_be_turned_off() {
    let home = Sandbox::of_case("copilot/upgraded");
    home.log([reply("a", 1).with(json!({"message": {"content": [{"type": "text", "text": "A private reply"}]}}))]);
    assert!(home.text(&["sessions"]).contains("Fix the cart"), "Copilot calls a session by its first prompt");
    assert!(home.text(&["sessions"]).contains("Fix the cart"), "on a warm start too");
    assert!(!store_says(&home, "Fix the cart") && !store_says(&home, "private reply"));
    assert!(!home.text(&["export", "--titles"]).contains("Fix the cart"));
    #[cfg(unix)]
    for (path, mode) in [(HISTORY, 0o600), (".local/share/tallytop", 0o700)] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.path(path).metadata().unwrap()) & 0o777, mode);
    }

    let home = home_with_a_session();
    home.write(CONFIG, "history = false");
    home.run_with(&["statusline"], json!({"rate_limits": {"five_hour": {"used_percentage": 1}}}).to_string()).success();
    assert_eq!(home.totals()["messages"], 2);
    assert_eq!(files(&home.home).len(), 2, "the log and the config");
}

#[test]
fn what_a_newer_reader_counted_is_not_counted_back() {
    let (home, mut ledger) = (home_with_a_session(), Ledger::default());
    let name = home.path(log_of("a")).canonicalize().unwrap();
    ledger.add_reading(name.to_str().unwrap().into(), "claude", u32::MAX, Cursor::default(), Batch::default());
    History::at(home.path(HISTORY), PATIENCE).save(&mut ledger).unwrap();
    let before = fs::read(home.path(HISTORY)).unwrap();
    home.run(&["models"]).assert_ends(0, "newer tallytop");
    assert_eq!(home.totals()["messages"], 2);
    assert!(fs::read(home.path(HISTORY)).unwrap() == before);
}
