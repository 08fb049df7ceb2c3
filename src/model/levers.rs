//! The settings by which a user changes what an agent costs. tallytop only advises them.

use super::text::Name;

pub struct Levers {
    pub client: &'static str,
    /// The earliest version that is known to have all of these.
    pub known_since: &'static str,
    pub user_file: &'static str,
    /// Compacts a context when it reaches so many tokens.
    pub compact_at: fn(u64) -> String,
    pub standard_rate: Option<&'static str>,
    /// Has subagents, or else main threads, keep their cache for an hour, or else five minutes.
    pub cache_lifetime: Option<fn(bool, bool) -> String>,
    pub removal: Option<Removal>,
}

/// How to take tools and skills out of a project's openings.
pub struct Removal {
    pub project_file: &'static str,
    /// From the tools and servers, and the skills.
    pub setting: fn(&[Name], &[Name]) -> String,
    /// The tools to keep however rarely they are called.
    pub needed_tools: &'static [&'static str],
}

impl Levers {
    /// Whether a client is too old to be sure of.
    pub fn may_lack(&self, version: &str) -> bool {
        !version.is_empty() && version_numbers(version).lt(version_numbers(self.known_since))
    }
}

/// Compare as versions do.
pub fn version_numbers(version: &str) -> impl Iterator<Item = u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok())
}
