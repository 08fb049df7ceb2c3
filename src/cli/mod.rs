//! The command line: flags and config, resolved once, and what each command runs.

mod alerts;
pub mod commands;
pub mod config;
pub mod flags;
mod progress;
pub mod settings;
pub mod shaping;
