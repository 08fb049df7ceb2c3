//! Where an open window is heading. It goes by readings alone, so a status line needs no calls for it.

use super::{LEARNING_MS, LimitWindow, Limits};
use crate::model::calendar::{DAY_MS, Day, HOUR_MS, MINUTE_MS, Timestamp, Zone};

/// The pace of a short window is that between readings at least, and at most, so far apart.
const PACE_SPAN_MS: std::ops::RangeInclusive<i64> = 5 * MINUTE_MS..=HOUR_MS;
/// Without a newer reading, work has stopped and that pace with it.
const PACE_LASTS_MS: i64 = 20 * MINUTE_MS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forecast {
    /// Before the window resets.
    FullAt(Timestamp),
    PercentAtReset(f64),
}

pub fn of(limits: &Limits, window: &LimitWindow, zone: &Zone, now: Timestamp) -> Option<Forecast> {
    let resets_at = window.resets_at.filter(|_| window.used_percent() < 100.0)?;
    if window.length_ms() > DAY_MS {
        by_usual_hours(limits, window, resets_at, zone, now)
    } else {
        by_recent_pace(window, resets_at, now)
    }
}

fn by_recent_pace(window: &LimitWindow, resets_at: Timestamp, now: Timestamp) -> Option<Forecast> {
    let (used, seen_at) = (window.used_percent(), window.seen_at());
    let earlier = window.readings.iter().find(|one| PACE_SPAN_MS.contains(&seen_at.millis_since(one.at)))?;
    let percent_per_ms = (used - earlier.percent) / seen_at.millis_since(earlier.at) as f64;
    if percent_per_ms <= 0.0 || now.millis_since(seen_at) >= PACE_LASTS_MS {
        return None;
    }
    let at_reset = used + percent_per_ms * resets_at.millis_since(seen_at) as f64;
    if at_reset < 100.0 {
        return Some(Forecast::PercentAtReset(at_reset));
    }
    let full_at = seen_at.plus(((100.0 - used) / percent_per_ms) as i64);
    (full_at > now).then_some(Forecast::FullAt(full_at))
}

/// An afternoon's pace does not go on through nights and weekends. So the window's use so far is set against the part
/// of a usual week's work that has passed, once that is a tenth.
fn by_usual_hours(
    limits: &Limits,
    window: &LimitWindow,
    resets_at: Timestamp,
    zone: &Zone,
    now: Timestamp,
) -> Option<Forecast> {
    let habit = Habit::of(limits, window, zone, now);
    let work = |from, to| habit.hours(from, to).map(|(.., work)| work).sum::<f64>();
    let (used, done) = (window.used_percent(), work(window.opened_at, window.seen_at()));
    let is_early = window.seen_at().millis_since(window.opened_at) < window.length_ms() / 20;
    if used <= 0.0 || is_early || done < work(window.opened_at, resets_at) / 10.0 {
        return None;
    }
    let mut percent = used;
    for (from, to, work) in habit.hours(now, resets_at) {
        let rise = work * used / done;
        if percent + rise >= 100.0 {
            return Some(Forecast::FullAt(from.plus((to.millis_since(from) as f64 * (100.0 - percent) / rise) as i64)));
        }
        percent += rise;
    }
    Some(Forecast::PercentAtReset(percent))
}

/// How much the user works in each hour of a weekday, and of a day of the weekend.
struct Habit {
    by_hour: [[f64; 24]; 2],
    today: Day,
    midnight: Timestamp,
}

impl Habit {
    /// From when the plan's readings rose in the last weeks. Without any, all hours are alike.
    fn of(limits: &Limits, window: &LimitWindow, zone: &Zone, now: Timestamp) -> Self {
        let today = zone.day(now);
        let mut habit = Self { by_hour: [[0.0; 24]; 2], today, midnight: zone.start(today) };
        let mut first_at = now;
        let is_own = |other: &&LimitWindow| other.is_like(window) && other.seen_at() > now.plus(-LEARNING_MS);
        for [earlier, later] in limits.windows.iter().filter(is_own).flat_map(|it| it.readings.array_windows()) {
            let (kind, hour) = habit.slot(later.at);
            // After a pause, a rise may have happened at any time.
            let rise = later.percent - earlier.percent;
            let is_after_pause = later.at.millis_since(earlier.at) > 3 * HOUR_MS;
            habit.by_hour[kind][hour] += if is_after_pause { rise.min(1.0) } else { rise };
            first_at = first_at.min(earlier.at);
        }
        let mut days = [0.0; 2];
        for (from, to, _) in habit.hours(first_at, now) {
            days[habit.slot(from).0] += to.millis_since(from) as f64 / DAY_MS as f64;
        }
        let points: f64 = habit.by_hour.as_flattened().iter().sum();
        if points < 5.0 || days[0] + days[1] < 1.0 {
            return Self { by_hour: [[1.0; 24]; 2], ..habit };
        }
        for (hours, days) in habit.by_hour.iter_mut().zip(days) {
            *hours = hours.map(|points| points / days.max(1.0));
        }
        // A kind of day that has not been seen yet is taken to be like the other.
        for kind in (0..2).filter(|&kind| days[kind] < 1.0) {
            habit.by_hour[kind] = habit.by_hour[1 - kind];
        }
        habit
    }

    /// Whether an instant is in a weekend, and its hour. A change of the clocks is too small to matter.
    fn slot(&self, at: Timestamp) -> (usize, usize) {
        let hours = at.millis_since(self.midnight).div_euclid(HOUR_MS);
        (self.today.plus(hours.div_euclid(24) as i32).is_weekend().into(), hours.rem_euclid(24) as usize)
    }

    /// Cuts a span of time at each full hour, and gives each piece with the work that is usual in it.
    fn hours(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = (Timestamp, Timestamp, f64)> {
        let next_hour = |at: Timestamp| at.plus(HOUR_MS - at.millis_since(self.midnight).rem_euclid(HOUR_MS));
        // A reset that lies years ahead is nonsense, and not worth a walk.
        let to = to.min(from.plus(2 * LEARNING_MS));
        let starts = std::iter::successors(Some(from), move |&at| Some(next_hour(at))).take_while(move |&at| at < to);
        starts.map(move |start| {
            let ((kind, hour), end) = (self.slot(start), next_hour(start).min(to));
            (start, end, self.by_hour[kind][hour] * end.millis_since(start) as f64 / HOUR_MS as f64)
        })
    }
}
