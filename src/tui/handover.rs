//! The keys that lead from the selected session to its agent.

use super::event::Effect;
use super::state::App;
use crate::ingest::{self, Agent, origin};
use crate::model::client::Terminal;
use crate::model::text::Name;
use crate::model::turn::Evidence;
use crate::tally::snapshot::Session;

/// Why a key has nothing to do.
pub type Refusal = &'static str;

/// The session under the cursor, or that of the row under it.
pub fn selected(app: &App) -> Result<&Session, Refusal> {
    let page = app.page();
    page.entry(page.index).and_then(|entry| entry.session(&app.snapshot)).ok_or("select a session first")
}

pub fn copy_id(app: &App) -> Result<Effect, Refusal> {
    Ok(Effect::Copy(selected(app)?.thread.id.to_string()))
}

pub fn go_to_pane(app: &App) -> Result<Effect, Refusal> {
    let session = selected(app)?;
    let client = session.evidence.as_deref().and_then(Evidence::live_client);
    Ok(Effect::GoToPane(match client.ok_or("no running process is known for this session")?.process.clone() {
        Some(process) => Terminal::Running(process),
        None if session.title.is_some() => Terminal::Titled(session.caption()),
        None => return Err("its pane is known by its title, and it has none yet"),
    }))
}

/// `cd '/my shop' && claude --resume <id>`. The folder and the id come from a log, and stay one word each.
pub fn copy_resume_command(app: &App) -> Result<Effect, Refusal> {
    let session = selected(app)?;
    let agent = app.setup.agents.iter().find(|agent| *agent.name == *session.agent && !agent.resume.is_empty());
    let agent = agent.ok_or("no command is known that resumes this agent's sessions")?;
    let id = Some(ingest::own_id(&session.thread.id))
        .filter(|id| !id.starts_with('-'))
        .ok_or("its id would be taken for an option")?;
    let folder = folder(app, agent, session);
    let command = app.setup.desktop.shell.run_in(folder.as_deref(), &[agent.resume, &[id]].concat());
    command.map(Effect::Copy).ok_or("its folder or id cannot be quoted")
}

fn folder(app: &App, agent: &'static Agent, session: &Session) -> Option<Name> {
    let of_client = session.evidence.as_ref().and_then(|evidence| evidence.client.as_ref()?.0.folder.clone());
    let store = app.snapshot.bundle(session.bundles.start).labels.message_store.store();
    let of_log = || origin::working_folder(store, agent, &session.thread.id);
    // An import can hold a folder's name without its path.
    let is_path = |path: &Name| path.starts_with(['/', '\\']) || matches!(path.get(1..3), Some(":\\" | ":/"));
    of_client.or_else(of_log).or(session.folder.clone()).filter(is_path)
}
