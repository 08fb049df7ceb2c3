//! What is happening now: which sessions run, how fast they spend, and how much of each limit is left.

pub mod activity;
pub mod alerts;
pub mod blocks;
pub mod limit_use;
pub mod limits;
pub mod states;
pub mod today;
