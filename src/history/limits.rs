//! The table of the percentages that agents gave of their limits, with one row for each window.

use anyhow::Result;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::table::{Column, Row, Table};
use crate::model::calendar::Timestamp;
use crate::model::limit::{Course, KeptCourse, Limit, RESET_SLACK_MS, Reading, Whose};
use crate::model::text::{self, Name};

/// `used_percent` and `seen_at` are the latest reading. The columns after them are null in rows from before 0.4.0.
pub(super) static LIMITS: Table = Table::new(
    "limits",
    &[
        "agent",
        "window_minutes",
        "used_percent",
        "resets_at",
        "seen_at",
        "account",
        "scope",
        "machine",
        "names_all",
        "earlier",
    ],
);

/// A reading in the column `earlier`: milliseconds before the next one, and tenths of a percent. That is about 5 bytes.
type Earlier = (u64, u16);

impl Store {
    /// The windows that reach up to an instant or beyond.
    pub fn courses(&self, from: Timestamp) -> Result<Vec<KeptCourse>> {
        LIMITS.select(self, "resets_at >= ?1 OR resets_at IS NULL AND seen_at >= ?1", [from], read)
    }

    /// Whether `add_course` would change anything.
    pub fn is_news(&self, agent: &str, course: &Course) -> Result<bool> {
        Ok(self.merged(agent, None, course)?.is_some())
    }

    pub fn add_course(&self, agent: &str, machine: Option<&str>, course: &Course) -> Result<()> {
        let Some((merged, replaced)) = self.merged(agent, machine, course)? else { return Ok(()) };
        for name in replaced {
            self.execute("DELETE FROM limits WHERE resets_at IS ? AND checksum = ?", name)?;
        }
        let latest = merged.latest();
        let pack =
            |[one, next]: &[Reading; 2]| (next.at.millis_since(one.at) as u64, (one.percent * 10.0).round() as u16);
        let earlier: Vec<Earlier> = merged.readings.array_windows().map(pack).collect();
        LIMITS.put(
            self,
            &[
                agent.value(),
                latest.window_minutes.value(),
                ValueRef::Real(latest.used_percent),
                latest.resets_at.value(),
                latest.seen_at.value(),
                merged.account.value(),
                merged.scope.value(),
                machine.value(),
                merged.names_all.value(),
                postcard::to_stdvec(&earlier)?.value(),
            ],
        )
    }

    /// The course together with what is stored of its window, and the rows that held that. `None` if nothing is new.
    fn merged(&self, agent: &str, machine: Option<&str>, course: &Course) -> Result<Option<(Course, Vec<RowName>)>> {
        let latest = course.latest();
        let named = |row: Row| Ok((read(row)?, (row.get("resets_at")?, row.get("checksum")?)));
        let mut rows = match latest.resets_at {
            Some(at) => LIMITS.select(self, "resets_at BETWEEN ? AND ?", around(at, RESET_SLACK_MS), named)?,
            None => {
                let span = around(latest.seen_at, latest.window_ms());
                LIMITS.select(self, "resets_at IS NULL AND seen_at BETWEEN ? AND ?", span, named)?
            }
        };
        rows.retain(|(kept, _)| {
            (&*kept.agent, kept.machine.as_deref()) == (agent, machine)
                && (&kept.course.account, &kept.course.scope) == (&course.account, &course.scope)
                && kept.course.takes(&latest)
        });
        let mut merged = course.clone();
        rows.iter().for_each(|(kept, _)| merged.merge(&kept.course));
        let is_known = matches!(&rows[..], [(only, _)] if only.course == merged);
        Ok((!is_known).then(|| (merged, rows.into_iter().map(|(_, name)| name).collect())))
    }
}

/// A row's reset and checksum, by which the index finds it again.
type RowName = (Option<Timestamp>, i64);

fn around(at: Timestamp, millis: i64) -> [Timestamp; 2] {
    [at.plus(-millis), at.plus(millis)]
}

fn read(row: Row) -> Result<KeptCourse> {
    let earlier: Vec<Earlier> = match row.bytes("earlier") {
        Ok(bytes) => postcard::from_bytes(bytes).map_err(|_| row.damage())?,
        Err(_) => Vec::new(),
    };
    let mut readings = vec![Reading { at: row.get("seen_at")?, percent: row.get("used_percent")? }];
    for (millis_before, tenths) in earlier.into_iter().rev() {
        let at = readings[readings.len() - 1].at.plus(-(millis_before as i64));
        readings.push(Reading { at, percent: f64::from(tenths) / 10.0 });
    }
    readings.reverse();
    let course = Course {
        account: row.get::<Option<Name>>("account")?.unwrap_or_default(),
        scope: row.get::<Option<Name>>("scope")?.unwrap_or_default(),
        names_all: row.get::<Option<bool>>("names_all")?.unwrap_or_default(),
        window_minutes: row.get("window_minutes")?,
        resets_at: row.get("resets_at")?,
        readings,
    };
    Ok(KeptCourse { agent: row.get("agent")?, machine: row.get("machine")?, course })
}

/// A window in an export. It rides on a message's line, so that every line stays a message.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExportedCourse {
    agent: String,
    machine: String,
    account: String,
    scope: String,
    names_all: bool,
    window_minutes: u32,
    resets_at: Option<String>,
    /// Each is a time and a percentage.
    readings: Vec<(String, f64)>,
}

impl ExportedCourse {
    pub fn of(KeptCourse { agent, machine, course }: &KeptCourse, this_machine: &str) -> Self {
        Self {
            agent: agent.to_string(),
            machine: machine.as_deref().unwrap_or(this_machine).into(),
            account: course.account.to_string(),
            scope: course.scope.to_string(),
            names_all: course.names_all,
            window_minutes: course.window_minutes,
            resets_at: course.resets_at.map(|at| at.to_string()),
            readings: course.readings.iter().map(|reading| (reading.at.to_string(), reading.percent)).collect(),
        }
    }

    /// Gives the windows to the lines of an export, whose times are in order: each to the line before its latest
    /// reading, unless that would grow too long. The result has an entry for each line that carries any.
    pub fn by_line(
        courses: &[KeptCourse],
        this_machine: &str,
        times: &[Timestamp],
    ) -> foldhash::HashMap<usize, Vec<Self>> {
        /// A line then stays below half of its limit.
        const MOST_READINGS: usize = 8192;
        let mut lines = foldhash::HashMap::<usize, Vec<Self>>::default();
        for kept in courses {
            let seen_at = kept.course.latest().seen_at;
            let nearest = times.partition_point(|&at| at <= seen_at).saturating_sub(1);
            // A window's names take as much room as a few readings.
            let size = |line: &Vec<Self>| line.iter().map(|course| course.readings.len() + 8).sum::<usize>();
            let has_room = |place: &usize| lines.get(place).map_or(0, size) < MOST_READINGS;
            if let Some(place) = (nearest..times.len()).chain(0..nearest).find(has_room) {
                lines.entry(place).or_default().push(Self::of(kept, this_machine));
            }
        }
        lines
    }

    /// `None` if a time is none.
    pub(super) fn read(&self) -> Option<Vec<KeptCourse>> {
        let whose = Whose { account: &self.account, scope: &self.scope, names_all: self.names_all };
        let resets_at = match &self.resets_at {
            Some(text) => Some(Timestamp::parse(text)?),
            None => None,
        };
        let mut courses = Vec::new();
        for (time, percent) in &self.readings {
            let seen_at = Timestamp::parse(time)?;
            let limit = Limit { window_minutes: self.window_minutes, used_percent: *percent, resets_at, seen_at };
            Course::add(&mut courses, whose, limit);
        }
        let (agent, machine) = (text::name(&self.agent), Some(text::name(&self.machine)));
        Some(
            courses
                .into_iter()
                .map(|course| KeptCourse { agent: agent.clone(), machine: machine.clone(), course })
                .collect(),
        )
    }
}
