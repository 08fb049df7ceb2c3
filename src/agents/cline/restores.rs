//! Restoring a checkpoint replaces a task's later calls by their sum. History has those that an earlier reading saw,
//! and the rest of the sum is all that is left of the others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::batch::Batch;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::record::Record;

/// The calls and sums that a task held when it was last read.
#[derive(Serialize, Deserialize)]
pub(super) struct Seen(BTreeMap<Key, Tokens>);

impl Seen {
    pub fn in_task(batch: &Batch) -> Self {
        Self(batch.records.iter().map(|record| (record.message.key, record.message.tokens.wide())).collect())
    }

    /// Adds what the new sums in a later reading hold beyond the calls that have gone since this one.
    pub fn add_unseen(&self, batch: &mut Batch) {
        let gone = self.0.iter().filter(|(key, _)| batch.position(**key).is_none());
        let mut counted = gone.fold(Tokens::default(), |sum, (_, tokens)| sum.plus(*tokens));
        let is_new_sum =
            |record: &&Record| record.message.has(Marks::STAND_IN) && !self.0.contains_key(&record.message.key);
        for Record { message: sum, origin, .. } in batch.records.iter().filter(is_new_sum).cloned().collect::<Vec<_>>()
        {
            let unseen = sum.tokens.wide().above(counted);
            counted = counted.above(sum.tokens.wide());
            if let Ok(message) = Message::new(sum.key.and("unseen"), sum.at, unseen)
                && unseen.total() > 0
            {
                batch.add_row(origin.place(), message);
            }
        }
    }
}
