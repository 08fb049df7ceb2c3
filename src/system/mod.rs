//! Files, processes and memory: what differs between operating systems.

pub mod desktop;
pub mod files;
pub mod locks;
pub mod machine;
pub mod memory;
pub mod processes;
mod programs;
pub mod repositories;
pub mod shell;
pub mod tmux;
