//! What a running agent says of itself, apart from its log. None of it is stored.

use super::calendar::Timestamp;
use super::text::Name;

/// An agent's process, and the session that it has open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Client {
    pub session: Name,
    pub process: Process,
    /// The folder that it was started in.
    pub folder: Option<Name>,
    /// `None` where the client does not say, which leaves it to the log.
    pub status: Option<Status>,
    pub status_since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Busy,
    Idle,
    /// With a word for what it needs of the user, such as `permission`.
    Waiting(&'static str),
}

/// Enough to tell a process from a later one that was given the same id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub id: u32,
    /// When it started, in Linux's clock ticks since boot.
    pub start_ticks: Option<u64>,
    /// A moment at which it was running.
    pub seen_at: Option<Timestamp>,
    /// Where the id means something: `linux:<machine id>:pid:[<namespace>]`.
    pub domain: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Ended,
    /// It belongs to another machine or container, or this system cannot be asked.
    Unknown,
}
