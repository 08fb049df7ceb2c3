//! A corrected rule reaches the logs on disk, and leaves alone what only history has.

use std::fs;

use serde_json::json;
use tallytop::history::export::Import;
use tallytop::ledger::Forgetting;

use crate::oracle::{Line, listed, start};
use crate::support::{HISTORY, Sandbox, home_with_a_session, total};

const LOG: &str = "ant/a.jsonl";

fn line(id: u64, output: u64) -> String {
    Line { id, variant: 0, thread: 0, output }.text()
}

/// The messages and their output under a version of the rule.
fn count(home: &Sandbox, version: u32) -> (u64, u64) {
    let sum = total(&start(home, version).look());
    (sum.messages, sum.tokens.output)
}

#[test]
fn it_lowers_counts_without_a_touch_also_in_a_log_that_was_read_twice() {
    let home = Sandbox::new();
    for _ in 0..2 {
        home.write(LOG, line(1, 4) + &line(1, 400) + &line(2, 400));
        assert_eq!(count(&home, 1), (2, 800));
    }
    assert_eq!(count(&home, 2), (2, 400), "with the same keys");
    assert_eq!(count(&home, 3), (2, 200), "with other keys");
}

#[test]
fn it_lowers_a_message_of_which_a_gone_log_has_an_old_record() {
    let home = Sandbox::new();
    home.write(LOG, line(1, 400));
    assert_eq!(count(&home, 1), (1, 400));
    fs::rename(home.path(LOG), home.path("ant/moved.jsonl")).unwrap();
    assert_eq!([count(&home, 2), count(&home, 3)], [(1, 200), (1, 100)]);
}

#[test]
fn it_keeps_what_a_log_has_lost_even_at_the_time_of_a_line_that_stays() {
    let home = Sandbox::new();
    let twin = Line { id: 1, variant: 1, thread: 1, output: 40 }.text();
    home.write(LOG, line(1, 400) + &line(2, 4) + &line(2, 400) + &line(3, 400));
    home.write("bee/gone.jsonl", &twin);
    assert_eq!(count(&home, 1), (4, 1240));
    home.write(LOG, line(1, 400) + &line(2, 4));
    fs::remove_file(home.path("bee/gone.jsonl")).unwrap();
    home.write("bee/other.jsonl", line(1, 8));
    // Message 1 is counted anew. Message 2 has lost its final line, and 3 its only one. The twin is another thread's.
    assert_eq!(count(&home, 3), (5, 100 + 400 + 400 + 40 + 2));
}

#[test]
fn what_a_newer_rule_counted_is_shown_but_not_counted_back() {
    let home = Sandbox::new();
    home.write(LOG, line(1, 400));
    assert_eq!(count(&home, 2), (1, 200));
    let before = fs::read(home.path(HISTORY)).unwrap();
    let snapshot = start(&home, 1).look();
    assert!(snapshot.health.history_fault.as_ref().unwrap().sentence.contains("newer tallytop"));
    assert_eq!(total(&snapshot).messages, 1);
    assert!(fs::read(home.path(HISTORY)).unwrap() == before);
}

#[test]
fn a_view_drops_imported_messages_that_a_newer_export_has_under_other_keys() {
    let (new, home) = (home_with_a_session().text(&["export"]), Sandbox::new());
    let outdate = |(line, id): (&str, u64)| {
        let mut record: serde_json::Value = serde_json::from_str(line).unwrap();
        record["reader_version"] = json!(0);
        record["id"] = json!(format!("{id:016x}"));
        record["alias"] = json!(null);
        format!("{record}\n")
    };
    let old = Import::read(new.lines().zip(1..).map(outdate).collect::<String>().as_bytes()).unwrap();
    let mut view = home.start();
    view.tracker.change(|ledger| ledger.import(&old)).unwrap();
    assert_eq!(total(&view.look()).messages, 2);
    home.run_with(&["import", "-"], new).assert_ends(0, "0 new");
    assert_eq!(total(&view.look()).messages, 2);
}

#[test]
fn a_forgotten_message_stays_away_when_a_rule_changes_all_its_keys() {
    let home = Sandbox::new();
    home.write("ant/a.jsonl", [1, 2].map(|id| Line { id, variant: 0, thread: 0, output: 100 }.text()).concat());
    let mut running = start(&home, 2);
    let snapshot = running.look();
    let (agent, _, key) = listed(&snapshot).remove(0);
    let forgetting = Forgetting { messages: vec![(agent, key)], sessions: Vec::new() };
    running.tracker.change(|ledger| ledger.forget(&forgetting)).unwrap();
    assert_eq!(total(&start(&home, 3).look()).messages, 1);
}
