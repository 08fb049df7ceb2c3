//! Writes a simulated conversation as Claude Code logs it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::conversation::{Client, Conversation, Reply, Used, uuid};
use super::{HAIKU, OPUS, SONNET};
use crate::model::calendar::Timestamp;
use crate::model::message::Tokens;

/// Dollars per million tokens of input, output and cache reads, for the client's own total.
const RATES: [(&str, [f64; 3]); 3] = [(OPUS, [4.0, 20.0, 0.2]), (SONNET, [2.0, 10.0, 0.1]), (HAIKU, [1.0, 5.0, 0.1])];

fn cost_usd(used: Used, model: &str) -> Option<f64> {
    let (_, [input, output, read]) = RATES.iter().find(|(known, _)| *known == model)?;
    let tokens = used.tokens.map(|count| count as f64);
    let as_input = tokens.input + 1.25 * tokens.cache_write + 0.75 * used.cache_write_1h as f64;
    Some((as_input * input + tokens.output * output + tokens.cache_read * read) / 1e6)
}

pub struct Claude;

impl Client for Claude {
    fn log_path(&self, home: &Path, project: &str, session: &str, _started: Timestamp) -> PathBuf {
        home.join(format!(".claude/projects/-home-dev-{project}/{session}.jsonl"))
    }

    fn begin(&self, log: &mut Conversation, _home: &Path) -> io::Result<()> {
        log.push(&json!({"type": "ai-title", "aiTitle": log.topic.title, "sessionId": log.session}));
        Ok(())
    }

    fn prompt(&self, log: &mut Conversation, text: &str) {
        push_line(log, "user", &json!({"role": "user", "content": text}).to_string(), json!({}));
    }

    fn tool_result(&self, log: &mut Conversation) {
        let output = json!(log.filler(log.padding_bytes));
        let message = format!(r#"{{"role":"user","content":[{{"type":"tool_result","content":{output}}}]}}"#);
        push_line(log, "user", &message, json!({}));
    }

    fn compaction(&self, log: &mut Conversation) {
        log.push(&json!({"type": "system", "subtype": "compact_boundary", "sessionId": log.session}));
    }

    /// A line for each block. Sometimes all but the last were written before the output was counted.
    fn reply(&self, log: &mut Conversation, reply: &Reply) {
        if log.used.is_empty() {
            super::opening::write(log);
        }
        let id = log.rng.u64(..);
        let blocks = log.rng.usize(1..5);
        let streams = log.rng.u8(..100) < if log.topic.model == HAIKU { 70 } else { 16 };
        let tokens = Tokens { input: log.rng.u64(2..12), ..reply.tokens };
        let hour = if log.subagent.is_none() { tokens.cache_write } else { 0 };
        log.used.entry(log.topic.model).or_default().add(Used { tokens, cache_write_1h: hour });

        for block in 1..=blocks {
            let is_open = streams && block < blocks;
            let usage = json!({
                "input_tokens": tokens.input,
                "cache_creation_input_tokens": tokens.cache_write,
                "cache_read_input_tokens": tokens.cache_read,
                "output_tokens": if is_open { 1 + id % 4 } else { tokens.output },
                "cache_creation": {"ephemeral_1h_input_tokens": hour, "ephemeral_5m_input_tokens": tokens.cache_write - hour},
                "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
                "service_tier": "standard", "inference_geo": "", "iterations": [], "speed": "standard",
            });
            let content = match reply.action.as_ref().filter(|_| block == blocks) {
                Some(action) => {
                    json!({"type": "tool_use", "id": format!("toolu_{id:x}"), "name": action.tool, "input": action.arguments()})
                }
                None => json!({"type": "text", "text": log.filler(log.padding_bytes / 25)}),
            };
            let stop_reason = if reply.action.is_some() { "tool_use" } else { "end_turn" };
            let mut message = json!({
                "model": log.topic.model, "id": format!("msg_{id:x}"), "type": "message", "role": "assistant",
                "content": [content], "stop_reason": (!is_open).then_some(stop_reason), "usage": usage,
            });
            if let Some(reason) = reply.cache_miss {
                message["diagnostics"] = json!({"cache_miss_reason": {"type": reason}});
            }
            let request = json!({
                "requestId": format!("req_{id:x}"),
                "attributionSkill": reply.skill,
                "attributionMcpServer": reply.mcp_server,
            });
            push_line(log, "assistant", &message.to_string(), request);
        }
    }

    /// The total that the client writes as it exits. It includes calls that reach no line, here a few that suggested a
    /// next prompt.
    fn exit(&self, log: &mut Conversation) {
        let suggestions =
            Tokens { input: 900, output: 40, cache_read: log.context, cache_write: 0 }.map(|count| 3 * count);
        log.used.entry(log.topic.model).or_default().add(Used { tokens: suggestions, cache_write_1h: 0 });
        let Some(cost) = log.used.iter().map(|(model, used)| cost_usd(*used, model)).sum::<Option<f64>>() else {
            return;
        };
        let usage = |used: &Used| {
            json!({
                "inputTokens": used.tokens.input,
                "outputTokens": used.tokens.output,
                "cacheReadInputTokens": used.tokens.cache_read,
                "cacheCreationInputTokens": used.tokens.cache_write,
                "cacheCreationEphemeral1hInputTokens": used.cache_write_1h,
            })
        };
        let models: BTreeMap<&str, Value> = log.used.iter().map(|(model, used)| (*model, usage(used))).collect();
        log.push(&json!({
            "type": "cost-state", "sessionId": log.session, "totalCostUSD": cost,
            "startTime": log.started.millis(), "modelUsage": models,
        }));
    }
}

/// The type and the message come first, as they do in a real log.
fn push_line(log: &mut Conversation, kind: &str, message: &str, mut fields: Value) {
    let common = json!({
        "parentUuid": uuid(&mut log.rng), "uuid": uuid(&mut log.rng), "timestamp": log.clock.to_string(),
        "isSidechain": log.subagent.is_some(), "agentId": log.subagent, "sessionId": log.session, "userType": "external",
        "cwd": log.topic.folder(), "gitBranch": "main", "version": "2.1.358",
    });
    common.as_object().into_iter().flatten().for_each(|(name, value)| fields[name] = value.clone());
    let fields = fields.to_string();
    log.push(&format!(r#"{{"type":"{kind}","message":{message},{}"#, &fields[1..]));
}
