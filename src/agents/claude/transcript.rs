//! The rule that turns a transcript's lines into messages and threads.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::cowork;
use super::keys::Keys;
use super::limits::Payer;
use super::line::{Attachment, Content, Line, Reply, Usage};
use super::opening::Scales;
use super::own_total::{self, Spellings};
use super::summaries::{self, Summary};
use super::turns::{self, Turns};
use crate::ingest::json::{self, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::{file_id, read_note};
use crate::model::calendar::Timestamp;
use crate::model::levers::version_numbers;
use crate::model::message::{Damaged, Key, Marks, Message};
use crate::model::sink::{Place, Sink};
use crate::model::thread::Trust;
use crate::model::timeline::Happening;
use crate::model::{team, text};

/// A reply's usage follows its content, and so lies this near the end of its line.
const AFTER_CONTENT_BYTES: usize = 2048;

records! {
    Worktree<'a> {
        "originalCwd" => original_cwd: Raw<'a>,
    }
    SubagentNote<'a> {
        "agentType" => agent_type: Raw<'a>,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    keys: Keys,
    turns: Turns,
    scales: Scales,
    spellings: Spellings,
    payer: Payer,
    /// The model that the last `model_call` was sent to.
    call_model: String,
    last_reply_at: Option<Timestamp>,
    has_begun: bool,
    was_compacted: bool,
    /// The subagent's thread, until its name has been found.
    unnamed: Option<String>,
    is_named: bool,
    /// Those of this reading, which are placed at its end.
    #[serde(skip)]
    summaries: Vec<Summary>,
}

impl LineRule for Transcript {
    type Line<'a> = Line<'a>;

    /// Tool results and echoes of progress are most of a log, and say early what they are.
    fn is_candidate(line: &[u8]) -> bool {
        static USAGE: LazyLock<Finder> = LazyLock::new(|| finder("usage\""));
        static TYPE: LazyLock<Finder> = LazyLock::new(|| finder("\"type\""));
        const BULKY: [&[u8]; 3] = [
            br#":"user","message":{"role":"user","content":[{"tool_use_id""#,
            br#":"user","message":{"role":"user","content":[{"type":"tool_result""#,
            br#":"progress""#,
        ];

        if lines::after_opening(line, &TYPE).is_some_and(|kind| BULKY.iter().any(|bulky| kind.starts_with(bulky))) {
            // A crash may have fused a reply to it.
            return USAGE.find(&line[line.len().saturating_sub(AFTER_CONTENT_BYTES)..]).is_some();
        }
        !line.is_empty()
    }

    fn take(&mut self, line: &Line, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let session = line.session_id.get().unwrap_or_else(|| file_id(path).into());
        if !self.has_begun {
            self.payer.begin(path);
        }
        if !std::mem::replace(&mut self.has_begun, true) && !line.is_sidechain.is_true() {
            sink.thread(&session).set_started(line.timestamp.time());
            sink.thread(&session).set_folder(Trust::Usual, &line.cwd.text());
        }
        if let Some(team) = line.team_name.get().filter(|_| !line.is_sidechain.is_true()) {
            sink.thread(&session).set_role(&team::role(&team, line.agent_name.get().as_deref()));
        }
        self.scales.take(line);
        match (&*line.kind.text(), &line.message, &line.attachment) {
            ("assistant", Some(reply), _) => self.take_reply(line, reply, &session, sink)?,
            ("user", Some(input), _) => self.take_input(line, &input.content, &session, sink),
            ("attachment", _, Some(call)) if call.kind.is("model_call") => {
                self.take_model_call(line, call, &session, sink)?
            }
            ("attachment", _, Some(note)) if note.kind.is("credential_org") => {
                self.payer.take_organisation(note.organisation);
            }
            ("api-request-route", ..) => self.payer.take_route(line),
            ("attachment", _, Some(queued)) if queued.kind.is("queued_command") && queued.command_mode.is("prompt") => {
                self.take_input(line, &queued.prompt, &session, sink);
            }
            ("system", ..) => match &*line.subtype.text() {
                "compact_boundary" => {
                    self.was_compacted = true;
                    notice(line, &session, Happening::Compacted(line.remainder()), sink);
                }
                "turn_duration" | "stop_hook_summary" => notice(line, &session, Happening::TurnEnd, sink),
                // The client is about to try again.
                "api_error" => notice(line, &session, Happening::Working, sink),
                _ => {}
            },
            ("custom-title", ..) => {
                let title = line.title.text();
                sink.offer_title(&session, Trust::Strong, &title, turns::may_be_prompt(&title, path));
            }
            ("ai-title", ..) => sink.thread(&session).set_title(Trust::Usual, &line.title.text()),
            ("summary", ..) => match line.leaf_uuid.get() {
                Some(leaf) => {
                    self.summaries.push(Summary { leaf: Key::of(&*leaf), title: text::name(&line.title.text()) })
                }
                None => sink.thread(&session).set_title(Trust::Weak, &line.title.text()),
            },
            ("worktree-state", ..) => {
                let worktree: Worktree = line.worktree_session.record().unwrap_or_default();
                sink.thread(&session).set_folder(Trust::Strong, &worktree.original_cwd.text());
            }
            ("cost-state", ..) => {
                // The client writes this as it leaves the session, and gives it no time.
                if let Some(total) = own_total::read(line, &self.spellings, self.last_reply_at) {
                    sink.notice(&session, total.after, || Happening::Exit);
                    sink.thread(&session).add_own_total(total);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, path: &Path, sink: &mut dyn Sink) {
        let Some(sink) = sink.counts() else { return };
        summaries::place(&self.summaries, path, sink);
        cowork::describe(path, sink);
        if let Some(thread) = &self.unnamed
            && let Some(note) = read_note(&path.with_file_name(format!("{}.meta.json", file_id(path))))
            && let Ok(SubagentNote { agent_type }) = json::parse(&note)
        {
            sink.thread(thread).set_role(&agent_type.text());
            self.unnamed = None;
            self.is_named = true;
        }
    }
}

impl Transcript {
    fn take_input(&mut self, line: &Line, content: &Content, session: &str, sink: &mut dyn Sink) {
        if let Some(at) = line.timestamp.time() {
            let thread = thread_id(session, line.subagent().as_deref());
            if thread != session {
                sink.thread(&thread).set_parent(session);
            }
            self.turns.take_input(line, content, &thread, at, sink);
        }
    }

    fn take_reply(&mut self, line: &Line, reply: &Reply, session: &str, sink: &mut dyn Sink) -> Result<(), Damaged> {
        if reply.model.is("<synthetic>") {
            // The client wrote it in place of a reply that failed.
            self.payer.take_refusal(line, sink);
            let ending = if line.error.is("rate_limit") { Happening::Limited } else { Happening::TurnEnd };
            notice(line, session, ending, sink);
            return Ok(());
        }
        let Some(usage) = reply.usage.as_ref().filter(|usage| usage.has_counts()) else { return Ok(()) };
        let model = usage.fallback().and_then(|fallback| fallback.model.get()).unwrap_or_else(|| reply.model.text());
        if let Some(requested) = line.requested_model.get().filter(|_| usage.fallback().is_none()) {
            self.spellings.note(&requested, &model);
        }
        let maker = line.request_session_id.get().filter(|maker| maker != session);
        if let Some(maker) = &maker {
            sink.thread(session).set_forked_from(maker);
        }
        let session = maker.as_deref().unwrap_or(session);

        let (at, time_marks) = self.time_of(line)?;
        let (key, alias) = self.keys.of(line, reply, usage.tokens())?;
        let request_marks = time_marks
            | Marks::COPY.when(maker.is_some())
            | Marks::INTERLEAVED.when(line.is_of_unnamed_subagent())
            | Marks::OWN_REQUEST.when(line.request_ref.is_set())
            | Marks::EMBEDDED.when(line.entry_point.is("sdk-ts"))
            | Marks::REGIONAL.when(line.is_regional(&model));
        let marks = request_marks
            | marks_while_open(line, reply, usage)
            | reply.cache_miss()
            | Marks::AFTER_COMPACTION.when(std::mem::take(&mut self.was_compacted));
        let prompt_at = self.turns.earlier_prompt(line);
        let message = Message { alias, prompt_at, ..usage.message(key, at, marks)? };

        let subagent = line.subagent();
        let skill = line.skill.get().unwrap_or(self.turns.skill(line).into());
        let thread = add(sink, line, &self.payer, session, subagent.as_deref(), (&model, &skill), message);
        if let Some(batch) = sink.counts() {
            self.scales.take_reply(line, &message, batch);
        }
        if subagent.is_some() && !self.is_named {
            self.unnamed.get_or_insert_with(|| thread.to_string());
            sink.thread(&thread).set_role(&line.agent_type.text());
        }
        self.turns.take_reply(line, reply, key, &thread, at, sink);
        self.last_reply_at = Some(at);

        // These calls are billed beside the reply, under their own models, and add nothing to its context.
        let advice = usage.iterations_of("advisor_message").zip(0..).map(|call| ("advisor", call));
        let attempts = usage.declined_attempts().zip(0..).map(|call| ("declined", call));
        for (role, (call, index)) in advice.chain(attempts) {
            let own = |key: Key| if key == Key::NONE { key } else { key.and(role).and_numbers([index]) };
            let message = Message { alias: own(alias), prompt_at, ..call.message(own(key), at, request_marks)? };
            let thread =
                add(sink, line, &self.payer, session, Some(role), (&call.model.text(), &line.skill.text()), message);
            sink.thread(&thread).set_role(role);
        }
        Ok(())
    }

    fn take_model_call(
        &mut self,
        line: &Line,
        call: &Attachment,
        session: &str,
        sink: &mut dyn Sink,
    ) -> Result<(), Damaged> {
        if let Some(model) = call.sent.as_ref().and_then(|sent| sent.model.get()) {
            self.call_model = text::name(&model).to_string();
        }
        if let Some(usage) = call.came.as_ref().and_then(|came| came.usage.as_ref()) {
            let (at, marks) = self.time_of(line)?;
            let is_compaction = call.source.is("compact");
            let key = Key::of(&*line.uuid.get().ok_or(Damaged)?);
            let message = usage.message(key, at, marks | Marks::COMPACTION.when(is_compaction))?;
            let role = if is_compaction { "compaction" } else { "helper" };
            let thread =
                add(sink, line, &self.payer, session, Some(role), (&self.call_model, &line.skill.text()), message);
            sink.thread(&thread).set_role(role);
        }
        Ok(())
    }

    fn time_of(&self, line: &Line) -> Result<(Timestamp, Marks), Damaged> {
        let own = line.timestamp.time().map(|at| (at, Marks::empty()));
        own.or(self.last_reply_at.map(|at| (at, Marks::APPROXIMATE_TIME))).ok_or(Damaged)
    }
}

/// What is in doubt about a line that was written before its reply ended.
fn marks_while_open(line: &Line, reply: &Reply, usage: &Usage) -> Marks {
    if reply.stop_reason.is_set() {
        return Marks::empty();
    }
    Marks::ESTIMATED_PROMPT.when(line.request_id.get().is_none())
        | Marks::UNFINISHED.when(usage.tokens().output <= 8 || always_logs_stops(&line.version.text()))
}

fn thread_id<'a>(session: &'a str, subagent: Option<&str>) -> Cow<'a, str> {
    subagent.map_or(Cow::Borrowed(session), |subagent| [session, "/", subagent].concat().into())
}

fn notice(line: &Line, session: &str, happening: Happening, sink: &mut dyn Sink) {
    if let Some(at) = line.timestamp.time() {
        sink.notice(&thread_id(session, line.subagent().as_deref()), at, || happening);
    }
}

/// Adds a line to its session or to a subagent of it, and returns the thread's id.
fn add<'a>(
    sink: &mut dyn Sink,
    line: &Line,
    payer: &Payer,
    session: &'a str,
    subagent: Option<&str>,
    (model, skill): (&str, &str),
    message: Message,
) -> Cow<'a, str> {
    let id = thread_id(session, subagent);
    let thread = sink.thread(&id);
    if thread.folder.as_ref().is_none_or(|folder| folder.trust < Trust::Usual) {
        thread.set_folder(if message.has(Marks::COPY) { Trust::Weak } else { Trust::Usual }, &line.cwd.text());
    }
    if subagent.is_some() {
        thread.set_parent(session);
    }
    let place = Place {
        thread: &id,
        model,
        provider: "",
        branch: &line.git_branch.text(),
        skill,
        mcp_server: &line.mcp_server.text(),
        account: payer.account(line),
    };
    sink.add_line(place, message);
    id
}

/// Earlier clients leave `stop_reason` out of finished replies too. There only a tiny output gives an open one away.
fn always_logs_stops(version: &str) -> bool {
    version_numbers(version).ge([2, 1, 76])
}
