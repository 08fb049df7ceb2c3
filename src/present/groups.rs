//! The columns of a row that sums several messages.

use super::{Cell, Column, Tone, standing};
use crate::model::calendar::{Period, Timestamp};
use crate::present::spell;
use crate::tally::activity::Rate;
use crate::tally::snapshot::{Session, Snapshot};
use crate::tally::{GroupKey, Row, activity, blocks};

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
        self.snapshot.by_session(&self.row.bundles).count() as u64
    }

    pub fn is_active(self) -> bool {
        activity::is_active(&self.row.sum, self.now)
    }

    pub fn rate(self) -> Rate {
        Rate::of_row(self.snapshot, self.row, self.now)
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
        match column {
            Column::Name(_) => Tone::Plain.of(self.name()),
            Column::Id => Tone::Quiet.of(self.session().short_id()),
            Column::Agent => Tone::Quiet.of(&*self.session().agent),
            Column::Project => Tone::Accent.of(self.session().project()),
            Column::Model => Tone::Plain.of(spell::short_model(self.row.top_model(self.snapshot))),
            Column::Sessions => Tone::Plain.of(spell::grouped(self.session_count())),
            Column::Last => (if self.is_active() { Tone::Active } else { Tone::Quiet })
                .of(spell::age(self.now.millis_since(sum.last_at))),
            Column::Rate => match self.rate() {
                rate if rate.is_spending() && self.is_active() => standing::rate(&rate),
                _ => Cell::default(),
            },
            column => column.sum_cell(sum, number).unwrap_or_default(),
        }
    }
}
