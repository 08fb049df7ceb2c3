use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tallytop::cli::flags::Flags;
use tallytop::cli::settings::Settings;
use tallytop::ingest::Home;
use tallytop::ingest::live::Live;
use tallytop::ingest::tracker::Tracker;
use tallytop::meter::{Meter, Scope};
use tallytop::model::calendar::Timestamp;
use tallytop::tally::snapshot::Snapshot;
use tallytop::tally::snapshot::sum::Sum;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tallytop");
pub const HISTORY: &str = ".local/share/tallytop/history.db";
pub const CONFIG: &str = ".config/tallytop/config.toml";
/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

pub fn at(time: &str) -> Timestamp {
    Timestamp::parse(time).unwrap()
}

/// Spins, so as not to miss a short moment.
#[track_caller]
pub fn wait_for(about: &str, mut is_reached: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !is_reached() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {about}");
        std::thread::yield_now();
    }
}

/// Every file below a folder, relative to it and sorted.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let below = |entry: fs::DirEntry| match Path::new(&entry.file_name()) {
        name if entry.path().is_dir() => files(&entry.path()).iter().map(|file| name.join(file)).collect(),
        name => vec![name.to_owned()],
    };
    let mut all: Vec<PathBuf> = fs::read_dir(folder).unwrap().flat_map(|entry| below(entry.unwrap())).collect();
    all.sort();
    all
}

/// Each case's name, such as `codex/turns`, and its truth.
pub fn cases() -> Vec<(String, Value)> {
    let truths = files(&fixture("cases")).into_iter().filter(|file| file.ends_with("truth.json"));
    let read = |file: PathBuf| {
        let truth = serde_json::from_slice(&fs::read(fixture("cases").join(&file)).unwrap()).unwrap();
        (file.parent().unwrap().to_string_lossy().replace('\\', "/"), truth)
    };
    truths.map(read).collect()
}

/// Asserts that `got` has every field of `want`.
#[track_caller]
pub fn assert_has(got: &Value, want: &Value, about: &str) {
    for (field, value) in want.as_object().unwrap() {
        assert_eq!(&got[field], value, "{about}: {field}");
    }
}

pub fn rows(report: &Value) -> &[Value] {
    report["rows"].as_array().unwrap()
}

pub fn column(report: &Value, field: &str) -> Value {
    rows(report).iter().map(|row| row[field].clone()).collect()
}

pub struct Sandbox {
    _folder: TempDir,
    pub home: PathBuf,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { home: folder.path().to_owned(), _folder: folder }
    }

    pub fn of_case(name: &str) -> Self {
        let (sandbox, home) = (Self::new(), fixture("cases").join(name).join("home"));
        files(&home).iter().for_each(|file| sandbox.write(file, fs::read(home.join(file)).unwrap()));
        sandbox
    }

    /// With the folders above it made.
    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        let path = self.home.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn arg(&self, file: &str) -> String {
        self.home.join(file).to_str().unwrap().into()
    }

    pub fn write(&self, file: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(file), bytes).unwrap();
    }

    pub fn append(&self, file: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        OpenOptions::new().append(true).create(true).open(self.path(file)).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn log(&self, replies: impl IntoIterator<Item = Reply>) {
        replies.into_iter().for_each(|reply| self.append(log_of(&reply.session), reply.line()));
    }

    pub fn delete_logs(&self) {
        let logs = files(&self.home).into_iter().filter(|file| !file.iter().any(|part| part == "tallytop"));
        logs.for_each(|log| fs::remove_file(self.home.join(log)).unwrap());
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).env_clear().env("HOME", &self.home).env("USERPROFILE", &self.home).env("TZ", "UTC");
        command.envs(["SystemRoot", "TEMP"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run_with(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(args).spawn().unwrap();
        // The program may refuse its input before it has read it all.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap().into()
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.run_with(args, "")
    }

    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        self.run(args).success()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn totals(&self) -> Value {
        self.json(&["models"])["totals"].take()
    }

    pub fn settings(&self, flags: Flags) -> Settings {
        let flags = Flags { timezone: flags.timezone.clone().or(Some("UTC".into())), ..flags };
        Settings::resolve(&flags, &Home::at(&self.home), None, Timestamp::now()).unwrap()
    }

    /// A running tallytop, with history.
    pub fn start(&self) -> Running {
        Running::new(&self.settings(Flags::default()))
    }

    /// What the logs hold now, without history.
    pub fn fresh(&self) -> Snapshot {
        Running::new(&self.settings(Flags { home: vec![self.home.clone()], ..Flags::default() })).look()
    }

    pub fn watch(&self) -> Watching {
        let (send, snapshots) = mpsc::channel();
        let live = self.settings(Flags::default()).follow(move |snapshot| _ = send.send(snapshot.unwrap())).unwrap();
        Watching { live: Some(live), snapshots, latest: None }
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, err }
    }
}

impl Ran {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self.out
    }

    #[track_caller]
    pub fn assert_ends(&self, code: i32, saying: &str) {
        assert_eq!(self.code, Some(code), "{}", self.err);
        assert!(self.err.contains(saying), "{:?} should say {saying:?}", self.err);
    }
}

pub struct Running {
    pub tracker: Tracker,
    pub meter: Meter,
}

impl Running {
    pub fn new(settings: &Settings) -> Self {
        let (mut tracker, meter) = settings.instruments(Scope::everything(), PATIENCE, Arc::new(|_, _, _| {})).unwrap();
        tracker.start(|_| {}).unwrap();
        tracker.history.rest();
        Self { tracker, meter }
    }

    /// Reads what is new, and takes note of what other processes have done.
    pub fn look(&mut self) -> Snapshot {
        self.tracker.inventory.sweep();
        self.tracker.refresh().unwrap();
        self.tracker.catch_up().unwrap();
        let snapshot = self.meter.snapshot(&mut self.tracker, Timestamp::now()).unwrap();
        self.tracker.history.rest();
        snapshot
    }
}

pub fn total(snapshot: &Snapshot) -> Sum {
    snapshot.bundle_ids().map(|id| snapshot.bundle(id).sum()).collect()
}

pub struct Watching {
    live: Option<Live>,
    snapshots: Receiver<Snapshot>,
    latest: Option<Snapshot>,
}

impl Watching {
    #[track_caller]
    pub fn until(&mut self, about: &str, is_reached: impl Fn(&Snapshot) -> bool) {
        while !self.latest.as_ref().is_some_and(&is_reached) {
            match self.snapshots.recv_timeout(PATIENCE) {
                Ok(snapshot) => self.latest = Some(snapshot),
                Err(_) => panic!("never saw {about}; last saw {:?}", self.latest.as_ref().map(total)),
            }
        }
    }

    #[track_caller]
    pub fn until_messages(&mut self, count: u64) {
        self.until(&format!("{count} messages"), |snapshot| total(snapshot).messages == count);
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        self.live.take().into_iter().for_each(Live::stop);
    }
}

pub fn log_of(session: &str) -> String {
    format!(".claude/projects/-home-dev-shop/{session}.jsonl")
}

/// One line of a Claude Code reply.
#[derive(Clone, Debug)]
pub struct Reply {
    pub id: u64,
    pub session: String,
    pub at: Timestamp,
    pub model: &'static str,
    pub input: u64,
    pub output: u64,
    pub read: u64,
    pub write: u64,
    /// Merged over the line.
    pub extra: Value,
}

/// Replies are a minute apart in the order of their ids, and cost $0.0024 each.
pub fn reply(session: &str, id: u64) -> Reply {
    let at = at("2026-10-20T12:00:00Z").plus(id as i64 * 60_000);
    Reply {
        id,
        session: session.into(),
        at,
        model: "claude-opus-5-5",
        input: 100,
        output: 100,
        read: 0,
        write: 0,
        extra: json!({}),
    }
}

impl Reply {
    pub fn with(mut self, extra: Value) -> Self {
        merge(&mut self.extra, &extra);
        self
    }

    /// As one after which the turn goes on.
    pub fn midway(self) -> Self {
        self.with(json!({"message": {"stop_reason": "tool_use"}}))
    }

    pub fn line(&self) -> String {
        let usage = json!({
            "input_tokens": self.input, "output_tokens": self.output,
            "cache_read_input_tokens": self.read, "cache_creation_input_tokens": self.write,
        });
        let mut line = json!({
            "type": "assistant", "sessionId": self.session, "requestId": format!("req_{}", self.id), "cwd": "/home/dev/shop",
            "timestamp": self.at.to_string(), "gitBranch": "main",
            "message": {"id": format!("msg_{}", self.id), "model": self.model, "stop_reason": "end_turn", "usage": usage},
        });
        merge(&mut line, &self.extra);
        format!("{line}\n")
    }
}

fn merge(base: &mut Value, over: &Value) {
    match over.as_object() {
        Some(fields) if base.is_object() => fields.iter().for_each(|(name, value)| merge(&mut base[name], value)),
        _ => *base = over.clone(),
    }
}

pub fn title(session: &str, title: &str) -> String {
    format!("{}\n", json!({"type": "custom-title", "customTitle": title, "sessionId": session}))
}

/// Two messages on three lines.
pub fn home_with_a_session() -> Sandbox {
    let home = Sandbox::new();
    home.append(log_of("a"), title("a", "Secret plan"));
    home.log([Reply { output: 1, ..reply("a", 1) }, reply("a", 1), reply("a", 2)]);
    home
}

/// Whether any file in tallytop's data folder holds the text.
pub fn store_says(home: &Sandbox, text: &str) -> bool {
    let folder = home.path(HISTORY).with_file_name("");
    files(&folder).iter().any(|file| String::from_utf8_lossy(&fs::read(folder.join(file)).unwrap()).contains(text))
}
