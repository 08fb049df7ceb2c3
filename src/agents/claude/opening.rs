//! Weighs what the client sends besides the conversation: the opening before a log's first reply, and reminders later.

use serde::{Deserialize, Serialize};

use super::line::{Attachment, Content, Line, Shape};
use crate::ingest::json::{Raw, records};
use crate::ingest::sizes::text_bytes;
use crate::model::batch::Batch;
use crate::model::message::{Key, Message};
use crate::model::opening::{Opening, Part, Preface};

/// A reminder that is sent as a system turn goes without its `<system-reminder>` tags.
const WRAPPER_BYTES: usize = 35;
/// Until a whole opening has shown how dense this log's text is.
const USUAL_BYTES_PER_TOKEN: f32 = 4.0;

records! {
    /// An instruction file.
    File<'a> {
        "type" => kind: Raw<'a>,
        "content" => content: Content<'a>,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Scales {
    opening: Opening,
    has_shape: bool,
    /// `Key::NONE` until the opening is over.
    last_message: Key,
    injected_bytes: usize,
    bytes_per_token: Option<f32>,
}

impl Scales {
    pub fn take(&mut self, line: &Line) {
        if self.last_message != Key::NONE {
            let attachment = line.attachment.as_deref();
            self.injected_bytes += attachment.map_or(0, |attachment| sent_bytes(line, attachment));
        } else if let Some(attachment) = &line.attachment {
            self.take_attachment(attachment, sent_bytes(line, attachment));
        } else if let Some(shape) = line.shape.as_deref().filter(|_| !self.has_shape) {
            self.take_shape(shape);
        } else if let Some(input) = line.message.as_ref().filter(|_| line.kind.is("user")) {
            self.opening.add(Part::Prompt, "", content_bytes(&input.content));
        }
    }

    /// Gives a message that was just added all that was weighed since the one before.
    pub fn take_reply(&mut self, line: &Line, message: &Message, batch: &mut Batch) {
        let last_message = std::mem::replace(&mut self.last_message, message.key);
        if last_message == Key::NONE {
            let mut opening = std::mem::take(&mut self.opening);
            opening.set_client(&line.version.text());
            opening.rest = (!self.has_shape).then_some(Part::Unknown);
            let density = opening.bytes() as f32 / message.tokens.prompt() as f32;
            self.bytes_per_token = Some(density).filter(|density| self.has_shape && (2.0..6.0).contains(density));
            let preface = opening.close();
            batch.set_preface(message.key, preface, Some(opening));
        } else if last_message != message.key && self.injected_bytes > 0 {
            let bytes = std::mem::take(&mut self.injected_bytes) as f32;
            let injected_tokens = (bytes / self.bytes_per_token.unwrap_or(USUAL_BYTES_PER_TOKEN)).round() as u32;
            batch.set_preface(message.key, Preface { injected_tokens, ..Preface::default() }, None);
        }
    }

    fn take_shape(&mut self, shape: &Shape) {
        self.has_shape = true;
        self.opening.add(Part::System, "", content_bytes(&shape.system));
        for tool in shape.tools.iter().filter(|tool| !tool.value.is_deferred.is_true()) {
            let name = tool.value.name.text();
            self.opening.add(Part::of_tool(&name), &name, tool.bytes);
        }
    }

    /// Its entries go to their own parts, and its heading to the part of its kind.
    fn take_attachment(&mut self, attachment: &Attachment, bytes: usize) {
        let opening = &mut self.opening;
        let bytes_before = opening.bytes();
        let part = match &*attachment.kind.text() {
            "deferred_tools_delta" => {
                for name in attachment.added_lines.items() {
                    opening.add(Part::of_tool(&name.text()), "", text_bytes(name) + 1);
                }
                Part::Tools
            }
            "mcp_instructions_delta" => {
                for (server, block) in attachment.added_names.items().into_iter().zip(attachment.added_blocks.items()) {
                    // As the names of its tools spell it.
                    let server = server.text().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
                    opening.add(Part::server(&server), "", text_bytes(block));
                }
                Part::Tools
            }
            "skill_listing" => {
                let names = attachment.names.items();
                opening.add_skills(&attachment.content.text(), |name| names.iter().any(|known| known.is(name)));
                Part::Skills
            }
            "instructions" => {
                for file in files(attachment.files).filter(|file| file.kind.text().ends_with("Mem")) {
                    opening.add(Part::Memory, "", content_bytes(&file.content));
                }
                Part::Instructions
            }
            "nested_memory" => Part::Instructions,
            "agent_listing_delta" => Part::Agents,
            "hook_success" | "hook_additional_context" => Part::Hooks,
            // What the user attached to the prompt.
            "file" | "directory" | "queued_command" => Part::Prompt,
            _ => Part::Environment,
        };
        let entry_bytes = (opening.bytes() - bytes_before) as usize;
        opening.add(part, "", bytes.saturating_sub(entry_bytes));
    }
}

fn files(list: Raw<'_>) -> impl Iterator<Item = File<'_>> {
    list.items().into_iter().filter_map(|item| item.record().ok())
}

fn content_bytes(content: &Content) -> usize {
    text_bytes(content.text) + content.list.iter().map(|block| text_bytes(block.text)).sum::<usize>()
}

/// Recent clients log what they sent of an attachment. For older ones it is known of the kinds that can be large.
fn sent_bytes(line: &Line, attachment: &Attachment) -> usize {
    if !line.rendered.is_empty() {
        let wrapper = if line.rendered_role.is("system") { WRAPPER_BYTES } else { 0 };
        return line.rendered.iter().map(|sent| content_bytes(&sent.content).saturating_sub(wrapper)).sum();
    }
    let lines = |list: Raw| list.items().into_iter().map(|text| text_bytes(text) + 1).sum();
    match &*attachment.kind.text() {
        "skill_listing" => text_bytes(attachment.content),
        "deferred_tools_delta" | "agent_listing_delta" => lines(attachment.added_lines),
        "mcp_instructions_delta" => lines(attachment.added_blocks),
        "hook_additional_context" => lines(attachment.content),
        "nested_memory" => attachment.content.record().map_or(0, |file: File| content_bytes(&file.content)),
        _ => 0,
    }
}
