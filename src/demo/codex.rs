//! Writes a simulated conversation as Codex logs it.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::conversation::{Client, Conversation, Reply, append};
use crate::model::calendar::Timestamp;
use crate::model::message::Tokens;

pub struct Codex {
    pub provider: &'static str,
}

impl Client for Codex {
    fn log_path(&self, home: &Path, _project: &str, session: &str, started: Timestamp) -> PathBuf {
        home.join(format!(".codex/sessions/{}/rollout-{session}.jsonl", started.utc_day().format("%Y/%m/%d")))
    }

    fn begin(&self, log: &mut Conversation, home: &Path) -> io::Result<()> {
        push_line(
            log,
            "session_meta",
            &json!({"id": log.session, "cwd": log.topic.folder(), "model_provider": self.provider}),
        );
        let name = json!({"id": log.session, "thread_name": log.topic.title});
        append(&home.join(".codex/session_index.jsonl"), &format!("{name}\n"))
    }

    fn prompt(&self, log: &mut Conversation, text: &str) {
        push_line(log, "event_msg", &json!({"type": "task_started"}));
        push_line(log, "turn_context", &json!({"cwd": log.topic.folder(), "model": log.topic.model}));
        push_line(log, "event_msg", &json!({"type": "user_message", "message": text}));
    }

    fn tool_result(&self, log: &mut Conversation) {
        let output = log.filler(log.padding_bytes);
        push_line(log, "response_item", &json!({"type": "function_call_output", "output": output}));
    }

    fn compaction(&self, log: &mut Conversation) {
        push_line(log, "compacted", &json!({"message": ""}));
    }

    fn reply(&self, log: &mut Conversation, reply: &Reply) {
        let item = match reply.action.as_ref().map(|action| action.in_codex()) {
            Some((name, arguments)) => {
                json!({"type": "function_call", "name": name, "arguments": arguments.to_string()})
            }
            None => {
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]})
            }
        };
        push_line(log, "response_item", &item);

        let used = log.used.entry(log.topic.model).or_default();
        used.tokens = used.tokens.plus(reply.tokens);
        let info = json!({"total_token_usage": usage(used.tokens), "last_token_usage": usage(reply.tokens)});
        let record = json!({"response_id": format!("resp_{:x}", log.rng.u64(..)), "usage": usage(reply.tokens)});
        push_line(log, "token_usage_record", &record);
        push_line(log, "event_msg", &json!({"type": "token_count", "info": info}));
        if reply.action.is_none() {
            push_line(log, "event_msg", &json!({"type": "task_complete"}));
        }
    }
}

fn usage(tokens: Tokens) -> Value {
    json!({"input_tokens": tokens.prompt(), "cached_input_tokens": tokens.cache_read, "output_tokens": tokens.output})
}

fn push_line(log: &mut Conversation, kind: &str, payload: &Value) {
    log.push(&format!(r#"{{"timestamp":"{}","type":"{kind}","payload":{payload}}}"#, log.clock));
}
