//! Takes the user to the tmux pane in which a process runs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::processes;
use crate::model::client::{Liveness, Process};

/// Ends the walk up the process tree even if ids are reused meanwhile.
const MAX_ANCESTORS: usize = 64;

/// The pane is found by the process tree, on the server that tallytop itself runs in. An agent's own word for its pane
/// names no server, so that id could be any other program's pane here.
pub fn go_to(process: &Process) -> Result<()> {
    ensure!(processes::liveness(process) == Liveness::Alive, "its process has ended");
    let panes = tmux(&["list-panes", "-a", "-F", "#{pane_pid} #{pane_id}"])?;
    let pane_of = |id: u32| panes.lines().find_map(|line| line.strip_prefix(&format!("{id} ")));
    let ancestors = std::iter::successors(Some(process.id), |&id| processes::parent(id));
    let Some(pane) = ancestors.take(MAX_ANCESTORS).find_map(pane_of) else {
        bail!("no pane of this tmux server holds it");
    };
    tmux(&["select-window", "-t", pane, ";", "select-pane", "-t", pane])?;
    // This only matters for a pane in another tmux session, and fails where no terminal is attached.
    let _ = tmux(&["switch-client", "-t", pane]);
    Ok(())
}

fn tmux(arguments: &[&str]) -> Result<String> {
    let output = Command::new("tmux").args(arguments).stdin(Stdio::null()).output().context("cannot run tmux")?;
    ensure!(output.status.success(), "tmux: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
