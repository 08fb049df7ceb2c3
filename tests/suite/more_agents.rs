//! What the totals of the cases do not show about OpenCode, OpenClaw, and the agents from Pi to Droid.

use std::fs;
use std::io::Write;

use rusqlite::Connection;
use serde_json::{Value, json};
use tallytop::model::batch::Batch;
use tallytop::model::log::Cursor;

use crate::support::{Ran, Sandbox, assert_has, column, files, rows, store_says, total};

const OPENCODE: &str = ".local/share/opencode/opencode.db";

pub fn change(home: &Sandbox, database: &str, sql: &str) {
    Connection::open(home.path(database)).unwrap().execute_batch(sql).unwrap();
}

fn has(report: &Value, field: &str, wanted: impl Into<Value>) -> bool {
    column(report, field).as_array().unwrap().contains(&wanted.into())
}

/// A case whose logs were moved, and how many messages they hold.
fn moved(case: &str, from: &str, to: &str) -> (Sandbox, u64) {
    let home = Sandbox::of_case(case);
    let messages = total(&home.fresh()).messages;
    fs::rename(home.home.join(from), home.path(to)).unwrap();
    (home, messages)
}

#[test]
fn each_agent_honours_its_variables() {
    for (case, from, variable, to) in [
        ("pi/upgrade", ".pi/agent", "PI_CODING_AGENT_DIR", "moved"),
        ("pi/upgrade", ".pi/agent/sessions", "PI_CODING_AGENT_SESSION_DIR", "moved"),
        ("pi/oh-my-pi", ".omp", "PI_CONFIG_DIR", "moved"),
        ("pi/oh-my-pi", ".omp/agent", "XDG_DATA_HOME", "moved/omp"),
        ("qwen/turns", ".qwen", "QWEN_HOME", "moved"),
        ("qwen/turns", ".qwen", "QWEN_RUNTIME_DIR", "moved"),
        ("kilo/old-output", ".local/share/kilo/kilo.db", "KILO_DB", "moved"),
        ("cline/turns", ".cline", "CLINE_DIR", "moved"),
        ("cline/tasks", ".cline/data", "CLINE_DATA_DIR", "moved"),
        ("cline/turns", ".cline/data/sessions", "CLINE_SESSION_DATA_DIR", "moved"),
        ("kimi/compact-undo", ".kimi-code", "KIMI_CODE_HOME", "moved"),
        ("kimi/legacy-migrated", ".kimi", "KIMI_SHARE_DIR", "moved"),
        ("goose/ledger", ".local/share/goose", "GOOSE_PATH_ROOT", "moved/data"),
        ("grok/background", ".grok", "GROK_HOME", "moved"),
        ("hermes/two-days", ".hermes", "HERMES_HOME", "moved"),
        ("droid/fork", ".factory", "FACTORY_HOME_OVERRIDE", "moved/.factory"),
    ] {
        let (home, messages) = moved(case, from, to);
        let ran = Ran::from(home.command(&["models", "-j"]).env(variable, home.arg("moved")).output().unwrap());
        assert_eq!(
            serde_json::from_str::<Value>(&ran.success()).unwrap()["totals"]["messages"],
            messages,
            "{variable}"
        );
    }
}

#[test]
fn agents_are_found_in_their_rarer_places() {
    for (case, from, to) in [
        ("openclaw/one-shot", ".openclaw", ".openclaw-work"),
        ("pi/oh-my-pi", ".omp/agent", ".omp/profiles/work/agent"),
        ("cline/tasks", ".cline/data", ".config/VSCodium/User/globalStorage/saoudrizwan.claude-dev"),
        ("cline/tasks", ".cline/data", "Library/Application Support/Code/User/globalStorage/kilocode.kilo-code"),
        ("goose/ledger", ".local/share/goose", "AppData/Roaming/Block/goose/data"),
        ("hermes/two-days", ".hermes", "AppData/Local/hermes"),
    ] {
        let (home, messages) = moved(case, from, to);
        assert_eq!(home.totals()["messages"], messages, "{to}");
    }
}

#[test]
fn oh_my_pis_archive_is_read_through_gzip() {
    let (home, messages) = moved("pi/oh-my-pi", ".omp/agent/sessions", ".omp/agent/archive/sessions");
    for file in files(&home.home) {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(&fs::read(home.path(&file)).unwrap()).unwrap();
        home.write(file.with_extension("jsonl.gz"), packer.finish().unwrap());
        fs::remove_file(home.path(&file)).unwrap();
    }
    assert_eq!(home.totals()["messages"], messages);
}

#[test]
fn sessions_have_projects_titles_and_subagents_and_forks_only_their_own_messages() {
    for (case, messages, title, author) in [
        ("pi/oh-my-pi", &[1, 1, 8][..], Some("Cart repair"), "task"),
        ("pi/turns", &[1, 10], Some("Cart repair"), "lister"),
        ("qwen/subagents", &[4], Some("Cart repair"), "general-purpose"),
        ("qwen/upgrade", &[2, 6], None, "general-purpose"),
        ("kilo/fork-child", &[1, 7], Some("Reply 3."), "general"),
        ("cline/subagents", &[4, 4], None, "subagent"),
        ("cline/undo-fork", &[1, 2, 3], None, "main"),
        ("cline/tasks", &[3, 4], None, "subagents"),
        ("kimi/fork-subagent", &[1, 6], None, "coder"),
        ("kimi/legacy-migrated", &[1, 1, 7], None, "coder"),
        ("goose/ledger", &[1, 6], Some("Reply 4."), "subagent"),
        ("grok/fork-subagent", &[1, 7], Some("Reply 12."), "general-purpose"),
        ("hermes/branch-compress", &[4, 10], Some("Reply 4. #2"), "title_generation"),
        ("droid/fork", &[2, 3], None, "main"),
    ] {
        let home = Sandbox::of_case(case);
        let report = home.json(&["sessions"]);
        let mut counts: Vec<u64> = rows(&report).iter().map(|row| row["messages"].as_u64().unwrap()).collect();
        counts.sort_unstable();
        assert_eq!(counts, messages, "{case}");
        assert!(has(&report, "project", "shop") && !has(&report, "project", "(unknown)"), "{case}");
        assert!(title.is_none_or(|title| has(&report, "title", title)), "{case}");
        assert!(has(&home.json(&["messages"]), "by", author), "{case}");
    }
}

#[test]
fn a_title_that_someone_chose_is_kept() {
    for (case, name_end, usual, chosen) in [
        ("cline/turns", "6fp1f.json", r#""title": "Fix the cart. [steps 3]""#, r#""title": "Chosen""#),
        ("droid/fork", "6a4c.jsonl", r#""title":"Fix the cart. [steps 3]""#, r#""title":"Chosen""#),
        (
            "kimi/compact-undo",
            "state.json",
            r#"Fix the cart. [steps 2]","titleKind":"replaceable"#,
            r#"Chosen","titleKind":"custom"#,
        ),
    ] {
        let home = Sandbox::of_case(case);
        let file = files(&home.home).into_iter().find(|file| file.to_str().unwrap().ends_with(name_end)).unwrap();
        home.write(&file, fs::read_to_string(home.path(&file)).unwrap().replace(usual, chosen));
        assert!(has(&home.json(&["sessions"]), "title", "Chosen"), "{case}");
    }
}

#[test]
fn a_title_stays_though_it_is_the_prompt_of_another_session() {
    let home = Sandbox::of_case("goose/ledger");
    let other_prompts = "UPDATE messages SET content_json = replace(content_json, 'Fix the cart', 'Add a test')
        WHERE session_id != '20260930_1'";
    let database = ".local/share/goose/sessions/sessions.db";
    change(&home, database, &format!("UPDATE sessions SET name = 'Fix the cart'; {other_prompts}"));
    assert_eq!(column(&home.json(&["sessions", "--sort", "key"]), "title"), json!([null, "Fix the cart"]));
}

#[test]
fn a_title_goes_once_it_turns_out_to_be_the_first_prompt() {
    const KILO: &str = ".local/share/kilo/kilo.db";
    let home = Sandbox::of_case("kilo/routes");
    let before_the_prompt =
        "PRAGMA foreign_keys = OFF; CREATE TABLE later AS SELECT * FROM message; DELETE FROM message";
    change(&home, KILO, &format!("{before_the_prompt}; DELETE FROM event"));
    change(&home, KILO, "UPDATE session SET title = 'Fix the cart. [steps 3]' WHERE title = 'Reply 4.'");
    assert!(home.totals()["messages"] == 0 && store_says(&home, "Fix the cart"));
    // A backup brings the title a second time.
    let backup =
        Sandbox::of_case("kilo/routes").text(&["export", "--titles"]).replace("Reply 4.", "Fix the cart. [steps 3]");
    home.run_with(&["import", "-"], backup).success();
    change(&home, KILO, "INSERT INTO message SELECT * FROM later");
    assert!(home.totals()["messages"].as_u64() > Some(0) && !store_says(&home, "Fix the cart"));
}

#[test]
fn a_prompt_that_a_client_passes_off_as_a_title_is_not_stored() {
    const PROMPT: &str = "Fix the cart";
    let rewritten = |case: &str, rewrite: &dyn Fn(&str, String) -> String| {
        let home = Sandbox::of_case(case);
        for file in files(&home.home) {
            home.write(&file, rewrite(file.to_str().unwrap(), fs::read_to_string(home.path(&file)).unwrap()));
        }
        home
    };
    let kimi = rewritten("kimi/legacy-migrated", &|_, text| text.replace("Fork: ", "Undo: "));
    let qwen = rewritten("qwen/subagents", &|_, text| {
        text.replace("Ask a sub-agent", PROMPT).replace("Cart repair", &format!("{PROMPT} (Branch 2)"))
    });
    let grok = rewritten("grok/rewind-compact", &|name, text| {
        let command = text.lines().find(|line| line.contains("hostTurn") && line.contains("user_message_chunk"));
        match name.ends_with("summary.json") {
            true => json!({"generated_title": PROMPT}).to_string(),
            false => command.map(|line| format!("{line}\n")).unwrap_or_default() + &text,
        }
    });
    let kilo = Sandbox::of_case("kilo/routes");
    let first_text = "SELECT data ->> 'text' FROM part WHERE session_id = session.id ORDER BY rowid LIMIT 1";
    change(&kilo, ".local/share/kilo/kilo.db", &format!("UPDATE session SET title = ({first_text})"));
    let command =
        "<command-message>fix</command-message><command-name>/fix</command-name><command-args>it</command-args>";
    for (first_words, title, is_stored) in [
        (PROMPT, "Fix the cart (Branch 2)", false),
        (command, "/fix it (Branch)", false),
        ("<bash-input>ls</bash-input>", "<bash-input>ls</bash-input> (Branch)", false),
        (PROMPT, "Upstream sync (Fork)", true),
        (PROMPT, "Second try (Branch)", true),
        (PROMPT, "Fix the cart (Branch rules)", true),
    ] {
        const RECORDED: &str = "Check the cart totals and tell me what is wrong";
        let claude = rewritten("claude/interactive", &|_, text| {
            text.replace(&format!("{RECORDED} (Branch)"), title).replace(RECORDED, first_words)
        });
        assert!(claude.totals()["messages"].as_u64() > Some(0) && store_says(&claude, title) == is_stored, "{title}");
    }
    for (agent, home) in [("kimi", kimi), ("qwen", qwen), ("grok", grok), ("kilo", kilo)] {
        assert!(home.totals()["messages"].as_u64() > Some(0) && !store_says(&home, PROMPT), "{agent}");
    }
}

/// The tokens in each own total that OpenCode's database gives.
fn own_totals(home: &Sandbox) -> Vec<u64> {
    let mut batch = Batch::default();
    (tallytop::agents::opencode::AGENT.formats[0].read)(&home.path(OPENCODE), &mut Cursor::default(), &mut batch)
        .unwrap();
    batch.threads.iter().flat_map(|thread| &thread.own_totals).map(|total| total.tokens).collect()
}

#[test]
fn opencodes_own_totals_cover_only_what_its_own_rows_can_be_compared_with() {
    let after_migration = 2276 + 781 + 139 + 21564;
    assert_eq!(own_totals(&Sandbox::of_case("opencode/v2-migrated-reasoning")), [after_migration]);
    let delegating = Sandbox::of_case("opencode/v2-claude-agent");
    change(&delegating, OPENCODE, r#"UPDATE session_v2 SET model = '{"id":"gpt-5.4","providerID":"openai"}'"#);
    assert_eq!(own_totals(&delegating), [0; 0]);
}

#[test]
fn a_fork_of_a_migrated_session_does_not_add_its_reasoning_again() {
    let home = Sandbox::of_case("opencode/v2-migrated-reasoning");
    let expected = total(&home.fresh()).tokens;
    let fork = "PRAGMA foreign_keys = OFF;
        INSERT INTO session_v2 (id, project_id, slug, directory, version, time_created, time_updated)
            VALUES ('fork', 'p', 's', '/shop', '2', 1798999999999, 1798999999999);
        INSERT INTO session_message (id, session_id, type, seq, time_created, time_updated, data)
            SELECT id || '_copy', 'fork', type, rowid, time_created, time_updated, data FROM session_message";
    change(&home, OPENCODE, fork);
    assert_eq!(total(&home.fresh()).tokens, expected);
}

#[test]
fn a_failed_compaction_counts_under_the_model_before_it() {
    let home = Sandbox::of_case("opencode/v2-compaction");
    let failed = "json_set(json_remove(data, '$.model'), '$.status', 'failed')";
    change(&home, OPENCODE, &format!("UPDATE session_message SET data = {failed} WHERE type = 'compaction'"));
    assert_has(&rows(&home.json(&["models"]))[0], &json!({"key": "claude-sonnet-4-5", "messages": 5}), "one model");
}

#[test]
fn a_reverted_call_through_kilos_gateway_keeps_the_model_that_answered() {
    let home = Sandbox::of_case("kilo/routes");
    change(&home, ".local/share/kilo/kilo.db", "DELETE FROM part; DELETE FROM message");
    let report = home.json(&["models"]);
    assert!(has(&report, "key", "openai/gpt-5.4") && !has(&report, "key", "kilo-auto/balanced"));
}

#[test]
fn a_grok_subagent_counts_once_whenever_its_log_turns_up() {
    let home = Sandbox::of_case("grok/fork-subagent");
    let expected = total(&home.fresh());
    let child = files(&home.home)
        .into_iter()
        .find(|file| file.ends_with("01a2d6e4-9cba-7432-81c2-3c47db7b9f94/updates.jsonl"))
        .unwrap();
    let lines = fs::read(home.path(&child)).unwrap();
    fs::remove_file(home.path(&child)).unwrap();
    let truth = json!({"messages": expected.messages, "tokens": expected.tokens.total()});
    assert_has(&home.totals(), &truth, "without its log");
    home.write(&child, lines);
    assert_has(&home.totals(), &truth, "with its log");
}

#[test]
fn calls_that_another_agent_made_are_left_to_it() {
    let goose = Sandbox::of_case("goose/ledger");
    let through_claude =
        "UPDATE messages SET metadata_json = replace(metadata_json, '\"anthropic\"', '\"claude-acp\"')";
    change(&goose, ".local/share/goose/sessions/sessions.db", through_claude);
    assert_eq!(column(&goose.json(&["models"]), "key"), json!(["gpt-4.1"]));

    let cline = Sandbox::of_case("cline/turns");
    for file in files(&cline.home) {
        cline.write(&file, fs::read_to_string(cline.path(&file)).unwrap().replace("\"anthropic\"", "\"claude-code\""));
    }
    assert_eq!(column(&cline.json(&["models"]), "key"), json!(["gpt-5.4"]));
}

const TASK: &str = ".cline/data/tasks/1/ui_messages.json";

fn task_event(seconds: i64, kind: &str, counts: Value) -> Value {
    json!({"ts": 1_792_497_600_000 + seconds * 1000, "say": kind, "text": counts.to_string()})
}

#[test]
fn calls_that_a_restored_checkpoint_replaced_by_their_sum_count_once() {
    let (watched, fresh) = (Sandbox::new(), Sandbox::new());
    let call = |seconds| task_event(seconds, "api_req_started", json!({"tokensOut": 10}));
    watched.write(TASK, json!([call(0), call(10), call(20)]).to_string());
    assert_eq!(watched.totals()["output"], 30);
    // The client first removes the calls, and then writes their sum.
    watched.write(TASK, json!([call(0)]).to_string());
    assert_eq!(watched.totals()["output"], 30);
    for home in [watched, fresh] {
        home.write(TASK, json!([call(0), task_event(30, "deleted_api_reqs", json!({"tokensOut": 20}))]).to_string());
        assert_eq!(home.totals()["output"], 30);
    }
}

#[test]
fn calls_that_left_a_task_earlier_take_nothing_from_a_later_sum() {
    let home = Sandbox::new();
    let call = |seconds| task_event(seconds, "api_req_started", json!({"tokensOut": 10}));
    let sum = task_event(90, "deleted_api_reqs", json!({"tokensOut": 20}));
    for (events, output) in [(json!([call(0), call(10)]), 20), (json!([]), 20), (json!([call(0), call(30), sum]), 50)] {
        home.write(TASK, events.to_string());
        assert_eq!(home.totals()["output"], output);
    }
}

#[test]
fn a_task_with_restored_checkpoints_has_one_total_whenever_it_is_read() {
    let mut random = fastrand::Rng::with_seed(2027);
    for round in 0..8 {
        let home = Sandbox::new();
        let mut running = home.start();
        // Each event's time, kind and output.
        let mut events: Vec<(i64, &str, u64)> = vec![(0, "api_req_started", 1)];
        let mut billed = 1;
        for seconds in (10..200).step_by(10) {
            if events.len() > 1 && random.usize(..4) == 0 {
                let undone = events.drain(random.usize(1..events.len())..).map(|event| event.2).sum();
                events.push((seconds, "deleted_api_reqs", undone));
            } else {
                let output = random.u64(1..100);
                billed += output;
                events.push((seconds, "api_req_started", output));
            }
            if random.usize(..3) == 0 {
                let as_json = |&(seconds, kind, output): &(i64, &str, u64)| {
                    task_event(seconds, kind, json!({"tokensOut": output}))
                };
                home.write(TASK, events.iter().map(as_json).collect::<Value>().to_string());
                assert_eq!(total(&running.look()).tokens.output, billed, "round {round}: {events:?}");
            }
        }
    }
}

#[test]
fn roo_code_names_its_model_and_folder_in_what_it_sends() {
    let home = Sandbox::new();
    let counts = json!({"apiProtocol": "anthropic", "tokensIn": 1000, "cacheReads": 700, "cacheWrites": 200});
    home.write(TASK, json!([task_event(0, "api_req_started", counts)]).to_string());
    let details = "<environment_details>\n<model>roo-model</model>\n# Current Workspace Directory (/dev/shop) Files\n";
    let request = json!([{"role": "user", "ts": 1_792_497_600_010i64, "content": [{"type": "text", "text": details}]}]);
    home.write(TASK.replace("ui_messages", "api_conversation_history"), request.to_string());
    assert_has(&rows(&home.json(&["models"]))[0], &json!({"key": "roo-model", "input": 100}), "the call");
    assert!(has(&home.json(&["sessions"]), "project", "shop"));
}
