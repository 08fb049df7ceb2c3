//! `forget` removes what it was asked to, all of that, and nothing else.

use std::fs;

use serde_json::json;

use crate::support::{
    HISTORY, Reply, Sandbox, column, files, home_with_a_session, log_of, reply, store_says, title, total,
};

#[test]
fn forget_asks_first_and_leaves_no_trace() {
    let home = home_with_a_session();
    home.log([reply("b", 3).with(json!({"cwd": "/home/dev/blog"}))]);
    for refusal in ["", "n\n"] {
        home.run_with(&["forget", "--project", "shop"], refusal)
            .assert_ends(1, "removes 2 messages (<$0.01) in 1 session");
    }
    assert!(store_says(&home, "Secret plan"));
    home.run_with(&["forget", "--project", "shop"], "y\n").assert_ends(0, "removed 2 messages");
    assert_eq!(column(&home.json(&["sessions"]), "key"), json!(["b"]));

    home.write(log_of("a"), fs::read(home.path(log_of("a"))).unwrap());
    assert_eq!(home.totals()["messages"], 1, "the log does not bring them back");
    assert!(!store_says(&home, "Secret plan") && !store_says(&home, "/home/dev/shop"));
    home.log([reply("a", 4)]);
    assert_eq!(home.totals()["messages"], 2, "a later message counts");

    home.delete_logs();
    home.text(&["forget", "--yes"]);
    assert!(!store_says(&home, "home-dev-shop") && !store_says(&home, "blog"));
}

#[test]
fn forgotten_messages_stay_out_of_later_forks_and_of_the_file() {
    let home = Sandbox::of_case("codex/old-fork");
    let mut logs = files(&home.home).into_iter().map(|log| (fs::read(home.home.join(&log)).unwrap(), log));
    let ((parent, name), forks) = (logs.next().unwrap(), logs.collect::<Vec<_>>());
    let all = total(&home.fresh()).messages;
    home.delete_logs();
    home.write(name, parent);
    let forgotten = home.totals()["messages"].as_u64().unwrap();
    home.text(&["forget", "--yes"]);
    forks.into_iter().for_each(|(bytes, name)| home.write(name, bytes));
    assert_eq!(home.totals()["messages"], all - forgotten);

    let home = Sandbox::of_case("copilot/resume-otel");
    home.text(&["forget", "--yes"]);
    assert!(!store_says(&home, "gpt-4.1"), "usage records that the store's rows superseded");
    home.delete_logs();
    home.run(&["forget"]).assert_ends(0, "nothing to forget");
    assert!(!store_says(&home, "session-state"));
}

#[test]
fn a_name_that_is_empty_partial_or_already_forgotten_removes_nothing() {
    let home = Sandbox::new();
    home.log(
        ["gpt-5", "gpt-5.4", "gpt-5-mini"].into_iter().zip(1..).map(|(model, id)| Reply { model, ..reply("a", id) }),
    );
    home.run(&["forget", "--model", "gpt-5", "--yes"]).assert_ends(0, "removed 1 message");
    for (flag, name) in [
        ("--model", "gpt-5"),
        ("--model", "gpt-5-4"),
        ("--model", ""),
        ("--project", "SHOP"),
        ("--project", ""),
        ("--machine", ""),
    ] {
        home.run(&["forget", flag, name, "--yes"]).assert_ends(0, "nothing to forget");
    }
    home.run(&["forget", "--session", "", "--yes"]).assert_ends(2, "--session is empty");
    assert_eq!(home.totals()["messages"], 2);
}

#[test]
fn no_name_stays_of_a_session_without_messages_or_of_a_log_with_percentages() {
    let home = home_with_a_session();
    let opening =
        json!({"type": "user", "sessionId": "idle", "cwd": "/home/dev/acme", "timestamp": "2026-10-20T12:00:00Z"});
    home.write(log_of("idle"), format!("{opening}\n") + &title("idle", "Merger talks"));
    home.totals();
    home.delete_logs();
    home.run(&["forget", "--project", "acme", "--until", "2026-09", "--yes"]).assert_ends(0, "nothing to forget");
    home.run(&["forget", "--project", "acme", "--yes"]).assert_ends(0, "the names of 1 session without messages");
    assert!(["Merger", "acme", "idle"].iter().all(|name| !store_says(&home, name)) && store_says(&home, "Secret plan"));

    let meta = json!({"id": "c", "cwd": "/home/dev/c", "git": {"branch": "hush-hush"}});
    let counts = json!({"input_tokens": 5, "output_tokens": 5, "total_tokens": 10});
    let event = json!({
        "type": "token_count", "info": {"total_token_usage": counts, "last_token_usage": counts},
        "rate_limits": {"primary": {"used_percent": 5.0, "window_minutes": 300, "resets_at": 4_000_000_000u64}},
    });
    let line =
        |kind, payload| format!("{}\n", json!({"timestamp": "2026-10-20T12:00:00Z", "type": kind, "payload": payload}));
    home.write(".codex/sessions/rollout-c.jsonl", line("session_meta", meta) + &line("event_msg", event));
    assert!(home.text(&["status"]).contains("codex 5h 5%"));
    home.run(&["forget", "--agent", "codex", "--yes"]).assert_ends(0, "removed 1 message");
    home.delete_logs();
    home.text(&["forget", "--agent", "codex"]);
    assert!(!store_says(&home, "rollout-c") && !store_says(&home, "hush-hush"));

    home.write(log_of("undated"), title("undated", "Only a title"));
    home.text(&["forget", "--until", "2026-12", "--yes"]);
    assert!(!store_says(&home, "Only a title"), "with the last message");
}

#[test]
fn forgotten_messages_do_not_come_back_as_unlogged_usage() {
    let home = Sandbox::new();
    let leave = |tokens: u64| {
        let line = json!({"type": "cost-state", "sessionId": "a", "totalCostUSD": 9, "startTime": 1, "modelUsage": {"m": {"inputTokens": tokens}}});
        home.append(log_of("a"), format!("{line}\n"));
    };
    home.log([reply("a", 1), reply("a", 2000)]);
    leave(400);
    assert_eq!(home.json(&["audit"])["unlogged"]["sessions"], 1);
    home.run(&["forget", "--until", "2026-10-20", "--yes"]).assert_ends(0, "removed 1 message");
    assert_eq!(home.json(&["audit"])["unlogged"]["tokens"], 0);
    home.log([reply("a", 2001)]);
    leave(600);
    let audit = home.json(&["audit"]);
    assert_eq!([&audit["unlogged"]["tokens"], &audit["totals"]["messages"]], [0, 2]);
}

#[test]
fn reading_a_log_again_brings_back_no_forgotten_branch() {
    let home = Sandbox::new();
    home.log([reply("a", 1).with(json!({"gitBranch": "hush-hush"})), reply("a", 2000)]);
    home.text(&["forget", "--until", "2026-10-20", "--yes"]);
    home.write(log_of("a"), fs::read(home.path(log_of("a"))).unwrap());
    assert_eq!(home.totals()["messages"], 1);
    assert!(!store_says(&home, "hush-hush"));
}

#[test]
fn importing_and_forgetting_again_and_again_does_not_grow_history() {
    let (other, home) = (Sandbox::new(), home_with_a_session());
    other.write(log_of("b"), (10..1500).map(|id| reply("b", id).line()).collect::<String>());
    let export = other.text(&["export"]);
    let sizes = [(); 4].map(|()| {
        home.run_with(&["import", "-"], &export).assert_ends(0, "1,490 new");
        home.text(&["forget", "--session", "b", "--yes"]);
        home.path(HISTORY).metadata().unwrap().len()
    });
    assert_eq!(sizes, [sizes[0]; 4]);
    assert_eq!(home.totals()["messages"], 2);
}

#[test]
fn a_name_or_id_that_fits_two_is_refused_and_what_will_go_is_named() {
    let home = Sandbox::new();
    for (session, folder, id) in [("ab", "acme/api", 1), ("abc", "globex/api", 2), ("abd", "blog", 3)] {
        home.log([reply(session, id).with(json!({"cwd": format!("/home/dev/{folder}")}))]);
    }
    home.append(log_of("abc"), title("abc", "Merger talks"));
    for (filters, saying) in [
        (&["--project", "api"][..], "fits 2 projects; name one of: acme/api, globex/api"),
        (&["--project", "blog,api"], "fits 2 projects"),
        (&["--project", "api", "--session", "abc"], "fits 2 projects"),
        (&["--session", "a"], "fits 3 sessions; name one of: ab (claude), abc (claude), abd (claude)"),
    ] {
        home.run(&[&["forget", "--yes"], filters].concat()).assert_ends(2, saying);
    }
    let asked = home.run(&["forget", "--project", "blog,globex/api"]);
    asked.assert_ends(
        1,
        "  blog: claude session abd, 1 message\n  globex/api: claude session abc \"Merger talks\", 1 message",
    );
    home.run(&["forget", "--session", "ab", "--yes"]).assert_ends(0, "removed 1 message");
    assert_eq!(home.totals()["messages"], 2);
}

#[test]
fn a_forgotten_fork_leaves_neither_path_nor_branch_and_takes_nothing_from_its_origin() {
    let (home, fork) = (Sandbox::new(), ".claude/projects/-home-dev-merger/b.jsonl");
    home.log([Reply { output: 1, ..reply("a", 1) }]);
    let in_fork = |id| reply("b", id).with(json!({"cwd": "/home/dev/merger", "gitBranch": "buy-globex"})).line();
    home.write(fork, in_fork(1) + &in_fork(2));
    assert_eq!(home.totals()["output"], 200);
    fs::remove_file(home.path(fork)).unwrap();
    home.run(&["forget", "--project", "merger", "--yes"]).assert_ends(0, "removed 1 message");
    assert!(!store_says(&home, "buy-globex") && !store_says(&home, "merger"));
    assert_eq!(home.totals()["output"], 100, "only the fork had the final count");
}

#[test]
fn what_a_machine_sends_by_itself_brings_nothing_forgotten_back() {
    let (other, home) = (home_with_a_session(), Sandbox::new());
    let export = other.text(&["export", "--titles", "--paths"]);
    home.run_with(&["import", "-"], &export).success();
    home.text(&["forget", "--yes"]);
    let import = tallytop::history::export::Import::read(export.as_bytes()).unwrap();
    home.start().tracker.change(|ledger| ledger.import_keeping_forgotten(&import)).unwrap();
    assert!(
        home.totals()["messages"] == 0 && !store_says(&home, "Secret plan") && !store_says(&home, "/home/dev/shop")
    );
    home.run_with(&["import", "-"], &export).assert_ends(0, "2 new");
}
