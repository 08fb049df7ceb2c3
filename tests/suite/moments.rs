//! States at moments that were recorded beside the real clients. The clock stands at each moment, and the test's own
//! process stands in for the client.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tallytop::cli::flags::Flags;
use tallytop::cli::settings::Settings;
use tallytop::ingest::Home;
use tallytop::ingest::presence::Presence;
use tallytop::model::calendar::{MINUTE_MS, SECOND_MS, Timestamp};
use tallytop::model::message::Marks;
use tallytop::present::currency::Currency;
use tallytop::present::states::in_words;
use tallytop::tally::now::activity::{self, Rate};
use tallytop::tally::now::alerts::Rules;
use tallytop::tally::now::states::{self, Kind, State};
use tallytop::tally::query::{By, group};
use tallytop::tally::snapshot::Snapshot;
use tallytop::tui::alarm::Alarm;

use crate::support::{Running, Sandbox, at, files, fixture};

pub struct Moment {
    pub home: Sandbox,
    pub now: Timestamp,
    running: Running,
    presence: Presence,
    locks: Vec<File>,
}

impl Moment {
    pub fn of(name: &str) -> Self {
        Self::in_tmux(name, None)
    }

    pub fn in_tmux(name: &str, socket: Option<String>) -> Self {
        let (home, recorded) = (Sandbox::new(), fixture("moments").join(name));
        let now = at(fs::read_to_string(recorded.join("at")).unwrap().trim());
        for file in files(&recorded.join("home")) {
            let bytes = zstd::decode_all(File::open(recorded.join("home").join(&file)).unwrap()).unwrap();
            let path = home.path(file.with_extension(""));
            fs::write(&path, bytes).unwrap();
            let modified = UNIX_EPOCH + Duration::from_millis(now.millis().cast_unsigned());
            File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
        }
        let mut variables = Home::at(&home.home);
        variables.variables.extend(socket.map(|socket| ("TMUX".into(), format!("{socket},1,0").into())));
        let flags = Flags { timezone: Some("UTC".into()), ..Flags::default() };
        let settings = Settings::resolve(&flags, &variables, None, now).unwrap();
        let mut moment =
            Self { now, running: Running::new(&settings), presence: settings.presence(), home, locks: Vec::new() };
        moment.lock_threads();
        moment
            .rewrite_note(json!({"pid": std::process::id(), "procStart": null, "pidDomain": null, "startedAt": null}));
        moment
    }

    fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        files(&self.home.home).into_iter().filter(|file| file.starts_with(folder)).collect()
    }

    /// As Codex does for each thread that it has open.
    fn lock_threads(&mut self) {
        for log in self.files_in(".codex/sessions") {
            let name = log.file_stem().unwrap().to_str().unwrap();
            let thread = &name[name.len() - 36..];
            let lock = File::create(self.home.path(format!(".codex/thread-writer-locks/{thread}.lock"))).unwrap();
            lock.lock().unwrap();
            self.locks.push(lock);
        }
    }

    fn rewrite_note(&mut self, fields: Value) {
        for file in self.files_in(".claude/sessions") {
            let mut note: Value = serde_json::from_slice(&fs::read(self.home.path(&file)).unwrap()).unwrap();
            note.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            // The length makes the change show, however coarse the file's time is.
            let padding = " ".repeat(self.home.path(&file).metadata().unwrap().len() as usize);
            self.home.write(file, format!("{note}{padding}"));
        }
    }

    /// Claude Code reports a new status now.
    fn report(&mut self, status: &str, waiting_for: &str) {
        self.rewrite_note(json!({"status": status, "waitingFor": waiting_for, "statusUpdatedAt": self.now.millis()}));
    }

    /// Codex writes a line now.
    pub fn log_event(&self, mut line: Value) {
        line["timestamp"] = self.now.to_string().into();
        self.home.append(&self.files_in(".codex/sessions")[0], format!("{line}\n"));
    }

    pub fn pass(&mut self, millis: i64) -> &mut Self {
        self.now = self.now.plus(millis);
        self
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let mut snapshot = self.running.look();
        self.presence.look_at_clients(self.now);
        self.presence.look_at_logs(&self.running.tracker.inventory, self.now);
        self.running.meter.attach_evidence(&mut snapshot, &self.presence, self.now);
        snapshot
    }

    fn states(&mut self) -> Vec<State> {
        states::running(&self.snapshot(), self.now).map(|(_, state)| state).collect()
    }

    /// Each running session, as `waiting: may I run: make`.
    pub fn said(&mut self) -> Vec<String> {
        let say = |state: &State, now| format!("{}: {}", state.kind.name(), in_words(state, now).text);
        self.states().iter().map(|state| say(state, self.now)).collect()
    }

    /// The alerts of so many checks, a second apart.
    fn alerts(&mut self, alarm: &mut Alarm, checks: usize) -> Vec<String> {
        let mut fired = Vec::new();
        for _ in 0..checks {
            fired.extend(alarm.check(&self.snapshot(), self.now));
            self.pass(SECOND_MS);
        }
        fired
    }
}

fn alarm_for_every_state() -> Alarm {
    Alarm::new(
        Rules { states: vec![Kind::Waiting, Kind::Repeating, Kind::Limited, Kind::Idle], ..Rules::default() },
        Currency::default(),
        None,
    )
}

#[test]
fn each_moment_reads_as_what_the_client_was_doing() {
    let expected = [
        ("claude-first-request", "working: "),
        ("claude-parallel", "working: Agent fill filler"),
        ("claude-permission", "waiting: may I run: filler3 -f 'filler fill; fill.fille(5)'"),
        ("claude-refused", "limited: refused for a usage limit"),
        ("claude-shell", "idle: a command runs in the background"),
        ("codex-first-refused", "limited: refused for a usage limit"),
        ("codex-long-tool", "working: sleep 6"),
        ("codex-loop", "repeating: seq 3 ×6"),
        ("codex-mcp", "idle: "),
        ("codex-polling", "working: wait"),
        ("codex-question", "waiting: Which tax?"),
        ("codex-subagent", "working: sleep 7"),
    ];
    let said = expected.map(|(name, _)| (name, Moment::of(name).said().join(" and ")));
    assert_eq!(said, expected.map(|(name, said)| (name, said.to_owned())));
}

#[test]
fn codex_lives_as_long_as_its_lock_and_is_quiet_where_nothing_tells_more() {
    let mut moment = Moment::of("codex-approval");
    assert_eq!(moment.said(), ["working: sleep 5; touch notes"]);
    assert_eq!(moment.pass(15 * MINUTE_MS).said(), ["quiet: quiet for 15m after sleep 5; touch notes"]);

    let mut killed = Moment::of("codex-long-tool");
    killed.locks.iter().for_each(|lock| lock.unlock().unwrap());
    assert_eq!(killed.said(), [""; 0]);
    killed.locks.iter().for_each(|lock| lock.try_lock().expect("looking takes no lock"));
    killed.log_event(json!({"type": "event_msg", "payload": {"type": "task_complete"}}));
    killed.snapshot();
    assert_eq!(killed.pass(SECOND_MS).said(), ["idle: "], "it was resumed, and has taken its old lock again");
}

#[test]
fn a_state_without_words_keeps_only_the_tool() {
    for (name, words) in [("codex-question", "Which tax"), ("codex-loop", "seq"), ("codex-approval", "touch")] {
        let state = Moment::of(name).states().remove(0);
        let [whole, bare] = [state.clone(), state.without_words()].map(|state| json!(state).to_string());
        assert!(whole.contains(words) && !bare.contains(words), "{whole} {bare}");
        assert!(serde_json::from_str::<State>(&bare).unwrap().doing.is_some());
    }
}

#[test]
fn a_session_without_a_reply_has_a_row_and_no_usage() {
    let snapshot = Moment::of("claude-first-request").snapshot();
    let all: Vec<_> = snapshot.bundle_ids().collect();
    let [row] = &group(&snapshot, &all, By::Session)[..] else { panic!("it has one row") };
    assert_eq!((row.sum.messages, snapshot.sessions[0].project()), (0, "shop"));
    assert!(snapshot.sessions[0].first_prompt().is_some());
    assert!(group(&snapshot, &all, By::Model).is_empty());
}

#[test]
fn context_falls_at_a_compaction() {
    // The next messages sent 14,130 and 13,777 tokens, and those before 83,061 and 17,698.
    for (name, expected) in [("claude-compacted", 14_000..17_000), ("codex-compacted", 13_700..13_800)] {
        let mut moment = Moment::of(name);
        let snapshot = moment.snapshot();
        let context = activity::context(&snapshot, &snapshot.sessions[0], moment.now).unwrap();
        assert!(expected.contains(&context.tokens) && context.cache.is_none(), "{name}: {}", context.tokens);
    }
}

#[test]
fn codexs_inner_tools_and_summaries_are_stored_as_such_wherever_a_reading_ends() {
    let records = |snapshot: Snapshot| -> Vec<_> {
        snapshot.bundle_ids().flat_map(|id| snapshot.bundle(id).records().to_vec()).collect()
    };
    let called = records(Moment::of("codex-mcp").snapshot());
    let tools: Vec<&str> = called.iter().flat_map(|record| record.tools.names()).collect();
    assert_eq!(tools, ["exec_command", "mcp__docs__search_docs", "exec_command"]);

    let mut moment = Moment::of("codex-compacted");
    let log = moment.files_in(".codex/sessions").remove(0);
    let whole = fs::read_to_string(moment.home.path(&log)).unwrap();
    let (before, after) =
        whole.split_at(whole[..whole.find(r#""type":"compacted""#).unwrap()].rfind('\n').unwrap() + 1);
    moment.home.write(&log, before);
    moment.snapshot();
    moment.home.append(&log, after);
    for all in [records(moment.snapshot()), records(moment.home.fresh())] {
        let summaries = all.iter().map(|record| record.message).filter(|message| message.has(Marks::COMPACTION));
        assert_eq!(summaries.map(|one| (one.tokens.total(), one.lines)).collect::<Vec<_>>(), [(17_722, 2)]);
    }
}

#[test]
fn granting_a_permission_leaves_the_rate_as_it_was() {
    let mut moment = Moment::of("claude-permission");
    moment.report("busy", "");
    let snapshot = moment.snapshot();
    assert!(Rate::of(&snapshot, &snapshot.bundle_ids().collect::<Vec<_>>(), moment.now).is_spending());
}

#[test]
fn a_moment_of_idleness_fires_no_alert_and_the_real_end_does() {
    let (mut moment, mut alarm) = (Moment::of("claude-helper-reports"), alarm_for_every_state());
    moment.report("idle", "");
    assert_eq!(alarm.check(&moment.snapshot(), moment.now), [""; 0]);
    assert_eq!(alarm.next_check_in(moment.now), Some(Duration::from_secs(1)));
    moment.pass(13).report("busy", "");
    assert_eq!(moment.alerts(&mut alarm, 2), [""; 0]);
    moment.report("idle", "");
    assert_eq!(moment.alerts(&mut alarm, 3), ["A session is idle: fil fill filler (shop)"]);
    assert_eq!(alarm.next_check_in(moment.now), None);
}

#[test]
fn a_menu_fires_no_alert() {
    for name in ["claude-refused", "claude-compacted"] {
        let (mut moment, mut alarm) = (Moment::of(name), alarm_for_every_state());
        assert_eq!(moment.alerts(&mut alarm, 2).len(), 1, "{name}");
        for (status, waiting_for) in [("waiting", "dialog open"), ("idle", "")] {
            moment.report(status, waiting_for);
            assert_eq!(moment.alerts(&mut alarm, 2), [""; 0], "{name}");
        }
    }
}

#[test]
fn a_call_that_opencode_is_still_writing_does_not_end_a_loop() {
    let mut moment = Moment::of("opencode-loop");
    let database = rusqlite::Connection::open(moment.home.path(".local/share/opencode/opencode.db")).unwrap();
    database.pragma_update(None, "foreign_keys", false).unwrap();
    database.execute_batch(&fs::read_to_string(moment.home.path("opencode.sql")).unwrap()).unwrap();
    drop(database);
    assert_eq!(moment.states().iter().map(|state| state.kind).collect::<Vec<_>>(), [Kind::Repeating]);
}
