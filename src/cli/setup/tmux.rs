//! The lines in tmux's config that put tallytop into the status bar, before whatever is there.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::file::Edit;
use super::{Connection, find_program};
use crate::ingest::Home;

pub const STATUS_BAR: Connection = Connection {
    name: "tmux's status bar",
    gain: "Shows in every window who needs you, and how much of your limit is used. What is in the bar stays.",
    takes_effect: "It shows once tmux reads that file again: run `tmux source-file` on it, or start tmux anew.",
    file,
    is_connected,
    connect,
    disconnect,
};

const FIRST_LINE: &str = "# Added by `tallytop setup`, up to the next comment. `tallytop setup --undo` takes it out.\n";
const LAST_LINE: &str = "# End of tallytop's lines.\n";
/// `tallytop status` fits tmux's default length of 40, and a space follows it.
const ADDED_LENGTH: usize = 41;

/// The first config that exists, in the order in which tmux reads them.
fn file(home: &Home) -> Option<PathBuf> {
    let usual = home.path.join(".tmux.conf");
    let others = [home.folder("XDG_CONFIG_HOME", ".config"), home.path.join(".config")];
    let mut all = [usual.clone()].into_iter().chain(others.map(|folder| folder.join("tmux/tmux.conf")));
    all.find(|path| path.symlink_metadata().is_ok()).or_else(|| find_program(home, "tmux").map(|_| usual))
}

fn is_connected(text: &str) -> Result<bool> {
    let is_users_own = |line: &str| !line.trim_start().starts_with('#') && line.contains("tallytop status");
    Ok(own_lines(text)?.is_some() || text.lines().any(is_users_own))
}

fn connect(text: &str, program: &str) -> Result<Edit> {
    // tmux reads these as its own syntax, several times over. The PATH has to serve for such a place.
    let is_plain = !program.contains(['#', '"', '\'', '$', '\\', '%', '(', ')', '{', '}', '\n']);
    let program = if is_plain { program } else { "tallytop" };
    // The condition keeps a second reading of the config from adding it twice.
    let lines = format!(
        "{FIRST_LINE}\
         if-shell -F '#{{?#{{m:*tallytop*,#{{status-right}}}},0,1}}' {{\n  \
           set -gF status-right \"##('{program}' status --color) #{{status-right}}\"\n  \
           set -gF status-right-length '#{{e|+:#{{status-right-length}},{ADDED_LENGTH}}}'\n\
         }}\n\
         {LAST_LINE}"
    );
    Ok(Edit { text: format!("{text}\n{lines}"), removed: String::new(), added: lines })
}

fn disconnect(text: &str) -> Result<Option<Edit>> {
    Ok(own_lines(text)?.map(|lines| {
        let (before, after) = (&text[..lines.start], &text[lines.end..]);
        // The line break that was added with the lines goes too, unless it now parts two of the user's.
        let shorter = before.trim_suffix('\n');
        let before = if after.is_empty() || shorter.is_empty() || shorter.ends_with('\n') { shorter } else { before };
        Edit { text: [before, after].concat(), removed: text[lines].into(), added: String::new() }
    }))
}

fn own_lines(text: &str) -> Result<Option<Range<usize>>> {
    match (text.find(FIRST_LINE), text.find(LAST_LINE)) {
        (None, None) => Ok(None),
        (Some(first), Some(last)) if first < last => Ok(Some(first..last + LAST_LINE.len())),
        _ => bail!("one of the two comments around tallytop's lines is gone, so change those lines by hand"),
    }
}
