//! The rule that splits each message's cost by what filled its context. docs/profile.md explains it.

use std::fmt;

use super::Share;
use super::layers::{Layers, Spent, Stretch};
use super::walk::Step;
use crate::model::message::{Marks, Message};
use crate::model::money::Usd;
use crate::model::opening::server_of;
use crate::model::sums::Billable;
use crate::model::text::Name;
use crate::prices::Price;
use crate::prices::rates::{Rates, charge};
use crate::tally::snapshot::item::ItemId;

/// What a stretch of context came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source<S = Name> {
    /// The system prompt, tool definitions, memory files and the first prompt.
    Opening,
    Compaction,
    Prompts,
    Replies,
    Tool(S),
    /// All tools of one MCP server.
    Server(S),
    Output,
    Unknown,
}

impl<S> Source<S> {
    fn map<'a, T>(&'a self, convert: impl FnOnce(&'a S) -> T) -> Source<T> {
        match self {
            Self::Opening => Source::Opening,
            Self::Compaction => Source::Compaction,
            Self::Prompts => Source::Prompts,
            Self::Replies => Source::Replies,
            Self::Tool(name) => Source::Tool(convert(name)),
            Self::Server(name) => Source::Server(convert(name)),
            Self::Output => Source::Output,
            Self::Unknown => Source::Unknown,
        }
    }
}

impl Source<&str> {
    /// The server in place of an MCP tool, which is logged as `mcp__<server>__<tool>`.
    pub fn folded(self) -> Self {
        let Self::Tool(name) = self else { return self };
        server_of(name).map_or(self, Self::Server)
    }

    pub fn owned(self) -> Source {
        self.map(|&name| name.into())
    }
}

impl Source {
    pub fn borrowed(&self) -> Source<&str> {
        self.map(|name| &**name)
    }
}

/// The `key` of reports.
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Opening => out.write_str("opening"),
            Self::Compaction => out.write_str("compaction"),
            Self::Prompts => out.write_str("prompts"),
            Self::Replies => out.write_str("replies"),
            Self::Tool(name) => write!(out, "tool:{name}"),
            Self::Server(name) => write!(out, "mcp:{name}"),
            Self::Output => out.write_str("output"),
            Self::Unknown => out.write_str("unknown"),
        }
    }
}

/// One thing that entered a context, or one message's output, with what it cost the chosen messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addition {
    /// The message that wrote it or called for it, or else the first that sent it.
    pub message: ItemId,
    /// For a tool's result, which of that message's calls it answers. For the opening, which of its parts it is.
    pub call: u32,
    pub tokens: u64,
    /// How many messages paid for it.
    pub messages: u64,
    pub share: Share,
}

#[derive(Clone, Copy)]
struct Label<'a> {
    source: Source<&'a str>,
    message: ItemId,
    call: u32,
    /// Whether it entered the context with a chosen message.
    is_new: bool,
}

/// Follows one thread's context, and hands each addition to a function once its cost is complete.
pub struct ContextTracker<'a, F> {
    layers: Layers<Label<'a>>,
    /// The last message whose context is known.
    previous: Option<Step<'a>>,
    has_compacted: bool,
    /// The sizes of the parts that the first context is made of, if it is split.
    opening_parts: Vec<u64>,
    take: F,
}

impl<'a, F: FnMut(Source<&'a str>, Addition)> ContextTracker<'a, F> {
    pub fn new(take: F) -> Self {
        Self::with_opening(Vec::new(), take)
    }

    pub fn with_opening(opening_parts: Vec<u64>, take: F) -> Self {
        Self { layers: Layers::default(), previous: None, has_compacted: false, opening_parts, take }
    }

    /// The present context, from its start.
    pub fn context(&self) -> impl Iterator<Item = (Source<&'a str>, u64)> {
        self.layers.iter().map(|(label, tokens)| (label.source, tokens))
    }

    /// `rates` are zero for a message without a price, so that its tokens are still split.
    pub fn follow(&mut self, step: Step<'a>, rates: &Rates) {
        let message = &step.record.message;
        let is_priced = *rates != Rates::default() || step.model.price(message) != Price::Unpriced;
        let once = |billed_tokens, cost| Share {
            billed_tokens,
            cost,
            unpriced_tokens: if is_priced { 0 } else { billed_tokens },
            ..Share::default()
        };
        if message.has(Marks::COMPACTION) || !has_detail(message) {
            self.has_compacted |= message.has(Marks::COMPACTION);
            let source = if message.has(Marks::COMPACTION) { Source::Compaction } else { Source::Unknown };
            let share = Share {
                context_tokens: message.tokens.prompt(),
                cached_tokens: message.tokens.cache_read.into(),
                ..once(message.tokens.total(), rates.cost(message).total())
            };
            return self.charge_once(step, source, share);
        }
        // A record of output alone says nothing of the context.
        if message.tokens.prompt() > 0 {
            self.resize(step);
            self.previous = Some(step);
            if step.is_chosen {
                self.layers.charge(&stretches(message, rates), is_priced);
            }
        }
        let output = message.tokens.output.into();
        let cost = charge(output, rates.tokens.output) + charge(message.web_searches.into(), rates.search);
        self.charge_once(step, Source::Output, once(output, cost));
    }

    pub fn finish(mut self) {
        self.shrink_to(0);
    }

    fn resize(&mut self, step: Step<'a>) {
        let context = step.record.message.tokens.prompt();
        let label = |source, by: Step, call| Label { source, message: by.id, call, is_new: step.is_chosen };
        let is_after_compaction =
            std::mem::take(&mut self.has_compacted) || step.record.message.has(Marks::AFTER_COMPACTION);
        let Some(previous) = self.previous else {
            for (&tokens, part) in self.opening_parts.iter().zip(0..) {
                self.layers.push(label(Source::Opening, step, part), tokens);
            }
            return self.layers.push(label(Source::Opening, step, 0), context - self.layers.tokens());
        };
        if is_after_compaction {
            let opening = self.context().take_while(|(source, _)| *source == Source::Opening);
            let opening: u64 = opening.map(|(_, tokens)| tokens).sum();
            self.shrink_to(opening.min(context));
            return self.layers.push(label(Source::Compaction, step, 0), context - self.layers.tokens());
        }
        self.shrink_to(context);
        let growth = context - self.layers.tokens();
        let reply = growth.min(previous.record.message.tokens.output.into());
        self.layers.push(label(Source::Replies, previous, 0), reply);

        let (rest, tools) = (growth - reply, &previous.record.tools);
        // What the client put beside the tools' results is none of theirs.
        let prompts = if tools.is_empty() { rest } else { rest.min(step.record.preface.injected_tokens.into()) };
        let (rest, count) = (rest - prompts, tools.count() as u64);
        for (name, call) in tools.names().zip(0..) {
            let share = rest / count + u64::from(u64::from(call) < rest % count);
            self.layers.push(label(Source::Tool(name), previous, call), share);
        }
        self.layers.push(label(Source::Prompts, step, 0), prompts);
    }

    fn shrink_to(&mut self, tokens: u64) {
        self.layers.shrink_to(tokens, |spent| {
            let Spent { label, tokens, messages, billed_tokens, cached_tokens, unpriced_tokens, cost } = spent;
            let Label { source, message, call, is_new } = label;
            let added_tokens = if is_new { tokens } else { 0 };
            let share = Share {
                added_tokens,
                billed_tokens,
                context_tokens: billed_tokens,
                cached_tokens,
                unpriced_tokens,
                cost,
            };
            if messages > 0 {
                (self.take)(source, Addition { message, call, tokens, messages, share });
            }
        });
    }

    /// For what no later message pays for again.
    fn charge_once(&mut self, step: Step, source: Source<&'a str>, share: Share) {
        if step.is_chosen && (share.billed_tokens > 0 || share.cost > Usd::ZERO) {
            (self.take)(
                source,
                Addition { message: step.id, call: 0, tokens: share.billed_tokens, messages: 1, share },
            );
        }
    }
}

/// Whether the rule can say what a message's context was made of.
pub fn has_detail(message: &Message) -> bool {
    message.is_one_call() && !message.has(Marks::TOOLS_UNKNOWN)
}

/// A cache holds the start of a context, and what is to last an hour must come before what is not.
fn stretches(message: &Message, rates: &Rates) -> [Stretch; 4] {
    let Billable { tokens, cache_write_1h, .. } = Billable::of(message.tokens.wide(), message);
    [
        Stretch { tokens: tokens.cache_read, rate: rates.tokens.cache_read, is_cached: true },
        Stretch { tokens: cache_write_1h, rate: rates.cache_write_1h, is_cached: false },
        Stretch { tokens: tokens.cache_write, rate: rates.tokens.cache_write, is_cached: false },
        Stretch { tokens: tokens.input, rate: rates.tokens.input, is_cached: false },
    ]
}
