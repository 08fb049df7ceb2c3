//! Where a reader puts what it finds in a log.
//!
//! A reader says all that it sees, and the sink keeps what it is for: a `Batch` keeps the counts, and a `Timeline` the
//! words. What a sink has no use for costs nothing, since words are passed as closures.

use super::batch::Batch;
use super::calendar::Timestamp;
use super::limit::{Limit, Whose};
use super::message::{Damaged, Key, Message, Tokens};
use super::overlap::Overlap;
pub use super::record::Place;
use super::text;
use super::thread::{Thread, Trust};
use super::timeline::{Happening, Reach, Timeline};

/// One of the calls that a running total covers.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub place: Place<'a>,
    pub at: Timestamp,
    pub tools: Vec<&'a str>,
}

/// All text that enters a sink is cleaned, so nothing downstream has to.
pub trait Sink {
    fn thread(&mut self, id: &str) -> &mut Thread;

    /// Adds a line of a log that only grows.
    fn add_line(&mut self, _place: Place, _line: Message) {}

    /// Adds a record that may be read again, such as a database row.
    fn add_row(&mut self, _place: Place, _row: Message) {}

    /// Adds a counter that an agent updates in place, with all the calls that it covers so far, oldest first.
    ///
    /// Only growth since the counter was last stored is shared out, among the calls that are new since then, so a past
    /// day keeps its numbers. Growth without a new call is dated `updated_at`.
    fn add_running_total(
        &mut self,
        counter: Key,
        total: Tokens,
        calls: &[Call],
        updated_at: Timestamp,
    ) -> Result<(), Damaged>;

    /// Says of a message that was just added how it overlaps with records that have other keys.
    fn set_overlap(&mut self, _message: Key, _overlap: Overlap) {}

    fn add_limit(&mut self, _whose: Whose, _limit: Limit) {}

    /// Notes the time of a prompt. Readers call `add_prompt`, which also gives its words.
    fn add_prompt_time(&mut self, _thread: &str, _at: Timestamp) {}

    /// Takes a client's title for a thread, unless it only repeats a prompt.
    fn offer_title(&mut self, _thread: &str, _trust: Trust, _title: &str, _is_prompt: bool) {}

    /// Notes one more tool that a message called, as a new line says. The message may stem from an earlier reading.
    fn add_tool(&mut self, message: Key, name: &str);

    /// Notes all tools that a message has called so far, from a record that may come again.
    fn set_tools(&mut self, message: Key, names: &[&str]);

    /// For work that serves counting alone, and is too slow to do for nothing, such as reading another file.
    fn counts(&mut self) -> Option<&mut Batch> {
        None
    }

    /// For the code that decides how much of a log to read.
    fn timeline(&mut self) -> Option<&mut Timeline> {
        None
    }

    /// Whether to fetch text that counting can do without, such as the results of tools.
    fn wants_words(&self) -> bool {
        false
    }
}

impl dyn Sink + '_ {
    /// Notes a step of a turn. A tool call is noticed before `add_tool` ties it to its message.
    pub fn notice(&mut self, thread: &str, at: Timestamp, happening: impl FnOnce() -> Happening) {
        if let Some(timeline) = self.timeline().filter(|timeline| timeline.reach != Reach::Prompts) {
            timeline.push(thread, at, happening());
        }
    }

    /// Notes the words of a prompt.
    pub fn notice_prompt(&mut self, thread: &str, at: Timestamp, text: impl FnOnce() -> String) {
        if let Some(timeline) = self.timeline() {
            timeline.push(thread, at, Happening::Prompt(text::prompt(text().trim())));
        }
    }

    /// Notes a prompt. The thread's messages from this time on belong to it.
    pub fn add_prompt(&mut self, thread: &str, at: Timestamp, text: impl FnOnce() -> String) {
        self.add_prompt_time(thread, at);
        self.notice_prompt(thread, at, text);
    }
}
