//! Files, processes and memory: what differs between operating systems.

pub mod files;
pub mod memory;
pub mod processes;
pub mod repositories;
pub mod tmux;
