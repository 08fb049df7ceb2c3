//! Follows a transcript's turns: which lines are prompts, which tools are called, and how a turn ends.
//!
//! The client writes much in the user's name that the user never typed, and wraps most of that in tags.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::line::{Block, Content, Line, Reply};
use crate::agents::shared::lines::first_lines;
use crate::agents::shared::titles::{before_ending, repeats_prompt};
use crate::ingest::json::{self, Raw, records};
use crate::ingest::lines::finder;
use crate::ingest::tools::{call_id, tool_call, tool_result};
use crate::model::calendar::Timestamp;
use crate::model::client::Need;
use crate::model::message::Key;
use crate::model::record::tool_name;
use crate::model::sink::Sink;
use crate::model::team;
use crate::model::timeline::Happening;

const REMEMBERED_TASKS: usize = 128;
/// Tags around what the client puts before the user's own words.
const PREFACES: [&str; 4] = ["system-reminder", "ide_opened_file", "ide_selection", "local-command-caveat"];
/// What recent clients write before a message from a teammate or from another session.
const FROM_ANOTHER_SESSION: &str = "Another Claude session sent a message:";

records! {
    /// The arguments of a call that starts an agent. Only a teammate has a name.
    NewAgent<'a> {
        "name" => name: Raw<'a>,
    }
    SkillCall<'a> {
        "skill" | "command" => skill: Raw<'a>,
    }
}

/// Remembers which prompt started each background task or teammate, because the turn that its message sets off is that
/// prompt's cost. Only the session's own thread is followed so.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turns {
    latest_prompt: Option<Timestamp>,
    /// The prompt that the present turn follows from, where no prompt of its own began it.
    earlier_prompt: Option<Timestamp>,
    /// The hashed id of each call that may report back later, or the name of a teammate, with its prompt.
    tasks: Vec<(Key, Timestamp)>,
    /// Whether any thread of the log has had a prompt.
    has_prompt: bool,
    /// The skill that was called last since the latest prompt, and whether a subagent called it.
    skill: (String, bool),
}

/// What the text of a user line is.
enum Said<'a> {
    Prompt(&'a str),
    /// A slash command that goes to the model, such as a skill.
    Command,
    Notification,
    /// From a teammate or another session, with the sender's name if it has one.
    AgentMessage {
        sender: Option<&'a str>,
        words: &'a str,
    },
    Interruption,
    Exit,
    /// A command that the client runs by itself, or its output.
    Local,
}

impl Turns {
    pub fn earlier_prompt(&self, line: &Line) -> Option<Timestamp> {
        self.earlier_prompt.filter(|_| !line.is_sidechain.is_true())
    }

    /// The skill that a reply follows from. Only recent clients name it on the reply itself.
    pub fn skill(&self, line: &Line) -> &str {
        if self.skill.1 == line.is_sidechain.is_true() { &self.skill.0 } else { "" }
    }

    fn use_skill(&mut self, line: &Line, name: Option<&str>) {
        let name = name.map_or("", |name| tool_name(name.trim_start_matches('/')));
        self.skill = (name.into(), line.is_sidechain.is_true());
    }

    /// Takes a user line, or a prompt that was typed while the agent worked.
    pub fn take_input(&mut self, line: &Line, content: &Content, thread: &str, at: Timestamp, sink: &mut dyn Sink) {
        let results = || content.list.iter().filter(|block| block.kind.is("tool_result"));
        results().for_each(|result| sink.notice(thread, at, || tool_result(result.id)));
        if line.is_meta.is_true() || line.is_compact_summary.is_true() {
            return;
        }
        let Some(text) = own_text(content) else { return };
        match classify(&text) {
            Said::Interruption => sink.notice(thread, at, || Happening::TurnEnd),
            _ if results().next().is_some() => {}
            Said::Prompt(words) => self.start(line, thread, at, sink, || words.into()),
            Said::Command => {
                self.start(line, thread, at, sink, || command(&text));
                self.use_skill(line, tagged(&text, "command-name"));
            }
            Said::Notification => {
                if !line.is_sidechain.is_true() {
                    self.resume_task(tagged(&text, "tool-use-id"));
                }
                sink.notice(thread, at, || Happening::Working);
            }
            // A teammate's log opens with its task. A lead's can open with a message too, after `/clear`.
            Said::AgentMessage { sender, words }
                if !self.has_prompt
                    && (line.agent_name.is_set() || line.is_sidechain.is_true() || sender == Some(team::LEAD)) =>
            {
                self.start(line, thread, at, sink, || words.into());
            }
            Said::AgentMessage { sender, .. } => {
                if !line.is_sidechain.is_true() {
                    self.resume_task(sender);
                    self.earlier_prompt = self.earlier_prompt.or(self.latest_prompt);
                }
                sink.notice(thread, at, || Happening::Working);
            }
            Said::Exit => sink.notice(thread, at, || Happening::Exit),
            Said::Local => {}
        }
    }

    fn start(&mut self, line: &Line, thread: &str, at: Timestamp, sink: &mut dyn Sink, text: impl FnOnce() -> String) {
        if !line.is_sidechain.is_true() {
            self.latest_prompt = Some(at);
            self.earlier_prompt = None;
        }
        self.has_prompt = true;
        self.use_skill(line, None);
        sink.add_prompt(thread, at, text);
    }

    fn resume_task(&mut self, id: Option<&str>) {
        let call = id.map(Key::of);
        let prompt = self.tasks.iter().rfind(|(id, _)| Some(*id) == call).map(|(_, prompt)| *prompt);
        self.earlier_prompt = prompt.filter(|_| prompt != self.latest_prompt);
    }

    /// Takes the content of one line of the message with this key.
    pub fn take_reply(
        &mut self,
        line: &Line,
        reply: &Reply,
        message: Key,
        thread: &str,
        at: Timestamp,
        sink: &mut dyn Sink,
    ) {
        let mut calls = reply.content.list.iter().filter(|block| block.kind.is("tool_use")).peekable();
        if calls.peek().is_none() {
            let goes_on = ["tool_use", "pause_turn"].iter().any(|reason| reply.stop_reason.is(reason));
            let has_ended = reply.stop_reason.is_set() && !goes_on;
            sink.notice(thread, at, || if has_ended { Happening::TurnEnd } else { Happening::Working });
        }
        for call in calls {
            let name = call.name.text();
            sink.notice(thread, at, || tool_call(call_id(call.id), &name, call.input));
            sink.add_tool(message, &name);
            match &*name {
                "AskUserQuestion" => sink.notice(thread, at, || Happening::Asking(Need::Answer)),
                "Skill" => {
                    let arguments: SkillCall = call.input.record().unwrap_or_default();
                    self.use_skill(line, arguments.skill.get().as_deref());
                }
                "ExitPlanMode" => sink.notice(thread, at, || Happening::Asking(Need::Plan)),
                _ => {}
            }
            if let Some(prompt) = self.earlier_prompt.or(self.latest_prompt).filter(|_| may_report_later(&name, call)) {
                self.tasks.push((Key::of(&*call.id.text()), prompt));
                let teammate = call.input.record::<NewAgent>().ok().and_then(|agent| agent.name.get());
                self.tasks.extend(teammate.map(|name| (Key::of(&*name), prompt)));
                self.tasks.drain(..self.tasks.len().saturating_sub(REMEMBERED_TASKS));
            }
        }
    }
}

/// `/branch` calls a session by a name that the user gives or else by the first words in its log, and adds `(Branch)`.
/// `/clear` carries that title on to a log without those words, where nothing tells which it is. Older clients add
/// `(Fork)`, which users write too.
pub(super) fn may_be_prompt(title: &str, transcript: &Path) -> bool {
    let branch = before_ending(title, "Branch");
    let Some(name) = branch.or_else(|| before_ending(title, "Fork")) else { return false };
    for text in first_lines(transcript) {
        let Ok(line) = json::parse::<Line>(&text) else { continue };
        let Some(Reply { content, .. }) = line.message.as_ref().filter(|_| line.kind.is("user")) else { continue };
        let is_source = |said: Cow<str>| {
            [&*said, without_prefaces(&said), &command(&said)].iter().any(|form| repeats_prompt(name, form))
        };
        if texts(content).any(is_source) {
            return true;
        }
        if !text.contains("\"forkedFrom\"") {
            break;
        }
        if !line.is_meta.is_true() && own_text(content).is_some_and(|said| matches!(classify(&said), Said::Prompt(_))) {
            return false;
        }
    }
    branch.is_some()
}

/// When a log began, if the first thing that was typed into it is `/clear`.
pub(super) fn cleared_at(transcript: &Path) -> Option<Timestamp> {
    first_lines(transcript).find_map(|text| {
        let line = json::parse::<Line>(&text).ok().filter(|line| line.kind.is("user") && !line.is_meta.is_true())?;
        let said = own_text(&line.message.as_ref()?.content)?;
        Some(line.timestamp.time().filter(|_| tagged(&said, "command-name") == Some("/clear")))
    })?
}

fn may_report_later(name: &str, call: &Block) -> bool {
    static IN_BACKGROUND: LazyLock<Finder> = LazyLock::new(|| finder("run_in_background\""));
    match name {
        "Agent" | "Task" | "Workflow" | "Monitor" | "SendMessage" => true,
        "Bash" | "PowerShell" => IN_BACKGROUND.find(call.input.json().as_bytes()).is_some(),
        _ => false,
    }
}

fn texts<'a>(content: &Content<'a>) -> impl Iterator<Item = Cow<'a, str>> {
    [content.text].into_iter().chain(content.list.iter().map(|block| block.text)).filter_map(|text| text.get())
}

/// The first text that is more than a preface. A picture alone is a prompt without words.
fn own_text<'a>(content: &Content<'a>) -> Option<Cow<'a, str>> {
    let words = texts(content).find(|text| !without_prefaces(text).is_empty());
    words.or_else(|| content.list.iter().any(|block| block.kind.is("image")).then(Cow::default))
}

fn without_prefaces(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some(tag) = opening_tag(rest).filter(|tag| PREFACES.contains(tag)) {
        rest = rest.split_once(&format!("</{tag}>")).map_or("", |(_, after)| after.trim_start());
    }
    rest
}

fn classify(text: &str) -> Said<'_> {
    let text = without_prefaces(text);
    match opening_tag(text) {
        Some("task-notification" | "bash-notification" | "agent-notification") => Said::Notification,
        // The client's own commands begin with their name, and those for the model with their message.
        Some("command-message") => Said::Command,
        Some("command-name") if matches!(tagged(text, "command-name"), Some("/exit" | "/quit")) => Said::Exit,
        Some("command-name" | "bash-input" | "bash-stdout" | "bash-stderr" | "user-memory-input") => Said::Local,
        Some(tag) if tag.starts_with("local-command-") => Said::Local,
        _ if text.starts_with("[Request interrupted by user") => Said::Interruption,
        _ => agent_message(text).unwrap_or(Said::Prompt(text)),
    }
}

/// Such as `<teammate-message teammate_id="tests" color="blue">Done.</teammate-message>`.
fn agent_message(text: &str) -> Option<Said<'_>> {
    let announced = text.strip_prefix(FROM_ANOTHER_SESSION).map(str::trim_start);
    let text = announced.or(text.starts_with("<teammate-message").then_some(text))?;
    let tag = opening_tag(text).unwrap_or_default();
    let sender = ["teammate_id=\"", "from=\""].iter().find_map(|name| tag.split_once(name)?.1.split('"').next());
    let body = if tag.is_empty() { text } else { &text[tag.len() + 2..] };
    let words = body.split("</teammate-message>").next().unwrap_or(body);
    Some(Said::AgentMessage { sender, words })
}

/// A slash command as it was typed.
fn command(text: &str) -> String {
    let name = tagged(text, "command-name").or(tagged(text, "command-message")).unwrap_or_default();
    format!("{name} {}", tagged(text, "command-args").unwrap_or_default())
}

fn opening_tag(text: &str) -> Option<&str> {
    Some(text.strip_prefix('<')?.split_once('>')?.0)
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, after) = text.split_once(&format!("<{tag}>"))?;
    Some(after.split_once(&format!("</{tag}>"))?.0.trim())
}
