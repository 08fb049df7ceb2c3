//! Findings and effects. Per thousand tokens, a read costs $1, a write $10 or for an hour $16, and output $100.

use crossterm::event::KeyCode;
use serde_json::{Value, json};
use tallytop::model::calendar::DAY_MS;
use tallytop::tui::event::Effect;

use crate::journeys::{Pane, assert_shows};
use crate::opening::Start;
use crate::profile::{ask, call, calling, round_home};
use crate::support::{Reply, Sandbox, assert_has, log_of, reply, title};

fn home_with(replies: impl IntoIterator<Item = Reply>) -> Sandbox {
    let home = round_home();
    home.log(replies);
    home
}

/// Null if there is none.
fn finding(home: &Sandbox, key: &str, flags: &[&str]) -> Value {
    let profile = home.json(&[&["profile"], flags].concat());
    let findings = profile["findings"].as_array().unwrap();
    assert!(findings.len() <= 3);
    findings.iter().find(|finding| finding["key"] == key).cloned().unwrap_or_default()
}

#[track_caller]
fn assert_finds(home: &Sandbox, key: &str, want: Value) {
    assert_has(&finding(home, key, &[]), &want, key);
}

#[track_caller]
fn assert_silent(home: &Sandbox, key: &str) {
    assert_eq!(finding(home, key, &[]), Value::Null);
}

fn for_an_hour(reply: Reply) -> Reply {
    let usage = json!({"cache_creation": {"ephemeral_1h_input_tokens": reply.write}});
    reply.with(json!({"message": {"usage": usage}}))
}

fn of(session: &str, reply: Reply) -> Reply {
    Reply { session: session.into(), ..reply }
}

#[test]
fn a_longer_cache_saves_the_misses_less_its_higher_rate() {
    // Two writes cost $200. One for an hour and a read cost $170.
    let paused = [call(1, 0, 10_000, 0), call(11, 0, 10_000, 0)];
    let want =
        json!({"saving_usd": 30.0, "saving_high_usd": 30.0, "setting": r#""promptCacheTtl": "1h""#, "sessions": ["a"]});
    assert_finds(&home_with(paused.clone()), "longer_cache", want);
    let subagent = paused.clone().map(|one| one.with(json!({"isSidechain": true, "agentId": "b"})));
    assert_finds(&home_with(subagent), "longer_cache", json!({"setting": r#""subagentPromptCacheTtl": "1h""#}));

    // Another session's write would cost $60 more.
    assert_silent(&home_with(paused.into_iter().chain([of("b", call(12, 0, 10_000, 0))])), "longer_cache");
    assert_silent(&home_with([call(1, 0, 10_000, 0), call(62, 0, 10_000, 0)]), "longer_cache");
}

#[test]
fn a_shorter_cache_saves_the_higher_rate_less_its_misses() {
    let writes = |minute| [call(1, 0, 10_000, 0), call(minute, 10_000, 5_000, 0)].map(for_an_hour);
    assert_finds(
        &home_with(writes(2)),
        "shorter_cache",
        json!({"saving_usd": 90.0, "setting": r#""promptCacheTtl": "5m""#}),
    );
    // After ten minutes, writing the first 10,000 tokens again would cost just those $90.
    assert_silent(&home_with(writes(11)), "shorter_cache");
}

#[test]
fn the_standard_rate_saves_what_the_fast_one_adds() {
    // The list has $20 for a million tokens of output, and twice that at the fast rate.
    let long = Reply { input: 0, output: 100_000, ..reply("a", 1) };
    let fast = long.clone().with(json!({"message": {"usage": {"speed": "fast"}}}));
    assert_finds(&home_with([fast]), "fast_rate", json!({"saving_usd": 2.0}));
    let home = home_with([long]);
    assert_silent(&home, "fast_rate");
    assert_shows(&home.text(&["profile"]), "Nothing to gain");
}

#[test]
fn compacting_sooner_saves_a_range_once_the_summary_is_paid() {
    let session = |later: u64| {
        let later = (3..3 + later).map(|id| call(id, 130_000, 0, 0));
        home_with([call(1, 0, 20_000, 0), call(2, 20_000, 110_000, 0)].into_iter().chain(later))
    };
    // A short summary costs $400 + $20 + $150 and saves $95 a call. A long one costs $1,000 + $20 + $400 and saves $70.
    let want = json!({"saving_usd": 1380.0, "saving_high_usd": 3230.0, "setting": r#""autoCompactWindow": 153000"#});
    assert_finds(&session(40), "compact_sooner", want);
    assert_silent(&session(20), "compact_sooner");
}

#[test]
fn a_cold_resume_cost_what_was_written_again() {
    let resumed = |tokens| home_with([call(1, 0, tokens, 0), call(70, 0, tokens, 0)]);
    assert_finds(&resumed(60_000), "cold_resume", json!({"saving_usd": 540.0, "setting": null}));
    assert_silent(&resumed(40_000), "cold_resume");
}

#[test]
fn a_broken_cache_is_a_finding_unless_it_is_a_small_part_of_the_cost() {
    let changed = json!({"message": {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}});
    let broken = |output| home_with([call(1, 0, 10_000, output), call(2, 0, 10_000, 0).with(changed.clone())]);
    assert_finds(&broken(0), "tools_changed", json!({"saving_usd": 90.0}));
    assert_silent(&broken(50_000), "tools_changed");
}

#[test]
fn what_ten_sessions_never_called_is_unused() {
    let sessions = |count| {
        let home = round_home();
        (0..count).for_each(|id| Start::usual().log(&home, of(&format!("s{id}"), call(id, 0, 5_000, 0))));
        let skill = json!({"type": "tool_use", "id": "t", "name": "Skill", "input": {"skill": "review"}});
        let calls_skill = call(21, 5_000, 0, 0).midway().with(json!({"message": {"content": [skill]}}));
        home.log(
            [calling(call(20, 5_000, 0, 0), &[("WebFetch", "")]), calls_skill, call(22, 5_000, 0, 0)]
                .map(|one| of("s0", one)),
        );
        home
    };
    // 2,500 tokens are written ten times and read three times. Nothing called Read either, but it is needed.
    let setting = r#""permissions": {"deny":["Workflow"]}, "skillOverrides": {"deploy":"off"}"#;
    let home = sessions(10);
    assert_finds(&home, "unused", json!({"saving_usd": 257.5, "setting": setting}));
    assert_silent(&sessions(9), "unused");

    // One day's profile knows what the days before it used.
    let next_day = |id| Reply { at: reply("a", id).at.plus(DAY_MS), ..of("next", call(id, 0, 5_000, 0)) };
    Start::usual().log(&home, next_day(30));
    assert_has(
        &finding(&home, "unused", &["--since", "2026-10-21"]),
        &json!({"saving_usd": 25.0, "setting": setting}),
        "a day",
    );
    home.log([calling(next_day(31), &[("Workflow", "")])]);
    assert_eq!(
        finding(&home, "unused", &["--until", "2026-10-20"])["setting"],
        r#""skillOverrides": {"deploy":"off"}"#
    );
}

#[test]
fn an_opening_that_rose_and_stayed_up_is_named_with_its_day_part_and_version() {
    let sessions = |are_large: &[bool]| {
        let home = round_home();
        for (&is_large, id) in are_large.iter().zip(0..) {
            let (instruction_bytes, version) = if is_large { (12_000, "2.1.360") } else { (0, "2.1.358") };
            let first = of(&format!("s{id}"), call(id, 0, 5_000 + instruction_bytes as u64 / 4, 0));
            Start { instruction_bytes, version }.log(&home, first);
        }
        home
    };
    let text =
        "The opening in shop grew by 3k tokens on Tue 20 Oct, mostly instruction files, with Claude Code 2.1.360.";
    let want = json!({"saving_usd": 90.0, "text": text});
    assert_finds(&sessions(&[false, false, false, true, true, true]), "opening_grew", want);
    assert_silent(&sessions(&[false, false, false, true, true, true, false]), "opening_grew");
}

#[test]
fn a_setting_that_an_old_client_may_lack_names_the_version_that_has_it() {
    let action = |version: &str| {
        let paused = [call(1, 0, 10_000, 0), call(11, 0, 10_000, 0)].map(|one| one.with(json!({"version": version})));
        finding(&home_with(paused), "longer_cache", &[])["action"].as_str().unwrap().to_owned()
    };
    assert_eq!(action("2.1.1000"), r#"In ~/.claude/settings.json: "promptCacheTtl": "1h""#);
    assert_shows(&action("2.1.99"), "With Claude Code 2.1.358 or later");
}

#[test]
fn the_session_team_or_prompt_that_took_two_fifths_is_named() {
    let sessions = |first| {
        [("a", first, 1), ("b", 300, 2), ("c", 300, 3)].map(|(name, output, id)| of(name, call(id, 0, 0, output)))
    };
    let text = "One session, “a”, took 40% of the cost: $40.00.";
    assert_finds(
        &home_with(sessions(400)),
        "concentrated",
        json!({"text": text, "saving_usd": null, "sessions": ["a"]}),
    );
    assert_silent(&home_with(sessions(390)), "concentrated");

    let [lead, mate, other] = sessions(390);
    let team = [lead.with(json!({"teamName": "t"})), mate.with(json!({"teamName": "t", "agentName": "tests"})), other];
    assert_finds(&home_with(team), "concentrated", json!({"sessions": ["a", "b"]}));

    let home = round_home();
    for (id, output) in [(1, 100), (2, 800), (3, 100)] {
        ask(&home, id, "Explain the schema");
        home.log([call(id, 0, 0, output)]);
    }
    let text = "One prompt in “a”, on Tue 12:01 with 1 call, took 80% of the cost: $80.00.";
    assert_finds(&home, "concentrated", json!({"text": text}));
}

#[test]
fn the_effects_add_up_to_the_change() {
    let next_day = |reply: Reply| Reply { at: reply.at.plus(DAY_MS), ..of("b", reply) };
    let home = home_with([call(1, 0, 1_000, 100), next_day(call(2, 0, 2_000, 100)), next_day(call(3, 2_000, 0, 300))]);
    let flags = ["profile", "--compare", "--since", "2026-10-21", "--until", "2026-10-21"];
    // From $20 to $62. Of $80 without a cache, the context cost $22 and not the $40 that the day before would suggest.
    let profile = home.json(&flags);
    assert_eq!(
        profile["effects"],
        json!({"calls": 20.0, "context": 20.0, "output": 20.0, "cache": -18.0, "models": 0.0})
    );
    assert_eq!(profile["context_growth"], json!([{"key": "opening", "tokens_per_call": 1000}]));
    assert_shows(&home.text(&flags), "+$42.00 on the period before: +$20.00 from more calls");

    let around = home.json(&["profile", "--compare", "--since", "2026-10-21T12:03", "--until", "2026-10-21T13:00"]);
    assert_eq!(
        (&around["previous_per_call"]["cost_usd"], &around["per_call"]["cost_usd"]),
        (&json!(30.0), &json!(32.0))
    );
}

#[test]
fn a_finding_opens_its_sessions_and_hands_over_its_setting() {
    let home = home_with([call(1, 0, 10_000, 0), call(11, 0, 10_000, 0), of("b", call(12, 0, 0, 10))]);
    home.append(log_of("a"), title("a", "Waited"));
    home.append(log_of("b"), title("b", "Went on"));
    let mut pane = Pane::on(home, 100, 24);
    assert_shows(&pane.keys("6").selected(), "Sessions waited past their 5-minute cache once.");
    assert!(matches!(pane.press(KeyCode::Char('y')), Some(Effect::Copy(text)) if text == r#""promptCacheTtl": "1h""#));
    let sessions = pane.keys("\n").screen();
    assert!(sessions.contains("Waited") && !sessions.contains("Went on"), "{sessions}");
}

#[test]
fn why_says_of_a_day_how_it_differs_from_the_day_before() {
    let next_day = Reply { at: reply("b", 2).at.plus(DAY_MS), ..of("b", call(2, 0, 3_000, 100)) };
    let mut pane = Pane::on(home_with([call(1, 0, 1_000, 100), next_day]), 100, 24);
    assert_shows(&pane.keys("4dw").screen(), "+$20.00 on the period before: +$20.00 from larger contexts");
}
