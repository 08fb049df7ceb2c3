//! A session's prompts and tool calls in words, as far as they have been recalled. They are kept in memory only.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use foldhash::HashMap;

use crate::model::calendar::Timestamp;
use crate::model::log::{Cursor, LogId};
use crate::model::message::Key;
use crate::model::record::Record;
use crate::model::remote::RemoteSession;
use crate::model::text::{self, Name};
use crate::model::timeline::{Event, Happening, Reach, ToolCall};
use crate::model::title;

#[derive(Default)]
pub struct Words {
    /// The first with words of its own, as a title.
    first_prompt: OnceLock<Name>,
    found: RwLock<Found>,
    cursors: Mutex<HashMap<(LogId, Reach), Cursor>>,
}

#[derive(Default)]
struct Found {
    /// Those of the main thread.
    prompts: BTreeMap<Timestamp, Name>,
    /// By message. An ordered map grows in small steps, so a reader never waits long for it.
    calls: BTreeMap<Key, Vec<ToolCall>>,
}

/// The user's text stays out of diagnostics too.
impl fmt::Debug for Words {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Words").finish_non_exhaustive()
    }
}

impl Words {
    pub(super) fn beginning_with(first_prompt: Name) -> Self {
        Self { first_prompt: first_prompt.into(), ..Self::default() }
    }

    fn found(&self) -> RwLockReadGuard<'_, Found> {
        self.found.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn first_prompt(&self) -> Option<&str> {
        self.first_prompt.get().map(|text| &**text)
    }

    /// Its start.
    pub fn prompt(&self, at: Timestamp) -> Option<Name> {
        self.found().prompts.get(&at).map(|prompt| text::name(prompt))
    }

    /// The first prompt that passes a test, and when it was asked.
    pub fn find_prompt(&self, is_wanted: impl Fn(&str) -> bool) -> Option<(Timestamp, Name)> {
        self.found().prompts.iter().find(|(_, text)| is_wanted(text)).map(|(at, text)| (*at, text.clone()))
    }

    /// So many of the last prompts, the latest first.
    pub fn last_prompts(&self, count: usize) -> Vec<(Timestamp, Name)> {
        self.found().prompts.iter().rev().take(count).map(|(at, prompt)| (*at, text::name(prompt))).collect()
    }

    /// Takes what a linked machine has read from its own logs.
    pub(crate) fn take_remote(&self, told: &RemoteSession) {
        if let Some(prompt) = &told.first_prompt {
            self.first_prompt.get_or_init(|| prompt.clone());
        }
        let prompts = &mut self.found.write().unwrap_or_else(PoisonError::into_inner).prompts;
        for (at, text) in &told.prompts {
            prompts.entry(*at).or_insert_with(|| text.clone());
        }
    }

    /// One of a message's tool calls.
    pub fn call(&self, record: &Record, call: usize) -> Option<ToolCall> {
        let name = record.tools.names().nth(call)?;
        let earlier = record.tools.names().take(call).filter(|other| *other == name).count();
        let found = self.found();
        let calls = record.message.keys().find_map(|key| found.calls.get(&key))?;
        calls.iter().filter(|call| &*call.name == name).nth(earlier).cloned()
    }

    /// What that call worked on.
    pub fn subject(&self, record: &Record, call: usize) -> Option<Name> {
        Some(self.call(record, call)?.subject).filter(|subject| !subject.is_empty())
    }

    /// How far each log has been read for them.
    pub(crate) fn cursors(&self) -> MutexGuard<'_, HashMap<(LogId, Reach), Cursor>> {
        self.cursors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For when all logs have been read, since they come in any order.
    pub(crate) fn choose_first_prompt(&self) {
        if let Some(title) = self.found().prompts.values().find_map(|prompt| title::of(prompt)) {
            self.first_prompt.get_or_init(|| title.into());
        }
    }

    /// An event can come twice, when a log is read again.
    pub(crate) fn take(&self, event: Event, is_of_main_thread: bool) {
        let mut found = self.found.write().unwrap_or_else(PoisonError::into_inner);
        match event.happening {
            Happening::Prompt(text) if is_of_main_thread && !text.is_empty() => {
                found.prompts.entry(event.at).or_insert(text);
            }
            Happening::ToolCall(call @ ToolCall { message: Some(message), .. }) => {
                let calls = found.calls.entry(message).or_default();
                if !calls.contains(&call) {
                    calls.push(call);
                }
            }
            _ => {}
        }
    }
}

/// How much of sessions' words to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Only for a session without a title.
    FirstPrompt = 1,
    Prompts,
    /// The subagents' logs too.
    Everything,
}
