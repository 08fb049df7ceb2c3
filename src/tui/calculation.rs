//! The rows that take a look at every message. They are worked out away from the screen, so that no key waits.

use std::cmp::Reverse;
use std::sync::Arc;

use super::subject::{Focus, Subject};
use crate::present::Column;
use crate::tally::profile::filling::{self, Sample};
use crate::tally::profile::prompts::{self, Prompt};
use crate::tally::profile::sources::{Addition, Source};
use crate::tally::profile::{Profile, Share, additions};
use crate::tally::query;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::item::{self, Item, ItemId};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

/// How long a list of the costliest messages, prompts or additions is.
const COSTLIEST_ROWS: usize = 200;

/// All that decides a page's rows, apart from the snapshot.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub subject: Subject,
    pub focus: Option<Focus>,
    pub filter: Filter,
    pub sort: Column,
    pub is_reversed: bool,
}

#[derive(Clone, Debug)]
pub struct Calculation {
    pub question: Question,
    pub snapshot: Arc<Snapshot>,
}

/// The rows refer to the calculation's snapshot, which may be older than the one on the screen.
#[derive(Debug)]
pub struct Findings {
    pub calculation: Calculation,
    pub rows: Found,
    pub totals: Sum,
    /// The place of the costliest row.
    pub costliest: Option<usize>,
    /// For the messages of a whole session.
    pub filling: Vec<Sample>,
}

#[derive(Debug)]
pub enum Found {
    Messages(Vec<ItemId>),
    Sources(Vec<(Source, Share)>, Profile),
    Additions(Vec<Addition>, Source),
    Prompts(Vec<Prompt>),
}

impl Found {
    pub fn count(&self) -> usize {
        match self {
            Self::Messages(rows) => rows.len(),
            Self::Sources(rows, _) => rows.len(),
            Self::Additions(rows, _) => rows.len(),
            Self::Prompts(rows) => rows.len(),
        }
    }
}

impl Calculation {
    pub fn is_same(&self, other: &Self) -> bool {
        self.question == other.question && Arc::ptr_eq(&self.snapshot, &other.snapshot)
    }

    pub fn carry_out(self) -> Findings {
        let (snapshot, question) = (&*self.snapshot, &self.question);
        let bundles = question.filter.select(snapshot);
        let mut totals = query::sum(snapshot, &bundles);
        let (rows, costliest) = match (question.subject, &question.focus) {
            (_, Some(Focus::Source(source))) => self.additions(&bundles, source),
            (_, Some(Focus::Prompt(asked_at))) => {
                let mut all = prompts::of_session(snapshot, &bundles).into_iter();
                let mut prompt = all.find(|prompt| prompt.asked_at == *asked_at).unwrap_or_default();
                prompt.messages.sort_by_cached_key(|&id| Item::new(snapshot, id).message.at);
                totals = prompt.sum;
                self.messages(prompt.messages)
            }
            (Subject::Profile { by_server }, _) => self.sources(&bundles, by_server),
            (Subject::Prompts, _) => self.prompts(prompts::list(snapshot, &bundles)),
            (Subject::CostliestPrompts, _) => self.prompts(prompts::costliest(snapshot, &bundles, COSTLIEST_ROWS)),
            (Subject::Costliest, _) => self.messages(item::costliest(snapshot, &bundles, COSTLIEST_ROWS, |_| true)),
            (Subject::Undercounts, _) => {
                self.messages(item::list(snapshot, &bundles, |it| it.message.undercount() > 0))
            }
            _ => self.messages(item::list(snapshot, &bundles, |_| true)),
        };
        let is_session = question.subject == Subject::Messages && !matches!(question.focus, Some(Focus::Prompt(_)));
        let filling = if is_session { filling::samples(snapshot, &bundles) } else { Vec::new() };
        Findings { calculation: self, rows, totals, costliest, filling }
    }

    /// Puts rows in order, and returns the place of the costliest. Those sorted by time come in that order already.
    fn arrange<T, V: Ord>(&self, rows: &mut [T], value: impl Fn(Column, &T) -> V) -> Option<usize> {
        let Question { sort, is_reversed, .. } = self.question;
        if sort != Column::Time {
            rows.sort_by_cached_key(|row| Reverse(value(sort, row)));
        }
        if is_reversed {
            rows.reverse();
        }
        (0..rows.len()).rev().max_by_key(|&place| value(Column::Cost, &rows[place]))
    }

    fn messages(&self, mut ids: Vec<ItemId>) -> (Found, Option<usize>) {
        let costliest = self.arrange(&mut ids, |column, &id| {
            let item = Item::new(&self.snapshot, id);
            match column {
                Column::Cost => (item.cost_rank(), item.message.tokens.total()),
                Column::Output if self.question.subject == Subject::Undercounts => (item.message.undercount(), 0),
                Column::Output => (item.message.tokens.output, 0),
                Column::CacheWrite => (item.message.tokens.cache_write, 0),
                _ => (0, item.message.tokens.total()),
            }
        });
        (Found::Messages(ids), costliest)
    }

    fn sources(&self, bundles: &[BundleId], by_server: bool) -> (Found, Option<usize>) {
        let profile = Profile::of(&self.snapshot, bundles);
        let mut rows = if by_server { profile.by_server().sources() } else { profile.sources() };
        let costliest = self.arrange(&mut rows, |column, (_, share)| match column {
            Column::Cost => (Some(share.cost), share.billed_tokens),
            Column::Added => (None, share.added_tokens),
            _ => (None, share.billed_tokens),
        });
        (Found::Sources(rows, profile), costliest)
    }

    fn additions(&self, bundles: &[BundleId], source: &Source) -> (Found, Option<usize>) {
        let mut rows = additions::costliest(&self.snapshot, bundles, source, COSTLIEST_ROWS);
        let costliest = self.arrange(&mut rows, |column, addition| match column {
            Column::Cost => (Some(addition.cost), addition.billed_tokens),
            Column::Carried => (None, addition.messages),
            _ => (None, addition.tokens),
        });
        (Found::Additions(rows, source.clone()), costliest)
    }

    fn prompts(&self, mut rows: Vec<Prompt>) -> (Found, Option<usize>) {
        let costliest = self.arrange(&mut rows, |column, prompt| match column {
            Column::Duration => (Default::default(), prompt.duration_ms() as u64),
            column => column.sum_order(&prompt.sum),
        });
        (Found::Prompts(rows), costliest)
    }
}
