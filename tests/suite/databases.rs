//! The short cuts that make large databases fast change no number.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::more_agents::change;
use crate::support::{Sandbox, cases, files};

const KILO: &str = ".local/share/kilo/kilo.db";

fn findings(home: &Sandbox) -> Vec<Value> {
    ["sessions", "messages", "prompts", "profile", "audit"].map(|report| home.json(&[report])["rows"].take()).into()
}

#[test]
fn a_database_that_is_shared_among_the_cores_reads_as_a_small_one_and_is_followed_from_there() {
    let is_split = |name: &str| ["opencode/", "kilo/", "goose/", "hermes/"].iter().any(|agent| name.starts_with(agent));
    for (name, _) in cases().into_iter().filter(|(name, _)| is_split(name)) {
        let (small, large) = (Sandbox::of_case(&name), Sandbox::of_case(&name));
        let databases = files(&large.home).into_iter().filter(|file| file.extension().is_some_and(|end| end == "db"));
        let databases: Vec<String> = databases.map(|file| file.to_string_lossy().into()).collect();
        let expected = findings(&small);
        for sql in ["CREATE TABLE padding AS SELECT zeroblob(17000000)", "DROP TABLE padding"] {
            for database in &databases {
                change(&large, database, sql);
                // One that is in use is read in one piece.
                for file in [database.clone(), format!("{database}-wal")] {
                    let file = fs::File::options().write(true).open(large.path(file));
                    file.iter().for_each(|file| file.set_modified(SystemTime::now() - Duration::from_secs(5)).unwrap());
                }
            }
            assert_eq!(findings(&large), expected, "{name}: {sql}");
        }
    }
}

#[test]
fn the_journal_is_read_for_a_session_that_lost_messages_in_any_way() {
    let expected = Sandbox::of_case("kilo/revert-delete").totals();
    for sql in [
        "DROP INDEX event_aggregate_type_seq_idx",
        "PRAGMA foreign_keys = OFF; DROP TABLE event_sequence",
        "DELETE FROM event WHERE type = 'message.removed.1'; DELETE FROM part; DELETE FROM message WHERE rowid IN (
            SELECT max(rowid) FROM message GROUP BY session_id
        )",
    ] {
        let home = Sandbox::of_case("kilo/revert-delete");
        change(&home, KILO, sql);
        assert_eq!(home.totals(), expected, "{sql}");
    }
}

#[test]
fn a_reply_that_was_made_and_reverted_between_two_readings_counts() {
    let (expected, home) = (Sandbox::of_case("kilo/revert-delete").totals(), Sandbox::of_case("kilo/revert-delete"));
    let first_removed = "SELECT min(event.rowid) FROM event JOIN event AS removal
        ON removal.type = 'message.removed.1' AND removal.data ->> '$.messageID' = event.data ->> '$.info.id'";
    let hold_back = format!(
        "CREATE TABLE later AS SELECT * FROM event WHERE rowid >= ({first_removed});
         DELETE FROM event WHERE id IN (SELECT id FROM later)"
    );
    change(&home, KILO, &hold_back);
    assert_ne!(home.totals()["messages"], expected["messages"]);
    change(&home, KILO, "INSERT INTO event SELECT * FROM later");
    assert_eq!(home.totals(), expected);
}

#[test]
fn a_tool_is_named_wherever_its_name_stands_in_a_long_part() {
    let (home, reordered) = (Sandbox::of_case("kilo/routes"), Sandbox::of_case("kilo/routes"));
    let padded = "UPDATE part SET data = '{\"padding\":\"' || hex(zeroblob(9000)) || '\",' || substr(data, 2)";
    change(&reordered, KILO, padded);
    assert_eq!(findings(&reordered), findings(&home));
}

/// As on a network drive under macOS.
#[cfg(unix)]
#[test]
fn a_database_whose_shared_index_cannot_be_opened_is_read_with_its_write_ahead_log() {
    let (expected, home) = (Sandbox::of_case("kilo/routes").totals(), Sandbox::of_case("kilo/routes"));
    change(&home, KILO, "PRAGMA journal_mode = wal; ALTER TABLE message RENAME TO hidden");
    let owner = rusqlite::Connection::open(home.path(KILO)).unwrap();
    owner.execute_batch("ALTER TABLE hidden RENAME TO message").unwrap();
    let index = home.path(format!("{KILO}-shm"));
    // SQLite refuses to follow a link to it.
    fs::rename(&index, home.path("index"))
        .and_then(|()| std::os::unix::fs::symlink(home.path("index"), &index))
        .unwrap();
    assert_eq!(home.totals(), expected);
}
