//! Cowork, in the desktop app, runs Claude Code with a config folder for each task.

use std::path::Path;

use super::AGENT;
use crate::ingest::json::{self, Raw, records};
use crate::ingest::{Home, Root, file_id, folder_name, read_note};
use crate::model::sink::Sink;
use crate::model::thread::Trust;

const TASKS: &str = "local-agent-mode-sessions";
/// The project of a task that was given no folder. Its working folder is scratch space.
const NO_FOLDER: &str = "Cowork";

/// `Claude-3p` is the app on another provider.
pub fn roots(home: &Home) -> Vec<Root> {
    let app_data = home.application_data();
    let local_app_data = home.folder("LOCALAPPDATA", "AppData/Local");
    let apps = app_data.iter().flat_map(|folder| [folder.join("Claude"), folder.join("Claude-3p")]);
    let apps = apps.chain([local_app_data.join("Claude-3p")]);

    // Tasks lie below an organisation and an account. Dispatch keeps its own in `agent`.
    let tasks = &["*/*/*/.claude/projects/**", "*/*/agent/*/.claude/projects/**"];
    let packaged_tasks = &[
        "Claude_*/LocalCache/*/Claude*/local-agent-mode-sessions/*/*/*/.claude/projects/**",
        "Claude_*/LocalCache/*/Claude*/local-agent-mode-sessions/*/*/agent/*/.claude/projects/**",
    ];
    let mut roots: Vec<Root> = apps.map(|app| Root::of(&AGENT, app.join(TASKS), tasks)).collect();
    roots.push(Root::of(&AGENT, local_app_data.join("Packages"), packaged_tasks));
    roots
}

records! {
    Task<'a> {
        "title" => title: Raw<'a>,
        "userSelectedFolders" => folders: Raw<'a>,
    }
}

/// Gives a task's session the title and folder that the app keeps beside the task. Other transcripts are left alone.
pub fn describe(transcript: &Path, sink: &mut dyn Sink) {
    // A session is `<task>/.claude/projects/<slug>/<id>.jsonl`.
    let is_session = folder_name(transcript, 3) == ".claude";
    let Some(task) = transcript.ancestors().nth(4).filter(|task| is_session && task.iter().any(|part| part == TASKS))
    else {
        return;
    };
    let id = folder_name(task, 0).trim_start_matches("local_");
    let note = read_note(&task.with_file_name(format!("local_{id}.json"))).unwrap_or_default();
    let task: Task = json::parse(&note).unwrap_or_default();
    let folder = task.folders.items().into_iter().find_map(Raw::get);

    let thread = sink.thread(file_id(transcript));
    thread.set_title(Trust::Strong, &task.title.text());
    thread.set_folder(Trust::Strong, folder.as_deref().unwrap_or(NO_FOLDER));
}
