//! The values that every other module speaks in. Nothing here reads or writes a file.

pub mod batch;
pub mod calendar;
pub mod log;
pub mod message;
pub mod money;
pub mod page;
pub mod text;
pub mod thread;
pub mod timeline;
