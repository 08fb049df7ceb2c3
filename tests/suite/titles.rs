//! What sessions are called, and which of them form a team.

use serde_json::{Value, json};
use tallytop::history::Store;
use tallytop::model::log::{Cursor, Log};
use tallytop::model::thread::Trust;

use crate::more_agents::change;
use crate::support::{PATIENCE, Reply, Sandbox, column, log_of, reply, rows, store_says};

/// Adds a user line and a reply to it, both with the same further fields.
fn turn(home: &Sandbox, session: &str, id: u64, text: &str, fields: &Value, content: Value) {
    let plain = reply(session, id);
    let answer =
        Reply { at: plain.at.plus(id as i64 * 60_000), ..plain }.with(json!({"message": {"content": content}}));
    let mut answer: Value = serde_json::from_str(&answer.line()).unwrap();
    answer.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let mut said = answer.clone();
    said["type"] = "user".into();
    said["message"] = json!({"role": "user", "content": text});
    home.append(log_of(session), format!("{said}\n{answer}\n"));
}

fn from(teammate: &str, words: &str) -> String {
    format!("<teammate-message teammate_id=\"{teammate}\" color=\"blue\">\n{words}\n</teammate-message>")
}

fn title(home: &Sandbox, session: &str) -> Value {
    rows(&home.json(&["sessions", "--text"])).iter().find(|row| row["key"] == session).unwrap()["title"].clone()
}

#[test]
fn a_title_comes_from_the_first_prompt_with_words_and_is_not_stored() {
    let home = Sandbox::new();
    turn(&home, "a", 1, "[Image #1]", &json!({}), json!([]));
    turn(&home, "a", 2, "Implement the following plan:\n\n# Plan: Round totals\n\n## Context", &json!({}), json!([]));
    assert_eq!(title(&home, "a"), "Round totals");
    assert!(!store_says(&home, "Round totals"));
}

#[test]
fn a_teammates_turns_belong_to_the_prompt_that_started_it() {
    let home = Sandbox::new();
    let (lead, teammate) = (json!({"teamName": "cart"}), json!({"teamName": "cart", "agentName": "tests"}));
    let start = json!([{"type": "tool_use", "id": "t1", "name": "Agent", "input": {"name": "tests"}}]);
    turn(&home, "lead", 1, "Have a team review the cart.", &lead, start);
    turn(&home, "lead", 2, "What does <teammate-message> mean?", &lead, json!([]));
    turn(&home, "lead", 3, &from("tests", "Done."), &lead, json!([]));
    turn(
        &home,
        "lead",
        4,
        &format!("Another Claude session sent a message:\n{}", from("tests", "Bye.")),
        &lead,
        json!([]),
    );
    turn(&home, "lead", 5, &from("stranger", "Hello."), &lead, json!([]));
    let mut messages = column(&home.json(&["prompts"]), "messages").as_array().unwrap().clone();
    messages.sort_by_key(Value::as_u64);
    assert_eq!(messages, [2, 3]);

    turn(&home, "mate", 6, &from("team-lead", "Write the missing tests."), &teammate, json!([]));
    turn(&home, "mate", 7, &from("team-lead", "Stop now."), &teammate, json!([]));
    turn(&home, "alone", 8, "Fix the feed.", &json!({}), json!([]));
    assert_eq!(title(&home, "mate"), "Write the missing tests.");
    assert_eq!(rows(&home.json(&["prompts"])).len(), 4);

    home.delete_logs();
    let snapshot = home.start().look();
    let ids = |team: Vec<usize>| team.iter().map(|&index| &*snapshot.sessions[index].thread.id).collect::<Vec<_>>();
    assert_eq!(snapshot.teams().into_iter().map(ids).collect::<Vec<_>>(), [["lead", "mate"]]);
}

#[test]
fn a_prompt_that_was_stored_as_the_title_of_a_session_in_cold_storage_goes() {
    const STORE: &str = ".openclaw/agents/main/agent/openclaw-agent.sqlite";
    let home = Sandbox::of_case("openclaw/cold-storage");
    change(&home, STORE, "UPDATE session_windows SET display_name = 'Rounding' WHERE display_name = 'Fix the cart.'");
    assert!(home.text(&["export", "--titles"]).contains("Rounding"), "a title of one's own");

    let home = Sandbox::of_case("openclaw/cold-storage");
    home.totals();
    let mut running = home.start();
    let session = "9f2b0f7c-590c-432a-a119-addf63106aec";
    let stored = running.tracker.view(|store| store.notes_on("openclaw", session)).unwrap();
    let store_as_an_old_release = |store: &Store| {
        for mut note in stored.clone() {
            note.thread.set_title(Trust::Usual, "Fix the cart.");
            store.put_note(&note)?;
            store.put_log(&Log { cursor: Cursor::default(), ..store.log(note.log)?.unwrap() })?;
        }
        store.publish_edition()
    };
    running.tracker.history.write(PATIENCE, store_as_an_old_release).unwrap();
    drop(running);
    assert!(store_says(&home, "Fix the cart."));
    assert!(!home.text(&["export", "--titles"]).contains("Fix the cart."));
}
