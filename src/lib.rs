//! `top` for the tokens that coding agents spend. docs/architecture.md shows how the modules fit together.
//!
//! The library exists for the binary, its tests and its benchmarks. Its interface is not stable.

pub mod agents;
pub mod batch;
pub mod bill;
pub mod calendar;
pub mod cli;
pub mod collect;
pub mod columns;
pub mod commands;
pub mod config;
pub mod demo;
pub mod files;
pub mod history;
pub mod ledger;
pub mod live;
pub mod log;
pub mod memory;
pub mod message;
pub mod money;
pub mod page;
pub mod prices;
pub mod report;
pub mod settings;
pub mod tally;
pub mod text;
pub mod thread;
pub mod tracker;
pub mod tui;
