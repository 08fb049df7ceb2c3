//! The thread behind the live view, on logs that change while it watches.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::json;
use tallytop::ingest::watch::{Hint, Watcher};

use crate::support::{PATIENCE, Reply, Sandbox, assert_has, cases, files, log_of, reply, title, total};

#[test]
fn it_notices_every_way_in_which_logs_change() {
    let home = Sandbox::new();
    let mut view = home.watch();
    view.until_messages(0);
    home.log([reply("a", 1)]);
    view.until_messages(1);

    let line = reply("a", 2).line();
    home.append(log_of("a"), title("a", "Named") + &line[..100]);
    view.until("the title", |snapshot| snapshot.sessions[0].title() == Some("Named"));
    home.append(log_of("a"), &line[100..]);
    view.until("the finished line", |snapshot| total(snapshot).messages == 2 && snapshot.health.skipped_lines == 0);

    home.write(".claude/projects/new/a/subagents/deep/agent-1.jsonl", reply("a", 3).line());
    view.until_messages(3);
    home.write(log_of("a"), reply("a", 4).line());
    view.until_messages(4);
    home.write("next", reply("a", 4).line() + &reply("a", 5).line());
    fs::rename(home.path("next"), home.path(log_of("a"))).unwrap();
    view.until("five messages on five lines", |snapshot| (total(snapshot).messages, total(snapshot).lines) == (5, 5));

    fs::remove_dir_all(home.path(".claude")).unwrap();
    view.until("the session gone", |snapshot| snapshot.sessions[0].is_gone);
    home.log([reply("b", 6)]);
    view.until_messages(6);
    home.log([reply("b", 7)]);
    view.until_messages(7);
}

#[test]
#[cfg(unix)]
fn it_catches_up_where_no_event_comes() {
    let home = Sandbox::new();
    home.write("unwatched/a.jsonl", reply("a", 1).line());
    fs::hard_link(home.path("unwatched/a.jsonl"), home.path(log_of("a"))).unwrap();
    let mut view = home.watch();
    view.until_messages(1);
    home.append("unwatched/a.jsonl", reply("a", 2).line());
    view.until_messages(2);
}

#[test]
fn patrols_come_round_to_every_log_however_short_they_are() {
    let home = Sandbox::new();
    home.log((0..5).map(|id| reply(&format!("s{id}"), id)));
    let mut inventory = home.start().tracker.inventory;
    for session in ["s3", "s0"] {
        home.log([reply(session, 9)]);
        let changed: Vec<_> = (0..5).flat_map(|_| inventory.patrol(std::time::Duration::ZERO)).collect();
        assert_eq!(changed, [home.path(log_of(session)).canonicalize().unwrap()]);
        inventory.look_at(&changed[0]);
    }
}

#[test]
fn it_sees_what_other_processes_do_to_history() {
    let (home, other) = (Sandbox::new(), Sandbox::new());
    home.log([reply("a", 1), reply("b", 2)]);
    other.log([reply("c", 3)]);
    let mut view = home.watch();
    view.until_messages(2);
    home.run_with(&["import", "-"], other.text(&["export"])).success();
    view.until_messages(3);
    home.text(&["forget", "--session", "a", "--yes"]);
    view.until_messages(2);
    home.run_with(&["statusline"], json!({"rate_limits": {"five_hour": {"used_percentage": 23.5}}}).to_string())
        .success();
    view.until("the limit", |snapshot| snapshot.limits.windows.iter().any(|window| window.used_percent() == 23.5));
    home.log([Reply { output: 7, ..reply("b", 4) }]);
    view.until_messages(3);
    drop(view);
    assert_eq!(home.totals()["output"], 207);
}

const STAGES: usize = 3;

/// A recording has only the last state of a running total, so that comes with the last of the calls that it covers.
fn holds_running_totals(file: &Path, table: &str) -> bool {
    let name = file.file_name().unwrap().to_string_lossy();
    match &*name {
        "state.db" => matches!(table, "sessions" | "session_model_usage"),
        "sessions.db" => table == "schema_version",
        _ => table == "session_v2" || name.ends_with(".settings.json"),
    }
}

/// Fills a database in WAL mode with so many stages' worth of each table's rows.
fn grow_database(from: &Path, to: &Path, stage: usize) -> Connection {
    let database = Connection::open(to).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
    database.execute("ATTACH ? AS source", [from.to_str()]).unwrap();
    let list = "SELECT name FROM source.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND sql NOT LIKE '%VIRTUAL%'";
    let tables: Vec<String> =
        database.prepare(list).unwrap().query_map([], |row| row.get(0)).unwrap().flatten().collect();
    let grow = |table: &String| {
        let stage = if holds_running_totals(from, table) && stage < STAGES { 0 } else { stage };
        let (done, count) =
            (format!("(SELECT count(*) FROM main.{table})"), format!("(SELECT count(*) FROM source.{table})"));
        format!(
            "CREATE TABLE IF NOT EXISTS main.{table} AS SELECT * FROM source.{table} WHERE 0;
             INSERT INTO main.{table} SELECT * FROM source.{table} LIMIT ({count} * {stage} + {STAGES} - 1) / {STAGES} - {done} OFFSET {done};"
        )
    };
    database
        .execute_batch(&format!("BEGIN; {} COMMIT; DETACH source", tables.iter().map(grow).collect::<String>()))
        .unwrap();
    database
}

/// Closing a database in the process that reads it could drop that reader's locks, so the connections are returned.
fn grow(source: &Sandbox, home: &Sandbox, stage: usize) -> Vec<Connection> {
    let mut open = Vec::new();
    for file in files(&source.home) {
        let (name, from) = (file.to_string_lossy(), source.home.join(&file));
        let Ok(bytes) = fs::read(&from) else { continue };
        if name.ends_with(".db") || name.ends_with(".sqlite") {
            open.push(grow_database(&from, &home.path(&file), stage));
        } else if name.contains(".jsonl") && !name.ends_with(".zst") {
            home.append(&file, &bytes[bytes.len() * (stage - 1) / STAGES..bytes.len() * stage / STAGES]);
        } else if stage == if holds_running_totals(&file, "") { STAGES } else { 1 } && !name.ends_with("-wal") {
            home.write(&file, bytes);
        }
    }
    open
}

#[test]
fn every_case_grown_under_watch_with_a_restart_ends_on_its_true_totals() {
    let replay = |name: &str, truth: &serde_json::Value| {
        let (source, home) = (Sandbox::of_case(name), Sandbox::new());
        let (expected, mut open) = (total(&source.fresh()), grow(&source, &home, 1));
        for stage in 2..=STAGES {
            let mut view = home.watch();
            view.until("a first reading", |_| true);
            open.extend(grow(&source, &home, stage));
            let goal = if stage == STAGES { expected } else { total(&home.fresh()) };
            view.until(&format!("{name} at stage {stage}"), |snapshot| {
                let seen = total(snapshot);
                if stage == STAGES { seen == goal } else { seen.messages >= goal.messages }
            });
        }
        assert_has(&home.totals(), &truth["totals"], name);
    };
    for some in cases().chunks(6) {
        std::thread::scope(|scope| some.iter().for_each(|(name, truth)| _ = scope.spawn(|| replay(name, truth))));
    }
}

#[test]
fn a_large_database_read_in_parts_counts_every_row_and_goes_on_from_there() {
    let home = Sandbox::new();
    let database = Connection::open(home.path(".local/share/opencode/opencode.db")).unwrap();
    let fill = "CREATE TABLE message (id, session_id, data);
        WITH RECURSIVE row(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM row WHERE n < 2001)
        INSERT INTO message SELECT n, 's', json_object('role', 'assistant', 'filler', hex(zeroblob(5000)),
            'time', json_object('created', n, 'completed', n), 'tokens', json_object('output', CASE n WHEN 1 THEN 0 WHEN 2 THEN -1 ELSE 1 END)) FROM row";
    database.execute_batch(fill).unwrap();
    let mut running = home.start();
    assert_eq!(total(&running.look()).messages, 1999);
    database.execute("UPDATE message SET data = json_set(data, '$.tokens.output', 1) WHERE id = 1", []).unwrap();
    let snapshot = running.look();
    assert_eq!((total(&snapshot).messages, snapshot.health.skipped_lines), (2000, 1));
}

#[test]
fn rows_that_are_filled_in_late_or_take_a_deleted_rows_place_count() {
    let home = Sandbox::new();
    let database = Connection::open(home.path(".local/share/opencode/opencode.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE message (id TEXT PRIMARY KEY, session_id, data)").unwrap();
    let put = |id: i64, output: u64| {
        let data = json!({"role": "assistant", "modelID": "m", "time": {"created": id, "completed": id}, "tokens": {"output": output}});
        let upsert = "INSERT INTO message VALUES (?1, 's', ?2) ON CONFLICT DO UPDATE SET data = ?2";
        database.execute(upsert, (id.to_string(), data.to_string())).unwrap();
    };
    (0..200).for_each(|id| put(id, u64::from(id > 0)));
    let mut running = home.start();
    assert_eq!(total(&running.look()).messages, 199);
    put(0, 1);
    assert_eq!(total(&running.look()).messages, 200, "the first row, filled in last");
    put(199, 5);
    assert_eq!(total(&running.look()), total(&home.fresh()), "a row whose output grew");
    database.execute("DELETE FROM message WHERE rowid > 100", []).unwrap();
    (200..350).for_each(|id| put(id, 1));
    assert_eq!(total(&running.look()).messages, 350, "rows under reused numbers");
}

#[test]
fn a_change_is_announced_under_its_own_name_even_if_that_ends_like_a_databases_journal() {
    let (home, (send, hints)) = (Sandbox::new(), std::sync::mpsc::channel());
    let (mut watcher, folder) = (Watcher::new(move |hint| _ = send.send(hint)), home.home.canonicalize().unwrap());
    watcher.watch(&folder);
    for name in ["my-journal", "my-wal", "my-shm"] {
        fs::create_dir(folder.join(name)).unwrap();
        let mut all = std::iter::from_fn(|| hints.recv_timeout(PATIENCE).ok());
        assert!(all.any(|hint| matches!(hint, Hint::Changed(path) if path.ends_with(name))), "{name}");
    }
}
