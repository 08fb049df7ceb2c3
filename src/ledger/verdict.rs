//! Decides, for the records of one message, in which log it counts and as what.

use anyhow::Result;
use foldhash::HashMap;

use super::Ledger;
use super::join::{self, Candidate};
use super::pages::Address;
use super::threads::ThreadName;
use crate::history::{Page, Verdict};
use crate::model::calendar::Timestamp;
use crate::model::log::Log;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::record::Record;
use crate::model::text::Name;

/// An agent writes a call's coarse record this long before its fine one at the most.
const LISTING_DELAY_MS: i64 = 500;

/// What a verdict needs to know of a record's thread.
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
    setting: &'a Setting,
}

impl Ledger<'_> {
    /// `addresses` must hold all records of each of their messages.
    pub(super) fn judge(&mut self, addresses: &[Address]) -> Result<()> {
        let settings = self.settings(addresses)?;
        let (messages, rejected) = self.messages(addresses, &settings);
        let mut verdicts: Vec<_> = rejected.into_iter().map(|address| (address, Some(uncounted(false)))).collect();
        messages.iter().for_each(|copies| decide(copies, &mut verdicts));
        verdicts.into_iter().for_each(|(address, verdict)| self.pages.set_verdict(address, verdict));
        Ok(())
    }

    /// Those of the addresses that are records of a message of which one record is chosen.
    pub(super) fn with_copies(
        &mut self,
        addresses: &[Address],
        is_chosen: impl Fn(&Page, &Record) -> bool,
    ) -> Result<Vec<Address>> {
        let settings = self.settings(addresses)?;
        let (mut messages, _) = self.messages(addresses, &settings);
        messages.retain(|copies| copies.iter().any(|copy| is_chosen(copy.page, copy.record)));
        Ok(messages.iter().flatten().map(|copy| copy.address).collect())
    }

    /// Also loads the records' logs.
    fn settings(&mut self, addresses: &[Address]) -> Result<HashMap<ThreadName, Setting>> {
        let mut settings = HashMap::default();
        for address in addresses {
            let page = self.pages.get(address.page);
            let name = ThreadName::of(page, &page.records[address.slot]);
            self.log(page.log)?;
            if settings.contains_key(&name) {
                continue;
            }
            let (session, family) = (self.threads.session(&name)?, self.threads.family(&name)?);
            let (own, session) = (&self.threads.get(&name).thread, &self.threads.get(&session).thread);
            let setting = Setting {
                started: own.started,
                is_subagent: own.parent.is_some(),
                family: family.id,
                listed_from: session.listed_from,
                totalled_until: session.totalled_until,
            };
            settings.insert(name, setting);
        }
        Ok(settings)
    }

    /// The records of each message, and the records that are of none.
    fn messages<'s>(
        &'s self,
        addresses: &[Address],
        settings: &'s HashMap<ThreadName, Setting>,
    ) -> (Vec<Vec<Witness<'s>>>, Vec<Address>) {
        let witness = |&address: &Address| {
            let page = self.pages.get(address.page);
            let record = &page.records[address.slot];
            Witness {
                address,
                record,
                page,
                log: self.logs[&page.log].as_ref(),
                setting: &settings[&ThreadName::of(page, record)],
            }
        };
        let (rejected, witnesses): (Vec<Witness>, Vec<Witness>) =
            addresses.iter().map(witness).partition(|one| self.is_rejected(&one.page.agent, one.record));
        let candidate =
            |one: &Witness<'s>| Candidate { record: one.record, agent: &one.page.agent, family: &one.setting.family };
        let messages = join::messages(&witnesses.iter().map(candidate).collect::<Vec<_>>());
        let copies = |indexes: Vec<usize>| indexes.into_iter().map(|index| witnesses[index]).collect();
        (messages.into_iter().map(copies).collect(), rejected.iter().map(|one| one.address).collect())
    }
}

fn uncounted(is_close: bool) -> Verdict {
    Verdict { counts_as: None, is_close }
}

fn decide(copies: &[Witness], verdicts: &mut Vec<(Address, Option<Verdict>)>) {
    if let [only] = copies {
        return verdicts
            .push((only.address, is_superseded(&only.record.message, only.setting).then(|| uncounted(false))));
    }
    let rank = Rank::of(copies);
    // An outranked record still tells whose message it is, unless the newer rule has read the same thread.
    let witnesses: Vec<Witness> = copies.iter().copied().filter(|copy| !rank.replaces(copy.record)).collect();
    let Some(best) = witnesses.iter().map(claim).min() else { return };
    let rivals: Vec<&Witness> = witnesses.iter().filter(|witness| claim(witness) == best).collect();
    let Some(original) = rivals.iter().min_by_key(|rival| ending(rival)) else { return };
    let is_close = rivals.iter().any(|rival| {
        rival.page.log != original.page.log && rival.record.origin.thread != original.record.origin.thread
    });

    let mut merged = merge(original.record, &witnesses, &rank);
    if !merged.message.has(Marks::ESTIMATED_SHARE) {
        let first_lines = rivals.iter().map(|rival| rival.record.message.first_line);
        merged.message.first_line = first_lines.min_by_key(|first| (first.output, *first)).unwrap_or_default();
        (merged.message.lines, merged.message.every_line) = lines_of(&witnesses);
    }
    let mut counts_as = Some(Box::new(merged)).filter(|merged| !is_superseded(&merged.message, original.setting));
    for copy in copies {
        let verdict = match counts_as.take_if(|_| copy.address == original.address) {
            Some(merged) if *merged == *copy.record && !is_close => None,
            counts_as => Some(Verdict { counts_as, is_close }),
        };
        verdicts.push((copy.address, verdict));
    }
}

/// The lowest is the original. A thread that started after a message can only have copied it.
fn claim<'a>(witness: &Witness<'a>) -> impl Ord + use<'a> {
    let message = &witness.record.message;
    let start = witness.setting.started.map_or(message.at, |start| start.max(message.at));
    (message.doubt(), &witness.page.machine, start, witness.setting.is_subagent)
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
    if merged.message.has(Marks::ESTIMATED_SHARE) {
        let shares = witnesses.iter().map(|witness| witness.record.message.tokens);
        merged.message.set_share(shares.fold(Tokens::default(), |most, share| most.zip(share, u32::max)));
        return merged;
    }
    if rank.outranks(original) {
        let Message { tokens, cache_write_1h, web_searches, calls, .. } = rank.newest[0].message;
        merged.message = Message { tokens, cache_write_1h, web_searches, calls, ..merged.message };
    }
    for witness in witnesses.iter().filter(|witness| !rank.outranks(witness.record)) {
        merged.message.merge(&witness.record.message);
        merged.tools.merge(&witness.record.tools);
    }
    // A fork stamps its copies with its own settings.
    merged.message.marks = (merged.message.marks - Marks::SERVICES) | (original.message.marks & Marks::SERVICES);
    merged
}

/// Whether a finer log, or a total, covers the same call.
fn is_superseded(message: &Message, setting: &Setting) -> bool {
    let delay_ms = if message.has(Marks::SUBTOTAL) { 0 } else { LISTING_DELAY_MS };
    let is_listed = setting.listed_from.is_some_and(|from| message.at.plus(delay_ms) >= from);
    let is_totalled = setting.totalled_until.is_some_and(|until| message.at <= until);
    message.has(Marks::COARSE) && is_listed || message.has(Marks::OUTPUT_ONLY) && is_totalled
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
