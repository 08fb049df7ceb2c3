//! What the same calls would have cost under other settings, with all that the change itself costs.

use super::avoidable::Avoidable;
use super::cache::{self, Before, Call, Miss, MissKind, USUAL_LIFETIME_MS};
use super::opening::ThreadOpening;
use crate::model::calendar::HOUR_MS;
use crate::model::message::{Marks, Message, Tokens};
use crate::model::money::Usd;
use crate::model::opening::Part;
use crate::model::sums::Billable;
use crate::prices::rates::Rates;
use crate::tally::snapshot::bundle::ThreadId;

/// The sizes at which compacting is tried.
const COMPACTION_TOKENS: [u64; 3] = [120_000, 200_000, 300_000];
/// Nobody knows what a compaction would have kept, so it is replayed with little and with much.
const SUMMARIES: [Summary; 2] = [Summary { written: 4_000, kept: 15_000 }, Summary { written: 10_000, kept: 40_000 }];
/// A first context that no log explains can hold a whole conversation. At most so much is taken for its opening.
const LARGEST_UNKNOWN_OPENING_TOKENS: u64 = 50_000;
/// From this size on, a new session is clearly cheaper than going on without a cache.
const LARGE_SESSION_TOKENS: u64 = 50_000;

#[derive(Clone, Copy)]
struct Summary {
    written: u64,
    /// Besides the opening: the summary, and the files that are read again.
    kept: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    LongerCache {
        of_subagents: bool,
    },
    ShorterCache {
        of_subagents: bool,
    },
    CompactAt(u64),
    StandardRate,
    NoColdResume,
    /// Not breaking the cache in this way.
    KeepCache(MissKind),
}

/// In trillionths of a dollar. It is negative where the change costs more than it saves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gain {
    pub low: i128,
    pub high: i128,
    /// Those that the change is about.
    pub calls: u64,
}

impl Gain {
    fn exact(picos: i128, calls: u64) -> Self {
        Self { low: picos, high: picos, calls }
    }

    pub fn add(&mut self, other: Self) {
        *self = Self { low: self.low + other.low, high: self.high + other.high, calls: self.calls + other.calls };
    }
}

/// Follows the threads of one session, one after another.
#[derive(Default)]
pub(super) struct Replays {
    is_subagent: bool,
    opening_tokens: u64,
    /// For each size and summary, how much smaller the thread's context would be now.
    dropped_tokens: [[u64; SUMMARIES.len()]; COMPACTION_TOKENS.len()],
    gains: Vec<(Change, Gain)>,
}

fn picos(rates: &Rates, tokens: Tokens, is_for_an_hour: bool) -> i128 {
    let cache_write_1h = if is_for_an_hour { tokens.cache_write } else { 0 };
    rates.charge(Billable::new(tokens, cache_write_1h, 0)).total().picos() as i128
}

impl Replays {
    pub fn begin_thread(&mut self, thread: ThreadId, opening: Option<&ThreadOpening>) {
        self.is_subagent = thread != ThreadId::MAIN;
        self.dropped_tokens = Default::default();
        self.opening_tokens = opening.map_or(LARGEST_UNKNOWN_OPENING_TOKENS, |opening| {
            opening.tokens() - opening.tokens_of(&Part::Unknown).saturating_sub(LARGEST_UNKNOWN_OPENING_TOKENS)
        });
    }

    pub fn gains(self) -> impl Iterator<Item = (Change, Gain)> {
        self.gains.into_iter()
    }

    fn add(&mut self, change: Change, gain: Gain) {
        match self.gains.iter_mut().find(|(known, _)| *known == change) {
            Some((_, known)) => known.add(gain),
            None if gain == Gain::default() => {}
            None => self.gains.push((change, gain)),
        }
    }

    /// Takes what `avoidable::savings` finds.
    pub fn note_cause(&mut self, cause: Avoidable, miss: Option<Miss>, cost: Usd) {
        let is_large = miss.is_some_and(|miss| miss.tokens >= LARGE_SESSION_TOKENS);
        let change = match cause {
            Avoidable::FastRate => Change::StandardRate,
            Avoidable::CacheMiss(MissKind::Expired) if is_large && !self.is_subagent => Change::NoColdResume,
            Avoidable::CacheMiss(MissKind::Expired | MissKind::Lost) => return,
            Avoidable::CacheMiss(kind) => Change::KeepCache(kind),
            // Compacting sooner is replayed in full.
            Avoidable::LongPromptRate | Avoidable::LargeContext => return,
        };
        self.add(change, Gain::exact(cost.picos() as i128, 1));
    }

    /// Replays a call with a cache of an hour, and with one of five minutes.
    pub fn follow_cache(&mut self, message: &Message, rates: &Rates, before: Option<Before>, miss: Option<Miss>) {
        let surcharge = i128::from(rates.cache_write_1h) - i128::from(rates.tokens.cache_write);
        if surcharge <= 0 {
            return;
        }
        let (tokens, of_subagents) = (message.tokens.wide(), self.is_subagent);
        let for_an_hour = i128::from(message.cache_write_1h);
        let mut longer = Gain::exact(-surcharge * (i128::from(tokens.cache_write) - for_an_hour), 0);
        let mut shorter = Gain::exact(surcharge * for_an_hour, 0);
        let pause = USUAL_LIFETIME_MS + 1..=HOUR_MS;
        if let Some(before) = before.filter(|before| pause.contains(&message.at.millis_since(before.call.message.at))) {
            if let Some(Miss { kind: MissKind::Expired, tokens: missed }) = miss {
                let warm = cache::with_hit(tokens, missed);
                longer.add(Gain::exact(picos(rates, tokens, true) - picos(rates, warm, true), 1));
            } else if before.lifetime_ms == HOUR_MS && tokens.cache_read > 0 {
                let cold = Tokens { cache_read: 0, cache_write: tokens.cache_write + tokens.cache_read, ..tokens };
                shorter.add(Gain::exact(picos(rates, tokens, false) - picos(rates, cold, false), 1));
            }
        }
        self.add(Change::LongerCache { of_subagents }, longer);
        self.add(Change::ShorterCache { of_subagents }, shorter);
    }

    /// Replays a call as if contexts were compacted sooner. Only a chosen call gains, but each moves the replay on.
    pub fn follow_context(&mut self, call: Call, rates: &Rates, before: Option<Before>, is_chosen: bool) {
        let (message, context) = (call.message, call.message.tokens.prompt());
        if context == 0 {
            return;
        }
        if message.has(Marks::COMPACTION) || !before.is_some_and(|before| before.leads_to(message)) {
            self.dropped_tokens = Default::default();
            return;
        }
        for (place, limit) in COMPACTION_TOKENS.into_iter().enumerate() {
            // An opening that large would leave no room to work between compactions.
            if context <= limit && self.dropped_tokens[place] == [0, 0] || self.opening_tokens > limit / 2 {
                continue;
            }
            let [short, long] = std::array::from_fn(|which| {
                let dropped = &mut self.dropped_tokens[place][which];
                compacted(call, rates, limit, self.opening_tokens, SUMMARIES[which], dropped)
            });
            if is_chosen {
                self.add(Change::CompactAt(limit), Gain { low: long, high: short, calls: (context > limit).into() });
            }
        }
    }
}

/// What a call would have saved with a context that is `dropped` tokens smaller. If that still passes the limit, it is
/// first sent to have a summary written, and the call then sends the opening and writes what was kept to the cache.
fn compacted(call: Call, rates: &Rates, limit: u64, opening: u64, summary: Summary, dropped: &mut u64) -> i128 {
    let (message, tokens) = (call.message, call.message.tokens.wide());
    let removable = tokens.prompt().saturating_sub(opening + summary.kept);
    *dropped = removable.min(*dropped);
    let smaller = cache::without_oldest(tokens, *dropped);
    let is_for_an_hour = message.cache_write_1h > 0;
    let cost = |tokens: Tokens| match rates.above_prompt {
        Some(above) if tokens.prompt() <= above => {
            let short = call.model.rates(&Message { tokens: tokens.map(|count| count as u32), ..*message });
            picos(&short, tokens, is_for_an_hour)
        }
        _ => picos(rates, tokens, is_for_an_hour),
    };
    match (smaller.prompt() <= limit, rates.above_prompt) {
        (true, None) => return picos(rates, tokens.above(smaller), is_for_an_hour),
        (true, Some(_)) => return cost(tokens) - cost(smaller),
        (false, _) => {}
    }
    *dropped = removable;
    let afresh = Tokens { input: 0, cache_read: opening, cache_write: summary.kept, output: tokens.output };
    cost(tokens) - cost(Tokens { output: summary.written, ..smaller }) - cost(afresh)
}
