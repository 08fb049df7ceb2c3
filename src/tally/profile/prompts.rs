//! What each prompt cost: all messages that followed from it, its subagents' included.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::walk::{self, Step};
use crate::model::calendar::Timestamp;
use crate::model::money::Usd;
use crate::tally::snapshot::bundle::ThreadId;
use crate::tally::snapshot::item::ItemId;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    /// `None` gathers the messages of a session whose prompts are unknown.
    pub asked_at: Option<Timestamp>,
    pub sum: Sum,
    pub subagents: u32,
    /// What it would have cost on another model, where that was asked.
    pub cost_as: Option<Usd>,
    /// Never empty. The main thread's come first.
    pub messages: Vec<ItemId>,
}

impl Prompt {
    pub fn began_at(&self) -> Timestamp {
        self.asked_at.unwrap_or(self.sum.first_at)
    }

    /// Until its last message.
    pub fn duration_ms(&self) -> i64 {
        self.sum.last_at.millis_since(self.began_at()).max(0)
    }

    /// One of its bundles, which leads to its session.
    pub fn bundle(&self) -> BundleId {
        self.messages[0].bundle
    }
}

/// The prompts of the messages in some bundles, oldest first. The bundles are in the snapshot's order.
pub fn list(snapshot: &Snapshot, bundles: &[BundleId]) -> Vec<Prompt> {
    let sessions: Vec<_> = snapshot.by_session(bundles).collect();
    let mut prompts: Vec<_> = sessions.into_par_iter().flat_map_iter(|own| of_session(snapshot, own)).collect();
    prompts.sort_by_cached_key(Prompt::began_at);
    prompts
}

/// So many of the same prompts, costliest first.
pub fn costliest(snapshot: &Snapshot, bundles: &[BundleId], count: usize) -> Vec<Prompt> {
    let keep_costliest = |mut prompts: Vec<Prompt>| {
        prompts.sort_by_cached_key(|one| (Reverse((one.sum.usd(), one.sum.tokens.total())), one.messages[0]));
        prompts.truncate(count);
        prompts
    };
    let join = |mut prompts: Vec<Prompt>, more: Vec<Prompt>| {
        prompts.extend(more);
        if prompts.len() / 2 > count { keep_costliest(prompts) } else { prompts }
    };
    let sessions: Vec<_> = snapshot.by_session(bundles).collect();
    keep_costliest(sessions.into_par_iter().map(|own| of_session(snapshot, own)).reduce(Vec::new, join))
}

/// The prompts in some bundles of one session.
pub fn of_session(snapshot: &Snapshot, bundles: &[BundleId]) -> Vec<Prompt> {
    let mut prompts = BTreeMap::<Option<Timestamp>, (Prompt, ThreadId)>::new();
    let mut asked: Vec<Timestamp> = Vec::new();
    let lacks_main_thread = bundles.first().is_some_and(|&id| snapshot.session_of(id).lacks_main_thread());
    walk::threads(snapshot, bundles, |thread, steps| {
        let Some(first) = steps.first() else { return };
        if thread == ThreadId::MAIN {
            asked.extend(steps.iter().filter_map(|step| step.record.message.prompt_at));
            asked.sort();
        }
        let is_alike = |one: &Step, next: &Step| {
            (one.id.bundle, one.record.message.prompt_at) == (next.id.bundle, next.record.message.prompt_at)
        };
        for run in steps.chunk_by(is_alike).filter(|run| run[0].is_chosen) {
            let own_prompt_at = run[0].record.message.prompt_at;
            let asked_at = match thread {
                ThreadId::MAIN => own_prompt_at,
                _ if lacks_main_thread => own_prompt_at,
                // A subagent's own prompt is its task. It may work on long after the user has asked something else.
                _ => latest_until(&asked, own_prompt_at.unwrap_or(first.record.message.at)),
            };
            let (prompt, last_thread) =
                prompts.entry(asked_at).or_insert_with(|| (Prompt { asked_at, ..Prompt::default() }, ThreadId::MAIN));
            prompt.subagents += u32::from(std::mem::replace(last_thread, thread) != thread);
            prompt.sum.add_messages(run.iter().map(|step| step.record.message), run[0].model);
            prompt.messages.extend(run.iter().map(|step| step.id));
        }
    });
    prompts.into_values().map(|(prompt, _)| prompt).collect()
}

fn latest_until(sorted: &[Timestamp], at: Timestamp) -> Option<Timestamp> {
    sorted[..sorted.partition_point(|&one| one <= at)].last().copied()
}
