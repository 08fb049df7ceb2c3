//! Files under `--dir` and `dirs`, which only their content identifies.

use std::fs;
use std::path::Path;

use serde_json::json;
use tallytop::agents;
use tallytop::ingest::sniff::{Encounter, Verdict, sniff};
use tallytop::ingest::{Agent, Source};
use tallytop::model::batch::Batch;
use tallytop::model::log::Cursor;

use crate::support::{CONFIG, Sandbox, cases, column, files, reply, store_says};

fn verdict(agents: &[&'static Agent], path: &Path) -> String {
    match sniff(agents, path, Encounter::InFolder) {
        Verdict::Log(agent, format) => format!("{} {}", agent.name, format.name),
        Verdict::Nothing => "nothing".into(),
        Verdict::Unknown(reason) => format!("unknown: {reason}"),
    }
}

fn holds_counts(source: &Source) -> bool {
    let mut batch = Batch::default();
    (source.format.read)(&source.path, &mut Cursor::default(), &mut batch).unwrap_or_default();
    !batch.records.is_empty() || !batch.running_totals.is_empty()
}

#[test]
fn every_file_goes_to_the_agent_that_owns_its_folder_in_any_order_of_agents() {
    let mut random = fastrand::Rng::with_seed(2027);
    let mut orders = vec![agents::ALL.to_vec(); 3];
    orders[0].reverse();
    orders[1..].iter_mut().for_each(|order| random.shuffle(order));
    for (name, _) in cases() {
        let home = Sandbox::of_case(&name);
        for (_, source) in home.start().tracker.inventory.sources() {
            let found = verdict(agents::ALL, &source.path);
            let owner = format!("{} {}", source.agent.name, source.format.name);
            // A file that only names sessions has no signature, and counts nothing wherever it lies.
            let may_go_unclaimed = found == "nothing" && !holds_counts(source);
            assert!(found == owner || may_go_unclaimed, "{name}: {:?} is {found}", source.path);
        }
        for path in files(&home.home).iter().map(|file| home.home.join(file)) {
            let found = verdict(agents::ALL, &path);
            assert!(!found.starts_with("unknown"), "{name}: {path:?} is {found}");
            orders.iter().for_each(|order| assert_eq!(verdict(order, &path), found, "{name}: {path:?}"));
        }
    }
}

#[test]
fn another_tools_log_is_named_by_doctor_and_leaves_nothing_in_history() {
    let home = Sandbox::new();
    home.write(CONFIG, "dirs = ['~/loose']");
    let usage = json!({"input_tokens": 1000, "output_tokens": 50});
    let foreign =
        json!({"type": "assistant", "timestamp": 1, "message": {"id": "1", "model": "gpt-5", "usage": usage}});
    home.write("loose/other.jsonl", format!("{foreign}\n"));
    home.write("loose/notes.jsonl", json!({"type": "summary", "summary": "Private notes"}).to_string());
    rusqlite::Connection::open(home.path("loose/other.db")).unwrap().execute("CREATE TABLE message (x)", []).unwrap();
    home.write("loose/history.jsonl", json!({"display": "a prompt", "project": "/shop"}).to_string());
    home.write("loose/readme.txt", "No log at all");
    home.write("loose/claude.jsonl", reply("a", 1).line());

    let report = home.json(&["models"]);
    assert_eq!([&report["totals"]["messages"], &report["unreadable_files"]], [1, 3]);
    let doctor = home.text(&["doctor"]);
    for name in ["other.jsonl", "notes.jsonl", "other.db"] {
        assert!(doctor.contains(&format!("{name}: not a log of any known agent")), "{doctor}");
    }
    assert!(!store_says(&home, "Private notes"));
}

#[test]
fn what_a_tool_was_given_does_not_decide_whose_log_it_is() {
    let home = Sandbox::new();
    let input = json!({"type": "session_meta", "payload": {}, "sessionId": "s", "projectHash": "h"});
    let content = json!([{"type": "tool_use", "name": "Write", "input": input}]);
    home.write("loose/a.jsonl", reply("a", 1).with(json!({"message": {"content": content}})).line());
    assert_eq!(column(&home.json(&["agents", "--dir", &home.arg("loose")]), "key"), json!(["claude"]));
}

#[test]
fn a_file_with_two_agents_records_is_given_to_neither() {
    let home = Sandbox::new();
    let header = json!({"sessionId": "s", "projectHash": "h"});
    fs::write(home.path("mixed.jsonl"), format!("{header}\n{}", reply("a", 1).line())).unwrap();
    assert_eq!(verdict(agents::ALL, &home.path("mixed.jsonl")), "unknown: it could be a log of claude or of gemini");
}
