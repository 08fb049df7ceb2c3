//! Finds the records that are one message, and decides in which log that message counts.
//!
//! No index of keys is kept. Most messages have no copy, and a pass over the keys costs less than building one.

use foldhash::{HashMap, HashSet};

use super::entry::{Entry, Verdict};
use super::threads::Threads;
use crate::model::calendar::Timestamp;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::page::{PAGE_MESSAGES, Packed};
use crate::model::thread::ThreadId;

/// A log's index in the ledger, and a message's index in that log.
pub type Address = (usize, usize);

#[derive(Default)]
pub enum Scope {
    #[default]
    Everything,
    Keys(HashSet<Key>),
}

impl Scope {
    /// Past this many keys, looking for them is slower than looking at everything.
    const MAX_KEYS: usize = 8192;

    pub fn add(&mut self, messages: impl Iterator<Item = Message>) {
        if let Self::Keys(keys) = self {
            keys.extend(messages.flat_map(|message| message.keys()).take(Self::MAX_KEYS + 1));
            if keys.len() > Self::MAX_KEYS {
                *self = Self::Everything;
            }
        }
    }
}

struct Record<'a> {
    address: Address,
    entry: &'a Entry,
    packed: &'a Packed,
}

impl Record<'_> {
    fn message(&self) -> Message {
        self.entry.log.message(self.address.1)
    }

    fn thread(&self) -> ThreadId {
        self.entry.thread_of(self.packed.origin)
    }
}

/// Returns whether everything was judged, and the verdict on each record that was looked at.
pub fn judge(entries: &[Entry], threads: &Threads, scope: Scope) -> (bool, Vec<(Address, Option<Verdict>)>) {
    let related = match scope {
        Scope::Keys(keys) => related_records(entries, keys),
        Scope::Everything => None,
    };
    let is_everything = related.is_none();
    let mut verdicts = Vec::new();
    for_each_message(related.unwrap_or_else(|| records_sharing_a_key(entries)), threads, |records| match records {
        [_] if is_everything => {}
        [only] => verdicts.push((only.address, None)),
        copies => decide(copies, threads, &mut verdicts),
    });
    (is_everything, verdicts)
}

/// Every record of the messages that have one of these first keys.
pub fn with_copies(entries: &[Entry], threads: &Threads, keys: &HashSet<Key>) -> HashSet<Address> {
    let mut found: HashSet<Address> =
        records(entries, |message| keys.contains(&message.key)).iter().map(|r| r.address).collect();
    for_each_message(records_sharing_a_key(entries), threads, |copies| {
        if copies.iter().any(|copy| keys.contains(&copy.packed.key)) {
            found.extend(copies.iter().map(|copy| copy.address));
        }
    });
    found
}

fn records<'a>(entries: &'a [Entry], wanted: impl Fn(&Packed) -> bool) -> Vec<Record<'a>> {
    let mut found = Vec::new();
    for (log, entry) in entries.iter().enumerate() {
        for (number, page) in entry.log.pages.iter().enumerate() {
            for (slot, packed) in page.packed().iter().enumerate().filter(|(_, message)| wanted(message)) {
                found.push(Record { address: (log, number * PAGE_MESSAGES + slot), entry, packed });
            }
        }
    }
    found
}

/// The records that the keys lead to, directly or through other keys. `None` when the chain runs on and on.
fn related_records(entries: &[Entry], mut keys: HashSet<Key>) -> Option<Vec<Record<'_>>> {
    if keys.is_empty() {
        return Some(Vec::new());
    }
    for _ in 0..3 {
        let (found, count) =
            (records(entries, |message| keys.contains(&message.key) || keys.contains(&message.alias)), keys.len());
        keys.extend(found.iter().flat_map(|record| record.message().keys()));
        if keys.len() == count {
            return Some(found);
        }
    }
    None
}

/// All records that share a key with another, and a few that only share a hash bucket.
fn records_sharing_a_key(entries: &[Entry]) -> Vec<Record<'_>> {
    let mut seen = Sieve::for_keys(entries.iter().map(|entry| 2 * entry.log.message_count()).sum());
    let mut repeated = Vec::new();
    for page in entries.iter().flat_map(|entry| &entry.log.pages) {
        for message in page.packed() {
            for key in [message.key, message.alias] {
                if key != Key::NONE && seen.insert(key) {
                    repeated.push(key);
                }
            }
        }
    }
    // Few keys repeat, so this sieve stays in the processor's nearest cache although it has room to spare.
    let mut again = Sieve::for_keys(repeated.len() * 8);
    repeated.into_iter().for_each(|key| _ = again.insert(key));
    records(entries, |message| {
        again.may_hold(message.key) | (again.may_hold(message.alias) & (message.alias != Key::NONE))
    })
}

/// A Bloom filter that keeps a key's bits in one word, so that a key costs one memory access.
struct Sieve(Vec<u64>);

impl Sieve {
    fn for_keys(count: usize) -> Self {
        Self(vec![0; (count / 5).next_power_of_two()])
    }

    fn place(&self, key: Key) -> (usize, u64) {
        let bits = [58, 52, 46, 40].iter().fold(0, |bits, shift| bits | 1 << (key.0 >> shift & 63));
        (key.0 as usize & (self.0.len() - 1), bits)
    }

    fn may_hold(&self, key: Key) -> bool {
        let (word, bits) = self.place(key);
        self.0[word] & bits == bits
    }

    /// Returns whether it may have held the key already.
    fn insert(&mut self, key: Key) -> bool {
        let ((word, bits), was_there) = (self.place(key), self.may_hold(key));
        self.0[word] |= bits;
        was_there
    }
}

/// Visits the records of each message together.
fn for_each_message(mut records: Vec<Record>, threads: &Threads, visit: impl FnMut(&[Record])) {
    // Which of two requests an unmarked copy joins must not depend on the order of the logs.
    records.sort_by_cached_key(|record| (record.packed.key, record.packed.alias));
    let mut sets = Sets {
        leaders: (0..records.len()).collect(),
        has_request: records.iter().map(|record| record.packed.marks.contains(Marks::OWN_REQUEST)).collect(),
    };
    let mut holders: HashMap<(Key, &str, Option<ThreadId>), usize> = HashMap::default();
    for (index, record) in records.iter().enumerate() {
        sets.join(*holders.entry((record.packed.key, &record.entry.log.head.agent, None)).or_insert(index), index);
    }
    for (index, record) in records.iter().enumerate().filter(|(_, record)| record.packed.alias != Key::NONE) {
        let family = record.packed.marks.contains(Marks::FAMILY_KEY).then(|| threads.family(record.thread()));
        let holder = *holders.entry((record.packed.alias, &record.entry.log.head.agent, family)).or_insert(index);
        let (one, other) = (sets.leader(holder), sets.leader(index));
        if !(sets.has_request[one] && sets.has_request[other]) {
            sets.join(one, other);
        }
    }
    let mut led: Vec<(usize, Record)> =
        records.into_iter().enumerate().map(|(index, record)| (sets.leader(index), record)).collect();
    led.sort_by_key(|(leader, _)| *leader);
    let (leaders, records): (Vec<usize>, Vec<Record>) = led.into_iter().unzip();
    let mut rest = &records[..];
    leaders.chunk_by(usize::eq).filter_map(|same| rest.split_off(..same.len())).for_each(visit);
}

/// Union-find over records.
struct Sets {
    leaders: Vec<usize>,
    has_request: Vec<bool>,
}

impl Sets {
    fn leader(&mut self, mut index: usize) -> usize {
        while self.leaders[index] != index {
            self.leaders[index] = self.leaders[self.leaders[index]];
            index = self.leaders[index];
        }
        index
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.leader(one), self.leader(other));
        self.leaders[one.max(other)] = one.min(other);
        self.has_request[one.min(other)] |= self.has_request[one.max(other)];
    }
}

fn decide(copies: &[Record], threads: &Threads, verdicts: &mut Vec<(Address, Option<Verdict>)>) {
    // A thread that started after a message can only have copied it.
    let claim = |record: &Record| {
        let known = &threads[record.thread()];
        let start = known.thread.started.map_or(record.packed.at, |start| start.max(record.packed.at));
        (record.message().doubt(), record.entry.log.head.machine.clone(), start, known.parent.is_some())
    };
    // With nothing else to go by, the copy is in the log that went on for longer.
    let ending = |record: &Record| {
        let log = &record.entry.log;
        let last: Option<Timestamp> = log.pages.last().and_then(|page| Some(page.packed().last()?.at));
        (last, threads[record.thread()].thread.id.clone(), log.name.clone(), record.packed.key)
    };
    let Some(best) = copies.iter().map(claim).min() else { return };
    let rivals: Vec<&Record> = copies.iter().filter(|copy| claim(copy) == best).collect();
    let Some(original) = rivals.iter().min_by_key(|rival| ending(rival)) else { return };
    let is_close =
        rivals.iter().any(|rival| rival.address.0 != original.address.0 && rival.thread() != original.thread());

    let mut merged = original.message();
    copies.iter().for_each(|copy| merged.merge(&copy.message()));
    merged.origin = original.packed.origin;
    // A fork stamps its copies with its own settings.
    merged.marks = (merged.marks - Marks::SERVICES) | (original.packed.marks & Marks::SERVICES);
    merged.first_line = rivals
        .iter()
        .map(|rival| rival.message().first_line)
        .min_by_key(|first| (first.output, *first))
        .unwrap_or_default();
    (merged.lines, merged.every_line) = lines_of(copies);
    for copy in copies {
        let merged = (copy.address == original.address).then(|| Box::new(merged));
        verdicts.push((copy.address, Some(Verdict { merged, is_close })));
    }
}

/// What adding up every line gives. Copies add up; a moved log, and what another machine counted, do not.
fn lines_of(copies: &[Record]) -> (u32, Tokens) {
    type Lines = (u32, Tokens);
    let add = |one: Lines, other: Lines| (one.0.saturating_add(other.0), one.1.plus(other.1));
    let most = |one: Lines, other: Lines| (one.0.max(other.0), one.1.zip(other.1, u64::max));
    let lines = |record: &Record| (record.message().lines, record.message().every_line);
    let identity = |record: &Record| record.entry.log.head.identity;

    let mut local: Vec<&Record> = copies.iter().filter(|copy| copy.entry.log.head.machine.is_none()).collect();
    local.sort_by_key(|copy| (identity(copy), copy.address));
    let of_log = |log: &[&Record]| log.iter().map(|record| lines(record)).fold(Lines::default(), add);
    let of_identity =
        |logs: &[&Record]| logs.chunk_by(|a, b| a.address.0 == b.address.0).map(of_log).fold(Lines::default(), most);
    let here = local.chunk_by(|a, b| identity(a) == identity(b)).map(of_identity).fold(Lines::default(), add);
    copies.iter().map(lines).fold(here, most)
}
