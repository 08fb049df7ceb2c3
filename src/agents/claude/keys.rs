//! The keys that tell which lines are one message.

use serde::{Deserialize, Serialize};

use super::line::{Line, Reply};
use crate::model::message::{Damaged, Key, Tokens};

/// Enough to cover the replies that parallel subagents interleave in one file.
const REMEMBERED_REPLIES: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Keys {
    /// The latest replies that have no request id.
    replies: Vec<OpenReply>,
}

#[derive(Serialize, Deserialize)]
struct OpenReply {
    id: Key,
    opening_prompt: u64,
    final_prompt: Option<u64>,
}

impl Keys {
    /// A line's key and alias. Copies lose or change their request id, so the alias is the message id with the opening
    /// prompt size.
    pub fn of(&mut self, line: &Line, reply: &Reply, tokens: Tokens) -> Result<(Key, Key), Damaged> {
        let prompt = tokens.prompt();
        let is_final = reply.stop_reason.is_set();
        let request = line.request_id.get();
        let reference = line.request_ref.get();
        let Some(id) = reply.id.get().map(|id| Key::of(&*id)) else {
            let id = request.or_else(|| line.uuid.get()).ok_or(Damaged)?;
            return Ok((Key::of(&*id).and(&*reference.unwrap_or_default()), Key::NONE));
        };
        Ok(match reference.or(request) {
            Some(request) => (id.and(&*request), id.and_numbers([prompt])),
            // The opening prompt size can be an estimate, which a log that has lost the opening line does not know.
            None => (
                id.and_numbers([self.opening_prompt(id, prompt, is_final)]),
                if is_final { id.and_numbers(tokens.kinds()) } else { Key::NONE },
            ),
        })
    }

    /// Without a request id, a reply lasts until its final line, and then until a line has another prompt size.
    fn opening_prompt(&mut self, id: Key, prompt: u64, is_final: bool) -> u64 {
        let known = self.replies.iter().rposition(|reply| reply.id == id).map(|index| self.replies.remove(index));
        let mut reply = known
            .filter(|reply| reply.final_prompt.is_none_or(|last| last == prompt))
            .unwrap_or(OpenReply { id, opening_prompt: prompt, final_prompt: None });
        reply.final_prompt = reply.final_prompt.or(is_final.then_some(prompt));
        let opening_prompt = reply.opening_prompt;
        self.replies.push(reply);
        self.replies.drain(..self.replies.len().saturating_sub(REMEMBERED_REPLIES));
        opening_prompt
    }
}
