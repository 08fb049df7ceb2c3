//! What is happening now: the rate of spending, and the state of a session's context and cache.

use crate::model::calendar::{CLOCK_SLACK_MS, HOUR_MS, MINUTE_MS, Timestamp};
use crate::model::message::{Marks, Message, Tokens};
use crate::model::money::Usd;
use crate::model::timeline::Remainder;
use crate::prices::Price;
use crate::tally::now::states::Kind;
use crate::tally::profile::cache::uses_cache;
use crate::tally::query::{self, Row};
use crate::tally::snapshot::bundle::ThreadId;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Session, Snapshot, item};

const ACTIVE_MS: i64 = 5 * MINUTE_MS;
const RATE_MS: i64 = 5 * MINUTE_MS;
/// A few messages within seconds say nothing of an hour.
const SHORTEST_RATE_MS: i64 = MINUTE_MS;

pub fn is_active(sum: &Sum, now: Timestamp) -> bool {
    (-CLOCK_SLACK_MS..ACTIVE_MS).contains(&now.millis_since(sum.last_at))
}

/// How fast the sessions that are at work spend. Each is measured over its own last few minutes of work.
#[derive(Default)]
pub struct Rate {
    /// The messages that were measured.
    pub recent: Sum,
    per_hour: Usd,
}

impl Rate {
    pub fn of(snapshot: &Snapshot, bundles: &[BundleId], now: Timestamp) -> Self {
        let mut rate = Self::default();
        for own in snapshot.by_session(bundles) {
            let Some(from) = measured_from(snapshot.session_of(own[0]), now) else { continue };
            let recent = query::sum_within(snapshot, own, &(from..now.plus(CLOCK_SLACK_MS)));
            if recent.messages > 0 {
                rate.per_hour += recent.usd().scaled(HOUR_MS, time_taken_ms(&recent, now));
                rate.recent.add(&recent);
            }
        }
        rate
    }

    /// Most rows are long over, which shows without a look at their bundles.
    pub fn of_row(snapshot: &Snapshot, row: &Row, now: Timestamp) -> Self {
        if row.sum.last_at < now.plus(-RATE_MS) { Self::default() } else { Self::of(snapshot, &row.bundles, now) }
    }

    pub fn per_hour(&self) -> Usd {
        self.per_hour
    }

    pub fn is_spending(&self) -> bool {
        self.recent.usd() > Usd::ZERO || self.recent.unpriced.messages > 0
    }
}

/// `None` once the session's turn is over. Where nothing shows its state, its messages alone decide.
fn measured_from(session: &Session, now: Timestamp) -> Option<Timestamp> {
    let earliest = now.plus(-RATE_MS);
    let Some(evidence) = &session.evidence else { return Some(earliest) };
    evidence.state(now).filter(|state| state.kind.is_spending() || state.kind == Kind::Quiet)?;
    Some(evidence.work_began().map_or(earliest, |began| began.max(earliest)))
}

/// The first message took about as long as those after it. Counting that time keeps a steady rate from wavering.
fn time_taken_ms(recent: &Sum, now: Timestamp) -> i64 {
    let between_ms = recent.last_at.millis_since(recent.first_at);
    let usual_gap_ms = between_ms / (recent.messages as i64 - 1).max(1);
    (between_ms + usual_gap_ms).max(now.millis_since(recent.first_at)).max(SHORTEST_RATE_MS)
}

pub struct Context {
    /// What the next message will send at the least.
    pub tokens: u64,
    pub cache: Option<Cache>,
}

pub enum Cache {
    Warm {
        for_ms: i64,
    },
    /// With the price of sending the context again, if it has one.
    Cold {
        next_message: Option<Usd>,
    },
}

/// The context of a session's main thread after its last message or, while it runs, a compaction since.
pub fn context(snapshot: &Snapshot, session: &Session, now: Timestamp) -> Option<Context> {
    let last = item::last_before(snapshot, snapshot.bundles_of(session, ThreadId::MAIN), Timestamp::MAX)?;
    let compaction = session.evidence.as_ref().and_then(|evidence| evidence.main.as_ref()?.compaction);
    if let Some((_, remainder)) = compaction.filter(|&(at, _)| at >= last.message.at) {
        let tokens = match remainder {
            Remainder::Context(tokens) => tokens,
            Remainder::Conversation(tokens) => tokens.saturating_add(opening_tokens(snapshot, session)?),
            Remainder::Unknown => return None,
        };
        return Some(Context { tokens, cache: None });
    }
    if !last.message.is_one_call() || last.message.has(Marks::COMPACTION) {
        return None;
    }
    let (tokens, lifetime_ms) = (last.message.tokens.total(), last.cache_lifetime_ms());
    let cache = uses_cache(&last.message).then(|| match lifetime_ms - now.millis_since(last.message.at).max(0) {
        for_ms @ 1.. => Cache::Warm { for_ms },
        _ => {
            let next = Message::new(last.message.key, now, Tokens { cache_write: tokens, ..Tokens::default() }).ok();
            let next_message = next.and_then(|next| {
                let cache_write_1h = if lifetime_ms == HOUR_MS { next.tokens.cache_write } else { 0 };
                let next = Message { cache_write_1h, marks: last.message.marks, ..next };
                let Price::Listed(rates) = last.bundle.labels.model.price(&next) else { return None };
                Some(rates.cost(&next).total())
            });
            Cache::Cold { next_message }
        }
    });
    Some(Context { tokens, cache })
}

/// About the size of the system prompt and the tools: the least that the first message of any bundle sent. The session's
/// very first can be larger, if it was forked from a long conversation.
fn opening_tokens(snapshot: &Snapshot, session: &Session) -> Option<u64> {
    let firsts = snapshot.bundles_of(session, ThreadId::MAIN).filter_map(|id| snapshot.bundle(id).records().first());
    firsts.map(|record| record.message.tokens.prompt()).min()
}
