//! Reads a log for its words. Nothing of such a reading is stored.

use anyhow::Result;

use super::Source;
use crate::model::batch::Batch;
use crate::model::log::Cursor;
use crate::model::timeline::{Event, Reach, Timeline};

/// The events of a log, in its order.
///
/// `Reach::Whole` goes on from the cursor and moves it. That cursor is the caller's own, begun as the default, and
/// never a stored one. Events come again where the log was rewritten, and from a document or a database's last rows.
/// The other reaches neither use nor move the cursor.
pub fn read(source: &Source, cursor: &mut Cursor, reach: Reach) -> Result<Vec<Event>> {
    let mut batch = Batch::default();
    batch.timeline = Some(Timeline { reach, events: Vec::new() });
    let cursor = match reach {
        Reach::Whole => cursor,
        Reach::Start | Reach::End => &mut Cursor::default(),
    };
    (source.format.read)(&source.path, cursor, &mut batch)?;
    Ok(batch.timeline.map_or_else(Vec::new, |timeline| timeline.events))
}

/// How much of the log a batch asks for. A reading that counts has no timeline, and so no reach.
pub(super) fn reach(batch: &Batch) -> Option<Reach> {
    batch.timeline.as_ref().map(|timeline| timeline.reach)
}

pub(super) fn events(batch: &Batch) -> &[Event] {
    batch.timeline.as_ref().map_or(&[], |timeline| &timeline.events)
}
