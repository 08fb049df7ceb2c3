//! A session's log. Each model's share of a turn is one record that stands for all its calls.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::line::{Line, Update, is_of_kind};
use super::subagents::Subagents;
use crate::agents::shared::turns::{ToolUse, failure};
use crate::ingest::folder_name;
use crate::ingest::lines::LineRule;
use crate::ingest::tools::tool_result;
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message};
use crate::model::overlap::Overlap;
use crate::model::record::tool_name;
use crate::model::sink::{Place, Sink};
use crate::model::text;
use crate::model::thread::Trust;
use crate::model::timeline::Happening;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Updates {
    /// The prompt of the turn under way. One with attachments comes in several chunks.
    prompt_index: Option<u64>,
    model: String,
    tools: Vec<String>,
    subagents: Subagents,
}

impl LineRule for Updates {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        is_of_kind(
            line,
            &["turn_completed", "tool_call", "user_message_chunk", "subagent_spawned", "subagent_finished"],
        )
    }

    fn take(&mut self, Line { params, .. }: &Line, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let update = &params.update;
        let Some(at) = params.stamp.time.time() else {
            return if update.usage.models.is_empty() { Ok(()) } else { Err(Damaged) };
        };
        let session = &params.session();
        match &*update.kind.text() {
            "turn_completed" => return self.end_turn(update, session, at, path, sink),
            "user_message_chunk" => self.begin_turn(update, session, at, sink),
            "agent_thought_chunk" | "agent_message_chunk" => sink.notice(session, at, || Happening::Working),
            "tool_call" => {
                let name = update.notes.tool.name.get().unwrap_or_else(|| "tool".into());
                self.tools.push(tool_name(&name).into());
                ToolUse { id: update.call_id, name, arguments: update.arguments }.notice(sink, session, at);
            }
            "tool_call_update" if update.status.is("completed") || update.status.is("failed") => {
                sink.notice(session, at, || tool_result(update.call_id));
            }
            "subagent_spawned" => self.subagents.spawn(update, session, at, sink),
            "subagent_finished" => self.subagents.finish(update),
            _ => {}
        }
        Ok(())
    }
}

impl Updates {
    fn begin_turn(&mut self, chunk: &Update, session: &str, at: Timestamp, sink: &mut dyn Sink) {
        let index = chunk.notes.prompt_index.parse();
        if index.is_some() && index == self.prompt_index {
            return;
        }
        self.prompt_index = index;
        self.model = text::short_and_clean(&chunk.notes.model.text()).into();
        // A turn in which the client was killed never ends.
        self.tools.clear();
        if chunk.is_users_own() {
            sink.add_prompt(session, at, || chunk.content.text.text().into());
        } else {
            sink.notice(session, at, || Happening::Working);
        }
    }

    fn end_turn(
        &mut self,
        end: &Update,
        session: &str,
        at: Timestamp,
        log: &Path,
        sink: &mut dyn Sink,
    ) -> Result<(), Damaged> {
        self.prompt_index = None;
        let tools = std::mem::take(&mut self.tools);
        let prompt = Key::of(&*end.prompt_id.text());
        let mut models = end.usage.by_model();
        let subagents = self.subagents.end_turn(prompt);
        models.retain(|_, spent| spent.tokens.total() > 0);

        let key_of = |model: &str| prompt.and_numbers([at.millis() as u64]).and(model);
        for (model, spent) in &models {
            let calls = u32::try_from(spent.calls.max(1)).map_err(|_| Damaged)?;
            // Either mark lets a parent's turn take the place of this one.
            let marks = if calls > 1 { Marks::SUBTOTAL } else { Marks::STAND_IN };
            let message = Message { calls, marks, ..Message::new(key_of(model), at, spent.tokens)? };
            sink.add_line(Place { thread: session, model, ..Place::default() }, message);
            if let Some((parts, from)) = subagents.clone() {
                sink.set_overlap(message.key, Overlap::sum(&message, parts, from));
            }
        }
        // Any other model may be a subagent's alone.
        if let Some((main_model, _)) = models.iter().max_by_key(|(model, spent)| (**model == self.model, spent.calls)) {
            sink.set_tools(key_of(main_model), &tools.iter().map(String::as_str).collect::<Vec<_>>());
        }
        // For a session whose summary is gone. The name of the folder above is the working folder, encoded.
        let folder = folder_name(log, 2);
        if sink.thread(session).folder.is_none() && folder.contains('%') {
            sink.thread(session).set_folder(Trust::Weak, &percent_decode_str(folder).decode_utf8_lossy());
        }
        sink.notice(session, at, || failure(&end.stop_reason.text()));
        Ok(())
    }
}
