//! Writes a snapshot's messages as the lines of an export.

use std::collections::hash_map::Entry;
use std::io::Write;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::history::export::{self, Disclose, Exported};
use crate::history::limits::ExportedCourse;
use crate::ledger::{Ledger, Lineage};
use crate::tally::snapshot::bundle::ThreadId;
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::{BundleId, Snapshot};

/// Sessions are known by their first bundle.
pub struct Exporter<'a> {
    ledger: Ledger<'a>,
    disclose: Disclose,
    /// Without all of a session's messages, its own totals would turn the others into unlogged usage.
    whole_sessions: HashSet<BundleId>,
    lineages: HashMap<(BundleId, ThreadId), Lineage>,
}

impl<'a> Exporter<'a> {
    /// `bundles` are all that the reader of the export gets, now or earlier.
    pub fn new(snapshot: &Snapshot, bundles: &[BundleId], ledger: Ledger<'a>, disclose: Disclose) -> Self {
        let is_whole = |own: &&[BundleId]| own.len() == snapshot.session_of(own[0]).bundles.len();
        let whole_sessions = snapshot.by_session(bundles).filter(is_whole).map(|own| own[0]).collect();
        Self { ledger, disclose, whole_sessions, lineages: HashMap::default() }
    }

    pub fn write(&mut self, item: Item, limits: &[ExportedCourse], out: &mut impl Write) -> Result<()> {
        let (labels, session, record) = (&item.bundle.labels, item.session(), item.record());
        let (agent, thread) = (&session.agent, &record.origin.thread);
        let mut own_totals = Vec::new();
        let lineage = match self.lineages.entry((session.bundles.start, labels.thread)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                if self.whole_sessions.contains(&session.bundles.start) {
                    own_totals = self.ledger.own_totals(agent, thread, record.message.at)?;
                }
                new.insert(self.ledger.lineage(agent, thread)?)
            }
        };
        let opening = labels.message_store.opening(record.preface.opening);
        let exported = Exported {
            record,
            limits,
            opening: opening.as_deref(),
            machine: &labels.machine,
            agent,
            session: &lineage.session,
            role: session.thread_at(labels.thread).role.as_deref(),
            family: lineage.family.as_deref(),
            folder: session.folder.as_deref(),
            own_totals: &own_totals,
            running_total: lineage.running_total,
        };
        export::write(out, &exported, self.disclose)
    }
}
