//! A session's rows, worked out away from the screen.

use foldhash::HashMap;

use super::Listing;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::present::currency::Currency;
use crate::present::field::FieldContext;
use crate::present::{self, messages};
use crate::tally::now::limit_use;
use crate::tally::profile::filling::{self, Sample};
use crate::tally::profile::prompts::{self, Prompt};
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::item::{Item, ItemId};
use crate::tally::snapshot::sum::Sum;
use crate::tui::context::has_words;
use crate::tui::widgets::sort::Sort;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub filter: Filter,
    pub(super) listing: Listing,
    pub search: Vec<String>,
    pub sort: Sort,
}

pub enum Entry {
    Prompt(Box<Prompt>),
    Call { id: ItemId, key: Key },
}

impl Entry {
    pub fn prompt(&self) -> Option<&Prompt> {
        if let Self::Prompt(prompt) = self { Some(prompt) } else { None }
    }

    pub fn call(&self) -> Option<ItemId> {
        if let Self::Call { id, .. } = self { Some(*id) } else { None }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Prompt(one), Self::Prompt(other)) => one.asked_at == other.asked_at,
            (Self::Call { key: one, .. }, Self::Call { key: other, .. }) => one == other,
            _ => false,
        }
    }
}

pub struct Contents {
    pub entries: Vec<Entry>,
    pub totals: Sum,
    pub filling: Vec<Sample>,
    pub shares: Shares,
}

/// What it took of the plan's limit.
#[derive(Default)]
pub struct Shares {
    /// `about 4% of this week's limit`
    pub words: Option<String>,
    /// Points of the week, by when a prompt was asked.
    pub by_prompt: HashMap<Option<Timestamp>, f64>,
}

impl Contents {
    pub fn of(snapshot: &Snapshot, question: &Question) -> Self {
        let bundles = question.filter.select(snapshot);
        let mut prompts = prompts::list(snapshot, &bundles);
        let mut filling = Vec::new();
        match question.listing {
            Listing::OnePrompt(asked_at) => prompts.retain(|prompt| prompt.asked_at == asked_at),
            Listing::Calls | Listing::Prompts => filling = filling::samples(snapshot, &bundles),
        }
        let totals = prompts.iter().map(|prompt| &prompt.sum).collect();
        let share = match (question.listing, &prompts[..]) {
            (Listing::OnePrompt(_), [prompt]) => limit_use::share_of_calls(snapshot, &prompt.messages),
            _ => limit_use::share_of_bundles(snapshot, &bundles),
        };
        let of_prompt =
            |prompt: &Prompt| Some((prompt.asked_at, limit_use::share_of_calls(snapshot, &prompt.messages)?.0));
        let shares = Shares {
            words: share.map(|(points, window)| present::limits::share(points, window, snapshot.taken_at)),
            by_prompt: prompts.iter().filter_map(of_prompt).collect(),
        };
        Self { entries: entries(snapshot, prompts, question), totals, filling, shares }
    }
}

/// In the order of time, calls stand under their prompts. In any other, they stand alone.
fn entries(
    snapshot: &Snapshot,
    mut prompts: Vec<Prompt>,
    Question { listing, search, sort, .. }: &Question,
) -> Vec<Entry> {
    // No order depends on the currency.
    let cx = FieldContext::new(snapshot, Currency::Dollars);
    let item = |id| Item::new(snapshot, id);
    let call = |id| Entry::Call { id, key: item(id).message.key };
    let is_found = |prompt: &Prompt| has_words(present::prompts::text(snapshot, prompt), search);
    let found_calls = |prompt: &Prompt| {
        let mut ids = prompt.messages.clone();
        if !is_found(prompt) {
            ids.retain(|&id| has_words(messages::calls(item(id)).chain([item(id).author().into()]), search));
        }
        ids.sort_by_cached_key(|&id| item(id).place());
        ids
    };
    if *listing == Listing::Prompts {
        prompts.retain(is_found);
        sort.apply(&mut prompts, &present::prompts::fields(true, &cx), &cx);
        return prompts.into_iter().map(|prompt| Entry::Prompt(prompt.into())).collect();
    }
    if sort.is_chosen() {
        let mut ids: Vec<ItemId> = prompts.iter().flat_map(found_calls).collect();
        let row = |id| messages::MessageRow::new(id, &cx);
        sort.apply_by(&mut ids, &messages::fields(&cx), |&id, field| field.sort_key(&row(id), &cx));
        return ids.into_iter().map(call).collect();
    }
    let mut entries = Vec::new();
    let knows_prompts = prompts.iter().any(|prompt| prompt.asked_at.is_some());
    for prompt in prompts {
        let ids = found_calls(&prompt);
        if knows_prompts && !ids.is_empty() {
            entries.push(Entry::Prompt(prompt.into()));
        }
        entries.extend(ids.into_iter().map(call));
    }
    entries
}
