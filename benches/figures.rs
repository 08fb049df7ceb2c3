//! Repeats the main figures of docs/performance.md on simulated logs.
//!
//! `cargo bench` writes a month of 70,000 messages. `cargo bench -- MESSAGES` chooses another size, and
//! `cargo bench -- FOLDER` uses a home folder of test logs instead. One log is added to it for the time of the run.

use std::collections::VecDeque;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, ensure};
use crossterm::event::{Event as Input, KeyCode};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use tallytop::cli::flags::Flags;
use tallytop::cli::settings::Settings;
use tallytop::ingest::Home;
use tallytop::model::calendar::Timestamp;
use tallytop::tui::app::App;
use tallytop::tui::chrome;
use tallytop::tui::event::Event;
use tallytop::tui::update::update;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Every view, every level and every key that tallies again. `\n` is Enter and `\x1b` is Esc.
const TOUR: &str = "jGd\ndsrn\njh\x1bhuzzsssr/opus\x1bppp[p7vjpv[\nh2j\n\nhh3\nh4j\nh5j\nsd\nhh6jv\nhvv\nhv\nsj\nhht\nhh4dw\nhht\nhh1gwhtj\nhhpp2sh1pp??";

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or("70000".into());
    let home = match wanted.parse() {
        Ok(messages) => {
            let (home, now) = (scratch.path().join("home"), Timestamp::now());
            tallytop::demo::write_month(&home, messages, now, now.millis() as u64)?;
            home
        }
        Err(_) => PathBuf::from(wanted),
    };
    reports(&home, &scratch.path().join("data"))?;
    live_view(&home)
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1e3)
}

fn print(name: &str, mut times: Vec<f64>) {
    if times.is_empty() {
        return;
    }
    times.sort_by(f64::total_cmp);
    println!("{name:24} median {:8.1} ms   worst {:8.1} ms", times[times.len() / 2], times[times.len() - 1]);
}

fn reports(home: &Path, data: &Path) -> Result<()> {
    let run = |report: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tallytop"));
        command
            .args(report.split(' '))
            .env_clear()
            .env("HOME", home)
            .env("USERPROFILE", home)
            .env("XDG_DATA_HOME", data);
        milliseconds(|| {
            ensure!(command.stdout(Stdio::null()).status()?.success(), "{report} failed");
            Ok(())
        })
    };
    let cold = |_| {
        fs::create_dir_all(data).and_then(|()| fs::remove_dir_all(data))?;
        run("daily --json")
    };
    print("cold daily --json", (0..5).map(cold).collect::<Result<_>>()?);
    for report in
        ["daily --json", "sessions", "models", "projects", "monthly", "blocks", "audit", "profile", "prompts", "status"]
    {
        print(&format!("warm {report}"), (0..15).map(|_| run(report)).collect::<Result<_>>()?);
    }
    println!("{:24} {:.1} MB", "history", data.join("tallytop/history.db").metadata()?.len() as f64 / 1e6);
    Ok(())
}

struct Pane {
    app: App,
    terminal: Terminal<TestBackend>,
}

/// From an event to the frames that follow from it.
struct Times {
    frame_ms: f64,
    /// Until the rows that are worked out in the background are on the screen, if the page has such.
    rows_ms: Option<f64>,
    /// Until the words that had to be read from logs are.
    words_ms: Option<f64>,
}

impl Pane {
    fn draw_after(&mut self, event: Event) -> Result<()> {
        update(&mut self.app, event, Timestamp::now());
        self.terminal.draw(|frame| chrome::draw(&self.app, frame))?;
        Ok(())
    }

    fn press(&mut self, key: char) -> Result<Times> {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        };
        self.show(Event::Input(Input::Key(code.into())))
    }

    /// Does the background's jobs one after another, and draws after each.
    fn show(&mut self, event: Event) -> Result<Times> {
        let started = Instant::now();
        let elapsed_ms = || started.elapsed().as_secs_f64() * 1e3;
        self.draw_after(event)?;
        let mut times = Times { frame_ms: elapsed_ms(), rows_ms: None, words_ms: None };
        let mut jobs = VecDeque::from(self.app.shared.jobs.take());
        while let Some(job) = jobs.pop_front() {
            let (was_waiting, was_recalling) = (self.app.page().view.is_waiting(), self.app.shared.jobs.is_recalling());
            job.run(&|| {});
            self.draw_after(Event::Worked)?;
            if was_waiting && !self.app.page().view.is_waiting() {
                times.rows_ms = Some(elapsed_ms());
            }
            if was_recalling && !self.app.shared.jobs.is_recalling() {
                times.words_ms = Some(elapsed_ms());
            }
            jobs.extend(self.app.shared.jobs.take());
        }
        Ok(times)
    }
}

/// From an event to a finished frame of 120×35, without the terminal's own time.
fn live_view(home: &Path) -> Result<()> {
    let log = tempfile::Builder::new().suffix(".jsonl").tempfile_in(home.join(".claude/projects"))?;
    let settings = Settings::resolve(
        &Flags { home: vec![home.into()], ..Flags::default() },
        &Home::at(home),
        None,
        Timestamp::now(),
    )?;
    let (send, snapshots) = mpsc::channel();
    let live = settings.follow(move |snapshot| snapshot.into_iter().for_each(|snapshot| _ = send.send(snapshot)))?;
    let setup = tallytop::cli::commands::live::setup(&settings);
    let mut pane = Pane { app: App::new(setup, Timestamp::now()), terminal: Terminal::new(TestBackend::new(120, 35))? };
    let complete = snapshots.iter().find(|snapshot| snapshot.health.reading_percent.is_none());
    complete.into_iter().try_for_each(|snapshot| pane.show(Event::Snapshot(Box::new(snapshot))).map(drop))?;

    // After a first reading all cores list the folders once more, sooner than anyone would press a key.
    std::thread::sleep(std::time::Duration::from_secs(1));
    // It comes first, while no prompt has been read.
    let search = milliseconds(|| "/timeout".chars().try_for_each(|key| pane.press(key).map(drop)))?;
    print("search all prompts", vec![search]);
    pane.press('\x1b')?;
    let mut keys = Vec::new();
    for (step, key) in TOUR.chars().enumerate() {
        let times = pane.press(key)?;
        if times.frame_ms > 16.0 {
            println!("key {step}, {key:?}, took {:.1} ms", times.frame_ms);
        }
        keys.push(times);
    }
    print("key to frame", keys.iter().map(|times| times.frame_ms).collect());
    print("key to rows", keys.iter().filter_map(|times| times.rows_ms).collect());
    print("key to words", keys.iter().filter_map(|times| times.words_ms).collect());
    let append = |id| {
        let message =
            serde_json::json!({"id": format!("bench_{id}"), "model": "claude-opus-5-5", "usage": {"output_tokens": 9}});
        let line =
            serde_json::json!({"type": "assistant", "timestamp": Timestamp::now().to_string(), "message": message});
        milliseconds(|| {
            OpenOptions::new().append(true).open(log.path())?.write_all(format!("{line}\n").as_bytes())?;
            pane.draw_after(Event::Snapshot(Box::new(snapshots.recv()?)))
        })
    };
    print("append to frame", (0..20).map(append).collect::<Result<_>>()?);
    live.stop();
    Ok(())
}
