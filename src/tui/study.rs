//! The rows that take a look at every message. They are worked out away from the screen, so that no key waits.

use std::cmp::Reverse;
use std::sync::Arc;

use super::subject::{Focus, Subject};
use crate::present::Column;
use crate::tally::filling::{self, Sample};
use crate::tally::filter::Filter;
use crate::tally::item::{self, Item, ItemId};
use crate::tally::profile::{Profile, Share};
use crate::tally::prompts::{self, Prompt};
use crate::tally::snapshot::{BundleId, Snapshot};
use crate::tally::sources::{Addition, Source};
use crate::tally::sum::Sum;
use crate::tally::{self, additions};

/// How long a list of the dearest messages, prompts or additions is.
const DEAREST_ROWS: usize = 200;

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
pub struct Study {
    pub question: Question,
    pub snapshot: Arc<Snapshot>,
}

/// The rows refer to the study's snapshot, which may be older than the one on the screen.
#[derive(Debug)]
pub struct Findings {
    pub study: Study,
    pub rows: Found,
    pub totals: Sum,
    /// The place of the dearest row.
    pub dearest: Option<usize>,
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

impl Study {
    pub fn is_same(&self, other: &Self) -> bool {
        self.question == other.question && Arc::ptr_eq(&self.snapshot, &other.snapshot)
    }

    pub fn carry_out(self) -> Findings {
        let (snapshot, question) = (&*self.snapshot, &self.question);
        let bundles = question.filter.select(snapshot);
        let mut totals = tally::sum(snapshot, &bundles);
        let (rows, dearest) = match (question.subject, &question.focus) {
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
            (Subject::DearestPrompts, _) => self.prompts(prompts::dearest(snapshot, &bundles, DEAREST_ROWS)),
            (Subject::Dearest, _) => self.messages(item::dearest(snapshot, &bundles, DEAREST_ROWS, |_| true)),
            (Subject::Undercounts, _) => {
                self.messages(item::list(snapshot, &bundles, |it| it.message.undercount() > 0))
            }
            _ => self.messages(item::list(snapshot, &bundles, |_| true)),
        };
        let is_session = question.subject == Subject::Messages && !matches!(question.focus, Some(Focus::Prompt(_)));
        let filling = if is_session { filling::samples(snapshot, &bundles) } else { Vec::new() };
        Findings { study: self, rows, totals, dearest, filling }
    }

    /// Puts rows in order, and returns the place of the dearest. Those sorted by time come in that order already.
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
        let dearest = self.arrange(&mut ids, |column, &id| {
            let item = Item::new(&self.snapshot, id);
            match column {
                Column::Cost => (item.cost_rank(), item.message.tokens.total()),
                Column::Output if self.question.subject == Subject::Undercounts => (item.message.undercount(), 0),
                Column::Output => (item.message.tokens.output, 0),
                Column::CacheWrite => (item.message.tokens.cache_write, 0),
                _ => (0, item.message.tokens.total()),
            }
        });
        (Found::Messages(ids), dearest)
    }

    fn sources(&self, bundles: &[BundleId], by_server: bool) -> (Found, Option<usize>) {
        let profile = Profile::of(&self.snapshot, bundles);
        let mut rows = if by_server { profile.by_server().sources() } else { profile.sources() };
        let dearest = self.arrange(&mut rows, |column, (_, share)| match column {
            Column::Cost => (Some(share.cost), share.billed_tokens),
            Column::Added => (None, share.added_tokens),
            _ => (None, share.billed_tokens),
        });
        (Found::Sources(rows, profile), dearest)
    }

    fn additions(&self, bundles: &[BundleId], source: &Source) -> (Found, Option<usize>) {
        let mut rows = additions::dearest(&self.snapshot, bundles, source, DEAREST_ROWS);
        let dearest = self.arrange(&mut rows, |column, addition| match column {
            Column::Cost => (Some(addition.cost), addition.billed_tokens),
            Column::Carried => (None, addition.messages),
            _ => (None, addition.tokens),
        });
        (Found::Additions(rows, source.clone()), dearest)
    }

    fn prompts(&self, mut rows: Vec<Prompt>) -> (Found, Option<usize>) {
        let dearest = self.arrange(&mut rows, |column, prompt| match column {
            Column::Duration => (Default::default(), prompt.duration_ms() as u64),
            column => column.sum_order(&prompt.sum),
        });
        (Found::Prompts(rows), dearest)
    }
}
