//! The fields of Antigravity's protobuf messages that matter.
//!
//! Google publishes no schema. The numbers follow public descriptions, and those of usage also a recording.

use prost::Message as Protobuf;

use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Message, Tokens};

/// Declares protobuf messages by field number.
macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: $type:ty = ($($kind:tt)+),)* })*) => {
        $(#[derive(Clone, PartialEq, Protobuf)]
        pub struct $name {
            $(#[prost($($kind)+, tag = $tag)] pub $field: $type,)*
        })*
    };
}

messages! {
    Time {
        "1" seconds: i64 = (int64),
        "2" nanos: i32 = (int32),
    }
    Usage {
        "1" model: u32 = (uint32),
        "2" input: u64 = (uint64),
        "3" output: u64 = (uint64),
        "4" cache_write: u64 = (uint64),
        "5" cache_read: u64 = (uint64),
        "7" message_id: Vec<u8> = (bytes = "vec"),
        "9" thinking: u64 = (uint64),
        "10" visible: u64 = (uint64),
        "11" response_id: Vec<u8> = (bytes = "vec"),
        "12" provider_message_id: Vec<u8> = (bytes = "vec"),
    }
    Attempt {
        "2" usage: Option<Usage> = (message, optional),
    }
    ModelInfo {
        "1" model: u32 = (uint32),
        "8" name: Vec<u8> = (bytes = "vec"),
        "12" id: Vec<u8> = (bytes = "vec"),
    }
    Step {
        "1" created: Option<Time> = (message, optional),
        "4" tool_call: Option<ToolCall> = (message, optional),
        "8" completed: Option<Time> = (message, optional),
        "9" usage: Option<Usage> = (message, optional),
        "11" model: u32 = (uint32),
        "24" model_info: Option<ModelInfo> = (message, optional),
        "28" attempts: Vec<Attempt> = (message, repeated),
        "32" started: Option<Time> = (message, optional),
    }
    Generation {
        "1" call: Option<Call> = (message, optional),
        "2" steps: Vec<i64> = (int64, repeated),
    }
    Call {
        "3" model: u32 = (uint32),
        "4" usage: Option<Usage> = (message, optional),
        "9" start: Option<Start> = (message, optional),
        "17" attempts: Vec<Attempt> = (message, repeated),
        "19" model_name: Vec<u8> = (bytes = "vec"),
    }
    Start {
        "4" at: Option<Time> = (message, optional),
    }
    Trajectory {
        "1" workspace: Option<Workspace> = (message, optional),
        "2" created: Option<Time> = (message, optional),
        "5" parent: String = (string),
        "7" uri: String = (string),
    }
    Workspace {
        "1" uri: String = (string),
    }
    ToolCall {
        "2" name: Vec<u8> = (bytes = "vec"),
        "3" arguments_json: Vec<u8> = (bytes = "vec"),
    }
    Input {
        "1" query: Vec<u8> = (bytes = "vec"),
        "2" response: Vec<u8> = (bytes = "vec"),
    }
    Reply {
        "7" tool_calls: Vec<ToolCall> = (message, repeated),
    }
    Payload {
        "19" input: Option<Input> = (message, optional),
        "20" reply: Option<Reply> = (message, optional),
        "30" checkpoint: Option<Checkpoint> = (message, optional),
    }
    Checkpoint {
        "10" title: String = (string),
    }
}

pub fn instant(time: &Option<Time>) -> Option<Timestamp> {
    let time = time.as_ref().filter(|time| time.seconds > 0)?;
    Some(Timestamp::from_seconds(time.seconds)?.plus(i64::from(time.nanos) / 1_000_000))
}

/// Attempts repeat the call that succeeded. A failed one has ids of its own, and is a call of its own.
pub fn calls<'a>(usage: &'a Option<Usage>, attempts: &'a [Attempt]) -> impl Iterator<Item = &'a Usage> {
    usage.iter().chain(attempts.iter().flat_map(|attempt| &attempt.usage)).filter(|usage| usage.tokens().total() > 0)
}

pub fn check(usage: &Option<Usage>, attempts: &[Attempt]) -> Result<(), Damaged> {
    calls(usage, attempts).try_for_each(|usage| usage.message(Timestamp::default()).map(drop))
}

impl Usage {
    pub fn tokens(&self) -> Tokens {
        let output = self.output.max(self.thinking.saturating_add(self.visible));
        Tokens { input: self.input, output, cache_read: self.cache_read, cache_write: self.cache_write }
    }

    pub fn message(&self, at: Timestamp) -> Result<Message, Damaged> {
        Message::new(Key::NONE, at, self.tokens())
    }
}

impl Step {
    pub fn time(&self) -> Option<Timestamp> {
        [&self.created, &self.started, &self.completed].into_iter().find_map(instant)
    }
}
