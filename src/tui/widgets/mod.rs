//! The pieces that views are made of. They draw lines of toned text, which `present` also makes for the reports.

pub mod canvas;
pub mod chart;
pub mod columns;
pub mod details;
mod empty;
pub mod lines;
pub mod list;
pub mod sort;
pub mod steps;
pub mod table;
pub mod text;
