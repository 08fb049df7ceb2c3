//! One level of the drill-down: its rows, their order, and the cursor.

use std::cmp::Reverse;

use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::present::groups::Group;
use crate::present::{Column, Line, audit};
use crate::tally::filter::Filter;
use crate::tally::item::{self, Item, ItemId};
use crate::tally::snapshot::{BundleId, Snapshot};
use crate::tally::states::Kind;
use crate::tally::sum::Sum;
use crate::tally::{self, By, GroupKey, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Groups(By),
    Audit,
    /// Of one session.
    Messages,
    /// The undercounted messages of one model.
    Undercounts,
    /// The dearest messages of all sessions.
    Dearest,
}

const DEAREST_MESSAGES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowKey {
    Group(GroupKey),
    Message(Key),
}

#[derive(Debug)]
pub enum Rows {
    Groups(Vec<Row>),
    Messages(Vec<ItemId>),
}

#[derive(Debug)]
pub struct Page {
    pub subject: Subject,
    /// The row that was opened to get here, if one was.
    pub within: Option<GroupKey>,
    pub name: String,
    pub search: String,
    pub sort: Column,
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
    pub dearest: Option<usize>,
    /// Text that follows the rows.
    pub notes: Vec<Line>,
}

/// What a page's rows are drawn from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub snapshot: &'a Snapshot,
    pub filter: &'a Filter,
    pub now: Timestamp,
    pub width: usize,
    pub height: usize,
}

impl Page {
    pub fn new(subject: Subject, within: Option<GroupKey>, name: String) -> Self {
        Self {
            subject,
            within,
            name,
            search: String::new(),
            sort: sorts(subject)[0],
            is_reversed: false,
            cursor: None,
            index: 0,
            offset: 0,
            detail_offset: None,
            rows: Rows::Groups(Vec::new()),
            running: 0,
            bundles: Vec::new(),
            totals: Sum::default(),
            dearest: None,
            notes: Vec::new(),
        }
    }

    pub fn row_count(&self) -> usize {
        match &self.rows {
            Rows::Groups(rows) => rows.len(),
            Rows::Messages(ids) => ids.len(),
        }
    }

    pub fn group(&self, index: usize) -> Option<&Row> {
        if let Rows::Groups(rows) = &self.rows { rows.get(index) } else { None }
    }

    pub fn item<'a>(&self, snapshot: &'a Snapshot, index: usize) -> Option<Item<'a>> {
        if let Rows::Messages(ids) = &self.rows { Some(Item::new(snapshot, *ids.get(index)?)) } else { None }
    }

    pub fn has_undercount(&self, snapshot: &Snapshot, index: usize) -> bool {
        self.group(index).is_some_and(|row| row.sum.undercounted.messages > 0)
            || self.item(snapshot, index).is_some_and(|item| item.message.undercount() > 0)
    }

    pub fn select(&mut self, snapshot: &Snapshot, index: usize) {
        self.index = index.min(self.row_count().saturating_sub(1));
        let message = self.item(snapshot, self.index).map(|item| RowKey::Message(item.message.key));
        self.cursor =
            message.or(self.group(self.index).map(|row| RowKey::Group(row.key.clone()))).or(self.cursor.take());
    }

    pub fn next_sort(&mut self, shows_undercount: bool) {
        let offered = |column: &Column| *column != Column::Missed || shows_undercount || self.subject == Subject::Audit;
        let all = sorts(self.subject);
        let next = all.iter().copied().skip_while(|column| *column != self.sort).skip(1).find(offered);
        (self.sort, self.is_reversed) = (next.unwrap_or(all[0]), false);
    }

    pub fn has_chosen_sort(&self) -> bool {
        self.sort != sorts(self.subject)[0]
    }

    /// Whether the first row has the smallest value.
    pub fn is_ascending(&self) -> bool {
        let is_day = matches!(self.subject, Subject::Groups(By::Period(_)));
        matches!(self.sort, Column::Time | Column::Name(_) if !is_day) != self.is_reversed
    }

    pub fn refresh(&mut self, source: Source) {
        let snapshot = source.snapshot;
        let bundles = source.filter.select(snapshot);
        match self.subject {
            Subject::Groups(by) => self.fill_groups(tally::group(snapshot, &bundles, by), source),
            Subject::Audit => {
                let found = tally::audit::audit(snapshot, &bundles);
                self.notes = audit::remarks(&found, &snapshot.health, source.width.saturating_sub(2));
                self.fill_groups(found.models, source);
            }
            Subject::Messages | Subject::Undercounts | Subject::Dearest => self.fill_messages(bundles, snapshot),
        }
        let found = match (&self.rows, &self.cursor) {
            (Rows::Groups(rows), Some(RowKey::Group(key))) => rows.iter().position(|row| row.key == *key),
            (Rows::Messages(ids), Some(RowKey::Message(key))) => {
                ids.iter().position(|&id| Item::new(snapshot, id).message.key == *key)
            }
            _ => None,
        };
        // A session opens on its latest message. A row that a filter hid leaves the cursor at the top.
        let fallback = if self.subject == Subject::Messages && self.sort == Column::Time { usize::MAX } else { 0 };
        if found.is_none() {
            self.detail_offset = None;
        }
        let is_filling = self.cursor.is_none() && snapshot.health.reading_percent.is_some();
        self.select(snapshot, found.unwrap_or(fallback));
        if is_filling {
            self.cursor = None;
        }
    }

    fn fill_groups(&mut self, mut rows: Vec<Row>, source: Source) {
        let Source { snapshot, now, .. } = source;
        match self.sort {
            // Sessions come in this order, and can be too many to sort twice within a frame.
            Column::Last if self.subject == Subject::Groups(By::Session) => {}
            Column::Last => rows.sort_by_cached_key(|row| Reverse(row.sum.last_at)),
            Column::Rate => rows.sort_by_cached_key(|row| Reverse(Group { snapshot, row, now }.rate().per_hour())),
            Column::Name(_) if matches!(self.subject, Subject::Groups(By::Period(_))) => rows.reverse(),
            Column::Name(_) => rows.sort_by_cached_key(|row| Group { snapshot, row, now }.name().to_lowercase()),
            column => rows.sort_by_cached_key(|row| Reverse(column.sum_order(&row.sum))),
        }
        if self.is_reversed {
            rows.reverse();
        }
        self.place_running(&mut rows, source);
        self.totals = rows.iter().map(|row| &row.sum).collect();
        self.bundles = rows.iter().flat_map(|row| &row.bundles).copied().collect();
        self.dearest = (0..rows.len()).rev().max_by_key(|&row| Column::Cost.sum_order(&rows[row].sum));
        self.rows = Rows::Groups(rows);
    }

    /// How many rows stand at the top because they run. An order that the user chose holds for all rows alike.
    pub fn pinned(&self) -> usize {
        if self.has_chosen_sort() || self.is_reversed { 0 } else { self.running }
    }

    /// Running sessions stand in the order of their first messages, which no change of state disturbs. Only where
    /// they might not all be in sight do those that need the user come first, and idle ones last.
    fn place_running(&mut self, rows: &mut [Row], Source { snapshot, now, height, .. }: Source) {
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

    fn fill_messages(&mut self, bundles: Vec<BundleId>, snapshot: &Snapshot) {
        let wanted = |item: Item| self.subject != Subject::Undercounts || item.message.undercount() > 0;
        let mut ids = match self.subject {
            Subject::Dearest => item::dearest(snapshot, &bundles, DEAREST_MESSAGES, wanted),
            _ => item::list(snapshot, &bundles, wanted),
        };
        let value = |column: Column, id: ItemId| {
            let item = Item::new(snapshot, id);
            match column {
                Column::Cost => (item.cost_rank(), item.message.tokens.total()),
                Column::Output if self.subject == Subject::Undercounts => (item.message.undercount(), 0),
                Column::Output => (item.message.tokens.output, 0),
                Column::CacheWrite => (item.message.tokens.cache_write, 0),
                _ => (0, item.message.tokens.total()),
            }
        };
        if self.sort != Column::Time {
            ids.sort_by_cached_key(|&id| Reverse(value(self.sort, id)));
        }
        if self.is_reversed {
            ids.reverse();
        }
        self.dearest = (0..ids.len()).rev().max_by_key(|&row| value(Column::Cost, ids[row]));
        (self.totals, self.bundles, self.rows) = (tally::sum(snapshot, &bundles), bundles, Rows::Messages(ids));
    }
}

/// The columns that `s` goes through, the default first.
fn sorts(subject: Subject) -> Vec<Column> {
    use Column::{CacheWrite, Cost, Last, Messages, Missed, MissedCost, Output, Rate, Time, Tokens};
    match subject {
        Subject::Groups(by @ By::Session) => {
            vec![Last, Cost, Rate, Tokens, Output, Messages, Missed, Column::name_of(by)]
        }
        Subject::Groups(by @ By::Period(_)) => vec![Column::name_of(by), Cost, Tokens, Output, Messages, Missed],
        Subject::Groups(by) => vec![Cost, Tokens, Output, Messages, Missed, Last, Column::name_of(by)],
        Subject::Audit => vec![Missed, MissedCost, Output, Column::name_of(By::Model)],
        Subject::Messages => vec![Time, Cost, Output, CacheWrite, Tokens],
        Subject::Undercounts => vec![Output, Cost, Time],
        Subject::Dearest => vec![Cost, Output],
    }
}
