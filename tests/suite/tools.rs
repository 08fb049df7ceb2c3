//! The names of the tools that a message called.

use serde_json::json;
use tallytop::history::Store;
use tallytop::model::record::Tools;

use crate::support::{PATIENCE, Sandbox, column, files, reply, store_says};

const GARBLED: &str = "Bash<arg_value>psql postgres://app:hunter2@db</arg_value>";

fn tools(home: &Sandbox) -> serde_json::Value {
    column(&home.json(&["messages"]), "tools")
}

#[test]
fn arguments_in_a_tools_name_are_neither_stored_nor_exported() {
    let home = Sandbox::new();
    home.log([
        reply("a", 1).with(json!({"message": {"content": [{"type": "tool_use", "name": GARBLED, "input": {}}]}}))
    ]);
    assert_eq!(tools(&home), json!(["Bash"]));
    assert!(!store_says(&home, "hunter2"));
    let (other, old_export) = (Sandbox::new(), home.text(&["export"]).replace("Bash", GARBLED));
    other.run_with(&["import", "-"], old_export).success();
    assert!(tools(&other) == json!(["Bash"]) && !store_says(&other, "hunter2"));
}

#[test]
fn those_that_an_older_release_stored_go_when_its_sums_are_made_again() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    home.totals();
    let store_as_an_old_release = |store: &Store| {
        let mut page = store.page(store.page_ids()?[0])?.unwrap();
        page.records[0].tools = Tools::from_joined(GARBLED);
        store.put_records(&[&page])?;
        store.clear_derived()
    };
    home.start().tracker.history.write(PATIENCE, store_as_an_old_release).unwrap();
    home.delete_logs();
    assert!(store_says(&home, "hunter2"));
    assert_eq!(tools(&home), json!(["Bash"]));
    assert!(!store_says(&home, "hunter2"));
}

#[test]
fn a_log_that_is_cut_short_anywhere_and_put_back_doubles_no_tool() {
    for case in ["qwen/turns", "copilot/resume-otel"] {
        let home = Sandbox::of_case(case);
        let (expected, mut running) = (tools(&home), home.start());
        for log in files(&home.home).into_iter().filter(|file| file.extension().is_some_and(|end| end == "jsonl")) {
            let whole = std::fs::read_to_string(home.path(&log)).unwrap();
            for (end, _) in whole.match_indices('\n') {
                for text in [&whole[..=end], &whole] {
                    home.write(&log, text);
                    running.look();
                }
            }
        }
        assert_eq!(tools(&home), expected, "{case}");
    }
}
