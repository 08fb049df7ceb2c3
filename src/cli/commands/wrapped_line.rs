//! `statusline -- COMMAND`: takes the readings from Claude Code's input, and leaves the line itself to the user's command.
//!
//! The readings are taken by a second tallytop, so that no mistake in the config, damaged history or crash can cost the
//! user their line.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

/// Claude Code shows the line when we exit. After so long, the second tallytop finishes by itself.
const PATIENCE: Duration = Duration::from_millis(500);

/// Exits as the command did.
pub fn run(program: &OsString, arguments: &[OsString]) -> Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let (taken, readings) = mpsc::channel();
    let same_input = input.clone();
    thread::spawn(move || taken.send(take_readings(&same_input)));
    let status = feed(Command::new(program).args(arguments), &input);
    let _ = readings.recv_timeout(PATIENCE);
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    std::process::exit(status.code().unwrap_or(1))
}

fn take_readings(input: &[u8]) -> io::Result<ExitStatus> {
    let own_words = std::env::args_os().skip(1).take_while(|word| word != "--");
    feed(Command::new(std::env::current_exe()?).args(own_words).stdout(Stdio::null()).stderr(Stdio::null()), input)
}

fn feed(command: &mut Command, input: &[u8]) -> io::Result<ExitStatus> {
    let mut child = command.stdin(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // A command need not read its input.
        let _ = stdin.write_all(input);
    }
    child.wait()
}
