//! Following the logs all day asks little of the disk.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::support::{HISTORY, Sandbox, column, log_of, reply, total};

/// Every commit goes there first.
fn log_bytes(home: &Sandbox) -> u64 {
    home.path(format!("{HISTORY}-wal")).metadata().map_or(0, |wal| wal.len())
}

#[test]
fn a_message_writes_little_and_waits_for_no_checkpoint_and_a_quiet_status_line_writes_nothing() {
    const MESSAGES: u64 = 20;
    let home = Sandbox::new();
    // The last page is nearly full, which is the most that an append can have to write again.
    home.write(log_of("a"), (0..4050).map(|id| reply("a", id).line()).collect::<String>());
    home.totals();
    let file = fs::read(home.path(HISTORY)).unwrap();
    for id in 0..MESSAGES {
        home.log([reply("a", 4050 + id)]);
        home.text(&["status"]);
    }
    let written = log_bytes(&home);
    assert!((1..MESSAGES * 35_000).contains(&written), "{} bytes for each", written / MESSAGES);
    home.text(&["status"]);
    assert!(log_bytes(&home) == written && fs::read(home.path(HISTORY)).unwrap() == file);

    home.delete_logs();
    assert_eq!((&home.totals()["messages"], log_bytes(&home)), (&json!(4050 + MESSAGES), 0));
}

#[test]
fn a_status_line_makes_a_checkpoint_once_the_last_is_some_minutes_old() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    home.totals();
    let an_hour_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3600);
    fs::File::options().write(true).open(home.path(HISTORY)).unwrap().set_modified(an_hour_ago).unwrap();
    home.log([reply("a", 2)]);
    home.text(&["status"]);
    assert_eq!(log_bytes(&home), 0);
}

#[test]
fn the_latest_changes_outlive_a_copy_of_the_whole_folder() {
    let (home, copy) = (Sandbox::new(), Sandbox::new());
    home.log([reply("a", 1)]);
    home.totals();
    home.log([reply("a", 2)]);
    home.text(&["status"]);
    for file in [format!("{HISTORY}-wal"), HISTORY.into()] {
        copy.write(&file, fs::read(home.path(&file)).unwrap());
    }
    assert_eq!(copy.totals()["messages"], 2);
}

#[test]
fn a_database_that_is_read_again_as_it_was_writes_nothing() {
    let home = Sandbox::of_case("opencode/routes");
    let mut view = home.start();
    let messages = total(&view.look()).messages;
    let agent = Connection::open(home.path(".local/share/opencode/opencode.db")).unwrap();
    agent.execute_batch("CREATE TABLE other (x)").unwrap();
    for _ in 0..20 {
        view.tracker.inventory.sweep();
        view.tracker.catch_up().unwrap();
        view.tracker.history.pause(u64::MAX);
    }
    // Once for the new stamp, and perhaps once more to say that it has settled.
    assert!((1..30_000).contains(&log_bytes(&home)), "{}", log_bytes(&home));
    assert_eq!(total(&view.look()).messages, messages);
}

#[test]
fn a_log_that_breaks_off_is_named_by_every_run_and_read_by_one() {
    let home = Sandbox::new();
    let lines: String = (0..3000).map(|id| reply("a", id).line()).collect();
    let (archive, whole) = (log_of("a") + ".zst", zstd::encode_all(lines.as_bytes(), 1).unwrap());
    home.write(&archive, &whole[..whole.len() * 3 / 4]);
    assert!((1..3000).contains(&home.totals()["messages"].as_u64().unwrap()));
    let mut later = home.start();
    assert!(later.tracker.unread().is_empty() && later.tracker.problems().len() == 1);
    home.write(&archive, whole);
    assert_eq!((total(&later.look()).lines, later.tracker.problems()), (3000, vec![]));
}

#[test]
fn what_another_process_writes_does_not_have_every_log_looked_at() {
    let home = Sandbox::new();
    home.log([reply("a", 1), reply("b", 2)]);
    let mut view = home.start();
    view.look();
    home.log([reply("a", 3)]);
    view.tracker.inventory.sweep();
    assert_eq!(view.tracker.unread().len(), 1);
    home.log([reply("a", 4)]);
    home.text(&["status"]);
    let edition = view.tracker.edition();
    view.tracker.refresh().unwrap();
    assert!(view.tracker.edition() != edition && view.tracker.unread().is_empty());
    assert_eq!(total(&view.look()).lines, 4);
}

#[test]
fn a_view_follows_folders_that_come_move_and_go_and_asks_anew_where_a_worktree_belongs() {
    let (home, work) = (Sandbox::new(), Sandbox::new());
    home.log([reply("a", 0)]);
    let mut view = home.watch();
    view.until_messages(1);
    for (repository, id) in [("blog", 1), ("wiki", 2)] {
        work.write("review/.git", format!("gitdir: {}", work.arg(&format!("{repository}/.git/worktrees/review"))));
        let line = reply(repository, id).with(json!({"cwd": work.arg("review")})).line();
        home.write(format!(".claude/projects/new/deep/{repository}.jsonl"), line);
        view.until_messages(id + 1);
        fs::rename(home.path(".claude/projects/new"), home.path(repository)).unwrap();
        view.until("the folder to go", |snapshot| snapshot.health.log_count == 1);
    }
    drop(view);
    assert_eq!(column(&home.json(&["projects", "--sort", "key"]), "key"), json!(["blog", "shop", "wiki"]));
}

#[test]
fn another_thread_can_use_the_follower_until_it_stops() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    let (send, snapshots) = std::sync::mpsc::channel();
    let live = home.settings(Default::default()).follow(move |_| _ = send.send(())).unwrap();
    let handle = live.handle();
    assert_eq!(handle.run(|tracker| tracker.inventory.sources().len()), Some(1));
    for _ in ["the first reading", "the errand"] {
        snapshots.recv_timeout(crate::support::PATIENCE).unwrap();
    }
    live.stop();
    crate::support::wait_for("the follower to end", || handle.run(|_| ()).is_none());
}
