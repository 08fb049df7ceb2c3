//! A session's prompts and replies. Only equal counts tie a reply to its row in the ledger.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, Statement};

use super::Session;
use super::ledger::Call;
use crate::agents::shared::content::{Content, parse_array};
use crate::agents::shared::sessions::select;
use crate::agents::shared::turns::{report_reply, report_results};
use crate::ingest::column::Column;
use crate::ingest::json::{self, Count, Raw, records};
use crate::model::calendar::Timestamp;
use crate::model::sink::Sink;
use crate::model::timeline::Happening;
use crate::system::files;

const TOOL_RESULT: &[u8] = br#"[{"type":"toolResponse""#;

records! {
    Metadata<'a> {
        "userVisible" => is_visible: Raw<'a>,
        "agentVisible" => _is_sent: Raw<'a>,
        "inference" => inference: Inference<'a>,
        "usage" => usage: Option<Usage>,
    }
    Inference<'a> {
        "provider" => provider: Raw<'a>,
    }
    Usage {
        "inputTokens" => input: Count,
        "outputTokens" => output: Count,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    FirstPrompt,
    Whole,
}

pub(super) struct Messages<'a> {
    rows_of_session: Statement<'a>,
    /// Its columns lie behind the content, so even the time of a message is reached only by loading all of it.
    row: Statement<'a>,
    content: Column<'a>,
}

impl<'a> Messages<'a> {
    /// `None` if the database has none.
    pub fn new(connection: &'a Connection) -> Result<Option<Self>> {
        if !connection.table_exists(None, "messages")? {
            return Ok(None);
        }
        let rest = select(connection, "messages", &["created_timestamp", "content_json", "metadata_json"])?;
        Ok(Some(Self {
            rows_of_session: connection
                .prepare("SELECT rowid, role FROM messages WHERE session_id = ? ORDER BY rowid")?,
            row: connection.prepare(&format!("{rest} WHERE rowid = ?"))?,
            content: Column::new(connection, "messages", "content_json"),
        }))
    }

    /// Reports the steps, fills in the calls' providers, and returns the first prompt.
    pub fn read(
        &mut self,
        session: &Session,
        calls: &mut [Call],
        extent: Extent,
        sink: &mut dyn Sink,
    ) -> Result<String> {
        let mut first_prompt = String::new();
        let mut calls: HashMap<_, _> = calls.iter_mut().map(|call| (call.counts.prompt_and_output(), call)).collect();
        // A reply with several tools is split into rows, of which one has the usage.
        let mut tools: Vec<String> = Vec::new();
        let thread = &session.thread;

        let mut listed = self.rows_of_session.query([&session.id])?;
        while let Some(listing) = listed.next()? {
            let (rowid, is_reply) =
                (listing.get(0)?, listing.get_ref(1)?.as_str().is_ok_and(|role| role == "assistant"));
            // Tool results are most of a database, and only a timeline has a use for them.
            if !is_reply && !sink.wants_words() && self.content.start(rowid)?.bytes.starts_with(TOOL_RESULT) {
                continue;
            }
            let mut found = self.row.query([rowid])?;
            let Some(row) = found.next()? else { continue };
            let text = |column| files::as_text(row.get_ref_unwrap(column).as_bytes().unwrap_or_default());
            let Some(at) = row.get(0).ok().and_then(Timestamp::from_seconds) else { continue };
            let (content, metadata) = (text(1), text(2));
            let content: Content = parse_array(&content).unwrap_or_default();
            let metadata: Metadata = json::parse(&metadata).unwrap_or_default();
            if is_reply {
                let uses = content.tool_uses();
                report_reply(sink, thread, at, None, &uses);
                tools.extend(uses.iter().map(|tool| tool.name.to_string()));
                if let Some(call) = metadata.usage.and_then(|usage| calls.get_mut(&(usage.input.0, usage.output.0))) {
                    call.provider = metadata.inference.provider.get().map(String::from);
                    sink.set_tools(call.key, &tools.iter().map(String::as_str).collect::<Vec<_>>());
                    tools.clear();
                }
                if uses.is_empty() {
                    sink.notice(thread, at, || Happening::TurnEnd);
                }
            } else if content.has_words() && metadata.is_visible.json() != "false" {
                tools.clear();
                sink.add_prompt(thread, at, || content.words());
                if first_prompt.is_empty() {
                    first_prompt = content.words();
                }
                if extent == Extent::FirstPrompt {
                    break;
                }
            } else {
                report_results(sink, thread, at, content.results());
            }
        }
        Ok(first_prompt)
    }
}
