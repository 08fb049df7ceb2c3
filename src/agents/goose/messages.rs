//! A session's prompts and replies. Only equal counts tie a reply to its row in the ledger.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::Connection;

use super::Session;
use super::ledger::Call;
use crate::agents::shared::content::{Content, parse_array};
use crate::agents::shared::sessions::select;
use crate::agents::shared::turns::{report_reply, report_results};
use crate::ingest::json::{self, Count, Raw, records};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::timeline::Happening;
use crate::system::files;

records! {
    Metadata<'a> {
        "userVisible" => is_visible: Raw<'a>,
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

/// Reports the steps, fills in the calls' providers, and returns the first prompt.
pub(super) fn read(
    connection: &Connection,
    session: &Session,
    calls: &mut [Call],
    batch: &mut Batch,
) -> Result<String> {
    let mut first_prompt = String::new();
    if !connection.table_exists(None, "messages")? {
        return Ok(first_prompt);
    }
    let mut calls: HashMap<_, _> = calls.iter_mut().map(|call| (call.counts.prompt_and_output(), call)).collect();
    // A reply with several tools is split into rows, of which one has the usage.
    let mut tools: Vec<String> = Vec::new();
    let thread = &session.thread;

    let columns = select(connection, "messages", &["role", "created_timestamp", "content_json", "metadata_json"])?;
    let mut query = connection.prepare_cached(&format!("{columns} WHERE session_id = ? ORDER BY rowid"))?;
    let mut rows = query.query([&session.id])?;
    while let Some(row) = rows.next()? {
        let text = |column| files::as_text(row.get_ref_unwrap(column).as_bytes().unwrap_or_default());
        let Some(at) = row.get(1).ok().and_then(Timestamp::from_seconds) else { continue };
        let (content, metadata) = (text(2), text(3));
        // Tool results are most of a database, and only a timeline has a use for them.
        if batch.timeline.is_none() && content.starts_with(r#"[{"type":"toolResponse""#) {
            continue;
        }
        let content: Content = parse_array(&content).unwrap_or_default();
        let metadata: Metadata = json::parse(&metadata).unwrap_or_default();
        if text(0) == "assistant" {
            let uses = content.tool_uses();
            report_reply(batch, thread, at, None, &uses);
            tools.extend(uses.iter().map(|tool| tool.name.to_string()));
            if let Some(call) = metadata.usage.and_then(|usage| calls.get_mut(&(usage.input.0, usage.output.0))) {
                call.provider = metadata.inference.provider.get().map(String::from);
                batch.set_tools(call.key, &tools.iter().map(String::as_str).collect::<Vec<_>>());
                tools.clear();
            }
            if uses.is_empty() {
                batch.notice(thread, at, || Happening::TurnEnd);
            }
        } else if content.has_words() && metadata.is_visible.json() != "false" {
            tools.clear();
            batch.add_prompt(thread, at, || content.words());
            if first_prompt.is_empty() {
                first_prompt = content.words();
            }
        } else {
            report_results(batch, thread, at, content.result_count());
        }
    }
    Ok(first_prompt)
}
