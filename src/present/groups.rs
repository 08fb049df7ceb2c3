//! The columns of a row that sums several messages.

use super::{Cell, Column, Tone, at_least, spell, standing, states};
use crate::model::calendar::{Period, Timestamp};
use crate::tally::now::activity::{self, Context, Rate};
use crate::tally::now::blocks;
use crate::tally::now::states::State;
use crate::tally::query::{GroupKey, Row};
use crate::tally::snapshot::sum::Pricing;
use crate::tally::snapshot::{Session, Snapshot};

/// Marks a session that only history still holds.
pub const GONE: &str = "†";

#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub snapshot: &'a Snapshot,
    pub row: &'a Row,
    pub now: Timestamp,
}

impl<'a> Group<'a> {
    /// For a row of sessions, its session.
    pub fn session(self) -> &'a Session {
        self.snapshot.session_of(self.row.bundles[0])
    }

    pub fn session_count(self) -> u64 {
        self.snapshot.session_count(&self.row.bundles)
    }

    pub fn is_active(self) -> bool {
        activity::is_active(&self.row.sum, self.now)
    }

    pub fn rate(self) -> Rate {
        Rate::of_row(self.snapshot, self.row, self.now)
    }

    /// Whether it has had a message lately, in a turn that is not known to be over.
    pub fn is_at_work(self) -> bool {
        self.rate().recent.messages > 0
    }

    /// For a row of sessions, what its session is doing if it runs.
    pub fn state(self) -> Option<State> {
        let session = matches!(self.row.key, GroupKey::Session { .. }).then(|| self.session())?;
        session.evidence.as_ref()?.state(self.now)
    }

    /// Only a running session's is of interest, and looking at any other would load its messages.
    fn context(self) -> Option<Context> {
        self.state().and_then(|_| activity::context(self.snapshot, self.session(), self.now))
    }

    /// The model that cost most, unless most of the work was done at no cost.
    fn main_model(self) -> &'a str {
        let sum = &self.row.sum;
        if sum.has_listed_usage() && sum.free.tokens.saturating_add(sum.local.tokens) > sum.tokens.total() / 2 {
            let busiest = self.row.by_model(self.snapshot).into_iter().max_by_key(|row| row.sum.tokens.total());
            return busiest.map_or("", |row| row.top_model(self.snapshot));
        }
        self.row.top_model(self.snapshot)
    }

    pub fn block_start(self) -> Option<Timestamp> {
        if let GroupKey::Block(start) = self.row.key { Some(start) } else { None }
    }

    /// `resets 17:00 (in 2h28m)`, for an open block.
    pub fn block_reset(self) -> Option<String> {
        let end = blocks::end(self.block_start()?);
        let left = spell::duration(end.millis_since(self.now));
        Some(format!("resets {} (in {left})", self.snapshot.zone.format(end, "%H:%M")))
    }

    /// `heading for $17.81`, for an open block that is being spent from.
    pub fn block_projection(self) -> Option<String> {
        let sum = &self.row.sum;
        let is_telling = self.rate().is_spending() && sum.pricing() != Pricing::Unpriced;
        let outlook = blocks::outlook(self.snapshot, self.row, self.now).filter(|_| is_telling)?;
        Some(format!("heading for {}", at_least(sum, outlook.cost_at_end, spell::dollars)))
    }

    pub fn name(self) -> String {
        match &self.row.key {
            GroupKey::Session { .. } => self.session().label().into(),
            GroupKey::Period(Period::Day, day) => day.format("%Y-%m-%d %a"),
            GroupKey::Block(start) => {
                let zone = &self.snapshot.zone;
                format!("{}–{}", zone.format(*start, "%Y-%m-%d %H:%M"), zone.format(blocks::end(*start), "%H:%M"))
            }
            key => key.to_string(),
        }
    }

    /// Every column but the drawn ones.
    pub fn cell(self, column: Column, number: fn(u64) -> String) -> Cell {
        let sum = &self.row.sum;
        let age = || spell::age(self.now.millis_since(sum.last_at));
        match column {
            Column::Name(_) => Tone::Plain.of(self.name()),
            Column::Id => Tone::Quiet.of(self.session().short_id()),
            Column::Agent => Tone::Quiet.of(&*self.session().agent),
            Column::Project => Tone::Accent.of(self.session().project()),
            Column::Model => Tone::Plain.of(spell::short_model(self.main_model())),
            Column::Machine => Tone::Plain.of(self.row.machine(self.snapshot)),
            Column::Sessions | Column::Last if self.row.is_placeholder() => Cell::default(),
            Column::Sessions => Tone::Plain.of(spell::grouped(self.session_count())),
            Column::Last => (if self.is_active() { Tone::Active } else { Tone::Quiet }).of(age()),
            Column::State => match (self.state(), age()) {
                (Some(state), _) => states::word(state.kind),
                (None, _) if self.row.is_placeholder() => Cell::default(),
                (None, age) if age.starts_with(|first: char| first.is_ascii_digit()) => Tone::Quiet.of(age + " ago"),
                (None, age) => Tone::Quiet.of(age),
            },
            Column::Doing => self.state().map(|state| states::doing(&state, self.now)).unwrap_or_default(),
            Column::Context => {
                self.context().map(|context| Tone::Plain.of(spell::compact(context.tokens))).unwrap_or_default()
            }
            Column::Cache => self.context().and_then(|one| one.cache.as_ref().map(states::cache)).unwrap_or_default(),
            Column::Rate => match self.rate() {
                rate if rate.is_spending() => standing::rate(&rate, spell::round_dollars),
                _ => Cell::default(),
            },
            column => column.sum_cell(sum, number).unwrap_or_default(),
        }
    }
}
