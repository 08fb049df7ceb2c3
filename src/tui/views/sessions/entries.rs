//! The rows of the Sessions view. Years of history have tens of thousands, so each holds little, and is added up only
//! when it comes into sight.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::model::calendar::{Timestamp, Window};
use crate::model::text::Name;
use crate::tally::now::states::{self, State};
use crate::tally::query::{self, GroupKey, Row};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Session, Snapshot};
use crate::tui::context::Context;

/// A session, or a team of them.
pub struct Entry {
    /// The lead's. It finds the row again in a later snapshot.
    pub id: Name,
    /// Indexes into the snapshot's sessions.
    lead: u32,
    pub team: Option<Box<[usize]>>,
    /// Its part of `Entries::bundles`.
    bundles: Range<u32>,
    pub last_at: Timestamp,
    pub is_running: bool,
}

impl Entry {
    pub fn lead<'a>(&self, snapshot: &'a Snapshot) -> &'a Session {
        &snapshot.sessions[self.lead as usize]
    }

    pub fn title<'a>(&self, snapshot: &'a Snapshot) -> &'a str {
        snapshot.label(self.lead(snapshot))
    }

    pub fn is_unused(&self) -> bool {
        self.bundles.is_empty()
    }

    /// The member of a team that needs the user most, or else the lead.
    pub fn most_urgent<'a>(&self, cx: &'a Context) -> &'a Session {
        let members = self.team.iter().flatten().map(|&member| &cx.snapshot.sessions[member]);
        let running = members.filter_map(|member| Some((states::of(member, cx.now)?.urgency(), member)));
        running.min_by_key(|(urgency, _)| *urgency).map_or(self.lead(cx.snapshot), |(_, member)| member)
    }

    pub fn state(&self, cx: &Context) -> Option<State> {
        states::of(self.most_urgent(cx), cx.now)
    }
}

/// What the entries share.
#[derive(Default)]
pub struct Entries {
    /// Those that were selected, and then those of each team once more, side by side.
    bundles: Vec<BundleId>,
    selected_count: usize,
    pub totals: Sum,
}

impl Entries {
    pub fn bundles(&self) -> &[BundleId] {
        &self.bundles[..self.selected_count]
    }

    fn of(&self, entry: &Entry) -> &[BundleId] {
        &self.bundles[entry.bundles.start as usize..entry.bundles.end as usize]
    }

    pub fn sum(&self, snapshot: &Snapshot, entry: &Entry) -> Sum {
        query::sum(snapshot, self.of(entry))
    }

    pub fn row(&self, snapshot: &Snapshot, entry: &Entry) -> Row {
        let lead = entry.lead(snapshot);
        let key = GroupKey::Session { id: entry.id.clone(), agent: lead.agent.clone() };
        match self.of(entry) {
            [] => Row::placeholder(key, vec![lead.bundles.start]),
            bundles => Row::new(key, self.sum(snapshot, entry), bundles.to_vec()),
        }
    }

    /// The entries for some bundles, most recent first.
    pub fn make(&mut self, cx: &Context, bundles: Vec<BundleId>, folds_teams: bool) -> Vec<Entry> {
        let snapshot = &**cx.snapshot;
        *self = Self { totals: query::sum(snapshot, &bundles), selected_count: bundles.len(), bundles };
        let entry = |lead: usize, bundles: Range<u32>, last_at: Option<Timestamp>| {
            let session = &snapshot.sessions[lead];
            Entry {
                id: session.thread.id.clone(),
                lead: lead as u32,
                team: None,
                bundles,
                last_at: last_at.unwrap_or(session.total.last_at),
                is_running: states::of(session, cx.now).is_some(),
            }
        };
        let (mut entries, mut start) = (Vec::new(), 0);
        for own in snapshot.by_session(&self.bundles) {
            let end = start + own.len() as u32;
            entries.push(entry(snapshot.session_index(own[0]), start..end, snapshot.last_at(own)));
            start = end;
        }
        // Whoever needs the user now is shown, even if it has spent nothing since the period began.
        let window = cx.filter.window;
        if !cx.is_opened && cx.search.is_empty() && window != Window::default() && window.contains(cx.today()) {
            let used = entries.len();
            for (session, _) in states::by_urgency(snapshot, &cx.filter, cx.now) {
                let lead = snapshot.session_index(session.bundles.start);
                if entries[..used].binary_search_by_key(&lead, |entry| entry.lead as usize).is_err() {
                    entries.push(entry(lead, 0..0, None));
                }
            }
        }
        if folds_teams {
            self.fold_teams(snapshot, &mut entries);
        }
        entries.sort_unstable_by(|one, other| other.last_at.cmp(&one.last_at).then_with(|| one.id.cmp(&other.id)));
        entries
    }

    /// Puts one entry in the place of those of each team's members.
    fn fold_teams(&mut self, snapshot: &Snapshot, entries: &mut Vec<Entry>) {
        let teams = snapshot.teams();
        let in_teams: HashSet<usize> = teams.iter().flatten().copied().collect();
        let mut members: HashMap<usize, Entry> = entries
            .extract_if(.., |entry| in_teams.contains(&(entry.lead as usize)))
            .map(|it| (it.lead as usize, it))
            .collect();
        for team in teams {
            let mut present: Vec<Entry> = team.iter().filter_map(|member| members.remove(member)).collect();
            if present.len() > 1 {
                let start = self.bundles.len() as u32;
                for member in &present {
                    self.bundles.extend_from_within(member.bundles.start as usize..member.bundles.end as usize);
                }
                present = vec![Entry {
                    id: present[0].id.clone(),
                    lead: present[0].lead,
                    team: Some(present.iter().map(|member| member.lead as usize).collect()),
                    bundles: start..self.bundles.len() as u32,
                    last_at: present.iter().map(|member| member.last_at).max().unwrap_or_default(),
                    is_running: present.iter().any(|member| member.is_running),
                }];
            }
            entries.append(&mut present);
        }
    }
}

/// Those that need the user come first, the longest wait on top. The others of each state stand in the order in which
/// they began, which no new call disturbs. Those among `steady` keep the order that they have there.
pub fn put_running_first(cx: &Context, entries: &mut Vec<Entry>, steady: &[Entry]) {
    let mut running: Vec<Entry> = entries.extract_if(.., |entry| entry.is_running).collect();
    running.sort_by_cached_key(|entry| {
        let place = steady.iter().take_while(|old| old.is_running).position(|old| old.id == entry.id);
        let state = entry.state(cx);
        let waits_since = state.as_ref().filter(|state| state.kind.needs_user()).map(|state| state.since);
        let began_at = cx.snapshot.bundle(entry.lead(cx.snapshot).bundles.start).first_at;
        (place.unwrap_or(usize::MAX), state.map(|state| state.kind), waits_since, began_at, entry.id.clone())
    });
    entries.splice(..0, running);
}
