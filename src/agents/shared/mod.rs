//! What the formats of several agents have in common.

pub mod content;
pub mod entries;
pub mod turns;
