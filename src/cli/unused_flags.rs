//! Refuses a flag that a command would have to ignore, since its user expects something of it.

use anyhow::{Result, bail};

use super::flags::{Command, Flags};
use super::shaping::Kind;
use crate::model::misuse::Misuse;
use crate::tally::query::By;

pub fn refuse(command: &Command, flags: &Flags) -> Result<()> {
    flags.shaping.check(command.kind(&flags.shaping))?;
    let filters = [
        ("--since", flags.since.is_some()),
        ("--until", flags.until.is_some()),
        ("--agent", !flags.agent.is_empty()),
        ("--machine", flags.machine.is_some()),
        ("--project", !flags.project.is_empty()),
        ("--model", flags.model.is_some()),
        ("--session", flags.session.is_some()),
    ];
    let reading = [
        ("--timezone", flags.timezone.is_some()),
        ("--dir", !flags.dir.is_empty()),
        ("--home", !flags.home.is_empty()),
        ("--demo", flags.demo),
    ];
    let first_given =
        |flags: &[(&'static str, bool)]| flags.iter().find(|(_, is_given)| *is_given).map(|(flag, _)| *flag);
    let shaping = &flags.shaping;
    let (unused, reason) = match command {
        Command::Completions { .. } | Command::Setup(_) | Command::Prices { action: Some(_), .. } => {
            let format = [("--json", shaping.json), ("--csv", shaping.csv), ("--markdown", shaping.markdown)];
            (first_given(&[&filters[..], &reading, &format].concat()), "it reads no usage")
        }
        Command::Prices { name: Some(_), .. } => {
            (first_given(&filters), "it shows the rates of the model that it names")
        }
        Command::Status(style) | Command::Statusline { style, .. } if shaping.json => {
            (style.color.map(|_| "--color"), "JSON has no colour")
        }
        Command::Profile { by_server: true, .. } => {
            (shaping.breakdown.then_some("--breakdown"), "its rows are servers")
        }
        _ => (None, ""),
    };
    if let Some(flag) = unused {
        bail!(Misuse(format!("{flag} has no meaning for this command; {reason}")));
    }
    if shaping.text && !can_show_words(command, flags) {
        bail!(Misuse(
            "--text has no meaning here, since this report has no words from the logs; try `prompts --text`".into()
        ));
    }
    Ok(())
}

fn can_show_words(command: &Command, Flags { shaping, .. }: &Flags) -> bool {
    let is_table = !shaping.json && !shaping.csv;
    match command {
        Command::Messages { .. } => is_table,
        Command::Sessions | Command::Prompts { .. } => true,
        Command::Profile { .. } if shaping.split() == Some(By::Session) => true,
        // Only a table names a part by its title.
        _ if command.kind(shaping) >= Kind::Blocks => is_table && shaping.split() == Some(By::Session),
        _ => true,
    }
}
