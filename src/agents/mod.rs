//! One file per agent: where its logs are, and which messages their records hold.

pub mod antigravity;
pub mod claude;
pub mod codex;
pub mod copilot;
pub mod gemini;
pub mod kilo;
pub mod openclaw;
pub mod opencode;
pub mod pi;
mod shared;

use crate::ingest::Agent;

pub static ALL: &[&Agent] = &[
    &claude::AGENT,
    &codex::AGENT,
    &gemini::AGENT,
    &opencode::AGENT,
    &antigravity::AGENT,
    &copilot::AGENT,
    &openclaw::AGENT,
    &pi::AGENT,
    &kilo::AGENT,
];
