//! The values that every other module speaks in. Nothing here reads or writes a file.

pub mod account;
pub mod batch;
pub mod calendar;
pub mod client;
pub mod label;
pub mod levers;
pub mod limit;
pub mod log;
pub mod message;
pub mod misuse;
pub mod money;
pub mod opening;
pub mod overlap;
pub mod project;
pub mod record;
pub mod remote;
pub mod running_total;
pub mod sink;
pub mod state;
pub mod sums;
pub mod team;
pub mod text;
pub mod thread;
pub mod timeline;
pub mod title;
pub mod turn;
