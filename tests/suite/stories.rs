//! Two machines live through any mix of calls, readings, partial imports, forgetting, damage and kills. Each agent's
//! total must stay right, or the report must say that something is missing.
//!
//! The agents are those whose counts are hardest to keep: two with running totals, and three that log a call in two ways.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::more_agents::change;
use crate::support::{CONFIG, HISTORY, Reply, Sandbox, at, log_of, reply, rows};

const AGENTS: [&str; 6] = ["claude", "droid", "hermes", "copilot", "cline", "grok"];

/// Output tokens by agent.
type Totals = BTreeMap<&'static str, u64>;

/// Every agent makes the same calls.
#[derive(Clone, Copy)]
struct Call {
    day: u64,
    output: u64,
    /// Each agent has its own way to hide such a call: see the functions that write their logs.
    is_odd: bool,
    /// The agents exit after it.
    ends_run: bool,
}

impl Call {
    fn time(self) -> String {
        format!("2026-10-{:02}T10:00:00Z", self.day)
    }

    fn millis(self) -> i64 {
        at(&self.time()).millis()
    }
}

fn sum(calls: &[Call]) -> u64 {
    calls.iter().map(|call| call.output).sum()
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn write_claude(home: &Sandbox, calls: &[Call]) {
    let line = |call: &Call| Reply { at: at(&call.time()), output: call.output, ..reply("a", call.day) }.line();
    home.write(log_of("a"), calls.iter().map(line).collect::<String>());
}

/// An odd call raises the total and leaves no reply.
fn write_droid(home: &Sandbox, calls: &[Call]) {
    let message = json!({"role": "assistant", "modelId": "claude-sonnet-4-5"});
    let line = |call: &Call| json!({"type": "message", "timestamp": call.time(), "message": message});
    home.write(".factory/sessions/shop/a-1.jsonl", lines(calls.iter().filter(|call| !call.is_odd).map(line)));
    home.write(
        ".factory/sessions/shop/a-1.settings.json",
        json!({"tokenUsage": {"outputTokens": sum(calls)}}).to_string(),
    );
}

/// Odd calls go to a second counter of the same session.
fn write_hermes(home: &Sandbox, calls: &[Call]) {
    let mut sql = "CREATE TABLE IF NOT EXISTS sessions (id PRIMARY KEY, started_at);
        CREATE TABLE IF NOT EXISTS session_model_usage
            (session_id, model PRIMARY KEY, api_call_count, output_tokens, first_seen, last_seen);
        REPLACE INTO sessions VALUES ('20261001_090000_a', 1790845200);"
        .to_owned();
    for (model, is_odd) in [("gpt-4.1", false), ("gpt-5", true)] {
        let own: Vec<Call> = calls.iter().copied().filter(|call| call.is_odd == is_odd).collect();
        if let Some((first, last)) = own.first().zip(own.last()) {
            let (count, output, first, last) = (own.len(), sum(&own), first.millis() / 1000, last.millis() / 1000);
            sql += &format!(
                "REPLACE INTO session_model_usage VALUES ('20261001_090000_a', '{model}', {count}, {output}, {first}, {last});"
            );
        }
    }
    change(home, ".hermes/state.db", &sql);
}

/// One session has a usage record for each call, and another only a total at the end of each run. The store
/// has a row for the calls from `first_row` on.
fn write_copilot(home: &Sandbox, calls: &[Call], first_row: usize) {
    let start = |id| json!({"type": "session.start", "timestamp": "2026-10-01T09:00:00Z", "data": {"sessionId": id}});
    let usage = |output| json!({"model": "gpt-4.1", "outputTokens": output});
    let (mut records, mut totals) = (vec![start("records")], vec![start("totals")]);
    let mut sql = "CREATE TABLE IF NOT EXISTS assistant_usage_events
        (id INTEGER PRIMARY KEY, session_id, model, created_at, input_tokens, output_tokens);"
        .to_owned();
    for (index, call) in calls.iter().enumerate() {
        let (day, time, half) = (call.day, call.time(), call.output / 2);
        records.push(json!({"type": "session.usage_record", "id": format!("r{day}"), "timestamp": time, "data": {"usage": usage(half)}}));
        if call.ends_run {
            let metrics =
                json!({"gpt-4.1": {"requests": {"count": index + 1}, "usage": usage(sum(&calls[..=index]) / 2)}});
            totals.push(json!({"type": "session.shutdown", "id": format!("t{day}"), "timestamp": time, "data": {"modelMetrics": metrics}}));
        }
        if index >= first_row {
            sql += &format!(
                "REPLACE INTO assistant_usage_events VALUES ({day} * 2, 'records', 'gpt-4.1', '{time}', 0, {half}),
                 ({day} * 2 + 1, 'totals', 'gpt-4.1', '{time}', 0, {half});"
            );
        }
    }
    home.write(".copilot/session-state/records/events.jsonl", lines(records));
    home.write(".copilot/session-state/totals/events.jsonl", lines(totals));
    change(home, ".copilot/session-store.db", &sql);
}

/// After an odd call, a restore replaces it and the event before it by their sum.
fn write_cline(home: &Sandbox, calls: &[Call]) {
    let mut events = Vec::new();
    for call in calls {
        events.push((call.millis(), "api_req_started", call.output));
        if call.is_odd {
            let undone = events.drain(events.len().saturating_sub(2)..).map(|event| event.2).sum();
            events.push((call.millis() + 60_000, "deleted_api_reqs", undone));
        }
    }
    let event =
        |(time, kind, output)| json!({"ts": time, "say": kind, "text": json!({"tokensOut": output}).to_string()});
    home.write(".cline/data/tasks/1/ui_messages.json", events.into_iter().map(event).collect::<Value>().to_string());
}

/// Half of an odd call is a subagent's, on the day before its parent's turn ends. Its own log is there only for the
/// calls from `first_subagent` on.
fn write_grok(home: &Sandbox, calls: &[Call], first_subagent: usize) {
    let line = |session: &str, millis: i64, update: Value| {
        let stamp = json!({"eventId": format!("{session}-1"), "agentTimestampMs": millis});
        json!({"params": {"sessionId": session, "update": update, "_meta": stamp}})
    };
    let turn = |prompt: &str, count: u64, output: u64| {
        let usage = json!({"modelUsage": {"grok-4.5": {"outputTokens": output, "modelCalls": count}}});
        json!({"sessionUpdate": "turn_completed", "prompt_id": prompt, "usage": usage})
    };
    let mut main = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let (prompt, child) = (format!("p{}", call.day), format!("child{}", call.day));
        if call.is_odd {
            let earlier = call.millis() - 11 * 3_600_000;
            for kind in ["subagent_spawned", "subagent_finished"] {
                let update = json!({"sessionUpdate": kind, "parent_prompt_id": prompt, "child_session_id": child});
                main.push(line("main", earlier, update));
            }
            if index >= first_subagent {
                let own = line(&child, earlier, turn(&child, 1, call.output / 2));
                home.write(format!(".grok/sessions/shop/{child}/updates.jsonl"), lines([own]));
            }
        }
        main.push(line("main", call.millis(), turn(&prompt, 2, call.output)));
    }
    home.write(".grok/sessions/shop/main/updates.jsonl", lines(main));
}

struct Machine {
    home: Sandbox,
    /// What its last report said.
    totals: Totals,
    /// What `forget` said that it took, and no import can have brought back.
    forgotten: Totals,
    /// A forgotten message may be back, and be forgotten again.
    has_mixed: bool,
    has_imported: bool,
}

impl Machine {
    fn new(name: &str) -> Self {
        let home = Sandbox::new();
        home.write(CONFIG, format!("machine = '{name}'"));
        let none = Totals::from(AGENTS.map(|agent| (agent, 0)));
        Self { home, totals: none.clone(), forgotten: none, has_mixed: false, has_imported: false }
    }

    /// Also whether the report says that history is incomplete.
    fn report(&self, filters: &[&str]) -> (Totals, bool) {
        let report = self.home.json(&[&["agents"], filters].concat());
        let output =
            |agent| rows(&report).iter().find(|row| row["key"] == agent).and_then(|row| row["output"].as_u64());
        (AGENTS.map(|agent| (agent, output(agent).unwrap_or(0))).into(), report["history_error"].is_string())
    }

    /// Spoils the checksum of one row.
    fn damage(&self, table: &str, choice: u32) {
        let sql = format!(
            "UPDATE {table} SET checksum = ~checksum
             WHERE rowid = (SELECT rowid FROM {table} LIMIT 1 OFFSET {choice} % max(1, (SELECT count(*) FROM {table})))"
        );
        Connection::open(self.home.path(HISTORY)).unwrap().execute_batch(&sql).unwrap();
        self.home.run(&["doctor"]);
    }
}

fn live_through(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut machines = [Machine::new("one"), Machine::new("other")];
    let mut calls = Vec::new();
    for step in 0..24 {
        if random.bool() {
            machines.reverse();
        }
        let [here, there] = &mut machines;
        let (day, action) = (format!("2026-10-{:02}", random.usize(2..=calls.len() + 2)), random.usize(..10));
        let window = [if random.bool() { "--since" } else { "--until" }, &day];
        // The least and the most that each agent's total may be after this step.
        let (mut least, mut most) = (here.totals.clone(), here.totals.clone());
        let billed = |calls: &[Call]| Totals::from(AGENTS.map(|agent| (agent, sum(calls))));
        let is_new = !here.home.path(HISTORY).exists();
        match action {
            _ if action < 4 || is_new => {
                for left in (0..random.usize(1..4).min(28 - calls.len())).rev() {
                    let (day, is_odd) = (calls.len() as u64 + 2, !calls.is_empty() && random.bool());
                    calls.push(Call { day, output: 2 * random.u64(1..500), is_odd, ends_run: left == 0 });
                }
                write_claude(&here.home, &calls);
                write_droid(&here.home, &calls);
                write_hermes(&here.home, &calls);
                write_copilot(&here.home, &calls, random.usize(..=calls.len()));
                write_cline(&here.home, &calls);
                write_grok(&here.home, &calls, random.usize(..=calls.len()));
                if random.bool() {
                    let mut reader = here.home.command(&["daily"]).spawn().unwrap();
                    std::thread::sleep(Duration::from_millis(random.u64(..60)));
                    reader.kill().unwrap();
                    reader.wait().unwrap();
                }
                most = billed(&calls);
                least = AGENTS.map(|agent| (agent, most[agent].saturating_sub(here.forgotten[agent]))).into();
                if !here.has_mixed {
                    most = least.clone();
                }
                // A forgotten share that only an import had is estimated anew.
                if here.has_mixed {
                    least.extend([("droid", 0), ("hermes", 0)]);
                }
                // A later sum does not count if it may hold forgotten calls.
                for agent in ["copilot", "cline"].into_iter().filter(|agent| here.forgotten[agent] > 0) {
                    least.insert(agent, here.totals[agent]);
                }
            }
            4..7 => {
                let filters = if random.bool() { &window[..] } else { &[] };
                let sent = there.report(filters).0;
                here.home.run_with(&["import", "-"], there.home.text(&[&["export"], filters].concat())).success();
                (most, here.has_imported) = (billed(&calls), true);
                here.has_mixed |= here.forgotten.values().any(|&output| output > 0);
                if !here.has_mixed {
                    least = AGENTS.map(|agent| (agent, least[agent].max(sent[agent]))).into();
                }
            }
            7 => {
                let chosen = here.report(&window).0;
                here.home.text(&[&["forget", "--yes"], &window[..]].concat());
                least = AGENTS.map(|agent| (agent, least[agent] - chosen[agent])).into();
                most = least.clone();
                here.forgotten = AGENTS.map(|agent| (agent, here.forgotten[agent] + chosen[agent])).into();
                here.has_mixed |= here.has_imported;
            }
            _ => here.damage(if random.bool() { "pages" } else { "threads" }, random.u32(..)),
        }
        let (totals, is_incomplete) = here.report(&[]);
        for agent in AGENTS {
            let about = format!("seed {seed}, step {step}, action {action}: {agent} has {}", totals[agent]);
            assert!(totals[agent] <= sum(&calls), "{about}, of {} billed", sum(&calls));
            assert!(
                is_incomplete || (least[agent]..=most[agent]).contains(&totals[agent]),
                "{about}, not {} to {}",
                least[agent],
                most[agent]
            );
        }
        assert!(!is_incomplete || action > 7, "seed {seed}, step {step}: only damage may cost anything");
        here.totals = totals;
        // The user starts from the logs again.
        if is_incomplete {
            fs::remove_dir_all(here.home.path(HISTORY).with_file_name("")).unwrap();
            let none = Machine::new("").forgotten;
            (here.totals, here.forgotten, here.has_mixed, here.has_imported) = (here.report(&[]).0, none, false, false);
        }
    }
}

#[test]
fn after_any_story_a_total_is_right_or_the_report_says_what_is_missing() {
    for seed in 0..5 {
        live_through(seed);
    }
}
