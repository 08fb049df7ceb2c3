//! The table of what damage has cost. A loss stays in it until it is made good.

use anyhow::Result;

use super::store::Store;
use super::table::{Column, Row, Table};
use crate::model::calendar::Timestamp;
use crate::model::log::LogId;
use crate::model::text::Name;

pub(super) static LOSSES: Table =
    Table::new("losses", &["kept_in", "what", "has_messages", "log", "first_at", "last_at", "record_count", "thread"]);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The name of the file beside history that holds the damaged bytes.
    pub kept_in: String,
    pub what: String,
    pub may_change_totals: bool,
    /// `None` if it is not known what would make it good.
    pub(super) remedy: Option<Remedy>,
}

/// What history holds again once a log has brought back what was lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Remedy {
    Records(Records),
    Thread { log: LogId, id: Name },
}

/// So many records of a log within a span of time. The span keeps new messages from passing for lost ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Records {
    pub log: LogId,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
    pub count: u64,
}

impl Store {
    pub(super) fn add_loss(&self, loss: &Loss) -> Result<()> {
        let (log, records, thread) = match &loss.remedy {
            Some(Remedy::Records(records)) => (Some(records.log), Some(records), None),
            Some(Remedy::Thread { log, id }) => (Some(*log), None, Some(id)),
            None => (None, None, None),
        };
        LOSSES.put(
            self,
            &[
                loss.kept_in.value(),
                loss.what.value(),
                loss.may_change_totals.value(),
                log.value(),
                records.map(|records| records.first_at).value(),
                records.map(|records| records.last_at).value(),
                records.map(|records| records.count).value(),
                thread.value(),
            ],
        )
    }

    pub(super) fn losses(&self) -> Result<Vec<Loss>> {
        LOSSES.select(self, "true", [], read)
    }

    /// Takes off the list what a reading of these logs has brought back.
    pub fn drop_losses_made_good(&self, was_read: impl Fn(&str) -> bool) -> Result<()> {
        let open = LOSSES.select(self, "log NOT NULL", [], |row| Ok((row.get::<i64>("checksum")?, read(row)?)))?;
        for (checksum, loss) in open {
            let is_read = |log| anyhow::Ok(self.log(log)?.is_some_and(|log| was_read(&log.name)));
            let is_made_good = match loss.remedy {
                Some(Remedy::Records(wanted)) => is_read(wanted.log)? && self.count_within(wanted)? >= wanted.count,
                Some(Remedy::Thread { log, id }) => {
                    is_read(log)? && self.notes_in(log)?.iter().any(|note| note.thread.id == id)
                }
                None => false,
            };
            if is_made_good {
                self.execute("DELETE FROM losses WHERE checksum = ?", [checksum])?;
            }
        }
        Ok(())
    }

    /// How many records the log has within the span.
    pub(super) fn count_within(&self, Records { log, first_at, last_at, .. }: Records) -> Result<u64> {
        let overlapping = "SELECT id FROM pages WHERE log = ? AND last_at >= ? AND first_at <= ?";
        let mut count = 0;
        for page in self.list(overlapping, (log, first_at, last_at))? {
            count += self.records(page)?.iter().filter(|one| (first_at..=last_at).contains(&one.message.at)).count();
        }
        Ok(count as u64)
    }
}

fn read(row: Row) -> Result<Loss> {
    let remedy = match (row.get("log")?, row.get("thread")?) {
        (Some(log), Some(id)) => Some(Remedy::Thread { log, id }),
        (Some(log), None) => Some(Remedy::Records(Records {
            log,
            first_at: row.get("first_at")?,
            last_at: row.get("last_at")?,
            count: row.count("record_count")?,
        })),
        (None, _) => None,
    };
    let (kept_in, what) = (row.get("kept_in")?, row.get("what")?);
    Ok(Loss { kept_in, what, may_change_totals: row.get("has_messages")?, remedy })
}
