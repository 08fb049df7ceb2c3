//! Decides, for the records of one message, in which log it counts and as what.

use std::collections::hash_map::Entry;

use anyhow::Result;
use foldhash::HashMap;

use super::Ledger;
use super::homes::Source;
use super::join::{self, Candidate};
use super::pages::{Address, Located};
use super::relays;
use super::threads::{ThreadName, Threads};
use crate::history::{Page, Verdict};
use crate::model::calendar::Timestamp;
use crate::model::log::Log;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::record::Record;
use crate::model::text::Name;

/// An agent writes a call's coarse record this long before its fine one at the most.
const LISTING_DELAY_MS: i64 = 500;

/// What a verdict needs to know of a record's thread.
#[derive(Default)]
struct Setting {
    started: Option<Timestamp>,
    is_subagent: bool,
    family: Name,
    /// Of its session.
    listed_from: Option<Timestamp>,
    totalled_until: Option<Timestamp>,
}

/// A record with everything around it.
#[derive(Clone, Copy)]
struct Witness<'a> {
    address: Address,
    record: &'a Record,
    page: &'a Page,
    log: Option<&'a Log>,
    source: Source<'a>,
    setting: &'a Setting,
}

impl Ledger<'_> {
    /// `addresses` must hold all records of each of their messages.
    pub(super) fn judge(&mut self, addresses: &[Address]) -> Result<()> {
        let verdicts = self.with_messages(addresses, |messages, rejected| {
            let repeats = relays::repeats(&messages.iter().map(|copies| &copies[0].record.message).collect::<Vec<_>>());
            let void = rejected.iter().chain(repeats.iter().flat_map(|&index| &messages[index]));
            let others = messages.iter().enumerate().filter(|(index, _)| !repeats.contains(index));
            let void = void.map(|one| (one.address, Some(uncounted(false))));
            void.chain(others.flat_map(|(_, copies)| decide(copies))).collect::<Vec<_>>()
        })?;
        verdicts.into_iter().try_for_each(|(address, verdict)| self.pages.set_verdict(address, verdict))
    }

    /// Those of the addresses that are records of a message of which one record is chosen.
    pub(super) fn with_copies(
        &mut self,
        addresses: &[Address],
        is_chosen: impl Fn(&Page, &Record) -> bool,
    ) -> Result<Vec<Address>> {
        self.with_messages(addresses, |messages, _| {
            let chosen = messages.iter().filter(|copies| copies.iter().any(|copy| is_chosen(copy.page, copy.record)));
            chosen.flatten().map(|copy| copy.address).collect()
        })
    }

    /// Shows `look` the records of each message, and the records that are of none.
    fn with_messages<T>(
        &mut self,
        addresses: &[Address],
        look: impl FnOnce(&[Vec<Witness>], &[Witness]) -> T,
    ) -> Result<T> {
        let records = self.pages.locate(addresses)?;
        let mut settings = HashMap::default();
        for record in &records {
            if let Entry::Vacant(new) = self.logs.entry(record.page.log) {
                new.insert(self.store.log(record.page.log)?);
            }
            if let Entry::Vacant(new) = settings.entry(record.thread()) {
                let setting = Setting::of(new.key(), &mut self.threads)?;
                new.insert(setting);
            }
        }
        let witnesses = records.iter().map(|one| {
            let Located { address, page, record } = *one;
            let log = self.logs[&page.log].as_ref();
            let source = self.homes.source(page.machine.as_ref(), log.map(|log| &*log.name));
            Witness { address, record, page, log, source, setting: &settings[&one.thread()] }
        });
        let (rejected, witnesses): (Vec<Witness>, Vec<Witness>) = witnesses
            .partition(|one| self.rules.rejects_of(&one.page.agent)(one.record.origin.place(), &one.record.message));
        let candidates = witnesses.iter().map(|one| Candidate {
            record: one.record,
            agent: &one.page.agent,
            family: &one.setting.family,
        });
        let copies = |indexes: Vec<usize>| indexes.into_iter().map(|index| witnesses[index]).collect();
        let messages: Vec<Vec<Witness>> =
            join::messages(&candidates.collect::<Vec<_>>()).into_iter().map(copies).collect();
        for copies in messages.iter().filter(|_| !self.homes.is_empty()) {
            self.evidence.add(&copies.iter().map(|copy| copy.source).collect::<Vec<_>>());
        }
        Ok(look(&messages, &rejected))
    }
}

impl Setting {
    fn of(name: &ThreadName, threads: &mut Threads) -> Result<Self> {
        let session = threads.session(name)?;
        let (own, session) = (&threads.load(name)?.thread, &threads.load(&session)?.thread);
        Ok(Self {
            started: own.started,
            is_subagent: own.parent.is_some(),
            family: threads.family(name)?.id,
            listed_from: session.listed_from,
            totalled_until: session.totalled_until,
        })
    }
}

fn uncounted(is_close: bool) -> Verdict {
    Verdict { counts_as: None, is_close }
}

/// The verdict on each record of one message.
fn decide(copies: &[Witness]) -> Vec<(Address, Option<Verdict>)> {
    if let [only] = copies {
        return vec![(only.address, is_superseded(only.record, only.setting).then(|| uncounted(false)))];
    }
    let rank = Rank::of(copies);
    // An outranked record still tells whose message it is, unless the newer rule has read the same thread.
    let witnesses: Vec<Witness> = copies.iter().copied().filter(|copy| !rank.replaces(copy.record)).collect();
    let is_imported = witnesses.iter().any(|witness| matches!(witness.source, Source::Import { .. }));
    let claim = |witness| claim(witness, is_imported);
    let Some(best) = witnesses.iter().map(claim).min() else { return Vec::new() };
    let rivals: Vec<&Witness> = witnesses.iter().filter(|witness| claim(witness) == best).collect();
    let Some(original) = rivals.iter().min_by_key(|rival| ending(rival)) else { return Vec::new() };
    let is_close = rivals.iter().any(|rival| {
        rival.page.log != original.page.log && rival.record.origin.thread != original.record.origin.thread
    });

    let mut merged = merge(original.record, &witnesses, &rank);
    if !merged.is_share() {
        let first_lines = rivals.iter().map(|rival| rival.record.message.first_line);
        merged.message.first_line = first_lines.min_by_key(|first| (first.output, *first)).unwrap_or_default();
        (merged.message.lines, merged.message.every_line) = lines_of(&witnesses);
    }
    let mut counts_as = Some(Box::new(merged)).filter(|merged| !is_superseded(merged, original.setting));
    let verdict = |copy: &Witness| match counts_as.take_if(|_| copy.address == original.address) {
        Some(merged) if *merged == *copy.record && !is_close => None,
        counts_as => Some(Verdict { counts_as, is_close }),
    };
    copies.iter().map(|copy| copy.address).zip(copies.iter().map(verdict)).collect()
}

/// The lowest is the original. A thread that started after a message can only have copied it.
fn claim<'a>(witness: &Witness<'a>, is_imported: bool) -> impl Ord + use<'a> {
    let message = &witness.record.message;
    let start = witness.setting.started.map_or(message.at, |start| start.max(message.at));
    // An export does not say when its threads started, so a log has the better claim, unless it may be the exporter's.
    let gives_way = match witness.source {
        Source::OwnHome => None,
        Source::OtherHome { .. } if !is_imported => None,
        source => Some(source.rank()),
    };
    (message.doubt(), gives_way, start, witness.setting.is_subagent, witness.source.rank())
}

/// With nothing else to go by, the copy is in the log that went on for longer.
fn ending<'a>(witness: &Witness<'a>) -> impl Ord + use<'a> {
    let Witness { log, record, .. } = *witness;
    (log.and_then(|log| log.last_at), &record.origin.thread, log.map(|log| &log.name), record.message.key)
}

/// Which records of a message the newest version of its agent's rule has overtaken.
struct Rank<'a> {
    newest: Vec<&'a Record>,
    newest_lines: u64,
}

impl<'a> Rank<'a> {
    fn of(copies: &[Witness<'a>]) -> Self {
        let version = copies.iter().map(|copy| copy.record.reader_version).max();
        let newest: Vec<&Record> =
            copies.iter().map(|copy| copy.record).filter(|record| Some(record.reader_version) == version).collect();
        Self { newest_lines: newest.iter().map(|record| u64::from(record.message.lines)).sum(), newest }
    }

    /// Only if the newer rule saw as many lines. Otherwise the older record may hold the final count.
    fn outranks(&self, record: &Record) -> bool {
        record.reader_version < self.newest[0].reader_version && u64::from(record.message.lines) <= self.newest_lines
    }

    fn replaces(&self, record: &Record) -> bool {
        self.outranks(record) && self.newest.iter().any(|newer| newer.origin.thread == record.origin.thread)
    }
}

fn merge(original: &Record, witnesses: &[Witness], rank: &Rank) -> Record {
    let mut merged = original.clone();
    // Another history may have shared the same total out differently. See `shares.rs`.
    if merged.is_share() {
        let shares = witnesses.iter().map(|witness| witness.record.message.tokens);
        merged.message.set_counts(shares.fold(Tokens::default(), |most, share| most.zip(share, u32::max)));
        return merged;
    }
    if rank.outranks(original) {
        let Message { tokens, cache_write_1h, web_searches, calls, .. } = rank.newest[0].message;
        merged.message = Message { tokens, cache_write_1h, web_searches, calls, ..merged.message };
    }
    for witness in witnesses.iter().filter(|witness| !rank.outranks(witness.record)) {
        merged.message.merge(&witness.record.message);
        merged.tools.merge(&witness.record.tools);
        merged.preface.merge(witness.record.preface);
        merged.overlap = merged.overlap.or_else(|| witness.record.overlap.clone());
    }
    // A fork stamps its copies with its own settings.
    merged.message.marks = (merged.message.marks - Marks::SERVICES) | (original.message.marks & Marks::SERVICES);
    merged
}

/// Whether a finer log, or a total, is taken to cover the same call. That is for records which do not say how they
/// overlap with others. See `overlaps.rs` for the rest.
fn is_superseded(Record { message, overlap, .. }: &Record, setting: &Setting) -> bool {
    let delay_ms = if message.has(Marks::SUBTOTAL) { 0 } else { LISTING_DELAY_MS };
    let is_listed = setting.listed_from.is_some_and(|from| message.at.plus(delay_ms) >= from);
    let is_totalled = setting.totalled_until.is_some_and(|until| message.at <= until);
    overlap.is_none() && (message.has(Marks::COARSE) && is_listed || message.has(Marks::OUTPUT_ONLY) && is_totalled)
}

/// What adding up every line gives. Copies add up. A moved log, lines that their file has lost, and what another
/// machine counted do not.
fn lines_of(copies: &[Witness]) -> (u32, Tokens) {
    type Lines = (u32, Tokens);
    let add = |one: Lines, other: Lines| (one.0.saturating_add(other.0), one.1.plus(other.1));
    let most = |one: Lines, other: Lines| (one.0.max(other.0), one.1.zip(other.1, u64::max));
    let lines = |copy: &Witness| (copy.record.message.lines, copy.record.message.every_line);
    let line_set = |copy: &Witness| copy.log.map_or(Key::NONE, |log| log.line_set);

    let mut local: Vec<Witness> =
        copies.iter().copied().filter(|copy| copy.page.machine.is_none() && !copy.record.has_lost_lines).collect();
    local.sort_by_key(|copy| (line_set(copy), copy.page.log));
    let of_log = |records: &[Witness]| records.iter().map(lines).fold(Lines::default(), add);
    let of_set = |logs: &[Witness]| {
        logs.chunk_by(|one, next| one.page.log == next.page.log).map(of_log).fold(Lines::default(), most)
    };
    let here = local.chunk_by(|one, next| line_set(one) == line_set(next)).map(of_set).fold(Lines::default(), add);
    copies.iter().map(lines).fold(here, most)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::testing::{at, record};

    /// The thread and output that each record counts as. Each comes with the start of its thread.
    fn counted(records: &[(Record, i64)]) -> Vec<Option<(String, u32)>> {
        let page = Page::default();
        let setting = |(_, start): &(Record, i64)| Setting { started: Some(at(*start)), ..Setting::default() };
        let settings: Vec<Setting> = records.iter().map(setting).collect();
        let witness = |slot: usize| {
            let address = Address { page: page.id, slot };
            Witness {
                address,
                record: &records[slot].0,
                page: &page,
                log: None,
                source: Source::OwnHome,
                setting: &settings[slot],
            }
        };
        let outcome = |(address, verdict): (Address, Option<Verdict>)| {
            let record =
                verdict.map_or(Some(records[address.slot].0.clone()), |one| one.counts_as.map(|boxed| *boxed))?;
            Some((record.origin.thread.to_string(), record.message.tokens.output))
        };
        decide(&(0..records.len()).map(witness).collect::<Vec<_>>()).into_iter().map(outcome).collect()
    }

    #[test]
    fn a_message_counts_in_the_thread_that_had_begun_with_the_highest_counts_of_any_copy() {
        let (original, fork) = ((record("b", 5, 3), 0), (record("a", 5, 912), 9));
        assert_eq!(counted(&[original.clone(), fork.clone()]), [Some(("b".into(), 912)), None]);
        assert_eq!(counted(&[fork, original]), [None, Some(("b".into(), 912))]);
    }

    #[test]
    fn a_newer_rule_lowers_a_count_only_if_it_saw_as_many_lines() {
        let (mut old, new) = (record("a", 5, 100), Record { reader_version: 1, ..record("a", 5, 50) });
        let output =
            |old: &Record| counted(&[(old.clone(), 0), (new.clone(), 0)]).into_iter().flatten().next().unwrap().1;
        assert_eq!(output(&old), 50);
        old.message.lines = 2;
        assert_eq!(output(&old), 100);
    }
}
