//! One run of `tallytop export --follow` on another machine, through the user's command.

use std::io::{BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::bookmark::Bookmark;
use super::stream::{Arrival, Reader};
use super::{HEARTBEAT, Machine};
use crate::model::text;

/// Tried in turn. The folders that users install into are often not on the PATH of a command that ssh runs.
const PLACES: [&str; 3] = ["tallytop", "~/.cargo/bin/tallytop", "~/.local/bin/tallytop"];
/// What a shell, `env` and `docker exec` exit with when there is no such program.
const NOT_FOUND: i32 = 127;
const LONGEST_SILENCE: Duration = HEARTBEAT.saturating_mul(3);
const KEPT_ERROR_BYTES: u64 = 8 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// With states and words, for as long as the link lasts.
    Watch,
    /// Only what history keeps, until all is sent.
    Collect,
}

/// The command that is running for a machine, which another thread can end.
#[derive(Clone, Default)]
pub struct Process(Arc<Mutex<Slot>>);

#[derive(Default)]
struct Slot {
    child: Option<Child>,
    is_closed: bool,
}

impl Process {
    fn slot(&self) -> MutexGuard<'_, Slot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the command, and lets no other start.
    pub fn close(&self) {
        self.slot().is_closed = true;
        self.end();
    }

    pub fn is_closed(&self) -> bool {
        self.slot().is_closed
    }

    /// Its exit code, if it ended by itself.
    fn end(&self) -> Option<i32> {
        let mut child = self.slot().child.take()?;
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::KILL,
        );
        let _ = child.kill();
        child.wait().ok()?.code()
    }
}

/// Hands over what arrives until the other end has sent all, or else says in the user's words why it did not.
pub fn run(
    machine: &Machine,
    purpose: Purpose,
    bookmark: &Bookmark,
    process: &Process,
    mut take: impl FnMut(Arrival) -> Result<()>,
) -> Result<()> {
    let places = if machine.names_tallytop() { vec![None] } else { PLACES.map(Some).to_vec() };
    for place in places {
        let mut command = Command::new(&machine.program);
        command.args(&machine.arguments).args(place).args(["export", "--follow", "--titles", "--paths"]);
        command.args([if purpose == Purpose::Watch { "--text" } else { "--once" }, "--after", &bookmark.to_string()]);
        let (arrivals, errors) = start(command, machine, process)?;
        let followed = follow(&arrivals, &mut take);
        // Its last words come when it exits, which it is about to do unless the fault lies here.
        let said = errors.recv_timeout(Duration::from_millis(if followed.is_ok() { 2000 } else { 200 }));
        let code = process.end();
        let said = said.unwrap_or_default();
        let last_words = said.lines().map(str::trim).rfind(|line| !line.is_empty()).map(text::name);
        return match (followed?, code, last_words) {
            (Heard::Nothing, Some(NOT_FOUND), _) => continue,
            (Heard::Nothing, ..) if said.contains("'--follow'") => bail!("its tallytop is too old; upgrade it"),
            (Heard::Something, Some(0), _) => Ok(()),
            (_, _, Some(words)) => bail!("{words}"),
            (Heard::Nothing, ..) => bail!("`{}` ended without an answer from tallytop", machine.program),
            (Heard::Something, ..) => bail!("the link broke"),
        };
    }
    bail!("tallytop is not installed there, or not on its PATH; its whole path can end the command in [machines]")
}

enum Heard {
    Nothing,
    Something,
}

fn follow(arrivals: &Receiver<Result<Arrival>>, take: &mut impl FnMut(Arrival) -> Result<()>) -> Result<Heard> {
    let mut heard = Heard::Nothing;
    loop {
        match arrivals.recv_timeout(LONGEST_SILENCE) {
            Ok(arrival) => take(arrival?)?,
            Err(RecvTimeoutError::Disconnected) => return Ok(heard),
            Err(RecvTimeoutError::Timeout) => bail!("it has not answered for {} seconds", LONGEST_SILENCE.as_secs()),
        }
        heard = Heard::Something;
    }
}

/// What arrives, and all that the command says of errors, once it has ended.
fn start(
    mut command: Command,
    machine: &Machine,
    process: &Process,
) -> Result<(Receiver<Result<Arrival>>, Receiver<String>)> {
    detach_from_terminal(&mut command);
    let mut slot = process.slot();
    if slot.is_closed {
        bail!("the link is closed");
    }
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let child = slot.child.insert(child.with_context(|| format!("cannot run `{}`", machine.program))?);
    let (stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).ok_or_else(|| anyhow!("no pipes"))?;

    let (send, arrivals) = mpsc::sync_channel(1);
    let mut reader = Reader::new(BufReader::with_capacity(64 << 10, stdout), machine.name.clone());
    thread::spawn(move || {
        while let Some(arrival) = reader.next_arrival().transpose() {
            let has_failed = arrival.is_err();
            if send.send(arrival).is_err() || has_failed {
                break;
            }
        }
    });
    let (send, errors) = mpsc::channel();
    thread::spawn(move || {
        let mut start = Vec::new();
        let _ = stderr.by_ref().take(KEPT_ERROR_BYTES).read_to_end(&mut start);
        let _ = std::io::copy(&mut stderr, &mut std::io::sink());
        send.send(String::from_utf8_lossy(&start).into_owned())
    });
    Ok((arrivals, errors))
}

/// ssh asks for a password on the terminal itself, over the screen. Without one it fails, and says why.
fn detach_from_terminal(command: &mut Command) {
    // Nor is it to open a dialog at every attempt.
    command.env("SSH_ASKPASS_REQUIRE", "never");
    #[cfg(unix)]
    // SAFETY: between fork and exec this makes one system call, which takes no lock and allocates nothing.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || Ok(rustix::process::setsid().map(drop)?));
    }
    #[cfg(windows)]
    {
        const DETACHED_PROCESS: u32 = 0x8;
        std::os::windows::process::CommandExt::creation_flags(command, DETACHED_PROCESS);
    }
}
