//! Identifies a file outside the agents' own folders by its content.

use std::path::Path;

use anyhow::Result;

use super::stream::Stream;
use super::{Agent, Format, Medium, salvage, sqlite};
use crate::system::files;

const START_BYTES: usize = 4096;
/// Enough to reach an agent's first reply.
const LONG_START_BYTES: usize = 256 << 10;

#[derive(Default)]
struct Sample {
    /// A database's quoted table names, or the start of a file without white space. Empty if it is too early to tell.
    text: String,
    /// The first line is torn, so the text goes on into lines that can quote anything.
    is_doubtful: bool,
}

/// `is_chosen` says that the user named this very file.
pub fn sniff(
    agents: &'static [&'static Agent],
    path: &Path,
    is_chosen: bool,
) -> Option<(&'static Agent, &'static Format)> {
    let (name, folder) = (path.file_name()?.to_string_lossy(), path.parent()?);
    let is_named = |format: &Format| (format.is_named)(&name, folder);
    let formats = || agents.iter().flat_map(|&agent| agent.formats.iter().map(move |format| (agent, format)));
    let medium = match path.extension().and_then(|extension| extension.to_str()) {
        Some("db" | "sqlite" | "sqlite3") => Medium::Database,
        _ if name.contains(".jsonl") && !name.contains(".trajectory") => Medium::Lines,
        _ if formats().any(|(_, format)| format.medium == Medium::Document && is_named(format)) => Medium::Document,
        Some("json") if is_chosen => Medium::Document,
        _ if is_chosen => Medium::Lines,
        _ => return None,
    };
    let mut of_medium = formats().filter(|(_, format)| format.medium == medium);
    let sample = match path.is_file().then(|| sample(path, medium)) {
        Some(Ok(sample)) if sample.text.is_empty() && !is_chosen => return None,
        Some(Ok(sample)) => sample,
        // Reading it will fail too, and say why.
        _ => return of_medium.find(|(_, format)| is_named(format)),
    };
    let fits = |format: &Format| match format.signature {
        [] => is_named(format) || is_chosen && medium == Medium::Lines,
        _ if sample.is_doubtful && !is_named(format) => false,
        marks => marks.iter().all(|mark| mark.split('|').any(|spelling| sample.text.contains(spelling))),
    };
    // The longest signature is the most particular, and an empty one takes whatever has a fitting name.
    of_medium
        .filter(|(_, format)| fits(format))
        .max_by_key(|(_, format)| (!format.signature.is_empty(), is_named(format), format.signature.len()))
}

fn sample(path: &Path, medium: Medium) -> Result<Sample> {
    if medium == Medium::Database {
        let text = sqlite::table_names(path)?.iter().map(|table| format!("\"{table}\"")).collect();
        return Ok(Sample { text, is_doubtful: false });
    }
    let read = |length: usize| {
        let mut start = vec![0; length];
        let length = Stream::open(path, u64::MAX)?.fill(&mut start)?;
        anyhow::Ok((files::as_text(&start[..length]).into_owned(), length < start.len()))
    };
    let of = |text: &str, is_doubtful| Sample { text: text.split_whitespace().collect(), is_doubtful };
    let (start, is_whole_file) = read(START_BYTES)?;
    Ok(match start.trim_start().split_once('\n') {
        _ if medium != Medium::Lines => of(&start, false),
        Some((first, _)) if salvage::records(first).1 > 0 => of(&read(LONG_START_BYTES)?.0, true),
        Some((first, _)) => of(first, false),
        // A first line that is still being written could be any agent's.
        None if is_whole_file && !start.ends_with('}') => Sample::default(),
        None => of(&start, false),
    })
}
