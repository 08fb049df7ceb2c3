//! Where the money went, and what each prompt cost.

use std::collections::BTreeMap;
use std::fs;

use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tallytop::meter::recall;
use tallytop::model::calendar::{HOUR_MS, Window};
use tallytop::model::money::Usd;
use tallytop::tally::profile::sources::Source;
use tallytop::tally::profile::{Profile, Share, prompts};
use tallytop::tally::query;
use tallytop::tally::query::filter::Filter;
use tallytop::tally::snapshot::Snapshot;
use tallytop::tally::snapshot::sum::Sum;
use tallytop::tally::snapshot::words::Wanted;

use crate::journeys::{Pane, assert_shows};
use crate::support::{CONFIG, HISTORY, Reply, Sandbox, assert_has, cases, column, log_of, reply, rows};

/// One dollar for a thousand tokens read from the cache, ten written, twenty sent plainly, and a hundred of output.
const ROUND_RATES: &str =
    "[prices.round]\ninput = 20000\noutput = 100000\ncache_read = 1000\ncache_write = 10000\ncache_write_1h = 16000\n";

pub fn call(id: u64, read: u64, write: u64, output: u64) -> Reply {
    Reply { model: "round", input: 0, read, write, output, ..reply("a", id) }
}

pub fn calling(reply: Reply, calls: &[(&str, &str)]) -> Reply {
    let block = |(number, (name, file)): (usize, &(&str, &str))| json!({"type": "tool_use", "id": format!("toolu_{}_{number}", reply.id), "name": name, "input": {"file_path": file}});
    let content: Vec<Value> = calls.iter().enumerate().map(block).collect();
    reply.midway().with(json!({"message": {"content": content}}))
}

/// A prompt half a minute before the reply with an id.
pub fn ask(home: &Sandbox, before: u64, text: &str) {
    let time = reply("a", before).at.plus(-30_000).to_string();
    let line =
        json!({"type": "user", "sessionId": "a", "timestamp": time, "message": {"role": "user", "content": text}});
    home.append(log_of("a"), format!("{line}\n"));
}

pub fn round_home() -> Sandbox {
    let home = Sandbox::new();
    home.write(CONFIG, ROUND_RATES);
    home
}

/// Two prompts. The first reads two files, and the second pastes 500 tokens.
fn worked_example() -> Sandbox {
    let home = round_home();
    ask(&home, 1, "Explain the schema");
    home.log([
        calling(call(1, 0, 1000, 100), &[("Read", "/shop/schema.sql"), ("mcp__docs__search", "indexes")]),
        call(2, 1000, 4100, 200),
    ]);
    ask(&home, 3, "Now add an index");
    home.log([call(3, 5100, 700, 10)]);
    home
}

pub fn by_key(report: &Value, field: &str) -> BTreeMap<String, f64> {
    rows(report).iter().map(|row| (row["key"].as_str().unwrap().into(), row[field].as_f64().unwrap())).collect()
}

pub fn map<const N: usize>(entries: [(&str, f64); N]) -> BTreeMap<String, f64> {
    entries.map(|(key, value)| (key.into(), value)).into()
}

#[test]
fn each_layer_pays_for_every_message_that_carries_it() {
    let home = worked_example();
    let profile = home.json(&["profile"]);
    let costs =
        [("opening", 12.0), ("replies", 3.1), ("tool:Read", 22.0), ("tool:mcp__docs__search", 22.0), ("prompts", 5.0)];
    assert_eq!(by_key(&profile, "cost_usd"), map(costs).into_iter().chain([("output".into(), 31.0)]).collect());
    assert_has(&rows(&profile)[1], &json!({"key": "tool:Read", "added_tokens": 2000, "tokens": 4000}), "Read");
    assert_eq!(profile["totals"]["cost_usd"], 95.1);
    assert_eq!(by_key(&home.json(&["profile", "--by-server"]), "cost_usd")["mcp:docs"], 22.0);
    home.delete_logs();
    assert_eq!(home.json(&["profile"])["rows"], profile["rows"], "from history alone");
    let elsewhere = round_home();
    elsewhere.run_with(&["import", "-"], home.text(&["export"])).success();
    assert_eq!(elsewhere.json(&["profile"])["rows"], profile["rows"], "from an export");
}

#[test]
fn a_period_pays_for_layers_that_were_added_before_it() {
    let home = worked_example();
    home.log([Reply { at: reply("a", 4).at.plus(24 * HOUR_MS), ..call(4, 5800, 10, 0) }]);
    let profile = home.json(&["profile", "--since", "2026-10-21"]);
    assert_eq!(by_key(&profile, "cost_usd")["tool:Read"], 2.0);
    assert_eq!(profile["totals"]["added_tokens"], 10);
}

#[test]
fn a_compaction_keeps_the_opening_and_ends_what_the_rest_costs() {
    let home = worked_example();
    let time = reply("a", 4).at.plus(-1000).to_string();
    let boundary = json!({"type": "system", "subtype": "compact_boundary", "sessionId": "a", "timestamp": time});
    home.append(log_of("a"), format!("{boundary}\n"));
    home.log([call(4, 1000, 300, 0)]);
    let costs = by_key(&home.json(&["profile"]), "cost_usd");
    assert_eq!((costs["opening"], costs["compaction"], costs["tool:Read"]), (13.0, 3.0, 22.0));
}

#[test]
fn no_dollar_is_avoidable_twice() {
    let home = round_home();
    let changed = json!({"message": {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}});
    home.log([
        call(1, 0, 100_000, 0),
        call(2, 0, 100_000, 0).with(changed),
        call(3, 0, 250_000, 0),
        call(30, 0, 250_000, 0),
    ]);
    let profile = home.json(&["profile"]);
    let causes = by_key(&json!({"rows": profile["causes"]}), "cost_usd");
    // The context above 200,000 tokens is saved at the rate that a warm cache would have had.
    let wanted = [("tools_changed", 900.0), ("cache_lost", 900.0), ("cache_expired", 2250.0), ("large_context", 100.0)];
    assert_eq!(causes, map(wanted));
    let whys = column(&home.json(&["messages"]), "why");
    assert_eq!(whys[1], "cache broken: tools changed");
    assert_eq!(whys[3], "cache expired after 27m idle");
}

#[test]
fn a_forks_first_message_has_the_miss_that_its_log_names() {
    let home = round_home();
    let changed = json!({"message": {"diagnostics": {"cache_miss_reason": {"type": "system_changed"}}}});
    home.log([call(1, 1000, 30_000, 0).with(changed), Reply { session: "b".into(), ..call(2, 1000, 30_000, 0) }]);
    let whys = column(&home.json(&["messages"]), "why");
    assert_eq!(whys, json!(["cache broken: system prompt changed", "large new input of 30.0k"]));
    let causes = &home.json(&["profile"])["causes"];
    assert_has(&causes[0], &json!({"key": "system_changed", "messages": 1, "cost_usd": 270.0}), "the fork's alone");
}

#[test]
fn a_table_of_messages_names_files_for_all_or_for_none() {
    let home = worked_example();
    assert!(!home.text(&["messages"]).contains("schema.sql"));
    assert_shows(&home.text(&["messages", "--text"]), "schema.sql");
}

#[test]
fn a_long_first_prompt_does_not_stretch_a_piped_table() {
    let home = round_home();
    ask(&home, 1, &"Explain it all. ".repeat(60));
    home.log([call(1, 0, 1000, 100)]);
    let table = home.text(&["sessions", "--text"]);
    assert!(table.contains("Explain it all.") && table.lines().all(|line| line.chars().count() < 240), "{table}");
}

#[test]
fn a_background_subagent_belongs_to_the_prompt_that_started_it() {
    let home = worked_example();
    let in_background = |id, minute| Reply { at: reply("a", minute).at.plus(1000), ..call(id, 0, 1000, 0) };
    for own in [in_background(11, 1), in_background(12, 5)] {
        let line = own.with(json!({"isSidechain": true, "agentId": "b"})).line();
        home.append(".claude/projects/-home-dev-shop/a/subagents/agent-b.jsonl", line);
    }
    let report = home.json(&["prompts"]);
    assert_eq!(column(&report, "cost_usd"), json!([102.0, 13.1]));
    assert_eq!(column(&report, "subagents"), json!([1, 0]));
    assert_has(
        &rows(&report)[0],
        &json!({"time": "2026-10-20T12:00:30Z", "messages": 4, "duration_ms": 271_000}),
        "first",
    );
    assert_eq!(column(&home.json(&["prompts", "--dearest", "1"]), "cost_usd"), json!([102.0]));
}

#[test]
fn a_session_of_subagents_alone_goes_by_their_task() {
    let home = round_home();
    let of_subagent = json!({"isSidechain": true, "agentId": "b"});
    let task = json!({"type": "user", "timestamp": "2026-10-20T12:00:00Z", "message": {"content": "Review the diff"}});
    let lines = [call(1, 0, 0, 0).with(task), call(2, 0, 1000, 1)].map(|line| line.with(of_subagent.clone()).line());
    home.append(".claude/projects/-home-dev-shop/a/subagents/agent-b.jsonl", lines.concat());
    assert_eq!(column(&home.json(&["sessions", "--text"]), "title"), json!(["Review the diff"]));
    assert_eq!(column(&home.json(&["prompts", "--text"]), "text"), json!(["Review the diff"]));
}

#[test]
fn words_are_read_from_the_log_only_when_asked_for() {
    let home = worked_example();
    assert!(
        !home.text(&["prompts", "--json"]).contains("schema") && !home.text(&["sessions", "--csv"]).contains("schema")
    );
    assert_eq!(column(&home.json(&["prompts", "--text"]), "text"), json!(["Explain the schema", "Now add an index"]));
    assert_shows(&home.text(&["sessions", "--text"]), "Explain the schema");
    assert_eq!(column(&home.json(&["sessions", "--text"]), "title"), json!(["Explain the schema"]));
    home.delete_logs();
    assert_eq!(column(&home.json(&["prompts", "--text"]), "text"), json!([null, null]));
}

fn assert_adds_up(snapshot: &Snapshot, window: Window, about: &str) {
    let bundles = Filter { window, ..Filter::default() }.select(snapshot);
    let totals = query::sum(snapshot, &bundles);
    let profile = Profile::of(snapshot, &bundles);
    let sources = profile.sources();
    assert_eq!(sources.iter().map(|(_, share)| share.cost).sum::<Usd>(), totals.usd(), "{about}");
    assert_eq!(sources.iter().map(|(_, share)| share.billed_tokens).sum::<u64>(), totals.tokens.total(), "{about}");
    let mut parts = Share::default();
    for (part, share) in profile.opening_parts() {
        parts.add(share);
        assert_eq!(profile.pieces_of(&part).iter().map(|(_, own)| own.cost).sum::<Usd>(), share.cost, "{about}");
    }
    let opening = sources.iter().find(|(source, _)| *source == Source::Opening);
    assert_eq!(parts, opening.map_or_default(|(_, share)| *share), "{about}");
    assert!(profile.avoidable().iter().map(|(_, saving)| saving.cost).sum::<Usd>() <= totals.usd(), "{about}");
    let of_prompts: Sum = prompts::list(snapshot, &bundles).iter().map(|prompt| &prompt.sum).collect();
    let essence = |sum: Sum| (sum.messages, sum.tokens, sum.usd());
    assert_eq!(essence(of_prompts), essence(totals), "{about}");
}

fn assert_every_window_adds_up(snapshot: &Snapshot, about: &str) {
    assert_adds_up(snapshot, Window::default(), about);
    for day in snapshot.bundle_ids().map(|id| snapshot.day_of(id)).collect::<std::collections::BTreeSet<_>>() {
        assert_adds_up(snapshot, Window::between(day, day), about);
    }
}

#[test]
fn every_case_adds_up_in_every_window_and_keeps_its_words_to_itself() {
    let (mut words_checked, mut leaks) = (0, std::collections::BTreeSet::new());
    for (name, _) in cases() {
        let home = Sandbox::of_case(&name);
        let snapshot = home.start().look();
        assert_every_window_adds_up(&snapshot, &name);

        recall::words(snapshot.sessions.iter().map(|session| &**session), Wanted::Everything);
        let kept =
            String::from_utf8_lossy(&fs::read(home.path(HISTORY)).unwrap()).into_owned() + &home.text(&["export"]);
        for id in snapshot.bundle_ids() {
            let session = snapshot.session_of(id);
            for record in snapshot.bundle(id).records() {
                let prompt = record.message.prompt_at.and_then(|at| session.words().prompt(at));
                let subjects = (0..record.tools.count()).filter_map(|call| session.words().subject(record, call));
                // A single word may be anything.
                let is_telling = |text: &str| text.len() > 5 && text.contains([' ', '.']);
                for text in prompt.into_iter().chain(subjects).filter(|text| is_telling(text)) {
                    leaks.extend(kept.contains(&*text).then(|| format!("{name}: {text}")));
                    words_checked += 1;
                }
            }
        }
    }
    // In these the agent made a title with the same words. Any other title that repeats a prompt is a leak.
    let titles = [
        "kilo/fork-child: List files",
        "kilo/old-output: List files",
        "opencode/fork-child: List files",
        "opening/claude-deferred: fill filler",
    ];
    assert_eq!(Vec::from_iter(leaks), titles);
    assert!(words_checked > 50, "{words_checked}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_counts_add_up(
        calls in prop::collection::vec((0..300_000u64, 0..50_000u64, 0..9_000u64, 0..4usize, 0..600i64, any::<bool>()), 1..25),
    ) {
        let home = Sandbox::new();
        let mut at = reply("a", 0).at;
        for (&(read, write, output, tools, minutes, is_fast), id) in calls.iter().zip(1..) {
            at = at.plus(minutes * 60_000);
            let usage = json!({"speed": if is_fast { "fast" } else { "standard" }, "cache_creation": {"ephemeral_1h_input_tokens": write / 3}});
            let own = Reply { at, read, write, output, ..reply("a", id) }.with(json!({"message": {"usage": usage}}));
            home.log([calling(own, &[("Read", "a"), ("Bash", "b"), ("Read", "c")][..tools])]);
        }
        assert_every_window_adds_up(&home.fresh(), "random calls");
    }
}

#[test]
fn enter_leads_from_a_source_to_its_additions_and_on_to_the_message() {
    let mut pane = Pane::on(worked_example(), 100, 24);
    assert_shows(&pane.selected(), "Explain the schema");
    assert_shows(&pane.keys("wj").selected(), "Read");
    assert_snapshot!("additions", pane.keys("\n").screen());
    assert_shows(&pane.keys("\n").screen(), "→ Read schema.sql");
    assert_shows(&pane.keys("\x1b").selected(), "Read schema.sql");
    assert_shows(&pane.keys("\x1bv").screen(), "docs (MCP server)");
    assert_shows(&pane.keys("v").screen(), "By skill");
    assert_shows(&pane.keys("v").selected(), "main");
}

#[test]
fn a_prompt_opens_its_own_messages() {
    let mut pane = Pane::on(worked_example(), 100, 24);
    assert_shows(&pane.keys("t").selected(), "Now add an index");
    assert_shows(&pane.keys("d").selected(), "Explain the schema");
    assert_shows(&pane.keys("\n").screen(), "1 of 3");
    assert_shows(&pane.screen(), "$82.00");
    let why = pane.keys("w").screen();
    assert!(why.contains("$82.00") && why.contains("$20.00") && !why.contains("$95.10"), "{why}");
}

#[test]
fn the_prompts_are_designed_for_each_size() {
    for (width, height) in [(140, 35), (80, 24), (50, 12)] {
        assert_snapshot!(format!("prompts_{width}x{height}"), Pane::demo(width, height).keys("6t").screen());
    }
}

#[test]
fn why_is_designed_for_each_size() {
    for (width, height) in [(60, 12), (80, 24), (120, 35), (200, 50)] {
        let mut pane = Pane::demo(width, height);
        assert_snapshot!(format!("why_{width}x{height}"), pane.keys("4dw").screen());
        assert_snapshot!(format!("opening_{width}x{height}"), pane.keys("6/opening\n\n").screen());
    }
}
