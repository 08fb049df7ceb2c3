//! Whose plan a call or a reading belongs to, as far as a log says. Only hashes are kept.
//!
//! An account is text, so that it travels with a call's other names. It is empty where nothing is known.

use super::message::Key;

/// The call was paid for in another way: by a key, a cloud provider or a gateway.
pub const NO_PLAN: &str = "none";
const APART: &str = "apart-";

/// From an id that the agent logged. A team can share one, so it does not prove that two machines share a limit.
pub fn of_id(id: &str) -> String {
    hashed("id-", id)
}

/// From what only sets an account apart from the usual one, such as a config folder of its own.
pub fn set_apart_by(name: &str) -> String {
    hashed(APART, name)
}

/// Whether it can be the account that other logs give no name.
pub fn may_be_the_usual(account: &str) -> bool {
    !account.starts_with(APART)
}

/// Whether one of two accounts has no name, and can be the other.
pub fn may_be_one(one: &str, other: &str) -> bool {
    one.is_empty() && may_be_the_usual(other) || other.is_empty() && may_be_the_usual(one)
}

fn hashed(kind: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{kind}{:08x}", Key::of(text).0 >> 32) }
}
