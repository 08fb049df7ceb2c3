//! Restoring a checkpoint replaces a task's later calls by their sum. History has those that an earlier reading saw,
//! and the rest of the sum is all that is left of the others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::batch::Batch;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::record::Record;

/// What earlier readings of a task have counted.
#[derive(Serialize, Deserialize)]
pub(super) struct Seen {
    /// The calls and sums that it held last.
    present: BTreeMap<Key, Tokens>,
    /// Those that have gone, and that no sum has accounted for yet. The client writes the sum a moment later.
    gone: Tokens,
}

impl Seen {
    /// Adds to a reading what its new sums hold beyond the calls that were counted earlier.
    pub fn after(earlier: Option<Self>, batch: &mut Batch) -> Self {
        let present = batch.records.iter().map(|record| (record.message.key, record.message.tokens.wide())).collect();
        let Some(earlier) = earlier else { return Self { present, gone: Tokens::default() } };
        let newly_gone = earlier.present.iter().filter(|(key, _)| batch.position(**key).is_none());
        let mut gone = newly_gone.fold(earlier.gone, |sum, (_, tokens)| sum.plus(*tokens));

        let is_new_sum = |record: &&Record| {
            record.message.has(Marks::STAND_IN) && !earlier.present.contains_key(&record.message.key)
        };
        let new_sums: Vec<Record> = batch.records.iter().filter(is_new_sum).cloned().collect();
        for Record { message: sum, origin, .. } in new_sums {
            let unseen = sum.tokens.wide().above(gone);
            gone = gone.above(sum.tokens.wide());
            if let Ok(message) = Message::new(sum.key.and("unseen"), sum.at, unseen)
                && unseen.total() > 0
            {
                batch.add_row(origin.place(), message);
            }
        }
        Self { present, gone }
    }
}
