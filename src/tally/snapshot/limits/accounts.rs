//! Which readings and calls belong to one plan.
//!
//! Logs name an account in different ways or not at all, and colleagues can share a name. So two sources of readings
//! count as one account only where they have seen the same window, and agree on it.

use crate::model::account;
use crate::model::calendar::DAY_MS;
use crate::model::limit::{Course, Reading};
use crate::model::text::Name;

/// Readings of one window can differ by so many points, since they lag.
const LAG_POINTS: f64 = 5.0;

/// The readings that one machine has under one name for an account.
#[derive(Debug)]
pub struct Witness {
    pub agent: Name,
    pub machine: Name,
    pub account: Name,
    pub is_local: bool,
    pub courses: Vec<Course>,
}

impl Witness {
    /// An account goes by the first of its witnesses in this order.
    pub fn precedence(&self) -> impl Ord + use<> {
        let lacks_resets = self.courses.iter().all(|course| course.resets_at.is_none());
        (
            self.agent.clone(),
            !self.is_local,
            lacks_resets,
            self.account.is_empty(),
            self.account.clone(),
            self.machine.clone(),
        )
    }

    /// Whether the two have seen a window together that chance does not explain.
    pub fn shares_plan_with(&self, other: &Self) -> bool {
        if self.agent != other.agent {
            return false;
        }
        let is_same_name = self.account == other.account && !self.account.is_empty();
        // Strangers often share the reset of a short window, as those fall on round times.
        let is_likely =
            is_same_name || account::may_be_one(&self.account, &other.account) && self.machine == other.machine;
        let mut telling = self.courses.iter().rev().filter(|course| is_likely || course.latest().window_ms() > DAY_MS);
        telling.any(|own| other.courses.iter().any(|theirs| is_same_window(own, theirs)))
    }
}

fn is_same_window(one: &Course, other: &Course) -> bool {
    if one.scope != other.scope || one.window_minutes != other.window_minutes {
        return false;
    }
    let (loose, known) = match (one.resets_at, other.resets_at) {
        (Some(_), Some(_)) => return one.takes(&other.latest()) && one.readings.iter().all(|&it| fits(it, other)),
        (None, _) => (one, other),
        (_, None) => (other, one),
    };
    let span = known.readings[0].at..=known.latest().seen_at;
    let mut within = loose.readings.iter().filter(|reading| span.contains(&reading.at)).peekable();
    within.peek().is_some() && within.all(|&reading| fits(reading, known))
}

/// Whether a reading lies between those before and after it.
fn fits(reading: Reading, course: &Course) -> bool {
    let (before, after) = course.readings.split_at(course.readings.partition_point(|other| other.at <= reading.at));
    before.last().is_none_or(|other| reading.percent >= other.percent - LAG_POINTS)
        && after.first().is_none_or(|other| reading.percent <= other.percent + LAG_POINTS)
}
