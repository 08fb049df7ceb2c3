//! A session's messages thread by thread, in order, for work that depends on what came before each.

use super::cache::Call;
use crate::model::record::Record;
use crate::prices::Model;
use crate::tally::snapshot::bundle::{OpenPages, ThreadId};
use crate::tally::snapshot::item::ItemId;
use crate::tally::snapshot::{BundleId, Snapshot};

/// One message on the way through a thread.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub id: ItemId,
    pub record: &'a Record,
    pub model: &'a Model,
    /// Whether it was asked for. The others are there because later messages follow from them.
    pub is_chosen: bool,
}

impl<'a> Step<'a> {
    pub fn call(self) -> Call<'a> {
        Call { message: &self.record.message, model: self.model }
    }
}

/// Visits the main thread and every thread with a chosen bundle, the main thread first.
///
/// `chosen` are bundles of one session, in the snapshot's order. Messages are loaded for the visit only.
pub fn threads(snapshot: &Snapshot, chosen: &[BundleId], mut visit: impl FnMut(ThreadId, &mut [Step])) {
    let Some(last_at) = chosen.iter().map(|&id| snapshot.bundle(id).last_at).max() else { return };
    let session = snapshot.session_of(chosen[0]);
    let mut threads: Vec<_> = chosen.iter().map(|&id| snapshot.bundle(id).labels.thread).collect();
    threads.insert(0, ThreadId::MAIN);
    threads.dedup();
    let mut pages = OpenPages::default();
    for thread in threads {
        let needed = snapshot.bundles_of(session, thread).filter(|&id| snapshot.bundle(id).first_at <= last_at);
        needed.clone().for_each(|id| snapshot.bundle(id).open(&mut pages));
        let mut steps = Vec::new();
        for id in needed {
            let (bundle, is_chosen) = (snapshot.bundle(id), chosen.binary_search(&id).is_ok());
            let model = &*bundle.labels.model;
            let step = |(record, rank)| Step { id: ItemId { bundle: id, rank }, record, model, is_chosen };
            steps.extend(bundle.records_in(&pages).into_iter().zip(0..).map(step));
        }
        steps.sort_by_key(|step| step.record.message.at);
        visit(thread, &mut steps);
    }
}
