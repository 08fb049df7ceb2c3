//! The `statusLine` entry of Claude Code's settings. Only the bytes of that entry change.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;

use super::file::{Edit, line_ending};
use super::{Connection, find_program, is_tallytop};
use crate::agents::claude;
use crate::ingest::Home;

pub const STATUS_LINE: Connection = Connection {
    name: "Claude Code's status line",
    gain: "Claude Code gives its 5-hour and weekly limits to its status line. With this, tallytop sees them.\n\
           A status line that you already have goes on looking the same.",
    takes_effect: "The limits appear after Claude's next reply.",
    file,
    is_connected: |text| Ok(Settings::parse(text)?.command()?.is_some_and(|(_, command)| runs_tallytop(&command))),
    connect,
    disconnect,
};

const ENTRY: &str = "statusLine";

fn file(home: &Home) -> Option<PathBuf> {
    let projects = (claude::AGENT.roots)(home).into_iter().next()?.path;
    let folder = projects.parent()?;
    (folder.is_dir() || find_program(home, "claude").is_some()).then(|| folder.join("settings.json"))
}

fn runs_tallytop(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    words.array_windows().any(|[program, word]| is_tallytop(program) && word == "statusline")
}

fn connect(text: &str, program: &str) -> Result<Edit> {
    let settings = Settings::parse(text)?;
    let program = shlex::try_quote(program)?;
    let Some((place, own)) = settings.command()? else {
        let command = json_string(&format!("{program} statusline --color"));
        return Ok(settings.with_entry(&format!(r#""{ENTRY}": {{ "type": "command", "command": {command} }}"#)));
    };
    // Claude Code hands its command to a shell, so the command can hold pipes and variables.
    ensure!(
        cfg!(unix) || which::which("sh").is_ok(),
        "put `tallytop statusline --` before your status line's command by hand, as there is no sh to run it with"
    );
    Ok(settings.with_command(place, &format!("{program} statusline -- sh -c {}", shlex::try_quote(&own)?)))
}

fn disconnect(text: &str) -> Result<Option<Edit>> {
    let settings = Settings::parse(text)?;
    let Some((place, command)) = settings.command()?.filter(|(_, command)| runs_tallytop(command)) else {
        return Ok(None);
    };
    let words = shlex::split(&command).unwrap_or_default();
    Ok(match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [_, "statusline", "--", "sh", "-c", own] => Some(settings.with_command(place, own)),
        [_, "statusline", "--color"] => settings.without_entry(),
        _ => bail!("its status line was changed by hand, so take tallytop out by hand too"),
    })
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

struct Settings<'a> {
    /// A byte order mark, or nothing.
    mark: &'a str,
    json: &'a str,
    object: Object<'a>,
}

impl<'a> Settings<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let json = text.trim_prefix('\u{feff}');
        let mark = &text[..text.len() - json.len()];
        let json = if json.trim().is_empty() { "{}\n" } else { json };
        // The parser that knows where values stand also takes much that Claude Code would not.
        serde_json::from_str::<serde_json::Value>(json).context("it is not valid JSON")?;
        let parsed = jsonc_parser::parse_to_ast(json, &Default::default(), &Default::default())?;
        let Some(Value::Object(object)) = parsed.value else { bail!("it is not a JSON object") };
        let entries = object.properties.iter().filter(|property| property.name.as_str() == ENTRY);
        ensure!(entries.count() <= 1, "it has {ENTRY} twice");
        Ok(Self { mark, json, object })
    }

    /// The status line's command, and where its string stands.
    fn command(&self) -> Result<Option<(Range<usize>, String)>> {
        let Some(entry) = self.object.get(ENTRY) else { return Ok(None) };
        let command = entry.value.as_object().and_then(|entry| entry.get_string("command"));
        let command = command.with_context(|| format!("its {ENTRY} has no command"))?;
        Ok(Some((command.start()..command.end(), command.value.to_string())))
    }

    fn spliced(&self, place: Range<usize>, text: &str) -> String {
        [self.mark, &self.json[..place.start], text, &self.json[place.end..]].concat()
    }

    fn with_command(&self, place: Range<usize>, command: &str) -> Edit {
        let (old, new) = (&self.json[place.clone()], json_string(command));
        let shown = |string: &str| format!(r#""{ENTRY}": {{ … "command": {string} }}"#);
        Edit { text: self.spliced(place, &new), removed: shown(old), added: shown(&new) }
    }

    /// The entry goes last, after the same white space as the one before it.
    fn with_entry(&self, entry: &str) -> Edit {
        let text = match self.object.properties.last() {
            Some(last) => {
                let before = &self.json[..last.start()];
                self.spliced(last.end()..last.end(), &format!(",{}{entry}", &before[before.trim_end().len()..]))
            }
            None => self.spliced(self.inside(), &format!("{0}  {entry}{0}", line_ending(self.json))),
        };
        Edit { text, removed: String::new(), added: entry.into() }
    }

    fn without_entry(&self) -> Option<Edit> {
        let all = &self.object.properties;
        let index = all.iter().position(|property| property.name.as_str() == ENTRY)?;
        let entry = &all[index];
        // One comma goes with it.
        let place = match (all[..index].last(), all.get(index + 1)) {
            (Some(before), _) => before.end()..entry.end(),
            (None, Some(after)) => entry.start()..after.start(),
            (None, None) => self.inside(),
        };
        Some(Edit { text: self.spliced(place, ""), removed: entry.text(self.json).into(), added: String::new() })
    }

    /// All between the outermost braces.
    fn inside(&self) -> Range<usize> {
        self.object.start() + 1..self.object.end() - 1
    }
}
