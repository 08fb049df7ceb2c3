//! `top` for the tokens that coding agents spend. docs/architecture.md shows how the modules fit together.
//!
//! The library exists for the binary, its tests and its benchmarks. Its interface is not stable.

pub mod agents;
pub mod cli;
pub mod demo;
pub mod history;
pub mod ingest;
pub mod ledger;
pub mod link;
pub mod meter;
pub mod model;
pub mod present;
pub mod prices;
pub mod report;
pub mod system;
pub mod tally;
pub mod tui;
