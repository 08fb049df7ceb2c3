//! History outlives the logs, and survives what happens to it.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{
    CONFIG, HISTORY, Reply, Sandbox, assert_has, column, files, home_with_a_session, log_of, reply, store_says, total,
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
fn what_one_process_saw_as_a_copy_is_no_move_to_the_next() {
    let home = home_with_a_session();
    home.totals();
    let mut view = home.start();
    fs::copy(home.path(log_of("a")), home.path(log_of("moved"))).unwrap();
    assert_eq!(total(&view.look()).lines, 6);
    fs::remove_file(home.path(log_of("a"))).unwrap();
    assert_eq!(home.totals()["lines"], 6);
    assert_eq!(total(&view.look()).lines, 6);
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
fn history_is_private_and_can_be_turned_off() {
    let home = Sandbox::of_case("copilot/upgraded");
    home.log([reply("a", 1).with(json!({"message": {"content": [{"type": "text", "text": "A private reply"}]}}))]);
    assert!(home.text(&["sessions", "--text"]).contains("Fix the cart"));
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
fn a_log_that_is_written_again_slowly_doubles_no_line() {
    let home = home_with_a_session();
    let (before, bytes) = (home.totals(), fs::read(home.path(log_of("a"))).unwrap());
    home.write(log_of("a"), "");
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        home.append(log_of("a"), line);
        assert_eq!(home.totals(), before);
    }
}

#[test]
fn sums_that_were_cut_for_other_days_and_prices_give_the_same_as_the_logs() {
    let home = Sandbox::new();
    // Over three days, with contexts on both sides of this model's tier.
    home.log((0..600).map(|id| Reply { model: "claude-haiku-5-5", read: id * 400, ..reply("a", id * 7) }));
    home.write(CONFIG, "[prices.claude-haiku-5-5]\ninput = 1\noutput = 1");
    home.totals();
    home.write(CONFIG, "");
    for zone in ["UTC", "+05:45", "-11:00"] {
        let (stored, fresh) =
            (home.json(&["daily", "-z", zone]), home.json(&["daily", "-z", zone, "--home", &home.arg("")]));
        assert_eq!(stored["rows"], fresh["rows"], "{zone}");
        let day = stored["rows"][1]["key"].as_str().unwrap();
        assert_eq!(home.json(&["daily", "-z", zone, "-s", day, "-u", day])["rows"][0], stored["rows"][1]);
    }
}

#[test]
fn a_report_reads_sums_and_no_messages_even_after_copies_came() {
    let home = home_with_a_session();
    let before = home.totals();
    home.run_with(&["import", "-"], home.text(&["export"])).assert_ends(0, "0 new");
    // A report that loaded this page would find it damaged.
    Connection::open(home.path(HISTORY)).unwrap().execute_batch("UPDATE pages SET records = x'00'").unwrap();
    let ran = home.run(&["models", "--json"]);
    assert_eq!((&*ran.err, &serde_json::from_str::<Value>(&ran.out).unwrap()["totals"]), ("", &before));
}

#[test]
fn sums_can_be_thrown_away() {
    for sql in
        ["DELETE FROM sums", "DROP TABLE sums", "DELETE FROM key_index", "DROP TABLE edition", "DROP TABLE verdicts"]
    {
        let home = home_with_a_session();
        let before = home.totals();
        home.delete_logs();
        Connection::open(home.path(HISTORY)).unwrap().execute_batch(sql).unwrap();
        assert_eq!(home.totals(), before, "{sql}");
        home.log([Reply { session: "copy".into(), ..reply("a", 2) }]);
        assert_eq!(home.totals()["messages"], 2, "{sql}");
        assert!(!home.text(&["doctor"]).contains("damage"), "{sql}");
    }
}

#[test]
fn a_log_that_another_process_has_read_meanwhile_is_not_read_again() {
    let home = home_with_a_session();
    let mut late = home.start();
    let unread = late.tracker.unread();
    home.totals();
    let stored = fs::read(home.path(HISTORY)).unwrap();
    late.tracker.read(unread).unwrap();
    assert_eq!(total(&late.look()).lines, 3);
    assert!(fs::read(home.path(HISTORY)).unwrap() == stored);
}

#[test]
fn a_reply_that_grows_after_it_was_forked_counts_alike_in_a_view_a_restart_and_the_logs() {
    let home = Sandbox::new();
    let database = Connection::open(home.path(".local/share/opencode/opencode.db")).unwrap();
    database.execute_batch("CREATE TABLE message (id PRIMARY KEY, session_id, data)").unwrap();
    let put = |id: &str, output: u64| {
        let data = json!({"role": "assistant", "modelID": "m", "time": {"created": 1}, "tokens": {"input": 9, "output": output}});
        database
            .execute(
                "INSERT INTO message VALUES (?1, ?1, ?2) ON CONFLICT DO UPDATE SET data = ?2",
                (id, data.to_string()),
            )
            .unwrap();
    };
    ["first", "fork"].into_iter().for_each(|id| put(id, 100));
    let mut view = home.start();
    assert_eq!(total(&view.look()).messages, 1);
    put("first", 700);
    let expected = total(&home.fresh());
    assert_eq!([total(&view.look()), total(&home.start().look())], [expected; 2]);
}
