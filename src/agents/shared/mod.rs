//! What the formats of several agents have in common.

pub mod content;
pub mod entries;
pub mod lines;
pub mod sessions;
pub mod titles;
pub mod turns;
