//! Identifies a file outside the agents' own folders by its content.
//!
//! Every format is asked, and the strongest sign wins. Signs of equal strength from two agents identify nothing, so
//! the order of the agents never matters.

use std::path::Path;

use wildmatch::WildMatch;

use super::sample::{Marks, Sample};
use super::{Agent, Format, Medium, folder_name};

/// Most logs show what they are in their first line. The longer sample reaches an agent's first reply.
const SAMPLE_BYTES: [usize; 2] = [4 << 10, 256 << 10];

/// A shape of record, and what it says about the file that holds it.
///
/// A shape is a list of marks parted by spaces, all of which one record must have:
/// - `message.usage` is a key, with the keys that lead to it, or else a database's table;
/// - `type=session` is a key with that string;
/// - `/chats/*.jsonl` is the end of the file's path.
#[derive(Clone, Copy, Debug)]
pub enum Sign {
    /// No other agent writes this.
    Sure(&'static str),
    /// Agents share this content, and the path points to this one.
    Likely(&'static str),
    /// Agents share this content, and it goes to this one when nothing points to another.
    Possible(&'static str),
    /// One of the agent's other files, which holds nothing to count.
    SideFile(&'static str),
    /// An earlier state of one of its logs, which must not be read although it has every sign of one.
    Backup(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    SideFile,
    Possible,
    Likely,
    Sure,
    Backup,
}

/// How a file came to be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encounter {
    /// The user named this very file.
    Chosen,
    InFolder,
}

#[derive(Debug)]
pub enum Verdict {
    Log(&'static Agent, &'static Format),
    /// It is no log, or it is too early to tell.
    Nothing,
    /// It looks like a log but cannot be counted, for this reason.
    Unknown(String),
}

struct Claim {
    strength: Strength,
    is_named: bool,
    agent: &'static Agent,
    format: &'static Format,
}

pub fn sniff(agents: &[&'static Agent], path: &Path, encounter: Encounter) -> Verdict {
    let Some(medium) = medium_of(agents, path, encounter) else { return Verdict::Nothing };
    // Opening a named pipe would wait for ever.
    if !path.is_file() {
        return Verdict::Unknown("not a regular file".into());
    }
    let mut strongest = Vec::new();
    for length_bytes in SAMPLE_BYTES {
        let sample = match Sample::of(path, medium, length_bytes) {
            Ok(sample) if sample.records.is_empty() && !sample.is_cut => return Verdict::Nothing,
            Ok(sample) => sample,
            Err(error) => return Verdict::Unknown(error.to_string()),
        };
        strongest = strongest_claims(agents, path, medium, &sample);
        if !sample.is_cut || strongest.first().is_some_and(|claim| claim.strength >= Strength::Sure) {
            break;
        }
    }
    let is_chosen = encounter == Encounter::Chosen;
    match &strongest[..] {
        // A document's name is too common to make it a log.
        [] if medium == Medium::Document && !is_chosen => Verdict::Nothing,
        [] => Verdict::Unknown("not a log of any known agent".into()),
        [first, ..] if matches!(first.strength, Strength::SideFile | Strength::Backup) && !is_chosen => {
            Verdict::Nothing
        }
        [first, ..] if first.strength == Strength::SideFile => {
            Verdict::Unknown("an agent's file that is not counted from".into())
        }
        [first, .., last] if first.agent.name != last.agent.name => {
            Verdict::Unknown(format!("it could be a log of {} or of {}", first.agent.name, last.agent.name))
        }
        [first, ..] => Verdict::Log(first.agent, first.format),
    }
}

/// Documents are opened only under a name that an agent gives its logs, since any other may hold keys.
fn medium_of(agents: &[&'static Agent], path: &Path, encounter: Encounter) -> Option<Medium> {
    let name = path.file_name()?.to_string_lossy();
    let mut documents =
        agents.iter().flat_map(|agent| agent.formats).filter(|format| format.medium == Medium::Document);
    let is_own_file = folder_name(path, 1) == "tallytop" && (name.starts_with("history") || name == "prices.jsonl");
    match (path.extension().and_then(|extension| extension.to_str()), encounter) {
        (_, Encounter::InFolder) if is_own_file => None,
        (Some("db" | "sqlite" | "sqlite3"), _) => Some(Medium::Database),
        (Some("lock"), Encounter::InFolder) => None,
        _ if name.contains(".jsonl") || name.ends_with(".ndjson") => Some(Medium::Lines),
        _ if documents.any(|format| format.names(path)) => Some(Medium::Document),
        (Some("json"), Encounter::Chosen) => Some(Medium::Document),
        (_, Encounter::Chosen) => Some(Medium::Lines),
        (_, Encounter::InFolder) => None,
    }
}

/// In the order of their agents' and formats' names.
fn strongest_claims(agents: &[&'static Agent], path: &Path, medium: Medium, sample: &Sample) -> Vec<Claim> {
    let mut claims = Vec::new();
    for &agent in agents {
        for format in agent.formats {
            let is_named = format.names(path);
            // An agent's side files need not be of the medium of its logs.
            let applies = |sign: &&Sign| format.medium == medium || matches!(sign, Sign::SideFile(_));
            let strength = match format.signature {
                [] => (is_named && format.medium == medium).then_some(Strength::Likely),
                signs => signs.iter().filter(applies).filter_map(|sign| sign.strength_in(sample, path)).max(),
            };
            claims.extend(strength.map(|strength| Claim { strength, is_named, agent, format }));
        }
    }
    let best = claims.iter().map(|claim| (claim.strength, claim.is_named)).max();
    claims.retain(|claim| Some((claim.strength, claim.is_named)) == best);
    claims.sort_by_key(|claim| (claim.agent.name, claim.format.name));
    claims
}

impl Sign {
    fn strength_in(self, sample: &Sample, path: &Path) -> Option<Strength> {
        let (strength, shape) = match self {
            Self::Sure(shape) => (Strength::Sure, shape),
            Self::Likely(shape) => (Strength::Likely, shape),
            Self::Possible(shape) => (Strength::Possible, shape),
            Self::SideFile(shape) => (Strength::SideFile, shape),
            Self::Backup(shape) => (Strength::Backup, shape),
        };
        let is_of_path = |mark: &&str| mark.starts_with('/');
        let has_shape =
            |record: &Marks| shape.split(' ').filter(|mark| !is_of_path(mark)).all(|mark| record.contains(mark));
        let fits = sample.records.iter().any(has_shape)
            && shape.split(' ').filter(is_of_path).all(|pattern| path_ends_like(path, pattern));
        fits.then_some(strength)
    }
}

fn path_ends_like(path: &Path, pattern: &str) -> bool {
    let mut names = path.iter().rev().map(|name| name.to_string_lossy());
    let mut parts = pattern.rsplit('/').filter(|part| !part.is_empty());
    parts.all(|part| names.next().is_some_and(|name| WildMatch::new(part).matches(&name)))
}
