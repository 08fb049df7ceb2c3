//! Restoring a checkpoint replaces a task's later calls by their sum. History has those that an earlier reading saw,
//! and the rest of the sum is all that is left of the others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::message::{Marks, Message, Tokens};
use crate::model::sink::Sink;

/// The calls and sums that readings of a task have counted, and that no later sum holds, by their times. One that has
/// left the file stays, because the client first removes the calls and writes their sum a moment later.
#[derive(Serialize, Deserialize)]
pub(super) struct Seen(BTreeMap<Timestamp, Tokens>);

impl Seen {
    /// Adds to a reading what its new sums hold beyond the calls that were counted earlier.
    pub fn after(earlier: Option<Self>, batch: &mut Batch) -> Self {
        let mut present = batch.records.clone();
        present.sort_by_key(|record| record.message.at);
        let is_first_reading = earlier.is_none();
        let mut seen = earlier.map(|earlier| earlier.0).unwrap_or_default();
        let mut after_previous = Timestamp::MIN;
        for record in present {
            let message = &record.message;
            let is_new = seen.insert(message.at, message.tokens.wide()).is_none();
            if is_new && message.has(Marks::STAND_IN) && !is_first_reading {
                // A restore undoes all calls since the last one that is still there.
                let undone = seen.extract_if(after_previous.min(message.at)..message.at, |_, _| true);
                let counted = undone.fold(Tokens::default(), |sum, (_, tokens)| sum.plus(tokens));
                let unseen = message.tokens.wide().above(counted);
                if let Ok(rest) = Message::new(message.key.and("unseen"), message.at, unseen)
                    && unseen.total() > 0
                {
                    batch.add_row(record.origin.place(), rest);
                }
            }
            after_previous = message.at.next();
        }
        Self(seen)
    }
}
