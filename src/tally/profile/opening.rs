//! The parts of each thread's opening with what carrying them cost, and the single tools and skills within them.

use std::sync::Arc;

use foldhash::HashMap;

use super::walk::Step;
use super::{Profile, Share, added_up, sources};
use crate::model::calendar::Timestamp;
use crate::model::message::{Key, Marks};
use crate::model::money::Usd;
use crate::model::opening::{Opening, Part, Piece, Sharing};
use crate::model::text::Name;
use crate::tally::snapshot::bundle::ThreadId;
use crate::tally::snapshot::{BundleId, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ThreadOpening {
    pub at: Timestamp,
    /// Its session's first bundle.
    pub session: BundleId,
    pub is_main: bool,
    /// What its log shows, if the thread begins there.
    pub logged: Option<(Key, Arc<Opening>)>,
    /// In the context's order.
    pub parts: Vec<CarriedPart>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct CarriedPart {
    pub part: Part,
    pub tokens: u64,
    pub share: Share,
}

impl ThreadOpening {
    /// `None` if no message shows its context.
    pub fn of(snapshot: &Snapshot, thread: ThreadId, steps: &[Step]) -> Option<Self> {
        let first = steps.iter().find(|step| {
            let message = &step.record.message;
            sources::has_detail(message) && !message.has(Marks::COMPACTION) && message.tokens.prompt() > 0
        })?;
        let (message, preface) = (&first.record.message, first.record.preface);
        let logged = snapshot.bundle(first.id.bundle).labels.message_store.opening(preface.opening);
        let context = message.tokens.prompt();
        let sizes = logged.as_ref().map_or_else(|| vec![(Part::Unknown, context)], |own| own.split(preface, context));
        Some(Self {
            at: message.at,
            session: snapshot.session_of(first.id.bundle).bundles.start,
            is_main: thread == ThreadId::MAIN,
            logged: logged.map(|opening| (preface.opening, opening)),
            parts: sizes
                .into_iter()
                .map(|(part, tokens)| CarriedPart { part, tokens, share: Share::default() })
                .collect(),
        })
    }

    pub fn tokens(&self) -> u64 {
        self.parts.iter().map(|part| part.tokens).sum()
    }

    pub fn tokens_of(&self, part: &Part) -> u64 {
        self.parts.iter().find(|own| own.part == *part).map_or(0, |own| own.tokens)
    }

    pub fn cost(&self) -> Usd {
        self.parts.iter().map(|part| part.share.cost).sum()
    }

    pub fn pieces(&self) -> &[Piece] {
        self.logged.as_ref().map_or(&[], |(_, opening)| opening.pieces())
    }

    /// Empty if unknown.
    pub fn client(&self) -> &str {
        self.logged.as_ref().map_or("", |(_, opening)| &opening.client)
    }
}

/// What each tool and skill came to in some openings. What has no name is the rest of its part.
pub(super) fn piece_shares<'a>(
    openings: impl Iterator<Item = &'a ThreadOpening>,
) -> impl Iterator<Item = (&'a Part, Option<&'a Name>, Share)> {
    // Thousands of threads share a few openings, each of which has a hundred pieces.
    let mut alike = HashMap::<(Option<Key>, &Part), (&ThreadOpening, Share)>::default();
    for opening in openings {
        for CarriedPart { part, share, .. } in &opening.parts {
            let key = opening.logged.as_ref().map(|(key, _)| *key);
            alike.entry((key, part)).or_insert((opening, Share::default())).1.add(*share);
        }
    }
    alike.into_iter().flat_map(|((_, part), (opening, share))| {
        let is_weighed = opening.logged.as_ref().is_some_and(|(_, logged)| logged.rest.as_ref() != Some(part));
        let pieces = opening.pieces().iter().filter(|piece| is_weighed && piece.part == *part);
        let mut weights: Vec<_> = pieces.map(|piece| (piece.name.as_ref(), u64::from(piece.bytes))).collect();
        if weights.is_empty() {
            weights.push((None, 1));
        }
        let mut take = sharing(share, weights.iter().map(|(_, bytes)| bytes).sum());
        weights.into_iter().map(move |(name, bytes)| (part, name, take(bytes)))
    })
}

/// Hands out a share by weight.
fn sharing(whole: Share, weight: u64) -> impl FnMut(u64) -> Share {
    let counts = [whole.added_tokens, whole.billed_tokens, whole.cached_tokens, whole.unpriced_tokens];
    let mut counts = counts.map(|count| Sharing::new(count.into(), weight));
    let mut cost = Sharing::new(whole.cost.picos(), weight);
    move |weight| {
        let [added_tokens, billed_tokens, cached_tokens, unpriced_tokens] =
            counts.each_mut().map(|count| count.take(weight) as u64);
        let cost = Usd::from_picos(cost.take(weight));
        Share { added_tokens, billed_tokens, context_tokens: billed_tokens, cached_tokens, unpriced_tokens, cost }
    }
}

impl Profile {
    pub(super) fn openings(&self) -> impl Iterator<Item = &ThreadOpening> {
        self.habits.values().flat_map(|habits| &habits.openings)
    }

    /// Costliest first. They add up to the source `Opening`.
    pub fn opening_parts(&self) -> Vec<(Part, Share)> {
        added_up(self.openings().flat_map(|opening| &opening.parts).map(|own| (own.part.clone(), own.share)))
    }

    /// The tools or skills that add up to a part, costliest first.
    pub fn pieces_of(&self, part: &Part) -> Vec<(Option<Name>, Share)> {
        let pieces = piece_shares(self.openings()).filter(|(own, ..)| *own == part);
        added_up(pieces.map(|(_, name, share)| (name.cloned(), share)))
    }

    /// The mean size of a part in the openings that had it and were paid for.
    pub fn part_tokens(&self, part: &Part) -> u64 {
        let own = self.openings().flat_map(|opening| &opening.parts);
        let own = own.filter(|own| own.part == *part && own.share.billed_tokens > 0);
        let (tokens, count) = own.fold((0, 0), |(tokens, count), own| (tokens + own.tokens, count + 1));
        tokens / u64::max(count, 1)
    }

    /// The size of a tool or skill in the latest opening that had it.
    pub fn piece_tokens(&self, part: &Part, name: Option<&Name>) -> Option<u64> {
        let is_wanted = |piece: &&Piece| piece.part == *part && piece.name.as_ref() == name;
        let sized = self.openings().filter_map(|own| Some((own, own.pieces().iter().find(is_wanted)?.bytes)));
        let (opening, bytes) = sized.max_by_key(|(own, _)| (own.at, own.session))?;
        let all = opening.pieces().iter().filter(|piece| piece.part == *part).map(|piece| u64::from(piece.bytes));
        Some(opening.tokens_of(part) * u64::from(bytes) / all.sum::<u64>())
    }

    /// How often one tool or skill of a part was called, or all of them. `None` where logs do not tell.
    pub fn uses(&self, part: &Part, name: Option<&str>) -> Option<u64> {
        let counts = self.habits.iter().filter_map(|(workplace, habits)| {
            let shows_use = *part != Part::Skills || workplace.shows_skill_use;
            habits.use_of(part, name).filter(|_| shows_use).map(|used| used.count)
        });
        counts.reduce(|one, other| one + other)
    }
}
