//! The parts of the opening, and what is kept of them.

use std::collections::BTreeMap;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::journeys::{Pane, assert_shows};
use crate::profile::{by_key, call, calling, map, round_home};
use crate::support::{HISTORY, Reply, Sandbox, assert_has, cases, column, log_of, rows, store_says};

/// Every text in an opening begins so.
const SECRET: &str = "hush hush";

/// The lines before a first reply: 4,000 bytes each of Read and WebFetch, 8,000 of Workflow, and two skills of 2,000.
pub struct Start {
    pub instruction_bytes: usize,
    pub version: &'static str,
}

fn text(start: &str, bytes: usize) -> String {
    format!("{:.<bytes$}", format!("{start}{SECRET}"))
}

fn attachment(session: &str, attachment: Value, sent: &str) -> String {
    format!(
        "{}\n",
        json!({"type": "attachment", "sessionId": session, "attachment": attachment, "rendered": [{"content": sent}]})
    )
}

impl Start {
    pub fn usual() -> Self {
        Self { instruction_bytes: 0, version: "2.1.358" }
    }

    pub fn log(&self, home: &Sandbox, first: Reply) {
        let session = &first.session;
        let tool = |name: &str, bytes: usize| json!({"name": name, "description": text("", bytes - name.len() - 28)});
        let deferred = json!({"name": "Later", "description": SECRET, "defer_loading": true});
        let tools = [tool("Read", 4_000), tool("WebFetch", 4_000), tool("Workflow", 8_000), deferred];
        let mut lines =
            format!("{}\n", json!({"type": "api-request-shape", "sessionId": session, "shape": {"tools": tools}}));
        let skills = text("- deploy: ", 1_999) + "\n" + &text("- review: ", 2_000);
        lines += &attachment(
            session,
            json!({"type": "skill_listing", "content": skills, "names": ["deploy", "review"]}),
            &skills,
        );
        if self.instruction_bytes > 0 {
            let files = json!([{"path": "/home/dev/shop/hush.md", "type": "Project", "content": SECRET}]);
            lines += &attachment(
                session,
                json!({"type": "instructions", "files": files}),
                &text("", self.instruction_bytes),
            );
        }
        home.append(log_of(session), lines);
        home.log([first.with(json!({"version": self.version}))]);
    }
}

fn parts(home: &Sandbox, field: &str) -> BTreeMap<String, f64> {
    by_key(&home.json(&["profile", "--opening"]), field)
}

fn opening_count(home: &Sandbox) -> i64 {
    Connection::open(home.path(HISTORY))
        .unwrap()
        .query_one("SELECT count(*) FROM openings", [], |row| row.get(0))
        .unwrap()
}

#[test]
fn each_part_pays_for_its_place_and_only_sizes_and_names_are_kept() {
    let home = round_home();
    let start = Start { instruction_bytes: 4_000, ..Start::usual() };
    // The second session finds the tools, which come first, in the cache.
    start.log(&home, call(1, 0, 6_000, 0));
    start.log(&home, Reply { session: "b".into(), ..call(2, 4_000, 2_000, 0) });
    let costs = map([("tools", 44.0), ("skills", 20.0), ("instructions", 20.0)]);
    assert_eq!(parts(&home, "cost_usd"), costs);
    assert_eq!(opening_count(&home), 1);

    let export = home.text(&["export"]);
    assert!(export.contains("deploy") && store_says(&home, "deploy"));
    assert!(!export.contains("hush") && !store_says(&home, "hush"));
    let elsewhere = round_home();
    elsewhere.run_with(&["import", "-"], export).success();
    assert_eq!(parts(&elsewhere, "cost_usd"), costs);

    home.run(&["forget", "--project", "shop", "--yes"]).success();
    home.totals();
    assert_eq!(opening_count(&home), 0);
}

#[test]
fn an_opening_that_arrives_over_several_readings_is_whole() {
    let (whole, home) = (round_home(), round_home());
    Start::usual().log(&whole, call(1, 0, 5_000, 0));
    for line in std::fs::read_to_string(whole.path(log_of("a"))).unwrap().split_inclusive('\n') {
        home.append(log_of("a"), line);
        home.totals();
    }
    assert_eq!(parts(&home, "added_tokens"), map([("tools", 4_000.0), ("skills", 1_000.0)]));
}

#[test]
fn text_beside_a_result_is_not_that_tools() {
    let home = round_home();
    home.log([calling(call(1, 0, 1_000, 0), &[("Read", "a")])]);
    home.append(log_of("a"), attachment("a", json!({"type": "nested_memory"}), &text("", 3_600)));
    home.log([call(2, 1_000, 1_000, 0)]);
    let added = by_key(&home.json(&["profile"]), "added_tokens");
    assert_eq!((added["tool:Read"], added["prompts"]), (100.0, 900.0));
    assert_eq!(parts(&home, "added_tokens"), map([("unknown", 1_000.0)]));
}

#[test]
fn a_skill_is_in_use_from_its_call_to_the_next_prompt() {
    let home = round_home();
    let skill = json!({"type": "tool_use", "id": "t", "name": "Skill", "input": {"skill": "deploy", "args": SECRET}});
    home.log([call(1, 0, 0, 10).midway().with(json!({"message": {"content": [skill]}})), call(2, 0, 0, 500)]);
    crate::profile::ask(&home, 3, "Thanks");
    home.log([call(3, 0, 0, 10)]);
    let report = home.json(&["profile", "--by", "skill"]);
    assert_eq!(column(&report, "key"), json!(["deploy", "(none)"]));
    assert_has(&rows(&report)[0], &json!({"cost_usd": 50.0}), "deploy");
}

#[test]
fn recorded_openings_are_split_as_they_were_sent() {
    let mut checked = 0;
    for (name, truth) in cases() {
        let Some(logs) = truth["opening_by_log"].as_object() else { continue };
        let mut sent = BTreeMap::<String, f64>::new();
        for (part, tokens) in logs.values().flat_map(|parts| parts.as_object().unwrap()) {
            *sent.entry(part.clone()).or_default() += tokens.as_f64().unwrap();
        }
        let home = Sandbox::of_case(&name);
        let found = parts(&home, "added_tokens");
        let misplaced: f64 =
            sent.iter().map(|(part, tokens)| (tokens - found.get(part).unwrap_or(&0.0)).max(0.0)).sum();
        assert!(misplaced / sent.values().sum::<f64>() < 0.01, "{name}: {found:?}");
        assert!(!home.text(&["export"]).contains("fille") && !store_says(&home, "fille fil"), "{name}");
        checked += 1;
    }
    assert_eq!(checked, 2);
}

#[test]
fn enter_leads_from_the_opening_to_its_parts_and_on_to_each_tool_beside_its_use() {
    let home = round_home();
    Start::usual().log(&home, calling(call(1, 0, 5_000, 0), &[("Read", "a"), ("Read", "b")]));
    let mut pane = Pane::on(home, 100, 24);
    assert_shows(&pane.keys("6\n").selected(), "tool definitions");
    let costliest = pane.keys("\n").selected();
    assert!(["Workflow", "$20.00", "never"].iter().all(|text| costliest.contains(text)), "{costliest}");
    assert_shows(&pane.keys("j").selected(), "2×");
}
