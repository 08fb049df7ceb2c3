//! One model call, its keys and counts, and how two records of the same call become one.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::calendar::Timestamp;

/// A hash of the ids that identify a message. History stores keys, so the hash must never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(#[serde(with = "postcard::fixint::le")] pub u64);

impl Key {
    pub const NONE: Self = Self(0);

    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self::NONE.and(text)
    }

    pub fn and(self, text: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(text.as_ref(), self.0))
    }

    pub fn and_numbers(self, numbers: impl IntoIterator<Item = u64>) -> Self {
        numbers.into_iter().fold(self, |key, number| key.and(number.to_le_bytes()))
    }
}

/// Counts by kind. `input` is uncached, and `output` includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tokens<N = u64> {
    pub input: N,
    pub output: N,
    pub cache_read: N,
    pub cache_write: N,
}

impl<N: Copy> Tokens<N> {
    pub fn kinds(self) -> [N; 4] {
        [self.input, self.output, self.cache_read, self.cache_write]
    }

    pub fn zip<M: Copy, R>(self, other: Tokens<M>, combine: impl Fn(N, M) -> R) -> Tokens<R> {
        Tokens {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
        }
    }

    pub fn map<R>(self, convert: impl Fn(N) -> R) -> Tokens<R> {
        self.zip(self, |count, _| convert(count))
    }
}

impl<N: Copy + Into<u64>> Tokens<N> {
    pub fn wide(self) -> Tokens {
        self.map(Into::into)
    }

    pub fn prompt(self) -> u64 {
        self.input.into().saturating_add(self.cache_read.into()).saturating_add(self.cache_write.into())
    }

    pub fn total(self) -> u64 {
        self.prompt().saturating_add(self.output.into())
    }
}

impl Tokens {
    pub fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    /// How far each count exceeds that of `other`, or zero.
    pub fn above(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    /// From the counts of an API whose input includes both cache counts.
    pub fn from_whole_prompt(prompt: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        Self { input: prompt.saturating_sub(cache_read).saturating_sub(cache_write), output, cache_read, cache_write }
    }
}

bitflags! {
    /// History and exports store these bits and names.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(transparent)]
    pub struct Marks: u32 {
        const FAST = 1;
        const ULTRAFAST = 1 << 1;
        const FLEX = 1 << 2;
        const BATCH = 1 << 3;
        const US_ONLY = 1 << 4;
        /// The log itself proves that the route is free.
        const FREE = 1 << 5;
        /// The call that wrote a summary of the conversation.
        const COMPACTION = 1 << 6;
        /// The first call on such a summary.
        const AFTER_COMPACTION = 1 << 7;
        /// The first key names one request: two different ones are never joined by the second key.
        const OWN_REQUEST = 1 << 8;
        /// The second key joins only threads that were forked from the same ancestor.
        const FAMILY_KEY = 1 << 9;
        /// A finer record may take its place. See `Record::overlap` and `Thread::listed_from`.
        const STAND_IN = 1 << 10;
        /// A total of several calls, whose own records may take its place in the same way.
        const SUBTOTAL = 1 << 11;
        /// No final count was logged, so the output is a lower bound.
        const UNFINISHED = 1 << 12;
        /// The prompt counts give way to those of a record without this mark.
        const ESTIMATED_PROMPT = 1 << 13;
        const APPROXIMATE_TIME = 1 << 14;
        /// The model's name gives way to that of a record without this mark.
        const INFERRED_MODEL = 1 << 15;
        /// Copied from another session's log.
        const COPY = 1 << 16;
        /// Only the output is known. It counts only where no total and no list of its thread's calls covers it.
        const OUTPUT_ONLY = 1 << 17;
        /// An even share of a running total. Only the sum of the shares is exact.
        const ESTIMATED_SHARE = 1 << 18;
        /// Served by a regional endpoint, such as Bedrock's `us.` profiles, although the model's id does not say so.
        const REGIONAL = 1 << 19;
        /// The provider said that the cache missed because the system prompt changed.
        const SYSTEM_CHANGED = 1 << 20;
        /// The same for the tools' definitions.
        const TOOLS_CHANGED = 1 << 21;
        /// The same for earlier messages.
        const MESSAGES_CHANGED = 1 << 22;
        /// The same for the model.
        const MODEL_CHANGED = 1 << 23;
        /// The provider no longer had the previous message in its cache.
        const CACHE_NOT_FOUND = 1 << 24;
        /// Nothing says which tools it called: its log does not, or it was stored before tools were kept.
        const TOOLS_UNKNOWN = 1 << 25;
        /// Its log does not tell parallel subagents apart, so the message before it may be another's.
        const INTERLEAVED = 1 << 26;
        /// A total of calls that nobody counted, so it says nothing of the size of any prompt.
        const UNKNOWN_CALLS = 1 << 27;
        /// The agent ran inside another program, which may have logged the call too.
        const EMBEDDED = 1 << 28;
        /// Another agent made the call. It counts here only if that agent's logs lack it.
        const RELAYED = 1 << 29;
        /// Its log counts cached tokens as input, so its cost is probably far too high.
        const CACHE_IN_INPUT = 1 << 30;
    }
}

impl Marks {
    /// The services that charge more for speed.
    pub const HASTE: Self = Self::FAST.union(Self::ULTRAFAST);

    pub const SERVICES: Self = Self::HASTE.union(Self::FLEX).union(Self::BATCH);

    /// Every mark that can change a price, or how sure it is.
    pub const PRICED: Self =
        Self::SERVICES.union(Self::US_ONLY).union(Self::REGIONAL).union(Self::FREE).union(Self::CACHE_IN_INPUT);

    /// Records that a finer log may supersede.
    pub const COARSE: Self = Self::STAND_IN.union(Self::SUBTOTAL).union(Self::OUTPUT_ONLY);

    /// Marks that a single better record lifts.
    const DOUBTS: Self = Self::UNFINISHED
        .union(Self::ESTIMATED_PROMPT)
        .union(Self::APPROXIMATE_TIME)
        .union(Self::INFERRED_MODEL)
        .union(Self::TOOLS_UNKNOWN)
        .union(Self::COPY);

    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::empty() }
    }

    fn merge(self, other: Self) -> Self {
        ((self | other) - Self::DOUBTS) | (self & other)
    }
}

/// A record that cannot be counted. It loses nothing but itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Identifies the message within its log, and joins it to copies in other logs.
    pub key: Key,
    /// A second way to join copies, or `Key::NONE`.
    pub alias: Key,
    pub at: Timestamp,
    pub marks: Marks,
    pub tokens: Tokens<u32>,
    /// The part of `tokens.cache_write` that lasts an hour.
    pub cache_write_1h: u32,
    pub web_searches: u32,
    /// One, except in a subtotal.
    pub calls: u32,
    pub lines: u32,
    pub first_line: Tokens<u32>,
    pub every_line: Tokens,
    /// When the prompt that it follows from was given. A reader sets it only where that is not the thread's latest.
    pub prompt_at: Option<Timestamp>,
}

impl Message {
    /// The message that one line describes. No real call nears 2³² tokens, so such a count is damage.
    pub fn new(key: Key, at: Timestamp, tokens: Tokens) -> Result<Self, Damaged> {
        if tokens.kinds().iter().any(|&count| count > u32::MAX.into()) {
            return Err(Damaged);
        }
        let narrow = tokens.map(|count| count as u32);
        Ok(Self {
            key,
            alias: Key::NONE,
            at,
            marks: Marks::empty(),
            tokens: narrow,
            cache_write_1h: 0,
            web_searches: 0,
            calls: 1,
            lines: 1,
            first_line: narrow,
            every_line: tokens,
            prompt_at: None,
        })
    }

    pub fn has(&self, mark: Marks) -> bool {
        self.marks.intersects(mark)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> + use<> {
        let alias = (self.alias != Key::NONE && self.alias != self.key).then_some(self.alias);
        [Some(self.key), alias].into_iter().flatten()
    }

    /// Whether its counts are those of a single call, and so say how large its context was.
    pub fn is_one_call(&self) -> bool {
        self.calls == 1 && !self.has(Marks::SUBTOTAL | Marks::ESTIMATED_SHARE | Marks::UNKNOWN_CALLS)
    }

    /// For a subtotal, the mean. Zero where the number of calls is unknown, so that no rate for long prompts applies.
    pub fn prompt_per_call(&self) -> u64 {
        match self.calls {
            // Such as a running total that grew without a new call.
            0 => 0,
            _ if self.has(Marks::UNKNOWN_CALLS) => 0,
            1 => self.tokens.prompt(),
            calls => self.tokens.prompt() / u64::from(calls),
        }
    }

    /// The output that a reader of first lines misses.
    pub fn undercount(&self) -> u32 {
        self.tokens.output.saturating_sub(self.first_line.output)
    }

    /// Among records of one message, the lowest is the best witness of its model and session.
    pub fn doubt(&self) -> impl Ord + use<> {
        (self.has(Marks::INFERRED_MODEL), self.has(Marks::COPY), self.has(Marks::APPROXIMATE_TIME), self.at)
    }

    /// Changes the counts of a share or a sum, each of which is one line.
    pub fn set_counts(&mut self, tokens: Tokens<u32>) {
        (self.tokens, self.first_line, self.every_line) = (tokens, tokens, tokens.wide());
    }

    /// Takes in lines that come later in the same log.
    pub fn extend(&mut self, later: &Self) {
        let earlier = *self;
        self.merge(later);
        self.first_line = earlier.first_line;
        self.lines = earlier.lines.saturating_add(later.lines);
        self.every_line = earlier.every_line.plus(later.every_line);
        if earlier.alias != Key::NONE {
            self.alias = earlier.alias;
        }
    }

    /// Takes in another sighting of the same lines. Repeating it changes nothing.
    pub fn merge(&mut self, other: &Self) {
        let opening = |message: &Self| (message.doubt(), message.first_line.output, message.first_line);
        if opening(other) < opening(self) {
            self.first_line = other.first_line;
        }
        let dated = |message: &Self| (message.has(Marks::APPROXIMATE_TIME), message.at);
        if dated(other) < dated(self) {
            self.at = other.at;
        }
        // An alias can be made of the counts, and copies have those of the finished message.
        let is_further_along = other.alias != Key::NONE && other.tokens.output > self.tokens.output;
        if self.alias == Key::NONE || is_further_along {
            self.alias = other.alias;
        }
        self.merge_tokens(other);
        self.marks = self.marks.merge(other.marks);
        // One reading may have come before its log had the prompt. A prompt after the message is a copy's own.
        let prompts = [self.prompt_at, other.prompt_at].into_iter().flatten();
        self.prompt_at = prompts.clone().filter(|&asked| asked <= self.at).max().or(prompts.min());
        self.web_searches = self.web_searches.max(other.web_searches);
        self.calls = self.calls.max(other.calls);
        self.lines = self.lines.max(other.lines);
        self.every_line = self.every_line.zip(other.every_line, u64::max);
        // A row that was updated in place is still one line.
        if self.lines <= 1 {
            self.first_line = self.tokens;
        }
    }

    /// Counts only grow while a reply streams, so the largest is final. An estimate alone can be too high.
    fn merge_tokens(&mut self, other: &Self) {
        let output = self.tokens.output.max(other.tokens.output);
        match (self.has(Marks::ESTIMATED_PROMPT), other.has(Marks::ESTIMATED_PROMPT)) {
            (true, false) => {
                self.tokens = other.tokens;
                self.cache_write_1h = other.cache_write_1h;
            }
            (false, true) => {}
            _ => {
                self.tokens = self.tokens.zip(other.tokens, u32::max);
                self.cache_write_1h = self.cache_write_1h.max(other.cache_write_1h);
            }
        }
        self.tokens.output = output;
    }
}
