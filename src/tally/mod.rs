//! The figures. Every screen and report takes them from here, so they cannot disagree.
//!
//! | Module | Holds | Builds on |
//! |---|---|---|
//! | [`snapshot`] | History at one moment, priced, with the windows of limits | |
//! | [`query`] | Filters, groups and comparisons | `snapshot` |
//! | [`profile`] | Why calls cost what they did | `snapshot`, `query` |
//! | [`now`] | Running sessions, rates, what used a limit, and alerts | all three |
//!
//! Nothing here reads a log or knows an agent's format. [`crate::meter`] takes the snapshots.

pub mod now;
pub mod profile;
pub mod query;
pub mod snapshot;
