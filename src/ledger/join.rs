//! Finds the records that are one message.
//!
//! Records of one agent are joined if they have the same first key, if the second key of one is either key of the
//! other, or if different versions of the agent's rule counted them and they have the same trace.

use foldhash::HashMap;

use crate::model::message::{Key, Marks};
use crate::model::record::Record;

/// All by which a record can meet another.
pub fn keys(record: &Record) -> impl Iterator<Item = Key> + use<> {
    record.message.keys().chain([record.trace()]).chain(super::relays::key(&record.message))
}

pub struct Candidate<'a> {
    pub record: &'a Record,
    pub agent: &'a str,
    /// The thread that its own thread's line of forks began with.
    pub family: &'a str,
}

/// The indexes of the candidates, each message's together.
pub fn messages(candidates: &[Candidate]) -> Vec<Vec<usize>> {
    // Which of two requests an unmarked copy joins must not depend on the order of the logs.
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by_cached_key(|&index| (candidates[index].record.message.key, candidates[index].record.message.alias));
    let ordered = || order.iter().map(|&index| (index, &candidates[index]));
    let mut sets = Sets::new(candidates);

    let mut holders: HashMap<(Key, &str, Option<&str>), usize> = HashMap::default();
    for (index, Candidate { record, agent, .. }) in ordered() {
        sets.join(*holders.entry((record.message.key, agent, None)).or_insert(index), index);
    }
    // Shares of two totals can have one former key. The old share belongs to the one of its own time.
    for (index, Candidate { record, agent, .. }) in ordered().filter(|(_, one)| one.record.is_share()) {
        if let Some(&holder) = holders.get(&(record.message.alias, *agent, None))
            && candidates[holder].record.message.at == record.message.at
            && !sets.of(holder).has_request
        {
            sets.join(holder, index);
        }
    }
    for (index, Candidate { record, agent, family }) in
        ordered().filter(|(_, one)| one.record.message.alias != Key::NONE)
    {
        let family = record.message.has(Marks::FAMILY_KEY).then_some(*family);
        let holder = *holders.entry((record.message.alias, agent, family)).or_insert(index);
        if !(sets.of(holder).has_request && sets.of(index).has_request) {
            sets.join(holder, index);
        }
    }

    // Two messages that the newest rule tells apart stay apart.
    let mut newest: HashMap<(Key, &str), usize> = HashMap::default();
    for (index, Candidate { record, agent, .. }) in ordered() {
        let holder = newest.entry((record.trace(), agent)).or_insert(index);
        if record.reader_version > candidates[*holder].record.reader_version {
            *holder = index;
        }
    }
    for (index, Candidate { record, agent, .. }) in ordered() {
        let holder = newest[&(record.trace(), *agent)];
        let version = candidates[holder].record.reader_version;
        if sets.of(index).reader_version < version {
            sets.join(holder, index);
        }
    }

    let mut members: Vec<Vec<usize>> = vec![Vec::new(); candidates.len()];
    for &index in &order {
        members[sets.leader(index)].push(index);
    }
    members.retain(|message| !message.is_empty());
    members
}

/// Union-find over records.
struct Sets {
    leaders: Vec<usize>,
    /// Valid for leaders.
    traits: Vec<Traits>,
}

#[derive(Clone, Copy)]
struct Traits {
    /// Some record's first key names one request, so the set cannot be joined to another such by a second key.
    has_request: bool,
    /// The newest among its records.
    reader_version: u32,
}

impl Sets {
    fn new(candidates: &[Candidate]) -> Self {
        let traits = |Candidate { record, .. }: &Candidate| Traits {
            has_request: record.message.has(Marks::OWN_REQUEST),
            reader_version: record.reader_version,
        };
        Self { leaders: (0..candidates.len()).collect(), traits: candidates.iter().map(traits).collect() }
    }

    fn leader(&mut self, mut index: usize) -> usize {
        while self.leaders[index] != index {
            self.leaders[index] = self.leaders[self.leaders[index]];
            index = self.leaders[index];
        }
        index
    }

    fn of(&mut self, index: usize) -> Traits {
        let leader = self.leader(index);
        self.traits[leader]
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.leader(one), self.leader(other));
        self.leaders[other] = one;
        self.traits[one] = Traits {
            has_request: self.traits[one].has_request || self.traits[other].has_request,
            reader_version: self.traits[one].reader_version.max(self.traits[other].reader_version),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::testing::record;

    fn keyed(key: u64, alias: u64, marks: Marks) -> Record {
        let mut record = record("a", key as i64, 1);
        (record.message.key, record.message.alias, record.message.marks) = (Key(key), Key(alias), marks);
        record
    }

    /// Each record comes with its agent and family.
    fn joined(records: &[(Record, &str, &str)]) -> Vec<Vec<usize>> {
        let candidates = records.iter().map(|(record, agent, family)| Candidate { record, agent, family });
        messages(&candidates.collect::<Vec<_>>())
    }

    #[test]
    fn either_key_joins_the_records_of_one_agent() {
        let plain = |key, alias, agent| (keyed(key, alias, Marks::empty()), agent, "a");
        let records = [plain(1, 0, "ant"), plain(2, 1, "ant"), plain(2, 0, "ant"), plain(1, 0, "bee")];
        assert_eq!(joined(&records), [vec![0, 2, 1], vec![3]]);
    }

    #[test]
    fn a_second_key_joins_neither_two_requests_nor_two_families() {
        let request = |key| (keyed(key, 9, Marks::OWN_REQUEST), "ant", "a");
        assert_eq!(joined(&[request(1), request(2)]), [[0], [1]]);
        let forked = |key, family| (keyed(key, 9, Marks::FAMILY_KEY), "ant", family);
        assert_eq!(joined(&[forked(1, "a"), forked(2, "a"), forked(3, "b")]), [vec![0, 1], vec![2]]);
    }

    #[test]
    fn a_trace_joins_only_records_of_different_rules() {
        let traced = |key, reader_version| {
            let mut record = Record { reader_version, ..record("a", 5, 1) };
            record.message.key = Key(key);
            (record, "ant", "a")
        };
        assert_eq!(joined(&[traced(1, 1), traced(2, 1)]).len(), 2);
        assert_eq!(joined(&[traced(1, 1), traced(2, 2)]).len(), 1);
    }
}
