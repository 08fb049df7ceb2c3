//! One file per agent: where its logs are, and which messages their records hold.

pub mod antigravity;
pub mod claude;
pub mod cline;
pub mod codex;
pub mod copilot;
pub mod droid;
pub mod gemini;
pub mod goose;
pub mod grok;
pub mod hermes;
pub mod kilo;
pub mod kimi;
pub mod openclaw;
pub mod opencode;
pub mod pi;
pub mod qwen;
mod shared;

use crate::ingest::Agent;
use crate::ingest::presence::Roster;
use crate::model::levers::Levers;

pub static ALL: &[&Agent] = &[
    &claude::AGENT,
    &codex::AGENT,
    &gemini::AGENT,
    &opencode::AGENT,
    &antigravity::AGENT,
    &copilot::AGENT,
    &openclaw::AGENT,
    &pi::AGENT,
    &qwen::AGENT,
    &kilo::AGENT,
    &cline::AGENT,
    &kimi::AGENT,
    &goose::AGENT,
    &grok::AGENT,
    &hermes::AGENT,
    &droid::AGENT,
];

/// These come with access to other makers' models, paid for at the agent's own vendor. Their logs name a provider only
/// where the user brought a key.
pub static RESELLERS: &[&Agent] = &[&antigravity::AGENT, &copilot::AGENT, &droid::AGENT];

/// For the agents that list their running clients.
pub static ROSTERS: &[&Roster] = &[&claude::clients::ROSTER, &codex::clients::ROSTER];

/// The settings that change what an agent costs, where they are known.
pub fn levers(agent: &str) -> Option<&'static Levers> {
    let known = [(&claude::AGENT, &claude::levers::LEVERS), (&codex::AGENT, &codex::LEVERS)];
    known.into_iter().find(|(own, _)| own.name == agent).map(|(_, levers)| levers)
}
