//! The priced ledger at one moment. It shares its pages with the ledger, so taking one costs little.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::bundle::{Bundle, Labels};
use crate::ledger::threads::Known;
use crate::ledger::{Entry, Ledger};
use crate::model::calendar::{Day, Timestamp, Zone};
use crate::model::page::Page;
use crate::model::text::{self, Name};
use crate::model::thread::{Limit, Thread, ThreadId};
use crate::prices::{Model, Prices};

/// A bundle's index in its snapshot.
pub type BundleId = u32;

#[derive(Debug)]
pub struct Snapshot {
    pub taken_at: Timestamp,
    pub zone: Zone,
    pub sessions: Vec<Session>,
    /// By agent.
    pub limits: BTreeMap<Name, Vec<Limit>>,
    pub health: Health,
    /// Sorted by session, then thread, then time.
    bundles: Vec<Placed>,
    threads: Vec<Known>,
}

#[derive(Debug)]
struct Placed {
    /// An index into the sessions.
    session: u32,
    /// A copy of the bundle's, so that choosing by date need not fetch every bundle from memory.
    day: Day,
    bundle: Arc<Bundle>,
}

/// What the numbers leave out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    pub log_count: usize,
    pub skipped_lines: u64,
    pub unreadable_files: usize,
    pub history_fault: Option<String>,
    pub watch_fault: Option<String>,
    pub price_fault: Option<String>,
    /// How much of a long reading is done, until it is.
    pub reading_percent: Option<u8>,
}

#[derive(Debug)]
pub struct Session {
    pub id: ThreadId,
    pub agent: Name,
    pub thread: Arc<Thread>,
    pub folder: Option<Name>,
    /// Its logs were on this machine, and only history has it now.
    pub is_gone: bool,
    pub bundles: Range<BundleId>,
}

impl Session {
    pub fn title(&self) -> Option<&str> {
        self.thread.title.as_ref().map(|title| &*title.text)
    }

    pub fn short_id(&self) -> &str {
        let id = &self.thread.id;
        // Only a version 4 UUID is random from its start. Others begin with a time or a prefix.
        let is_random = id.as_bytes().get(13..15) == Some(b"-4");
        &id[..id.floor_char_boundary(if is_random { 8 } else { 13 })]
    }

    pub fn label(&self) -> &str {
        self.title().unwrap_or(self.short_id())
    }

    pub fn project(&self) -> &str {
        self.folder.as_deref().map_or("(unknown)", text::base_name)
    }
}

impl Snapshot {
    pub fn empty(taken_at: Timestamp, zone: Zone) -> Self {
        let (sessions, limits, bundles, threads) = Default::default();
        let health = Health { reading_percent: Some(0), ..Health::default() };
        Self { taken_at, zone, sessions, limits, health, bundles, threads }
    }

    pub fn bundle(&self, id: BundleId) -> &Bundle {
        &self.bundles[id as usize].bundle
    }

    pub fn day_of(&self, id: BundleId) -> Day {
        self.bundles[id as usize].day
    }

    pub fn session_of(&self, id: BundleId) -> &Session {
        &self.sessions[self.bundles[id as usize].session as usize]
    }

    /// Parts bundles that are in the snapshot's order into those of each session.
    pub fn by_session<'a>(&self, bundles: &'a [BundleId]) -> impl Iterator<Item = &'a [BundleId]> {
        bundles.chunk_by(|&one, &next| self.bundles[one as usize].session == self.bundles[next as usize].session)
    }

    /// Does now what the first chart would otherwise have to.
    pub fn prepare_charts(&self) {
        self.bundles.iter().for_each(|one| _ = one.bundle.points());
    }

    pub fn bundle_ids(&self) -> Range<BundleId> {
        0..self.bundles.len() as BundleId
    }

    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize].thread
    }

    pub fn threads(&self) -> impl Iterator<Item = (ThreadId, &Known)> {
        (0..).map(ThreadId).zip(&self.threads)
    }

    pub fn forked_from(&self, id: ThreadId) -> Option<ThreadId> {
        self.threads[id.0 as usize].forked_from
    }

    /// The bundles of one of a session's threads.
    pub fn bundles_of(&self, session: &Session, thread: ThreadId) -> Range<BundleId> {
        let all = &self.bundles[session.bundles.start as usize..session.bundles.end as usize];
        let place = |count: usize| session.bundles.start + count as BundleId;
        place(all.partition_point(|one| one.bundle.labels.thread < thread))
            ..place(all.partition_point(|one| one.bundle.labels.thread <= thread))
    }

    /// `main`, or the name of the subagent that made a bundle's messages.
    pub fn author(&self, id: BundleId) -> &str {
        match self.bundle(id).labels.thread {
            thread if thread == self.session_of(id).id => "main",
            thread => self.thread(thread).role.as_deref().unwrap_or("subagent"),
        }
    }
}

type BundledPage = (Arc<Page>, Vec<Arc<Bundle>>);

/// Takes snapshots, and prices only the pages that changed since the last one.
pub struct Camera {
    pub prices: Prices,
    zone: Zone,
    machine: Name,
    models: HashMap<(Name, Name), Arc<Model>>,
    /// For each log, each page as last seen with its bundles. Holding a page makes the ledger copy it before a change.
    seen: Vec<Vec<BundledPage>>,
}

impl Camera {
    pub fn new(prices: Prices, zone: Zone, machine: Name) -> Self {
        Self { prices, zone, machine, models: HashMap::default(), seen: Vec::new() }
    }

    pub fn snapshot(&mut self, ledger: &mut Ledger, taken_at: Timestamp, mut health: Health) -> Snapshot {
        ledger.settle();
        self.bundle_new_pages(ledger.entries());
        let threads = ledger.threads();
        let session_ids: Vec<ThreadId> =
            (0..threads.all().len() as u32).map(|id| threads.session(ThreadId(id))).collect();
        let session_id = |thread: ThreadId| session_ids[thread.0 as usize];

        let mut limits = BTreeMap::<Name, Vec<Limit>>::new();
        let mut whereabouts = vec![Whereabouts::Elsewhere; session_ids.len()];
        for entry in ledger.entries() {
            let head = &entry.log.head;
            head.limits.iter().for_each(|limit| limit.update(limits.entry(head.agent.clone()).or_default()));
            health.skipped_lines +=
                if entry.is_present { head.cursor.skipped.damaged + head.cursor.skipped.too_long } else { 0 };
            // A fork's copies of a session's messages are not that session's log.
            let copied = entry.thread_ids.first().and_then(|&own| threads[own].forked_from);
            for origin in head.origins.iter().filter(|_| head.machine.is_none()) {
                let session = session_id(entry.thread_ids[origin.thread as usize]);
                let here =
                    if entry.is_present && Some(session) != copied { Whereabouts::OnDisk } else { Whereabouts::Gone };
                whereabouts[session.0 as usize] = here.max(whereabouts[session.0 as usize]);
            }
        }

        let all = self.seen.iter().flatten().flat_map(|(_, bundles)| bundles);
        let mut sorted: Vec<_> =
            all.map(|one| ((session_id(one.labels.thread), one.labels.thread, one.sum.first_at), one)).collect();
        sorted.retain(|((session, ..), bundle)| !bundle.is_superseded(&threads[*session].thread));
        sorted.sort_unstable_by_key(|(order, _)| *order);
        let (mut sessions, mut bundles) = (Vec::new(), Vec::with_capacity(sorted.len()));
        for own in sorted.chunk_by(|one, next| one.0.0 == next.0.0) {
            let (id, start) = (own[0].0.0, bundles.len() as BundleId);
            bundles.extend(own.iter().map(|(_, bundle)| Placed {
                session: sessions.len() as u32,
                day: bundle.day,
                bundle: Arc::clone(bundle),
            }));
            let folder = |id: ThreadId| Some(threads[id].thread.folder.as_ref()?.text.clone());
            sessions.push(Session {
                id,
                agent: threads[id].agent.clone(),
                thread: threads[id].thread.clone(),
                folder: folder(id).or_else(|| {
                    own.iter()
                        .filter_map(|((_, thread, at), _)| Some((at, folder(*thread)?)))
                        .min()
                        .map(|first| first.1)
                }),
                is_gone: whereabouts[id.0 as usize] == Whereabouts::Gone,
                bundles: start..bundles.len() as BundleId,
            });
        }
        Snapshot {
            taken_at,
            zone: self.zone.clone(),
            sessions,
            limits,
            health,
            bundles,
            threads: threads.all().to_vec(),
        }
    }

    fn bundle_new_pages(&mut self, entries: &[Entry]) {
        self.seen.resize_with(entries.len(), Vec::new);
        let mut new = Vec::new();
        for (log, (entry, seen)) in entries.iter().zip(&mut self.seen).enumerate() {
            seen.truncate(entry.log.pages.len());
            let count_before = new.len();
            for (number, page) in entry.counted_pages().enumerate() {
                if seen.get(number).is_none_or(|(known, _)| !Arc::ptr_eq(known, page)) {
                    new.push((log, number, page));
                }
            }
            for origin in entry.log.head.origins.iter().filter(|_| new.len() > count_before) {
                let key = (origin.provider.clone(), origin.model.clone());
                self.models.entry(key).or_insert_with(|| Arc::new(self.prices.model(&origin.provider, &origin.model)));
            }
        }
        let bundle = |&(log, _, page): &(usize, usize, &Arc<Page>)| {
            let Entry { log, thread_ids, .. } = &entries[log];
            Bundle::of_page(page, &self.zone, |origin| {
                let origin = &log.head.origins[origin as usize];
                Labels {
                    thread: thread_ids[origin.thread as usize],
                    model: self.models[&(origin.provider.clone(), origin.model.clone())].clone(),
                    branch: origin.branch.clone(),
                    machine: log.head.machine.as_ref().unwrap_or(&self.machine).clone(),
                    reader_version: log.head.reader_version,
                }
            })
        };
        let bundled: Vec<_> = new.par_iter().with_min_len(8).map(bundle).collect();
        for ((log, number, page), bundles) in new.into_iter().zip(bundled) {
            match self.seen[log].get_mut(number) {
                Some(old) => *old = (page.clone(), bundles),
                None => self.seen[log].push((page.clone(), bundles)),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Whereabouts {
    Elsewhere,
    Gone,
    OnDisk,
}
