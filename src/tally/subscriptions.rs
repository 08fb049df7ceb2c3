//! What subscriptions cost beside the list-price value of their use.

use std::collections::BTreeMap;
use std::fmt;

use super::snapshot::{BundleId, Snapshot};
use crate::money::Usd;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Worth {
    pub fee: Usd,
    pub value: Usd,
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
    Some(Worth { fee: paid.map(|(_, fee)| *fee).sum(), value: covered.map(|&id| snapshot.bundle(id).sum.usd()).sum() })
}

/// `$1,240.00 for $200.00 (6.2×)`
impl fmt::Display for Worth {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} for {}", text::dollars(self.value), text::dollars(self.fee))?;
        if self.fee > Usd::ZERO { write!(out, " ({:.1}×)", self.value.dollars() / self.fee.dollars()) } else { Ok(()) }
    }
}
