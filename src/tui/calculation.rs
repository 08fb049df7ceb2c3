//! The rows that take a look at every message. They are worked out away from the screen, so that no key waits.

use std::cmp::Reverse;
use std::sync::Arc;

use super::subject::{Focus, Subject};
use crate::present;
use crate::present::currency::Currency;
use crate::present::field::{FieldContext, Fields};
use crate::present::messages::MessageRow;
use crate::present::profile::{AdditionRow, SourceRow};
use crate::tally::profile::filling::{self, Sample};
use crate::tally::profile::prompts::{self, Prompt};
use crate::tally::profile::sources::Source;
use crate::tally::profile::{Profile, additions};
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
    pub sort: &'static str,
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
    Sources(Vec<SourceRow>, Profile),
    Additions(Vec<AdditionRow>),
    Prompts(Vec<Prompt>),
}

impl Found {
    pub fn count(&self) -> usize {
        match self {
            Self::Messages(rows) => rows.len(),
            Self::Sources(rows, _) => rows.len(),
            Self::Additions(rows) => rows.len(),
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
            (Subject::Profile { by_server }, _) => self.sources(&bundles, by_server, &totals),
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

    fn context(&self) -> FieldContext<'_> {
        // No order depends on the currency.
        FieldContext::new(&self.snapshot, Currency::Dollars)
    }

    /// Puts rows in order, and returns the place of the costliest. Those sorted by time come in that order already.
    fn arrange<R>(&self, rows: &mut [R], fields: &Fields<R>) -> Option<usize> {
        let cx = self.context();
        if let Some(field) = fields.get(self.question.sort).filter(|field| field.column.name != "time") {
            rows.sort_by_cached_key(|row| field.sort_key(row, &cx));
        }
        if self.question.is_reversed {
            rows.reverse();
        }
        let cost = fields.get("cost_usd")?;
        (0..rows.len()).min_by_key(|&place| cost.sort_key(&rows[place], &cx))
    }

    fn messages(&self, mut ids: Vec<ItemId>) -> (Found, Option<usize>) {
        let cx = self.context();
        let item = |id| Item::new(&self.snapshot, id);
        match (self.question.sort, present::messages::fields(&cx).get(self.question.sort)) {
            ("time", _) | (_, None) => {}
            ("output", _) if self.question.subject == Subject::Undercounts => {
                ids.sort_by_cached_key(|&id| Reverse(item(id).message.undercount()));
            }
            (_, Some(field)) => ids.sort_by_cached_key(|&id| field.sort_key(&MessageRow::new(id, &cx), &cx)),
        }
        if self.question.is_reversed {
            ids.reverse();
        }
        let cost = |item: Item| (item.cost_rank(), item.message.tokens.total());
        let costliest = (0..ids.len()).rev().max_by_key(|&place| cost(item(ids[place])));
        (Found::Messages(ids), costliest)
    }

    fn sources(&self, bundles: &[BundleId], by_server: bool, totals: &Sum) -> (Found, Option<usize>) {
        let profile = Profile::of(&self.snapshot, bundles);
        let mut rows = SourceRow::all(&profile, by_server, totals);
        let costliest = self.arrange(&mut rows, &present::profile::source_fields(&self.context()));
        (Found::Sources(rows, profile), costliest)
    }

    fn additions(&self, bundles: &[BundleId], source: &Source) -> (Found, Option<usize>) {
        let all = additions::costliest(&self.snapshot, bundles, source, COSTLIEST_ROWS).into_iter();
        let mut rows: Vec<_> = all.map(|addition| AdditionRow { source: source.clone(), addition }).collect();
        let costliest = self.arrange(&mut rows, &present::profile::addition_fields());
        (Found::Additions(rows), costliest)
    }

    fn prompts(&self, mut rows: Vec<Prompt>) -> (Found, Option<usize>) {
        let costliest = self.arrange(&mut rows, &present::prompts::fields(true, &self.context()));
        (Found::Prompts(rows), costliest)
    }
}
