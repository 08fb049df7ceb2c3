//! What the totals of the cases do not show: places, sessions, names and the finer points of each rule.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{CONFIG, Ran, Reply, Sandbox, assert_has, column, files, reply, rows, total};

fn sorted(values: Value) -> Vec<String> {
    let mut texts: Vec<String> =
        values.as_array().unwrap().iter().map(|value| value.as_str().unwrap_or("-").into()).collect();
    texts.sort();
    texts.dedup();
    texts
}

#[test]
fn each_agent_honours_its_own_variable() {
    for (case, from, variable, to) in [
        ("claude/subagents", ".claude", "CLAUDE_CONFIG_DIR", "moved"),
        ("codex/turns", ".codex", "CODEX_HOME", "moved"),
        ("gemini/turns", ".gemini", "GEMINI_CLI_HOME", "moved/.gemini"),
        ("opencode/routes", ".local/share/opencode", "XDG_DATA_HOME", "moved/opencode"),
        ("opencode/routes", ".local/share/opencode/opencode.db", "OPENCODE_DB", "moved"),
        ("copilot/killed", ".copilot", "COPILOT_HOME", "moved"),
        ("openclaw/one-shot", ".openclaw", "OPENCLAW_STATE_DIR", "moved"),
        ("openclaw/one-shot", ".openclaw", "OPENCLAW_HOME", "moved/.openclaw"),
    ] {
        let home = Sandbox::of_case(case);
        let expected = total(&home.fresh()).messages;
        fs::rename(home.home.join(from), home.path(to)).unwrap();
        assert_eq!(home.totals()["messages"], 0, "{variable}");
        let ran = Ran::from(home.command(&["models", "-j"]).env(variable, home.arg("moved")).output().unwrap());
        assert_eq!(
            serde_json::from_str::<Value>(&ran.success()).unwrap()["totals"]["messages"],
            expected,
            "{variable}"
        );
    }
}

#[test]
fn claude_is_found_in_its_rarer_places() {
    let home = Sandbox::new();
    let task = "Claude/local-agent-mode-sessions/org/account/local_1";
    home.write(".config/claude/projects/p/a.jsonl", reply("a", 1).line());
    home.write(format!("Library/Application Support/{task}/.claude/projects/p/b.jsonl"), reply("b", 2).line());
    home.write(
        format!("AppData/Local/Packages/Claude_x/LocalCache/Roaming/{task}/.claude/projects/p/c.jsonl"),
        reply("c", 3).line(),
    );
    home.write(format!(".config/{task}/audit.jsonl"), reply("repeat", 4).line());
    assert_eq!(sorted(column(&home.json(&["sessions"]), "key")), ["a", "b", "c"]);
}

#[test]
fn sessions_have_projects_titles_and_named_subagents() {
    for (case, sessions, project, title, author) in [
        ("claude/subagents", 1, "shop", "-", "Explore"),
        ("claude/interactive", 3, "shop", "Cart work", "compaction"),
        ("claude/other-models", 2, "我的 项目", "-", "main"),
        ("claude/usage-extras", 1, "shop", "Extras", "advisor"),
        ("codex/subagents", 1, "shop", "-", "guardian"),
        ("gemini/subagents", 1, "shop", "-", "subagent"),
        ("opencode/upgrade", 5, "shop", "Reply 7. (fork #1)", "main"),
        ("antigravity/retries-and-copies", 2, "my parser", "Speed up the parser", "main"),
        ("copilot/upgraded", 2, "blog", "-", "general-purpose"),
        ("openclaw/fork-reset-delete", 2, "shop", "work", "main"),
    ] {
        let home = Sandbox::of_case(case);
        let (report, authors) = (home.json(&["sessions"]), sorted(column(&home.json(&["messages"]), "by")));
        assert_eq!(rows(&report).len(), sessions, "{case}");
        for (found, wanted) in [
            (sorted(column(&report, "project")), project),
            (sorted(column(&report, "title")), title),
            (authors, author),
        ] {
            assert!(found.contains(&wanted.into()), "{case}: {wanted} in {found:?}");
        }
    }
}

#[test]
fn a_copied_message_belongs_to_the_session_that_made_it() {
    for (case, id_end, messages) in [
        ("claude/gateway", "15f0", 1),
        ("claude/interactive", "88f3", 1),
        ("claude/v1.0", "f559", 1),
        ("claude/v2.0", "d91c", 3),
        ("claude/v2.1-early", "6999", 1),
        ("claude-reported/resumed-copy", "26db", 1),
        ("copilot/fork-compact", "fd36", 3),
    ] {
        let report = Sandbox::of_case(case).json(&["sessions"]);
        let fork = rows(&report).iter().find(|row| row["key"].as_str().unwrap().ends_with(id_end)).unwrap();
        assert_eq!(fork["messages"], messages, "{case}");
    }
}

#[test]
fn worktrees_fold_into_their_repository() {
    assert!(
        sorted(column(&Sandbox::of_case("claude/other-models").json(&["projects"]), "key")).contains(&"shop".into())
    );
    let home = Sandbox::new();
    home.write("shop-hotfix/.git", "gitdir: /home/dev/shop/.git/worktrees/shop-hotfix\n");
    home.log([reply("a", 1), reply("b", 2).with(json!({"cwd": home.arg("shop-hotfix")}))]);
    assert_eq!(column(&home.json(&["projects"]), "key"), json!(["shop"]));
    let mut command = home.command(&["projects", "--project", ".", "--csv"]);
    assert!(Ran::from(command.current_dir(home.path("shop-hotfix")).output().unwrap()).success().contains("\nshop,2,"));
}

#[test]
fn requests_stay_apart_under_one_id_and_an_unmarked_copy_joins_one_of_them() {
    let home = Sandbox::new();
    let request = |reference: Value| reply("a", 1).with(json!({"requestId": null, "requestRef": reference}));
    home.log([request(json!("one")), request(json!("two")), Reply { session: "b".into(), ..request(Value::Null) }]);
    assert_has(&home.totals(), &json!({"messages": 2, "lines": 3, "output": 200}), "one id");
}

#[test]
fn a_codex_family_holds_together_without_the_copied_headers() {
    let home = Sandbox::new();
    let usage = json!({"input_tokens": 50, "output_tokens": 5});
    for (id, parent) in [("c", Some("b")), ("b", Some("a")), ("a", None), ("stranger", None)] {
        let line = |kind, payload| {
            format!("{}\n", json!({"timestamp": "2026-10-20T12:00:00Z", "type": kind, "payload": payload}))
        };
        let count = json!({"type": "token_count", "info": {"total_token_usage": usage, "last_token_usage": usage}});
        let meta = json!({"id": id, "forked_from_id": parent});
        let tier = parent.map(|_| "priority");
        let settings =
            json!({"type": "thread_settings_applied", "thread_settings": {"model": "gpt-5.4", "service_tier": tier}});
        home.write(
            format!(".codex/sessions/rollout-{id}.jsonl"),
            line("session_meta", meta) + &line("event_msg", settings) + &line("event_msg", count),
        );
    }
    assert_has(
        &home.totals(),
        &json!({"messages": 2, "lines": 4, "cost_usd": 0.0004}),
        "a family at its maker's tier, and a stranger",
    );
}

#[test]
fn a_turn_that_openclaw_ran_through_codex_counts_once_as_codex() {
    let home = Sandbox::of_case("codex/turns");
    let expected = total(&home.fresh()).messages;
    fs::rename(home.home.join(".codex"), home.path(".openclaw/agents/main/agent/codex-home")).unwrap();
    let mirror =
        json!({"role": "assistant", "idempotencyKey": "codex-app-server:1", "timestamp": 1, "usage": {"input": 9}});
    home.write(
        ".openclaw/agents/main/sessions/s.jsonl",
        json!({"type": "message", "id": "e", "message": mirror}).to_string(),
    );
    assert_has(&rows(&home.json(&["agents"]))[0], &json!({"key": "codex", "messages": expected}), "agents");
    assert_eq!(home.totals()["messages"], expected);
}

#[test]
fn antigravity_marks_what_it_cannot_date_and_names_what_it_cannot_read() {
    let home = Sandbox::of_case("antigravity/september-october");
    for file in files(&home.home).iter().filter(|file| file.parent().unwrap().ends_with("conversations")) {
        Connection::open(home.home.join(file)).unwrap().execute("DELETE FROM steps", []).unwrap();
    }
    home.write(".gemini/antigravity/conversations/old.pb", [0xa5; 64]);
    let audit = home.json(&["audit"]);
    assert_eq!(audit["totals"]["messages"], 7);
    assert!(audit["approximately_dated_messages"].as_u64().unwrap() > 0);
    assert_eq!(audit["unreadable_files"], 1);
    assert!(home.text(&["doctor"]).contains("old.pb: Antigravity encrypted"));
}

#[test]
fn a_cost_of_zero_proves_a_free_route_only_at_opencodes_own_provider() {
    let home = Sandbox::new();
    for (provider, model, cost) in
        [("opencode", "grok-code", 0.0), ("opencode", "gpt-5.4", 0.1), ("gateway", "gpt-5.5", 0.0)]
    {
        let message = json!({
            "id": model, "sessionID": "s", "role": "assistant", "providerID": provider, "modelID": model, "cost": cost,
            "time": {"created": 1_792_497_600_000u64}, "tokens": {"input": 10, "output": 10},
        });
        home.write(format!(".local/share/opencode/storage/message/s/msg_{model}.json"), message.to_string());
    }
    assert_eq!(column(&home.json(&["models"]), "pricing"), json!(["listed", "listed", "free"]));
}

#[test]
fn the_config_adds_homes_and_folders_to_history() {
    let (home, second, loose) = (Sandbox::new(), Sandbox::of_case("codex/turns"), Sandbox::new());
    loose.write("anywhere/x.jsonl", reply("a", 1).line());
    home.write(CONFIG, format!("\u{feff}homes = ['{}']\r\ndirs = ['{}']\r\n", second.arg(""), loose.arg("")));
    assert_eq!(home.totals()["messages"], 14);
    drop((second, loose));
    assert_eq!(home.totals()["messages"], 14);
}

#[test]
#[cfg(unix)]
fn linked_folders_count_once_and_loops_end() {
    use std::os::unix::fs::symlink;
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    home.write("elsewhere/b.jsonl", reply("b", 2).line());
    for (target, link) in [
        ("elsewhere", "one"),
        ("elsewhere", "two"),
        (".claude/projects", "loop"),
        ("missing", "dangling"),
        (&crate::support::log_of("a"), "a.jsonl"),
    ] {
        symlink(home.home.join(target), home.path(format!(".claude/projects/{link}"))).unwrap();
    }
    assert_has(&home.totals(), &json!({"messages": 2, "lines": 2}), "links");
}

#[test]
fn a_log_that_is_first_seen_half_written_gets_its_own_agent() {
    let (source, home) = (Sandbox::of_case("gemini/rewind-compress"), Sandbox::new());
    let chat = files(&source.home).into_iter().find(|file| file.extension().is_some_and(|end| end == "jsonl")).unwrap();
    let bytes = fs::read(source.home.join(chat)).unwrap();
    home.write(CONFIG, "dirs = ['loose']");
    home.write("loose/chat.jsonl", &bytes[..30]);
    let mut running = home.start();
    running.look();
    home.append("loose/chat.jsonl", &bytes[30..]);
    assert_eq!(&*running.look().sessions[0].agent, "gemini");
}
