//! The keys that lead from the selected session to its agent.

use super::context::Context;
use crate::ingest::{self, Agent, origin};
use crate::model::client::Terminal;
use crate::model::text::Name;
use crate::model::turn::Evidence;
use crate::system::shell::Shell;
use crate::tally::snapshot::Session;

/// Why a key has nothing to do.
pub type Refusal = &'static str;

/// Where the session runs.
pub fn pane(_: &Context, session: &Session) -> Result<Terminal, Refusal> {
    if session.evidence.as_ref().is_some_and(|evidence| evidence.remote.is_some()) {
        return Err("It runs on another machine. c copies a command that resumes it there.");
    }
    let client = session.evidence.as_deref().and_then(Evidence::live_client);
    Ok(match client.ok_or("No running process is known for this session.")?.process.clone() {
        Some(process) => Terminal::Running(process),
        None if session.title.is_some() => Terminal::Titled(session.caption()),
        None => return Err("Its pane is known by its title, and it has none yet."),
    })
}

/// `cd '/my shop' && claude --resume <id>`. The folder and the id come from a log, and stay one word each.
pub fn resume_command(cx: &Context, session: &Session) -> Result<String, Refusal> {
    let agent = cx.setup.agents.iter().find(|agent| *agent.name == *session.agent && !agent.resume.is_empty());
    let agent = agent.ok_or("No command is known that resumes this agent's sessions.")?;
    let id = Some(ingest::own_id(&session.thread.id))
        .filter(|id| !id.starts_with('-'))
        .ok_or("Its id would be taken for an option.")?;
    let folder = folder(agent, session);
    let (shell, words) = (cx.setup.desktop.shell, [agent.resume, &[id]].concat());
    let linked = cx.setup.linked_machines.iter().find(|linked| Some(&linked.name) == session.total.machine.as_ref());
    let command = match linked {
        None => shell.run_in(folder.as_deref(), &words),
        Some(machine) => {
            Shell::Posix.run_in(folder.as_deref(), &words).and_then(|line| shell.join(&machine.words_to_run(&line)?))
        }
    };
    command.ok_or("Its folder or id cannot be quoted.")
}

fn folder(agent: &'static Agent, session: &Session) -> Option<Name> {
    let of_client = session.evidence.as_ref().and_then(|evidence| evidence.folder().cloned());
    let of_log = || origin::working_folder(session.store()?, agent, &session.thread.id);
    // An import can hold a folder's name without its path.
    let is_path = |path: &Name| path.starts_with(['/', '\\']) || matches!(path.get(1..3), Some(":\\" | ":/"));
    of_client.or_else(of_log).or(session.folder.clone()).filter(is_path)
}
