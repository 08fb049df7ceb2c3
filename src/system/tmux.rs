//! Lists the panes of the tmux server that tallytop runs in, and takes the user to one.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{processes, programs};
use crate::model::client::{Liveness, Terminal};

/// Ends the walk up the process tree even if ids are reused meanwhile.
const MAX_ANCESTORS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tmux {
    socket: String,
}

pub struct Pane {
    id: String,
    process: u32,
    pub title: String,
}

impl Tmux {
    /// From the variable `TMUX`, which holds `socket,server's process,session`.
    pub fn from_variable(value: &OsStr) -> Option<Self> {
        Some(Self { socket: value.to_str()?.rsplitn(3, ',').last()?.into() })
    }

    /// Each once, although a window can be linked into several tmux sessions.
    pub fn panes(&self) -> Result<Vec<Pane>> {
        let list = self.run(&["list-panes", "-a", "-F", "#{pane_id} #{pane_pid} #{pane_title}"], "")?;
        let pane = |line: &str| {
            let (id, rest) = line.split_once(' ')?;
            let (process, title) = rest.split_once(' ')?;
            Some(Pane { id: id.into(), process: process.parse().ok()?, title: title.into() })
        };
        let mut panes: Vec<Pane> = list.lines().filter_map(pane).collect();
        panes.sort_by(|one, other| one.id.cmp(&other.id));
        panes.dedup_by(|one, other| one.id == other.id);
        Ok(panes)
    }

    /// An agent's own word for its pane names no server, so that id could be any other program's pane here.
    pub fn go_to(&self, terminal: &Terminal) -> Result<()> {
        let panes = self.panes()?;
        let pane = match terminal {
            Terminal::Running(process) => {
                ensure!(processes::liveness(process) == Liveness::Alive, "its process has ended");
                let ancestors = std::iter::successors(Some(process.id), |&id| processes::parent(id));
                let pane = ancestors.take(MAX_ANCESTORS).find_map(|id| panes.iter().find(|pane| pane.process == id));
                pane.context("no pane of this tmux server holds it")?
            }
            Terminal::Titled(caption) => {
                caption.find(&panes, |pane| &pane.title).context("no single pane of this tmux server has its title")?
            }
        };
        self.run(&["select-window", "-t", &pane.id, ";", "select-pane", "-t", &pane.id], "")?;
        // This only matters for a pane in another tmux session, and fails where no terminal is attached.
        let _ = self.run(&["switch-client", "-t", &pane.id], "");
        Ok(())
    }

    /// Fills tmux's paste buffer, which tmux also offers to the terminal's clipboard.
    pub fn copy(&self, text: &str) -> Result<()> {
        self.run(&["load-buffer", "-w", "-"], text).map(drop)
    }

    fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        // Without `-u`, tmux replaces what is not ASCII unless the locale says UTF-8.
        programs::ask(Command::new("tmux").args(["-u", "-S", &self.socket]).args(arguments), input.as_bytes())
    }
}
