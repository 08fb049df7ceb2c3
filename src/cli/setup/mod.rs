//! `tallytop setup`: connects the status lines and writes a first config.
//!
//! This is the one place that changes another program's file. Each kind of file has a module that works out the new
//! text, and `file` is the only one that writes.

mod claude;
mod config;
mod dialogue;
mod file;
mod tmux;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use self::dialogue::Dialogue;
use self::file::Edit;
use crate::ingest::Home;
use crate::model::text;

/// A status line of another program that can run tallytop.
struct Connection {
    name: &'static str,
    /// What the user gains.
    gain: &'static str,
    /// When a change shows.
    takes_effect: &'static str,
    /// The file that holds the entry, or `None` if the program is not installed.
    file: fn(&Home) -> Option<PathBuf>,
    is_connected: fn(text: &str) -> Result<bool>,
    connect: fn(text: &str, program: &str) -> Result<Edit>,
    /// `None` if the file has no entry of ours.
    disconnect: fn(text: &str) -> Result<Option<Edit>>,
}

const CONNECTIONS: [Connection; 2] = [claude::STATUS_LINE, tmux::STATUS_BAR];

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct SetupFlags {
    /// Take the defaults without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Take tallytop out of Claude Code's settings and tmux's config again
    #[arg(long)]
    pub undo: bool,
}

/// A step that fails does not hold up the others.
pub fn run(flags: SetupFlags, home: &Home, config_path: &Path, out: &mut dyn Write) -> Result<()> {
    let mut dialogue = Dialogue::new(flags.yes, home, out);
    for connection in &CONNECTIONS {
        dialogue.step(connection.name, |dialogue| match (connection.file)(home) {
            None => dialogue.say("Not installed."),
            Some(file) if flags.undo => connection.offer_undo(&file, dialogue),
            Some(file) => connection.offer(&file, &own_program(home)?, dialogue),
        })?;
    }
    if flags.undo {
        dialogue.say(&format!("The config, {}, and history stay.", text::path(config_path, &home.path)))?;
    } else {
        config::offer_steps(config_path, home, &mut dialogue)?;
    }
    if dialogue.failed_steps > 0 {
        bail!("not every step could be done; the files of those that failed are as they were");
    }
    if dialogue.unanswered_steps > 0 {
        bail!("nothing was changed, since there is no terminal to ask on; add --yes to make these changes");
    }
    Ok(())
}

/// A line for each status line whose program is installed, for `doctor`.
pub fn connections(home: &Home) -> Vec<String> {
    let describe = |connection: &Connection| {
        let file = (connection.file)(home)?;
        let place = text::path(&file, &home.path);
        let state = match file::read(&file).and_then(|text| (connection.is_connected)(&text)) {
            Ok(true) => format!("connected in {place}"),
            Ok(false) => "not connected; `tallytop setup` does that".into(),
            Err(error) => format!("cannot tell from {place}: {}", text::clean(&format!("{error:#}"))),
        };
        Some(format!("{}: {state}", connection.name))
    };
    CONNECTIONS.iter().filter_map(describe).collect()
}

impl Connection {
    fn offer(&self, file: &Path, program: &str, dialogue: &mut Dialogue) -> Result<()> {
        if dialogue.inspect(file, self.is_connected)? {
            return dialogue.say("Already connected.");
        }
        dialogue.say(self.gain)?;
        if dialogue.offer(file, |text| (self.connect)(text, program).map(Some))? {
            dialogue.say(self.takes_effect)?;
        }
        Ok(())
    }

    fn offer_undo(&self, file: &Path, dialogue: &mut Dialogue) -> Result<()> {
        if dialogue.inspect(file, self.disconnect)?.is_none() {
            return dialogue.say("Nothing to take out.");
        }
        dialogue.offer(file, self.disconnect).map(drop)
    }
}

/// The path by which other programs are to run this one. Their PATH often differs from the shell's, so it is a whole
/// path. A link on the PATH goes before what it leads to, because package managers move that with each version.
fn own_program(home: &Home) -> Result<String> {
    let running = std::env::current_exe().context("cannot tell where tallytop is installed")?;
    let is_running = |found: &PathBuf| found.canonicalize().ok() == running.canonicalize().ok();
    let program = find_program(home, "tallytop").filter(is_running).unwrap_or_else(|| running.clone());
    let program = program.to_str().context("the path of tallytop is not UTF-8")?;
    // Every shell on Windows takes forward slashes, and Git Bash takes no others.
    Ok(if cfg!(windows) { program.replace('\\', "/") } else { program.into() })
}

fn find_program(home: &Home, name: &str) -> Option<PathBuf> {
    which::which_in_global(name, Some(home.variable("PATH")?)).ok()?.find(|path| path.is_absolute())
}

/// Whether a word of a command line names this program.
fn is_tallytop(word: &str) -> bool {
    text::base_name(word).trim_suffix(".exe") == "tallytop"
}
