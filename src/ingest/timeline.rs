//! Reads a log for its words. Nothing of such a reading is stored.

use anyhow::Result;

use super::Source;
use crate::model::log::Cursor;
use crate::model::timeline::{Event, Reach, Timeline};

/// The events of a log, in its order.
///
/// `Reach::Whole` and `Reach::Prompts` go on from the cursor and move it. That is the caller's own, begun as the default,
/// and never a stored one. Events come again where the log was rewritten, and from a document or a database's last rows.
/// The other reaches neither use nor move the cursor.
pub fn read(source: &Source, cursor: &mut Cursor, reach: Reach) -> Result<Vec<Event>> {
    let mut timeline = Timeline::new(reach);
    let cursor = match reach {
        Reach::Whole | Reach::Prompts => cursor,
        Reach::Start | Reach::End => &mut Cursor::default(),
    };
    (source.format.read)(&source.path, cursor, &mut timeline)?;
    Ok(timeline.events)
}
