//! Made-up records for the unit tests of the ledger's steps.

use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::message::{Key, Message, Tokens};
use crate::model::record::{Place, Record};

pub fn at(second: i64) -> Timestamp {
    Timestamp::default().plus(second * SECOND_MS)
}

/// Its key is made of its time.
pub fn record(thread: &str, second: i64, output: u64) -> Record {
    let tokens = Tokens { output, ..Tokens::default() };
    let message = Message::new(Key::of(second.to_le_bytes()), at(second), tokens).unwrap();
    Record::new(message, Place { thread, model: "m", ..Place::default() }.to_origin().into())
}
