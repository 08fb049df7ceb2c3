//! Makes the stored sums of the sessions whose messages or threads have changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::Ledger;
use super::threads::ThreadName;
use crate::history::{Page, session_key};
use crate::model::calendar::Timestamp;
use crate::model::message::Marks;
use crate::model::project;
use crate::model::record::Origin;
use crate::model::sums::{Counts, Cuts, Extent, PageId, PageSum, Summary};
use crate::model::text::Name;
use crate::model::thread::Trust;

/// A `PageSum` that owns its names.
struct NewSum {
    page: PageId,
    edition: u32,
    origin: Arc<Origin>,
    machine: Option<Name>,
    extent: Extent,
    counts: Counts,
}

impl Ledger<'_> {
    /// For the sessions that have records in the pages or hold the threads, and for `former_sessions`.
    pub(super) fn summarise(
        &mut self,
        stale_pages: &BTreeSet<PageId>,
        mut threads: HashSet<ThreadName>,
        former_sessions: HashSet<ThreadName>,
    ) -> Result<()> {
        let mut sessions: HashMap<_, Vec<NewSum>> =
            former_sessions.into_iter().map(|name| (name, Vec::new())).collect();
        for &id in stale_pages {
            let machine = self.machine_of(id)?;
            let page = self.pages.load(id)?;
            // A record that has stopped counting leaves no sum, but its session has changed all the same.
            let neighbours = page.records.chunk_by(|one, next| one.origin == next.origin);
            threads.extend(neighbours.map(|alike| ThreadName::of(page, &alike[0])));
            for sum in sum_page(page, &machine, &*self.rules.cuts) {
                let thread = ThreadName { agent: page.agent.clone(), id: sum.origin.thread.clone() };
                sessions.entry(self.threads.session(&thread)?).or_default().push(sum);
            }
        }
        for thread in threads {
            sessions.entry(self.threads.session(&thread)?).or_default();
        }
        // In the order of their table, which then grows at one place at a time.
        let mut sessions: Vec<_> = sessions.iter().collect();
        sessions.sort_by_cached_key(|(session, _)| session_key(&session.agent, &session.id).0.cast_signed());
        sessions.into_iter().try_for_each(|(session, new_sums)| self.summarise_session(session, new_sums, stale_pages))
    }

    fn summarise_session(
        &mut self,
        session: &ThreadName,
        new: &[NewSum],
        stale_pages: &BTreeSet<PageId>,
    ) -> Result<()> {
        let key = session_key(&session.agent, &session.id);
        let stored = self.store.summary(key)?;
        let mut sums =
            stored.as_ref().map(|stored| stored.decode()).transpose()?.map(|old| old.sums).unwrap_or_default();
        sums.retain(|sum| !stale_pages.contains(&sum.page));
        sums.extend(new.iter().map(|NewSum { page, edition, origin, machine, extent, counts }| PageSum {
            page: *page,
            edition: *edition,
            place: origin.place(),
            machine: machine.as_deref(),
            extent: *extent,
            counts: *counts,
        }));
        if sums.is_empty() {
            return if stored.is_some() { self.store.delete_summary(key) } else { Ok(()) };
        }
        sums.sort_by_key(|sum| (sum.place.thread != &*session.id, sum.place.thread, sum.counts.first_at, sum.place));

        let subagents: Vec<(ThreadName, &PageSum)> = sums
            .chunk_by(|one, next| one.place.thread == next.place.thread)
            .filter(|own| own[0].place.thread != &*session.id)
            .map(|own| (session.sibling(&own[0].place.thread.into()), &own[0]))
            .collect();
        let threads: Vec<&ThreadName> = [session].into_iter().chain(subagents.iter().map(|(name, _)| name)).collect();
        let is_gone = self.is_gone(&threads)?;
        let unlogged = self.unlogged(session, &threads, &sums)?;

        let known = threads.iter().map(|&name| Ok((name, self.threads.load(name)?)));
        let known = known.collect::<Result<HashMap<_, _>>>()?;
        let thread = |name: &ThreadName| &known[name].thread;
        // Where a session's own log names no folder, its first subagent's does. Either knows better than an import.
        let starts = subagents.iter().map(|(name, sum)| (sum.counts.first_at, name)).chain([(Timestamp::MIN, session)]);
        let folders = starts.filter_map(|(start, name)| Some((start, thread(name).folder.as_ref()?)));
        let folder = folders.min_by_key(|&(start, folder)| (folder.trust == Trust::Imported, start, folder));
        self.store.put_summary(&Summary {
            agent: &session.agent,
            id: &session.id,
            title: thread(session).title.as_ref().map(|title| &*title.text),
            folder: folder.map(|(_, folder)| project::repository(&folder.text)),
            role: thread(session).role.as_deref(),
            is_gone,
            subagents: subagents.iter().map(|(name, _)| (&*name.id, thread(name).role.as_deref())).collect(),
            sums: sums.clone(),
            unlogged: unlogged.iter().map(|one| one.borrowed()).collect(),
        })
    }

    /// `None` for this machine.
    fn machine_of(&mut self, page: PageId) -> Result<Option<Name>> {
        let Page { log, ref machine, .. } = *self.pages.load(page)?;
        if machine.is_some() || self.homes.is_empty() {
            return Ok(machine.clone());
        }
        let name = self.log(log)?.map(|log| log.name.clone());
        Ok(name.and_then(|name| self.homes.machine_of(&name)))
    }

    /// Whether the threads had logs of their own on this machine, and none is left.
    fn is_gone(&mut self, threads: &[&ThreadName]) -> Result<bool> {
        let mut own_logs = Vec::new();
        for name in threads {
            let notes = &self.threads.load(name)?.notes;
            own_logs.extend(notes.iter().filter(|note| note.has_records && !note.is_imported).map(|note| note.log));
        }
        for &id in &own_logs {
            if self.log(id)?.is_some_and(|log| log.is_on_disk) {
                return Ok(false);
            }
        }
        Ok(!own_logs.is_empty())
    }
}

/// Parts a page's counted messages by origin, day and price.
fn sum_page(page: &Page, machine: &Option<Name>, cuts: &dyn Cuts) -> Vec<NewSum> {
    let edition = fastrand::u32(..);
    let mut day_of = cuts.zone().day_finder();
    let mut sums: Vec<NewSum> = Vec::with_capacity(1);
    let mut places = HashMap::default();
    let mut steps = HashMap::<&Origin, Vec<u64>>::default();
    let counted: Vec<_> = page.counted().collect();
    for alike in counted.chunk_by(|one, next| one.origin == next.origin) {
        let origin = &alike[0].origin;
        let steps = steps.entry(origin).or_insert_with(|| cuts.context_steps(origin, alike[0].message.at));
        let mut previous = None;
        for message in alike.iter().map(|record| &record.message) {
            let step = steps.partition_point(|&above| above < message.prompt_per_call());
            let class = (day_of(message.at), step, message.marks & Marks::PRICED);
            let place = match previous {
                Some((same, place)) if same == class => place,
                _ => *places.entry((origin, class)).or_insert(sums.len()),
            };
            previous = Some((class, place));
            if place == sums.len() {
                let (origin, machine) = (origin.clone(), machine.clone());
                sums.push(NewSum {
                    page: page.id,
                    edition,
                    origin,
                    machine,
                    extent: Extent::of(message),
                    counts: Counts::default(),
                });
            }
            sums[place].extent.add(message);
            sums[place].counts.add(message);
        }
    }
    sums
}
