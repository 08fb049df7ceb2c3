//! One level of the drill-down: its rows, their order, and the cursor.

use std::sync::Arc;

use super::calculation::{Calculation, Findings, Found, Question};
use super::entry::{Entry, RowKey};
use super::fields;
use super::subject::{Focus, Subject};
use crate::model::calendar::Timestamp;
use crate::present::currency::Currency;
use crate::present::field::FieldContext;
use crate::present::groups::Group;
use crate::present::{Line, audit};
use crate::tally::now::states::Kind;
use crate::tally::profile::prompts::Prompt;
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;
use crate::tally::query::{self, By, GroupKey, Row};
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

#[derive(Debug)]
pub enum Rows {
    Groups(Vec<Row>),
    Calculated(Box<Findings>),
}

#[derive(Debug)]
pub struct Page {
    pub subject: Subject,
    /// The row that was opened to get here, if one was.
    pub within: Option<GroupKey>,
    pub focus: Option<Focus>,
    pub name: String,
    pub search: String,
    /// The name of a field.
    pub sort: &'static str,
    pub is_reversed: bool,
    /// The row under the cursor, wherever it moves. Until there is one, the cursor stays at its end of the table.
    pub cursor: Option<RowKey>,
    pub index: usize,
    /// The first row on the screen.
    pub offset: usize,
    /// How far the message under the cursor is scrolled, while it is shown in full.
    pub detail_offset: Option<usize>,
    pub rows: Rows,
    /// How many of the rows are running sessions.
    pub running: usize,
    /// What the rows add up to.
    pub bundles: Vec<BundleId>,
    pub totals: Sum,
    pub costliest: Option<usize>,
    /// Whether its groups are set against the period before.
    pub compares: bool,
    /// Text that follows the rows.
    pub notes: Vec<Line>,
    /// What its rows should be the findings of, unless they are groups.
    calculation: Option<Calculation>,
    is_calculation_handed_out: bool,
}

/// What a page's rows are drawn from.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub snapshot: &'a Arc<Snapshot>,
    pub filter: &'a Filter,
    pub comparison: Option<Comparison>,
    pub now: Timestamp,
    pub currency: Currency,
    pub width: usize,
    pub height: usize,
}

impl Page {
    pub fn new(subject: Subject, within: Option<GroupKey>, name: String) -> Self {
        Self {
            subject,
            within,
            focus: None,
            name,
            search: String::new(),
            sort: subject.sorts()[0],
            is_reversed: false,
            cursor: None,
            index: 0,
            offset: 0,
            detail_offset: None,
            rows: Rows::Groups(Vec::new()),
            running: 0,
            bundles: Vec::new(),
            totals: Sum::default(),
            costliest: None,
            compares: false,
            notes: Vec::new(),
            calculation: None,
            is_calculation_handed_out: false,
        }
    }

    pub fn focused(self, focus: Focus) -> Self {
        Self { focus: Some(focus), ..self }
    }

    pub fn findings(&self) -> Option<&Findings> {
        if let Rows::Calculated(findings) = &self.rows { Some(findings) } else { None }
    }

    pub fn row_count(&self) -> usize {
        match &self.rows {
            Rows::Groups(rows) => rows.len(),
            Rows::Calculated(findings) => findings.rows.count(),
        }
    }

    pub fn entry(&self, index: usize) -> Option<Entry<'_>> {
        let findings = match &self.rows {
            Rows::Groups(rows) => return rows.get(index).map(Entry::Group),
            Rows::Calculated(findings) => findings,
        };
        let snapshot = &*findings.calculation.snapshot;
        match &findings.rows {
            Found::Messages(ids) => ids.get(index).map(|&id| Entry::Message(Item::new(snapshot, id))),
            Found::Sources(rows, _) => rows.get(index).map(Entry::Source),
            Found::Additions(rows) => {
                rows.get(index).map(|row| Entry::Addition(row, Item::new(snapshot, row.addition.message)))
            }
            Found::Prompts(rows) => rows.get(index).map(|prompt| Entry::Prompt(snapshot, prompt)),
        }
    }

    pub fn group(&self, index: usize) -> Option<&Row> {
        if let Entry::Group(row) = self.entry(index)? { Some(row) } else { None }
    }

    /// Whether the row under the cursor has usage only in the period before, and so nothing to open.
    pub fn is_on_placeholder(&self) -> bool {
        self.group(self.index).is_some_and(Row::is_placeholder)
    }

    pub fn item(&self, index: usize) -> Option<Item<'_>> {
        if let Entry::Message(item) = self.entry(index)? { Some(item) } else { None }
    }

    pub fn has_undercount(&self, index: usize) -> bool {
        match self.entry(index) {
            Some(Entry::Group(Row { sum, .. }) | Entry::Prompt(_, Prompt { sum, .. })) => sum.undercounted.messages > 0,
            Some(Entry::Message(item)) => item.message.undercount() > 0,
            _ => false,
        }
    }

    pub fn select(&mut self, index: usize) {
        self.index = index.min(self.row_count().saturating_sub(1));
        self.cursor = self.entry(self.index).map(Entry::key).or(self.cursor.take());
    }

    pub fn next_sort(&mut self, shows_undercount: bool) {
        let offered = |column: &&str| match *column {
            "missed_output" => shows_undercount || self.subject == Subject::Audit,
            "change_usd" => self.compares,
            _ => true,
        };
        let all = self.subject.sorts();
        let next = all.iter().copied().skip_while(|column| *column != self.sort).skip(1).find(offered);
        (self.sort, self.is_reversed) = (next.unwrap_or(all[0]), false);
    }

    pub fn has_chosen_sort(&self) -> bool {
        self.sort != self.subject.sorts()[0]
    }

    /// Whether the first row has the smallest value.
    pub fn is_ascending(&self) -> bool {
        let is_day = matches!(self.subject, Subject::Groups(By::Period(_)));
        matches!(self.sort, "time" | "key" | "title" if !is_day) != self.is_reversed
    }

    pub fn refresh(&mut self, basis: Basis) {
        let snapshot = basis.snapshot;
        let bundles = basis.filter.select(snapshot);
        match self.subject {
            Subject::Groups(by) => {
                // Years of sessions take megabytes, which the new rows can use again.
                self.rows = Rows::Groups(Vec::new());
                let mut rows = query::group(snapshot, &bundles, by);
                self.compare(&mut rows, by, basis);
                self.fill_groups(rows, basis);
            }
            Subject::Audit => {
                let found = query::audit::audit(snapshot, &bundles);
                self.notes = audit::remarks(&found, &snapshot.health, basis.currency, basis.width.saturating_sub(2));
                self.fill_groups(found.models, basis);
            }
            _ => return self.ask_for_rows(bundles, basis),
        }
        self.bundles = bundles;
        self.find_cursor(snapshot);
    }

    /// Adds the rows that only the period before has.
    fn compare(&mut self, rows: &mut Vec<Row>, by: By, Basis { snapshot, filter, comparison, .. }: Basis) {
        // A day that was opened lies in only one of the two periods.
        let is_within_day = filter.within.iter().any(|key| matches!(key, GroupKey::Period(..)));
        let comparison = comparison.filter(|_| !is_within_day);
        self.compares = comparison.is_some();
        match comparison {
            Some(comparison) => comparison.add_to(rows, snapshot, &comparison.select(snapshot, filter), by),
            None if self.sort == "change_usd" => self.sort = self.subject.sorts()[0],
            None => {}
        }
    }

    /// The rows that it has stay until the findings come.
    fn ask_for_rows(&mut self, bundles: Vec<BundleId>, Basis { snapshot, filter, .. }: Basis) {
        let Self { subject, sort, is_reversed, .. } = *self;
        let question = Question { subject, focus: self.focus.clone(), filter: filter.clone(), sort, is_reversed };
        let calculation = Calculation { question, snapshot: snapshot.clone() };
        // A calculation that was handed out may have given way to another page's.
        self.is_calculation_handed_out =
            self.findings().is_some_and(|findings| findings.calculation.is_same(&calculation));
        self.calculation = Some(calculation);
        if self.findings().is_none() && !self.is_of_prompt() {
            self.totals = query::sum(snapshot, &bundles);
        }
        self.bundles = bundles;
    }

    pub fn is_of_prompt(&self) -> bool {
        matches!(self.focus, Some(Focus::Prompt(_)))
    }

    pub fn take_calculation(&mut self) -> Option<Calculation> {
        if std::mem::replace(&mut self.is_calculation_handed_out, true) { None } else { self.calculation.clone() }
    }

    /// Whether its rows, if it has any, answer an earlier question.
    pub fn awaits_rows(&self) -> bool {
        let answered = self.findings().map(|findings| &findings.calculation.question);
        self.calculation.as_ref().is_some_and(|calculation| answered != Some(&calculation.question))
    }

    /// Findings on any other question are dropped.
    pub fn take_findings(&mut self, findings: Box<Findings>) {
        if self.calculation.as_ref().is_some_and(|calculation| calculation.question == findings.calculation.question) {
            let snapshot = findings.calculation.snapshot.clone();
            (self.totals, self.costliest, self.rows) =
                (findings.totals, findings.costliest, Rows::Calculated(findings));
            self.find_cursor(&snapshot);
        }
    }

    fn find_cursor(&mut self, snapshot: &Snapshot) {
        let is_under_cursor = |&index: &usize| match (self.entry(index), &self.cursor) {
            (Some(Entry::Group(row)), Some(RowKey::Group(key))) => row.key == *key,
            (entry, cursor) => entry.map(Entry::key) == *cursor,
        };
        let places = [self.index].into_iter().chain(0..self.row_count());
        let found = self.cursor.as_ref().and_then(|_| places.into_iter().find(is_under_cursor));
        // A session opens on its latest row. A row that a filter hid leaves the cursor at the top.
        let fallback = if self.follows_time() && !self.is_of_prompt() { usize::MAX } else { 0 };
        if found.is_none() {
            self.detail_offset = None;
        }
        let is_filling = self.cursor.is_none() && snapshot.health.reading_percent.is_some();
        self.select(found.unwrap_or(fallback));
        if is_filling {
            self.cursor = None;
        }
    }

    /// Whether new rows come at its end.
    pub fn follows_time(&self) -> bool {
        matches!(self.subject, Subject::Messages | Subject::Prompts) && self.sort == "time"
    }

    fn fill_groups(&mut self, mut rows: Vec<Row>, basis: Basis) {
        let Basis { snapshot, now, currency, .. } = basis;
        let cx = FieldContext { now, compares: self.compares, ..FieldContext::new(snapshot, currency) };
        let fields = match self.subject {
            Subject::Groups(by) => fields::of_groups(by, &cx),
            _ => audit::fields(&cx),
        };
        match (self.sort, self.subject, fields.get(self.sort)) {
            // Sessions come in this order, and can be too many to sort twice within a frame.
            ("last_at", Subject::Groups(By::Session), _) | (_, _, None) => {}
            ("last_at", ..) => rows.sort_by_key(|row| std::cmp::Reverse(row.sum.last_at)),
            ("key", Subject::Groups(By::Period(_)), _) => rows.reverse(),
            (_, _, Some(field)) => rows.sort_by_cached_key(|row| field.sort_key(row, &cx)),
        }
        if self.is_reversed {
            rows.reverse();
        }
        self.place_running(&mut rows, basis);
        self.totals = rows.iter().map(|row| &row.sum).collect();
        self.costliest = (0..rows.len()).rev().max_by_key(|&row| (rows[row].sum.usd(), rows[row].sum.tokens.total()));
        self.rows = Rows::Groups(rows);
    }

    /// How many rows stand at the top because they run. An order that the user chose holds for all rows alike.
    pub fn pinned(&self) -> usize {
        if self.has_chosen_sort() || self.is_reversed { 0 } else { self.running }
    }

    /// Running sessions stand in the order of their first messages, which no change of state disturbs. Only where
    /// they might not all be in sight do those that need the user come first, and idle ones last.
    fn place_running(&mut self, rows: &mut [Row], Basis { snapshot, now, height, .. }: Basis) {
        let kind = |row: &Row| Some(Group { snapshot, row, now }.state()?.kind);
        let places: Vec<usize> = (0..rows.len()).filter(|&place| kind(&rows[place]).is_some()).collect();
        self.running = places.len();
        let pinned = self.pinned();
        for (top, &place) in places[..pinned].iter().enumerate() {
            rows[top..=place].rotate_right(1);
        }
        let is_crowded = pinned > height.saturating_sub(4) / 2;
        let urgency = |kind: Kind| (!kind.needs_user(), kind == Kind::Idle);
        rows[..pinned].sort_by_cached_key(|row| {
            (kind(row).filter(|_| is_crowded).map(urgency), row.sum.first_at, row.key.clone())
        });
    }
}
