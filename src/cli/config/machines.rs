//! The `[machines]` table of the config.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::ingest::Home;
use crate::link::Machine;
use crate::model::text;

#[derive(Debug, Default, Deserialize)]
pub struct Machines(BTreeMap<MachineName, CommandLine>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct MachineName(String);

impl TryFrom<String> for MachineName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.trim().is_empty() { Err("a machine needs a name before the =") } else { Ok(Self(name.trim().into())) }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct CommandLine {
    program: String,
    arguments: Vec<String>,
}

impl TryFrom<String> for CommandLine {
    type Error = &'static str;

    fn try_from(line: String) -> Result<Self, Self::Error> {
        let mut words = shlex::split(&line).ok_or("a quote in this command is not closed")?.into_iter();
        let program = words.next().ok_or(r#"expected a command that reaches the machine, such as "ssh box""#)?;
        Ok(Self { program, arguments: words.collect() })
    }
}

impl Machines {
    /// No shell runs a command, so a `~` in its program's path is expanded here.
    pub fn resolve(&self, home: &Home) -> Vec<Machine> {
        let machine = |(name, command): (&MachineName, &CommandLine)| Machine {
            name: text::name(&name.0),
            program: home.expand(Path::new(&command.program)).to_string_lossy().into(),
            arguments: command.arguments.clone(),
        };
        self.0.iter().map(machine).collect()
    }
}
