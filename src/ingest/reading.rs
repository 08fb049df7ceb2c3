//! One reading of one log, which needs nothing but the log's cursor and so can run on any thread.

use anyhow::Result;
use foldhash::HashSet;

use super::{Medium, Source, lines};
use crate::model::batch::Batch;
use crate::model::log::{Cursor, Remains};

const PARCEL_BYTES: u64 = 8 << 20;
/// Opening a log takes about as long as reading this much of it.
const OPENING_BYTES: u64 = 64 << 10;

pub struct Plan {
    pub source: Source,
    /// Where the last reading ended, and the version of its reader.
    pub known: Option<(Cursor, u32)>,
    /// Roughly how much there is to read.
    pub size_bytes: u64,
    pub wants_traces: bool,
}

pub struct Reading {
    pub plan: Plan,
    pub cursor: Cursor,
    /// After an error, what came before it.
    pub batch: Batch,
    pub outcome: Result<()>,
    /// Set when another rule counted the log before.
    pub replaces: Option<Remains>,
}

impl Plan {
    /// Puts small logs together, since handing a reading to another thread can cost as much as making it. Parcels
    /// shrink towards the end, so that all cores finish together.
    pub fn parcels(plans: Vec<Self>) -> impl Iterator<Item = Vec<Self>> {
        let effort = |plan: &Self| plan.size_bytes.saturating_add(OPENING_BYTES);
        let mut left = plans.iter().map(effort).fold(0, u64::saturating_add);
        let (mut plans, shares) = (plans.into_iter().peekable(), 4 * rayon::current_num_threads() as u64);
        std::iter::from_fn(move || {
            let mut parcel = vec![plans.next()?];
            let (mut sum, most) = (effort(&parcel[0]), (left / shares).min(PARCEL_BYTES));
            while let Some(plan) = plans.next_if(|plan| sum.saturating_add(effort(plan)) <= most) {
                sum += effort(&plan);
                parcel.push(plan);
            }
            left = left.saturating_sub(sum);
            Some(parcel)
        })
    }

    pub fn carry_out(self) -> Reading {
        let Source { path, agent, format, stamp } = &self.source;
        let (mut cursor, replaces) = match &self.known {
            Some((cursor, version)) if *version == agent.reader_version => (cursor.clone(), None),
            Some((cursor, _)) => {
                let remains = match format.medium {
                    Medium::Lines if lines::is_intact(path, cursor) => Remains::Everything,
                    Medium::Lines => Remains::SomeLines,
                    Medium::Database | Medium::Document => Remains::WholeMessages,
                };
                (Cursor::default(), Some(remains))
            }
            None => (Cursor::default(), None),
        };
        if format.medium == Medium::Document {
            cursor = Cursor { stamp: *stamp, ..Cursor::default() };
        }
        let mut batch = Batch::default();
        batch.line_traces = (self.wants_traces || replaces.is_some()).then(HashSet::default);
        let outcome = (format.read)(path, &mut cursor, &mut batch);
        Reading { plan: self, cursor, batch, outcome, replaces }
    }
}
