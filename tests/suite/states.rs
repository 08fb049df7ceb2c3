//! What sessions are doing, from their logs and their clients' files, on a clock that the test moves.

use crossterm::event::{MouseButton, MouseEventKind};
use insta::assert_snapshot;
use serde_json::{Value, json};
use tallytop::model::calendar::{HOUR_MS, MINUTE_MS, SECOND_MS, Timestamp};
use tallytop::tally::now::activity::Rate;
use tallytop::tally::now::states;

use crate::journeys::{NOW, Pane, assert_shows};
use crate::support::{Reply, Sandbox, assert_has, at, log_of, reply};

/// Writes a Claude Code session, a line at a time.
pub struct Script<'a> {
    home: &'a Sandbox,
    session: &'a str,
    pub clock: Timestamp,
}

impl<'a> Script<'a> {
    /// A prompt, and one tool call with its result.
    pub fn begin(home: &'a Sandbox, session: &'a str, clock: Timestamp) -> Self {
        let mut script = Self { home, session, clock };
        script.user(json!(session)).call("Read", "first").result();
        script
    }

    fn user(&mut self, content: Value) -> &mut Self {
        let message = json!({"role": "user", "content": content});
        let line =
            json!({"type": "user", "sessionId": self.session, "timestamp": self.clock.to_string(), "message": message});
        self.home.append(log_of(self.session), format!("{line}\n"));
        self
    }

    /// Each costs $0.10, and comes 6 seconds after the one before.
    fn reply(&mut self, extra: Value) -> &mut Self {
        self.clock = self.clock.plus(6 * SECOND_MS);
        let id = format!("{}-{}", self.session, self.clock);
        let reply = Reply { at: self.clock, input: 0, output: 5000, ..reply(self.session, 0) };
        self.home.log([reply.with(json!({"requestId": id, "message": {"id": id}})).with(extra)]);
        self
    }

    pub fn call(&mut self, tool: &str, argument: &str) -> &mut Self {
        let call = json!({"type": "tool_use", "id": "call", "name": tool, "input": {"command": argument}});
        self.reply(json!({"message": {"stop_reason": "tool_use", "content": [call]}}))
    }

    pub fn result(&mut self) -> &mut Self {
        self.user(json!([{"type": "tool_result", "tool_use_id": "call", "content": "ok"}]))
    }

    pub fn repeat(&mut self, times: usize) -> &mut Self {
        (0..times).for_each(|_| _ = self.call("Bash", "npm test").result());
        self
    }

    pub fn finish(&mut self) -> &mut Self {
        self.reply(json!({"message": {"content": [{"type": "text", "text": "Done."}]}}))
    }

    pub fn hit_limit(&mut self) -> &mut Self {
        let refusal = json!({"model": "<synthetic>", "usage": {"output_tokens": 0}});
        self.reply(json!({"isApiErrorMessage": true, "error": "rate_limit", "message": refusal}))
    }

    /// Writes the file of a client whose process is this test's, unless `fields` say otherwise.
    #[cfg(unix)]
    pub fn client(&mut self, fields: Value) -> &mut Self {
        let mut file = json!({
            "pid": std::process::id(), "sessionId": self.session, "cwd": "/home/dev/shop/web",
            "statusUpdatedAt": self.clock.millis(),
        });
        file.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.home.write(client_file(self.session), file.to_string());
        self
    }
}

#[cfg(unix)]
fn client_file(session: &str) -> String {
    format!(".claude/sessions/{}.json", tallytop::model::message::Key::of(session).0 as u32)
}

pub fn ago(minutes: i64) -> Timestamp {
    at(NOW).plus(-minutes * MINUTE_MS)
}

/// Such as `working Bash`, or `none`.
fn state(pane: &Pane, id: &str) -> String {
    let snapshot = &pane.app.shared.snapshot;
    let session = snapshot.sessions.iter().find(|session| *session.thread.id == *id).unwrap();
    let Some(state) = states::of(session, pane.now) else { return "none".into() };
    format!("{} {}", state.kind.name(), state.doing.as_ref().map_or("", |doing| doing.name())).trim().into()
}

fn fleet() -> Sandbox {
    let home = Sandbox::new();
    home.log((0..30).map(|id| reply(&format!("old-{id:02}"), id)));
    Script::begin(&home, "finished", ago(9)).finish();
    Script::begin(&home, "building", ago(8)).call("Bash", "cargo build");
    Script::begin(&home, "thinking", ago(7)).repeat(4);
    Script::begin(&home, "looping", ago(3)).repeat(14);
    Script::begin(&home, "refused", ago(2)).hit_limit();
    Script::begin(&home, "asking", ago(1)).call("AskUserQuestion", "");
    home
}

#[test]
fn the_end_of_a_log_shows_each_state_until_it_lapses() {
    let home = fleet();
    Script::begin(&home, "exited", ago(1)).finish().user(json!("<command-name>/exit</command-name>"));
    Script::begin(&home, "varied", ago(1)).repeat(9).call("Bash", "git diff");
    Script::begin(&home, "answered", ago(2)).call("AskUserQuestion", "").result();
    let mut pane = Pane::on(home, 80, 24);
    let expected = [
        ("finished", "idle"),
        ("building", "quiet Bash"),
        ("thinking", "quiet"),
        ("looping", "repeating Bash"),
        ("refused", "limited"),
        ("asking", "waiting question"),
        ("exited", "none"),
        ("varied", "working Bash"),
        ("answered", "working"),
        ("old-00", "none"),
    ];
    expected.iter().for_each(|(id, expected)| assert_eq!(state(&pane, id), *expected, "{id}"));
    pane.pass(11 * MINUTE_MS);
    expected.iter().for_each(|(id, _)| assert_eq!(state(&pane, id), "none", "{id} has lapsed"));
    assert!(!pane.screen().contains("Running"), "the screen follows without any reading");
}

#[test]
fn a_subagent_keeps_its_session_running_and_its_loop_is_the_sessions() {
    let home = Sandbox::new();
    let mut script = Script::begin(&home, "a", ago(30));
    script.call("Agent", "explore").clock = ago(2);
    let call = json!({"type": "tool_use", "name": "Grep", "input": {"pattern": "x"}});
    let line = json!({"isSidechain": true, "agentId": "x", "message": {"stop_reason": "tool_use", "content": [call]}});
    script.reply(line.clone());
    let mut pane = Pane::on(home, 80, 24);
    assert_eq!(state(&pane, "a"), "quiet Agent");
    let mut script = Script { home: &pane.home, session: "a", clock: ago(1) };
    (0..4).for_each(|_| _ = script.reply(line.clone()));
    pane.read();
    assert_eq!(state(&pane, "a"), "repeating Grep");
}

#[test]
fn a_streak_is_counted_beyond_the_part_of_the_log_that_is_read() {
    let home = Sandbox::new();
    Script::begin(&home, "a", ago(5));
    let mut pane = Pane::on(home, 100, 12);
    for round in 0..12 {
        let mut script = Script { home: &pane.home, session: "a", clock: ago(4).plus(round * 10 * SECOND_MS) };
        script.call("Bash", "npm test").user(json!([{"type": "tool_result", "content": "x".repeat(100_000)}]));
        pane.read();
    }
    assert_shows(&pane.screen(), "npm test ×12");
}

#[test]
#[cfg(unix)]
fn a_live_process_overrules_the_log_and_never_lapses() {
    let home = Sandbox::new();
    let begin = |session| Script::begin(&home, session, ago(90));
    begin("building").client(json!({"status": "busy"})).call("Bash", "make");
    begin("permission").call("Bash", "rm").client(json!({"status": "waiting", "waitingFor": "permission prompt"}));
    begin("interrupted").call("Bash", "make").client(json!({"status": "idle"}));
    begin("refused").hit_limit().client(json!({"status": "idle"}));
    begin("retrying").hit_limit().client(json!({"status": "busy"}));
    begin("looping").client(json!({"status": "busy"})).repeat(5);
    begin("parked").call("Bash", "make").client(json!({"status": "busy", "parkedJobId": "a1"}));
    begin("menu").finish().client(json!({"status": "waiting", "waitingFor": "dialog open"}));
    begin("silent").finish().client(json!({}));
    begin("contained").client(json!({"status": "busy", "pidDomain": "linux:other:pid:[1]"}));
    let mut pane = Pane::on(home, 80, 24);
    pane.pass(5 * HOUR_MS);
    for (id, expected) in [
        ("building", "working Bash"),
        ("permission", "waiting permission"),
        ("interrupted", "idle"),
        ("refused", "limited"),
        ("retrying", "working"),
        ("looping", "repeating Bash"),
        ("parked", "idle parked"),
        ("menu", "idle menu"),
        ("silent", "idle"),
        ("contained", "none"),
    ] {
        assert_eq!(state(&pane, id), expected, "{id}");
    }
    Script { home: &pane.home, session: "interrupted", clock: pane.now }.client(json!({"status": "busy"}));
    pane.read();
    assert_eq!(state(&pane, "interrupted"), "working Bash", "the log of an idle client is read once it works");
    pane.home.write(client_file("permission"), r#"{"pid": 1, "sess"#);
    pane.read();
    assert_eq!(state(&pane, "permission"), "waiting permission", "a half-written file changes nothing");
}

#[test]
#[cfg(target_os = "linux")]
fn a_session_ends_with_its_process_or_its_file_however_fresh_its_log() {
    let home = Sandbox::new();
    let mut agent = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let begin = |session| Script::begin(&home, session, ago(1));
    begin("killed").client(json!({"status": "busy", "pid": agent.id()}));
    begin("left").client(json!({"status": "busy"}));
    begin("reused").client(json!({"status": "busy", "procStart": "1"}));
    let secret = json!({"pid": std::process::id(), "sessionId": "reused", "status": "busy", "statusUpdatedAt": 1});
    home.write(".claude/sessions/1.key", secret.to_string());
    let mut pane = Pane::on(home, 80, 24);
    let all = |pane: &Pane| ["killed", "left", "reused"].map(|id| state(pane, id));
    assert_eq!(all(&pane), ["working", "working", "none"]);
    agent.wait().unwrap();
    std::fs::remove_file(pane.home.path(client_file("left"))).unwrap();
    pane.read();
    assert_eq!(all(&pane), ["none"; 3]);
}

#[test]
#[cfg(unix)]
fn a_client_whose_file_names_a_cleared_session_runs_the_one_after() {
    let cleared = |home: &Sandbox, session, clock| {
        let mut script = Script { home, session, clock };
        script.user(json!("<command-name>/clear</command-name>")).user(json!("Go on.")).call("Bash", "make");
    };
    for (status_since, expected) in [(ago(20), ["none", "working Bash"]), (ago(29), ["working", "none"])] {
        let home = Sandbox::new();
        Script::begin(&home, "old", ago(30))
            .client(json!({"status": "busy", "statusUpdatedAt": status_since.millis()}));
        cleared(&home, "new", ago(21));
        let pane = Pane::on(home, 80, 24);
        assert_eq!(
            ["old", "new"].map(|id| state(&pane, id)),
            expected,
            "a log that began after the status is another's"
        );
    }
}

#[test]
fn kimi_waits_until_every_approval_has_its_answer() {
    let home = Sandbox::new();
    let log = |kind: &str, payload: Value| {
        let line =
            json!({"timestamp": Timestamp::now().millis() / 1000, "message": {"type": kind, "payload": payload}});
        home.append(".kimi/sessions/0123456789abcdef0123456789abcdef/a/wire.jsonl", format!("{line}\n"));
    };
    let state = || home.json(&["sessions"])["rows"][0]["state"].take();
    log("TurnBegin", json!({"user_input": "Clean up."}));
    for id in ["1", "2"] {
        log("ToolCall", json!({"id": id, "function": {"name": "Shell", "arguments": "{}"}}));
        log("ApprovalRequest", json!({"id": format!("ask-{id}"), "tool_call_id": id}));
    }
    log("StatusUpdate", json!({"message_id": "m", "token_usage": {"input_other": 900, "output": 60}}));
    log("ApprovalResponse", json!({"request_id": "ask-2"}));
    log("ToolResult", json!({"tool_call_id": "2"}));
    assert_eq!(state(), "waiting");
    log("ApprovalResponse", json!({"request_id": "ask-1"}));
    assert_eq!(state(), "working");
}

#[test]
fn a_log_whose_time_stands_still_has_a_state() {
    let home = Sandbox::new();
    let mut script = Script::begin(&home, "a", Timestamp::now().plus(-HOUR_MS));
    let pin = || {
        let log = std::fs::File::options().write(true).open(home.path(log_of("a"))).unwrap();
        log.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30)).unwrap();
    };
    pin();
    let mut watching = home.watch();
    watching.until_messages(1);
    script.clock = Timestamp::now().plus(-10 * SECOND_MS);
    script.call("Bash", "make");
    pin();
    watching.until("a state", |snapshot| states::running(snapshot, Timestamp::now()).count() == 1);
    assert_eq!(home.json(&["sessions"])["rows"][0]["state"], "working");
    home.watch().until("a state from the start", |snapshot| states::running(snapshot, Timestamp::now()).count() == 1);
}

#[test]
#[cfg(unix)]
fn the_follower_announces_a_change_that_only_a_clients_file_shows() {
    let home = Sandbox::new();
    let mut script = Script::begin(&home, "a", Timestamp::now().plus(-HOUR_MS));
    let mut watching = home.watch();
    watching.until_messages(1);
    for (status, kind) in [("busy", states::Kind::Working), ("waiting", states::Kind::Waiting)] {
        script.client(json!({"status": status}));
        watching
            .until(status, |snapshot| states::running(snapshot, Timestamp::now()).any(|(_, state)| state.kind == kind));
    }
}

#[test]
fn running_sessions_stand_by_urgency_but_wait_for_a_moving_cursor() {
    let mut pane = Pane::on(fleet(), 120, 24);
    assert_snapshot!("fleet_120x24", pane.screen());
    let line_of = |pane: &Pane, name: &str| pane.screen().lines().position(|line| line.contains(name)).unwrap();
    assert_shows(&pane.keys("j").selected(), "looping");
    let before = line_of(&pane, "looping");
    Script { home: &pane.home, session: "asking", clock: ago(1) }.result().finish();
    pane.read();
    assert_eq!(line_of(&pane, "looping"), before);
    pane.pass(4 * SECOND_MS);
    assert_eq!(line_of(&pane, "looping"), before - 1);
    assert_shows(&pane.selected(), "looping");

    let screen = pane.keys("G").screen();
    assert!(screen.contains("looping") && pane.selected().contains("old-00"), "{screen}");
    for name in ["old-02", "looping"] {
        let line = pane.screen().lines().position(|line| line.contains(name)).unwrap();
        pane.point(MouseEventKind::Down(MouseButton::Left), 9, line as u16);
        assert_shows(&pane.selected(), name);
    }
    assert_shows(&pane.keys("sg").selected(), "looping");
}

#[test]
fn a_small_pane_shows_first_who_needs_the_user() {
    assert_snapshot!("fleet_60x12", Pane::on(fleet(), 60, 12).screen());
    let screen = Pane::on(fleet(), 40, 8).screen();
    ["WAITING", "REPEATING", "LIMITED"].iter().for_each(|state| assert_shows(&screen, state));
}

#[test]
fn the_rate_is_right_within_a_minute_and_ends_with_the_turn() {
    let home = Sandbox::new();
    let mut script = Script::begin(&home, "a", ago(1));
    (0..9).for_each(|step| _ = script.call("Edit", &step.to_string()).result());
    let mut pane = Pane::on(home, 120, 24);
    let screen = pane.screen();
    assert_shows(&screen, "$60/h now");
    assert_shows(&screen, "$1.00 so far, resets 19:30");

    Script { home: &pane.home, session: "a", clock: pane.now }.finish();
    pane.read();
    let snapshot = &pane.app.shared.snapshot;
    assert!(!Rate::of(snapshot, &snapshot.bundle_ids().collect::<Vec<_>>(), pane.now).is_spending());
    assert!(!pane.screen().contains("/h"));
}

#[test]
fn reports_give_each_state() {
    let home = Sandbox::new();
    let start = Timestamp::now().floor(SECOND_MS).plus(-MINUTE_MS);
    Script::begin(&home, "a", start).call("Bash", "make");
    home.log([Reply { at: start.plus(-HOUR_MS), ..reply("b", 1) }]);
    let report = home.json(&["sessions"]);
    assert_has(
        &report["rows"][0],
        &json!({"state": "working", "doing": "Bash", "state_since": start.to_string()}),
        "a",
    );
    assert_has(&report["rows"][1], &json!({"state": null, "doing": null, "state_since": null}), "b");
    assert!(home.text(&["status"]).contains(" · 1 working"));
    assert_eq!(home.text(&["status", "--format", "{working}", "--agent", "codex"]), "0\n");
}

#[test]
#[cfg(unix)]
fn c_copies_a_resume_command_in_which_a_logs_words_stay_words() {
    use crossterm::event::KeyCode;
    use tallytop::tui::event::Effect;

    use crate::support::title;

    let home = Sandbox::new();
    let folder = "/home/dev/it's $(here)";
    home.log([reply("a b", 2).with(json!({"cwd": folder})), reply("--help", 1)]);
    home.append(log_of("a b"), title("a b", "Odd"));
    let mut pane = Pane::on(home, 80, 24);
    let Some(Effect::Copy(command)) = pane.press(KeyCode::Char('c')) else { panic!("nothing was copied") };
    assert_eq!(shlex::split(&command).unwrap(), ["cd", folder, "&&", "claude", "--resume", "a b"]);
    assert_eq!(pane.keys("j").press(KeyCode::Char('c')), None);
    assert_shows(&pane.keys("o").screen(), "No running process");

    Script::begin(&pane.home, "live", ago(1)).client(json!({"status": "busy"}));
    pane.read();
    let expected = Effect::Copy("cd /home/dev/shop/web && claude --resume live".into());
    assert_eq!(pane.keys("g").press(KeyCode::Char('c')), Some(expected));
}
