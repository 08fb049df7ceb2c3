//! The order that `s` and `r` choose.

use crate::present::field::{Field, FieldContext, Fields};
use crate::tui::context::Context;
use crate::tui::keymap::Action;
use crate::tui::view::Outcome;

/// A field's name, and what the screen calls that order.
pub type Order = (&'static str, &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    /// Rows come in the first of them.
    orders: &'static [Order],
    place: usize,
    is_reversed: bool,
}

impl Sort {
    pub fn new(orders: &'static [Order]) -> Self {
        Self { orders, place: 0, is_reversed: false }
    }

    pub fn field(&self) -> &'static str {
        self.orders[self.place].0
    }

    /// Whether the user has changed it.
    pub fn is_chosen(&self) -> bool {
        self.place > 0 || self.is_reversed
    }

    /// `by cost, reversed`
    pub fn description(&self) -> String {
        format!("by {}{}", self.orders[self.place].1, if self.is_reversed { ", reversed" } else { "" })
    }

    pub fn act(&mut self, action: Action, cx: &Context) -> Outcome {
        let is_on_screen = |&place: &usize| match self.orders[place].0 {
            "missed_output" => cx.switches.marks_undercounts,
            "change_usd" => cx.comparison().is_some(),
            _ => true,
        };
        match action {
            Action::Sort => {
                let next = (self.place + 1..self.orders.len()).find(is_on_screen);
                (self.place, self.is_reversed) = (next.unwrap_or(0), false);
            }
            Action::Reverse => self.is_reversed ^= true,
            _ => return Outcome::Ignored,
        }
        Outcome::Changed
    }

    /// For rows that are in the first order.
    pub fn apply<R>(&self, rows: &mut [R], fields: &Fields<R>, cx: &FieldContext) {
        self.apply_by(rows, fields, |row, field| field.sort_key(row, cx));
    }

    /// The same for rows that only stand for those of the fields.
    pub fn apply_by<R, T, K: Ord>(&self, rows: &mut [R], fields: &Fields<T>, key: impl Fn(&R, &Field<T>) -> K) {
        if let Some(field) = fields.get(self.field()).filter(|_| self.place > 0) {
            rows.sort_by_cached_key(|row| key(row, field));
        }
        if self.is_reversed {
            rows.reverse();
        }
    }
}
