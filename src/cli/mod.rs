//! The command line: flags and config, resolved once, and what each command runs.

pub mod ccusage;
pub mod commands;
pub mod config;
mod doctor;
pub mod flags;
mod homes;
mod progress;
pub mod settings;
mod setup;
pub mod shaping;
mod unused_flags;
