//! Says in under a kilobyte what one machine has received of another's history, so that only the rest is sent.
//!
//! Time is cut into spans that double in length into the past, and a bookmark has a fingerprint of the messages in each.
//! The sender sends the spans whose fingerprints differ from its own. A new message is alone in the last span, and one
//! that comes late or grows takes with it only those about as old as itself. The sender has to remember nothing.

use std::fmt;
use std::ops::Range;

use crate::model::calendar::Timestamp;
use crate::model::limit::KeptCourse;
use crate::model::message::Key;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

/// The spans' lengths run from a second to some years, as powers of two in milliseconds.
const POWERS: Range<u32> = 10..37;
/// One before the first cut, one after each, and the last.
const SPANS: usize = (POWERS.end - POWERS.start) as usize + 2;

/// One for each span, oldest first. That of a span with nothing in it is zero.
type Fingerprints = [u64; SPANS];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bookmark {
    /// Where the last span begins.
    top: Timestamp,
    messages: Fingerprints,
    /// A window of a limit lies where its latest reading does.
    limits: Fingerprints,
}

/// Nothing has been received.
impl Default for Bookmark {
    fn default() -> Self {
        Self { top: Timestamp::MIN, messages: [0; SPANS], limits: [0; SPANS] }
    }
}

/// All that the sender has to send.
#[derive(Clone, Copy)]
pub struct Holdings<'a> {
    pub snapshot: &'a Snapshot,
    pub bundles: &'a [BundleId],
    pub courses: &'a [KeptCourse],
}

/// The spans in which the sender holds something else than was received.
pub struct Missing {
    pub messages: Vec<Range<Timestamp>>,
    pub limits: Vec<Range<Timestamp>>,
}

impl Bookmark {
    /// For one who has received everything.
    pub fn after_all(held: Holdings) -> Self {
        let Holdings { snapshot, bundles, .. } = held;
        // A message that is dated in the future must not make the present's spans long.
        let times = snapshot.by_session(bundles).filter_map(|own| snapshot.last_at(own));
        let latest = times.max().map_or(snapshot.taken_at, |at| at.min(snapshot.taken_at));
        Self::of(held, latest.plus(1))
    }

    /// For one who has received all limits, and the messages before an instant.
    pub fn before(held: Holdings, at: Timestamp) -> Self {
        let mut bookmark = Self::of(held, at);
        bookmark.messages[SPANS - 1] = 0;
        bookmark
    }

    pub fn missing(&self, held: Holdings) -> Missing {
        let present = Self::of(held, self.top);
        let differing = |received: Fingerprints, present: Fingerprints| {
            let spans = spans(self.top).into_iter().enumerate();
            spans.filter(|&(index, _)| received[index] != present[index]).map(|(_, span)| span).collect()
        };
        Missing { messages: differing(self.messages, present.messages), limits: differing(self.limits, present.limits) }
    }

    pub fn is_behind(&self, other: &Self) -> bool {
        self.top < other.top
    }

    fn of(Holdings { snapshot, bundles, courses }: Holdings, top: Timestamp) -> Self {
        let spans = spans(top);
        let span_of = |at: Timestamp| spans.partition_point(|span| span.end <= at).min(SPANS - 1);
        let add = |fingerprint: &mut u64, value: u64| *fingerprint = fingerprint.wrapping_add(value);
        let Self { mut messages, mut limits, .. } = Self::default();
        for own in snapshot.by_session(bundles) {
            let session = snapshot.session_of(own[0]);
            let id = Key::of(&*session.thread.id);
            for bundle in own.iter().map(|&id| snapshot.bundle(id)) {
                let weight = id.and(&*bundle.labels.model.logged_id).0 | 1;
                for span in span_of(bundle.first_at)..=span_of(bundle.last_at) {
                    let mut sum = Sum::default();
                    bundle.add_within(&spans[span], &mut sum);
                    add(&mut messages[span], weight.wrapping_mul(counts_fingerprint(&sum)));
                }
            }
            // Names travel with every message. They count with the first, whose span stays as the session grows.
            let names = [session.title(), session.folder.as_deref()].map(Option::unwrap_or_default);
            if let Some(first_at) = own.iter().map(|&id| snapshot.bundle(id).first_at).min() {
                add(&mut messages[span_of(first_at)], names.into_iter().fold(id, Key::and).0);
            }
        }
        for KeptCourse { agent, course, .. } in courses {
            let latest = course.latest();
            let numbers = [course.readings.len() as u64, latest.used_percent.to_bits(), latest.seen_at.millis() as u64];
            add(&mut limits[span_of(latest.seen_at)], Key::of(&**agent).and_numbers(numbers).0);
        }
        Self { top, messages, limits }
    }
}

/// That of two sums together is the sum of theirs, so it does not matter how messages are cut into bundles.
fn counts_fingerprint(sum: &Sum) -> u64 {
    const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
    let unlogged_microdollars = (sum.unlogged.cost.dollars() * 1e6) as u64;
    let counts = [sum.messages, sum.lines, sum.unlogged.tokens, unlogged_microdollars].into_iter();
    counts.chain(sum.tokens.kinds()).fold(0, |mixed: u64, count| mixed.wrapping_add(count).wrapping_mul(FACTOR))
}

/// Cuts lie on round numbers, so the old ones stay where they are as the top moves on.
fn spans(top: Timestamp) -> Vec<Range<Timestamp>> {
    let cuts = POWERS.rev().map(|power| top.floor(1 << power).plus(-(1 << power)).max(Timestamp::MIN));
    let edges: Vec<Timestamp> = [Timestamp::MIN].into_iter().chain(cuts).chain([top, Timestamp::MAX.next()]).collect();
    edges.array_windows().map(|&[start, end]| start..end).collect()
}

/// It travels on a command line, through shells, so it has only letters, digits and dots.
impl fmt::Display for Bookmark {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:x}", self.top.millis())?;
        self.messages.iter().chain(&self.limits).try_for_each(|fingerprint| write!(out, ".{fingerprint:x}"))
    }
}

impl Bookmark {
    /// One that cannot be read has everything sent again, which does no harm.
    pub fn read(text: &str) -> Self {
        let parse = || {
            let numbers: Vec<u64> =
                text.split('.').map(|hex| u64::from_str_radix(hex, 16).ok()).collect::<Option<_>>()?;
            let (top, fingerprints) = numbers.split_first()?;
            let (&[messages, limits], []) = fingerprints.as_chunks() else { return None };
            Some(Self { top: Timestamp::from_millis(top.cast_signed())?, messages, limits })
        };
        parse().unwrap_or_default()
    }
}
