//! One session, priced, from its stored summary.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use foldhash::HashMap;

use super::bundle::{Bundle, Labels, ThreadId};
use super::message_store::MessageStore;
use super::packed::PackedSum;
use super::pricer::Pricer;
use super::sum::Sum;
use super::words::{Wanted, Words};
use crate::history::Store;
use crate::model::account;
use crate::model::calendar::{Day, Timestamp};
use crate::model::message::{Key, Marks};
use crate::model::money::Usd;
use crate::model::record::Place;
use crate::model::sums::{PageSum, Summary, Unlogged, UnloggedAmount};
use crate::model::team;
use crate::model::text::Name;
use crate::prices::Price;
use crate::prices::vendor::Vendor;

#[derive(Clone, Debug)]
pub struct NamedThread {
    pub id: Name,
    /// A subagent's name, or a session's place in a team.
    pub role: Option<Name>,
}

/// Snapshots share it for as long as the session does not change.
#[derive(Debug)]
pub struct PricedSession {
    pub agent: Name,
    pub thread: NamedThread,
    /// In the order of their `ThreadId`s, from 1.
    pub subagents: Vec<NamedThread>,
    pub title: Option<Name>,
    /// Its repository.
    pub folder: Option<Name>,
    /// Its logs were on this machine, and only history has it now.
    pub is_gone: bool,
    /// How many sessions it is: one, except in a digest.
    pub stands_for: u64,
    /// Most tallies take a session whole, and then need not look at its bundles.
    pub(crate) total: SessionTotal,
    /// Sorted by thread, then time.
    pub(crate) own_bundles: Vec<Bundle>,
    /// Shared with the same session in earlier snapshots. Most sessions never need any.
    words: OnceLock<Arc<Words>>,
    /// The most that was asked of its logs since it last changed: a `Wanted`, or zero.
    asked: AtomicU8,
}

/// All of a session's bundles together.
#[derive(Debug)]
pub(crate) struct SessionTotal {
    sum: PackedSum,
    first_at: Timestamp,
    pub last_at: Timestamp,
    /// Unless they lie on several days.
    pub day: Option<Day>,
    /// That of the first.
    pub machine: Option<Name>,
}

impl SessionTotal {
    pub fn of(bundles: &[Bundle]) -> Self {
        let sum: Sum = bundles.iter().map(Bundle::sum).collect();
        let day = bundles.first().map(|first| first.day).filter(|&day| bundles.iter().all(|other| other.day == day));
        let machine = bundles.first().map(|first| first.labels.machine.clone());
        Self { sum: PackedSum::of(&sum), first_at: sum.first_at, last_at: sum.last_at, day, machine }
    }

    pub fn sum(&self) -> Sum {
        Sum { first_at: self.first_at, last_at: self.last_at, ..self.sum.unpack() }
    }
}

impl PricedSession {
    pub fn thread_at(&self, id: ThreadId) -> &NamedThread {
        id.0.checked_sub(1).map_or(&self.thread, |index| &self.subagents[index as usize])
    }

    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    /// Empty until `recall::words` has filled them in.
    pub fn words(&self) -> &Words {
        self.words.get_or_init(Arc::default)
    }

    /// `None` if none were ever asked for.
    pub fn known_words(&self) -> Option<&Words> {
        self.words.get().map(|words| &**words)
    }

    pub fn first_prompt(&self) -> Option<&str> {
        self.known_words()?.first_prompt()
    }

    /// Whether its logs may have such words that are not known yet. The caller is to recall them.
    pub fn ask_for(&self, wanted: Wanted) -> bool {
        let is_known = wanted == Wanted::FirstPrompt && self.known_label().is_some();
        !self.is_gone && !is_known && self.asked.fetch_max(wanted as u8, Ordering::Relaxed) < wanted as u8
    }

    /// Its title, or else its first prompt if that has been read.
    pub fn known_label(&self) -> Option<&str> {
        self.title().or(self.first_prompt())
    }

    /// Such as a Codex review, which runs as a subagent. Its subagents' tasks then stand for its prompts.
    pub(crate) fn lacks_main_thread(&self) -> bool {
        !self.own_bundles.iter().any(|bundle| bundle.labels.thread == ThreadId::MAIN && !bundle.is_unlogged())
    }

    pub(crate) fn store(&self) -> Option<&Store> {
        self.own_bundles.first().map(|bundle| bundle.labels.message_store.store())
    }

    pub(super) fn as_member(&self) -> team::Member<'_> {
        let SessionTotal { first_at, last_at, .. } = self.total;
        team::Member { id: &self.thread.id, role: self.thread.role.as_deref(), first_at, last_at }
    }

    /// Usually enough to tell it from others. `Snapshot::short_id` makes sure.
    pub fn id_start(&self) -> &str {
        let id = &self.thread.id;
        // Only a version 4 UUID is random from its start. Others begin with a time or a prefix.
        let is_random = id.as_bytes().get(13..15) == Some(b"-4");
        &id[..id.floor_char_boundary(if is_random { 8 } else { 13 })]
    }
}

/// Prices summaries on one thread. Most names recur, and are kept once.
pub(crate) struct SessionPricer<'a> {
    pricer: &'a Pricer,
    machine: &'a Name,
    message_store: &'a Arc<MessageStore>,
    names: HashMap<Key, Name>,
    labels: HashMap<Key, Arc<Labels>>,
}

impl<'a> SessionPricer<'a> {
    pub fn new(pricer: &'a Pricer, machine: &'a Name, message_store: &'a Arc<MessageStore>) -> Self {
        Self { pricer, machine, message_store, names: HashMap::default(), labels: HashMap::default() }
    }

    /// `earlier` is the same session in the last snapshot.
    pub fn price(&mut self, summary: &Summary, earlier: Option<&PricedSession>) -> Result<PricedSession> {
        let mut bundles = Vec::with_capacity(summary.sums.len() + summary.unlogged.len());
        for sum in &summary.sums {
            let subagent = summary.subagents.binary_search_by_key(&sum.place.thread, |(id, _)| id);
            let thread = subagent.map_or(ThreadId::MAIN, |index| ThreadId(index as u32 + 1));
            Bundle::push_priced(
                sum,
                self.labels(summary.agent, thread, sum.place, sum.machine),
                self.pricer,
                &mut bundles,
            )?;
        }
        for unlogged in &summary.unlogged {
            let bundle = self.price_unlogged(summary.agent, unlogged, &summary.sums, &bundles);
            bundles.extend(bundle);
        }
        bundles.sort_by_key(|bundle| (bundle.labels.thread, bundle.first_at));
        if let Some(earlier) = earlier {
            let known: HashMap<_, _> =
                earlier.own_bundles.iter().filter_map(|old| Some((old.identity()?, old))).collect();
            for bundle in &mut bundles {
                bundle.identity().and_then(|identity| known.get(&identity)).inspect(|old| bundle.inherit(old));
            }
        }
        let subagent =
            |&(id, role): &(&str, Option<&str>)| NamedThread { id: id.into(), role: role.map(|role| self.name(role)) };
        Ok(PricedSession {
            subagents: summary.subagents.iter().map(subagent).collect(),
            agent: self.name(summary.agent),
            thread: NamedThread { id: summary.id.into(), role: summary.role.map(Into::into) },
            title: summary.title.map(Into::into),
            folder: summary.folder.map(|folder| self.name(folder)),
            is_gone: summary.is_gone,
            stands_for: 1,
            total: SessionTotal::of(&bundles),
            own_bundles: bundles,
            asked: AtomicU8::default(),
            words: earlier.map_or_else(OnceLock::new, |earlier| earlier.words.get_or_init(Arc::default).clone().into()),
        })
    }

    /// A session that runs but has had no reply yet. One empty bundle lets it be filtered and listed like any other.
    pub fn without_messages(&mut self, agent: &str, id: Name, at: Timestamp, first_prompt: &Name) -> PricedSession {
        let labels = self.labels(agent, ThreadId::MAIN, Place::default(), None);
        let nothing = Sum { first_at: at, last_at: at, ..Sum::default() };
        let bundles = vec![Bundle::without_messages(labels, self.pricer.zone.day(at), &nothing)];
        PricedSession {
            agent: self.name(agent),
            thread: NamedThread { id, role: None },
            subagents: Vec::new(),
            title: None,
            folder: None,
            is_gone: false,
            stands_for: 1,
            total: SessionTotal::of(&bundles),
            own_bundles: bundles,
            words: Arc::new(Words::beginning_with(first_prompt.clone())).into(),
            asked: AtomicU8::default(),
        }
    }

    fn name(&mut self, text: &str) -> Name {
        self.names.entry(Key::of(text)).or_insert_with(|| text.into()).clone()
    }

    fn labels(&mut self, agent: &str, thread: ThreadId, place: Place, machine: Option<&str>) -> Arc<Labels> {
        let parts = [
            agent,
            place.model,
            place.provider,
            place.branch,
            place.skill,
            place.mcp_server,
            place.account,
            machine.unwrap_or_default(),
        ];
        let key = parts.into_iter().fold(Key(thread.0.into()), Key::and);
        if let Some(known) = self.labels.get(&key) {
            return known.clone();
        }
        let model = self.pricer.model(place.provider, place.model);
        let vendor = Vendor::of(agent, &model);
        let labels = Arc::new(Labels {
            thread,
            vendor,
            model,
            branch: self.name(place.branch),
            skill: self.name(place.skill),
            mcp_server: self.name(place.mcp_server),
            account: self.name(place.account),
            uses_plan: vendor.is_on_plan_of(agent) && place.account != account::NO_PLAN,
            machine: machine.map_or_else(|| self.machine.clone(), |machine| self.name(machine)),
            message_store: self.message_store.clone(),
        });
        self.labels.insert(key, labels.clone());
        labels
    }

    /// Unlogged usage takes the route, branch and machine of the messages most like it, and a time among theirs.
    fn price_unlogged(
        &mut self,
        agent: &str,
        unlogged: &Unlogged,
        sums: &[PageSum],
        bundles: &[Bundle],
    ) -> Option<Bundle> {
        let likeness = |sum: &&PageSum| {
            let is_before = sum.counts.first_at <= unlogged.at;
            (sum.place.model == unlogged.model, is_before, sum.counts.counted.tokens().total())
        };
        let like = sums.iter().max_by_key(likeness)?;
        let first_at = sums.iter().map(|sum| sum.counts.first_at).min()?;
        let last_at = sums.iter().map(|sum| sum.counts.last_at).max()?;
        let at = unlogged.at.clamp(first_at, last_at);
        let model = if unlogged.model.is_empty() { like.place.model } else { unlogged.model };
        let labels =
            self.labels(agent, ThreadId::MAIN, Place { model, skill: "", mcp_server: "", ..like.place }, like.machine);
        let (tokens, cost) = match unlogged.amount {
            UnloggedAmount::ByKind(counts) => {
                // The size of each call is unknown, so none takes a long prompt's rate.
                let marks = like.extent.marks - Marks::SERVICES;
                let cost = match labels.model.price_throughout(at..=at, 0..=0, marks) {
                    Some(Price::Listed(rates)) => Some(rates.charge(counts).total()),
                    Some(Price::Free | Price::Local) => Some(Usd::ZERO),
                    Some(Price::Unpriced) | None => None,
                };
                (Some(counts.tokens().total()), cost)
            }
            UnloggedAmount::Unsplit { tokens, own_cost_usd, since, until } => {
                ((since > Timestamp::MIN).then_some(tokens), above_own_cost(own_cost_usd, bundles, &(since..until)))
            }
        };
        Some(Bundle::without_messages(labels, self.pricer.zone.day(at), &Sum::of_unlogged(at, tokens, cost)))
    }
}

/// How far an agent's own dollars exceed all else that is known of them.
fn above_own_cost(own_cost_usd: f64, bundles: &[Bundle], span: &Range<Timestamp>) -> Option<Usd> {
    // Claude Code prices every model at Anthropic's list, so its dollars mean nothing beside any other rates.
    let has_list_price = |bundle: &Bundle| bundle.labels.model.is_anthropic() && bundle.labels.model.has_list_price();
    let mut known = Sum::default();
    for bundle in bundles {
        has_list_price(bundle).then(|| bundle.add_within(span, &mut known))?;
    }
    Some(Usd::from_dollars(own_cost_usd).above(known.usd() + known.unlogged.cost))
}
