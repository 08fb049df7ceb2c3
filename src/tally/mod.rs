//! The figures. Every screen and report takes them from here, so they cannot disagree.
//!
//! | Module | Holds | Builds on |
//! |---|---|---|
//! | [`snapshot`] | History at one moment, priced | |
//! | [`query`] | Filters, groups and comparisons | `snapshot` |
//! | [`profile`] | Why calls cost what they did | `snapshot`, `query` |
//! | [`limits`] | Limits' windows, and what used them | `snapshot`, `query` |
//! | [`now`] | Running sessions, rates, open windows and alerts | all four |
//!
//! Nothing here reads a log or knows an agent's format. [`crate::meter`] takes the snapshots.

pub mod limits;
pub mod now;
pub mod profile;
pub mod query;
pub mod snapshot;
