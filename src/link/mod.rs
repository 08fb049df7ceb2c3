//! Other machines, live in this one's pane.
//!
//! The live view runs `tallytop export --follow` on each machine through a command of the user's, such as `ssh box`, and
//! reads what it prints. So there is no port, no daemon and no credential of our own.
//!
//! | File | Job |
//! |---|---|
//! | `stream` | What the lines are, and reading them |
//! | `bookmark` | Finding out what the other end lacks |
//! | `send` | The end that runs on the other machine |
//! | `connection` | One run of the user's command |
//! | `received` | Putting what arrives into history |
//! | `links` | Keeping every machine connected, and adding what they say to snapshots |

pub mod bookmark;
pub mod connection;
pub mod links;
pub mod received;
pub mod send;
pub mod stream;

use std::time::Duration;

use crate::model::text::{self, Name};

/// How often the other machine says that it is still there.
pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// A line of the config's `[machines]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub name: Name,
    pub program: String,
    pub arguments: Vec<String>,
}

impl Machine {
    /// Whether the user's command ends with where tallytop is.
    fn names_tallytop(&self) -> bool {
        text::base_name(self.arguments.last().unwrap_or(&self.program)).trim_suffix(".exe") == "tallytop"
    }

    /// The words that run a shell's line there, on a terminal.
    pub fn words_to_run(&self, line: &str) -> Option<Vec<String>> {
        let mut words = [std::slice::from_ref(&self.program), &self.arguments].concat();
        if self.names_tallytop() {
            words.pop();
        }
        if words.first().is_some_and(|program| text::base_name(program).trim_suffix(".exe") == "ssh") {
            // ssh hands its words to a shell, but to one without the PATH of a login, where agents are installed.
            words.insert(1, "-t".into());
            words.push(format!("$SHELL -lc {}", shlex::try_quote(line).ok()?));
        } else {
            // As Docker, Podman and kubectl spell it.
            words.iter_mut().filter(|word| *word == "-i").for_each(|word| *word = "-it".into());
            words.extend(["sh", "-c", line].map(String::from));
        }
        Some(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_run_on_a_terminal_there() {
        let words = |command: &str| {
            let mut words = command.split(' ').map(String::from);
            let machine = Machine { name: "box".into(), program: words.next().unwrap(), arguments: words.collect() };
            machine.words_to_run("cd /a && claude").unwrap()
        };
        assert_eq!(words("ssh box /opt/tallytop"), ["ssh", "-t", "box", "$SHELL -lc 'cd /a && claude'"]);
        assert_eq!(words("docker exec -i dev"), ["docker", "exec", "-it", "dev", "sh", "-c", "cd /a && claude"]);
    }
}
