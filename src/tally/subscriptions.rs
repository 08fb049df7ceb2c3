//! What subscriptions cost beside the list-price value of their use.

use std::collections::BTreeMap;

use super::snapshot::{BundleId, Snapshot};
use super::sum::Sum;
use crate::model::money::Usd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Worth {
    pub fee: Usd,
    pub usage: Sum,
}

/// For the bundles of one month. Only the agents with a fee count, and only `agents` if any are given.
pub fn worth(
    snapshot: &Snapshot,
    bundles: &[BundleId],
    fees: &BTreeMap<String, Usd>,
    agents: &[String],
) -> Option<Worth> {
    let mut paid = fees.iter().filter(|(agent, _)| agents.is_empty() || agents.contains(agent)).peekable();
    paid.peek()?;
    let covered = bundles.iter().filter(|&&id| fees.contains_key(&*snapshot.session_of(id).agent));
    Some(Worth { fee: paid.map(|(_, fee)| *fee).sum(), usage: covered.map(|&id| &snapshot.bundle(id).sum).collect() })
}
