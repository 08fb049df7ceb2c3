//! Weighs what a rollout sends before its first reply.

use serde::{Deserialize, Serialize};

use super::line::Payload;
use crate::ingest::json::{Raw, records};
use crate::ingest::sizes::text_bytes;
use crate::model::batch::Batch;
use crate::model::message::Key;
use crate::model::opening::{Opening, Part};

records! {
    /// An item of a message, a tool, or a namespace of tools.
    Entry<'a> {
        "name" => name: Raw<'a>,
        "text" => text: Raw<'a>,
        "tools" => tools: Raw<'a>,
    }
    Metadata<'a> {
        "content_item_kinds" => kinds: Raw<'a>,
    }
}

/// Older clients do not name the kind of an item, but begin most with a tag or a heading.
const KINDS_BY_START: [(&str, &str); 4] = [
    ("# AGENTS.md instructions", "agents_md.instructions"),
    ("<user_instructions>", "agents_md.instructions"),
    ("<skills_instructions>", "host_skills.instructions"),
    ("<", "environment"),
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Scales {
    /// From the thread's header to its first reply.
    opening: Option<Opening>,
    /// The header's system prompt, unless an item repeats it.
    header_bytes: usize,
    has_tools: bool,
}

impl Scales {
    /// A fork's first call sends another thread's conversation too, which no part stands for.
    pub fn begin(&mut self, header: &Payload) {
        if !header.forked_from_id.is_set() && !header.history_base.is_set() {
            self.opening.insert(Opening::default()).set_client(&header.cli_version.text());
            self.header_bytes = header.base_instructions.record().map_or(0, |entry: Entry| text_bytes(entry.text));
        }
    }

    pub fn take_item(&mut self, item: &Payload) {
        let Some(opening) = &mut self.opening else { return };
        if item.kind.is("additional_tools") {
            self.has_tools = true;
            return item.tools.items().into_iter().for_each(|tool| add_tool(opening, tool, true));
        }
        if !item.kind.is("message") || item.role.is("assistant") {
            return;
        }
        let kinds = item.metadata.record().map_or(Vec::new(), |metadata: Metadata| metadata.kinds.items());
        for (place, entry) in item.content.0.items().into_iter().enumerate() {
            let Ok(Entry { text, .. }) = entry.record() else { continue };
            let by_start = || {
                let start = text.json().get(1..).unwrap_or_default();
                let plain = if item.role.is("user") { "user.text" } else { "environment" };
                KINDS_BY_START.iter().find(|(own, _)| start.starts_with(own)).map_or(plain, |(_, kind)| kind).into()
            };
            let part = match &*kinds.get(place).map_or_else(by_start, |kind| kind.text()) {
                "host_skills.instructions" => {
                    let listing = text.text();
                    opening.add_skills(&listing, |name| listing.contains(&format!("/{name}/SKILL.md")));
                    continue;
                }
                "tools.deferred_namespaces" => {
                    add_namespaces(opening, &text.text());
                    continue;
                }
                "model.base_instructions" => {
                    self.header_bytes = 0;
                    Part::System
                }
                "generic.developer_instructions" => Part::System,
                "agents_md.instructions" => Part::Instructions,
                "hooks.additional_context" => Part::Hooks,
                "user.text" => Part::Prompt,
                _ => Part::Environment,
            };
            opening.add(part, "", text_bytes(text));
        }
    }

    /// Gives the opening to the first message, which was just added.
    pub fn take_reply(&mut self, message: Key, batch: &mut Batch) {
        let Some(mut opening) = self.opening.take() else { return };
        opening.add(Part::System, "", self.header_bytes);
        let unlogged = if opening.has(&Part::System) { Part::Tools } else { Part::Unknown };
        opening.rest = (!self.has_tools).then_some(unlogged);
        let preface = opening.close();
        batch.set_preface(message, preface, Some(opening));
    }
}

fn add_tool(opening: &mut Opening, tool: Raw, may_be_namespace: bool) {
    let Ok(Entry { name, tools, .. }) = tool.record() else { return };
    if tools.is_set() && may_be_namespace {
        tools.items().into_iter().for_each(|inner| add_tool(opening, inner, false));
        opening.add(Part::Tools, "", tool.json().len() - tools.json().len());
    } else {
        opening.add(Part::of_tool(&name.text()), &name.text(), tool.json().len());
    }
}

/// A server has one line, such as `- mcp__docs: Searches the manual.`
fn add_namespaces(opening: &mut Opening, listing: &str) {
    for line in listing.split_inclusive('\n') {
        opening.add(line.strip_prefix("- mcp__").map_or(Part::Tools, Part::server), "", line.len());
    }
}
