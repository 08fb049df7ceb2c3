//! Shows each change, asks for it, and makes it.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::file::{self, Edit};
use crate::ingest::Home;
use crate::model::text;

pub struct Dialogue<'a> {
    answers: Answers,
    home: &'a Home,
    out: &'a mut dyn Write,
    pub failed_steps: usize,
    /// Changes that were shown to nobody who could agree to them.
    pub unanswered_steps: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answers {
    Defaults,
    Typed,
    Nobody,
}

impl<'a> Dialogue<'a> {
    pub fn new(takes_defaults: bool, home: &'a Home, out: &'a mut dyn Write) -> Self {
        let answers = if takes_defaults {
            Answers::Defaults
        } else if io::stdin().is_terminal() && io::stdout().is_terminal() {
            Answers::Typed
        } else {
            Answers::Nobody
        };
        Self { answers, home, out, failed_steps: 0, unanswered_steps: 0 }
    }

    pub fn can_ask(&self) -> bool {
        self.answers == Answers::Typed
    }

    /// Runs a step under its heading. Its error is shown and counted; only one in writing to the user ends setup.
    pub fn step(&mut self, heading: &str, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        writeln!(self.out, "{heading}")?;
        if let Err(error) = run(self) {
            self.failed_steps += 1;
            self.say(&format!("{error:#}"))?;
        }
        writeln!(self.out)?;
        Ok(self.out.flush()?)
    }

    pub fn say(&mut self, words: &str) -> Result<()> {
        self.say_after("  ", words)
    }

    fn say_after(&mut self, margin: &str, words: &str) -> Result<()> {
        for line in words.lines() {
            writeln!(self.out, "{margin}{}", text::clean(line))?;
        }
        Ok(())
    }

    /// Asks until `parse` takes the answer. `None` for an empty one, and where nobody can be asked.
    pub fn ask<T>(&mut self, question: &str, parse: impl Fn(&str) -> Result<T, &'static str>) -> Result<Option<T>> {
        while let Some(answer) = self.read_answer(question)?.filter(|answer| !answer.is_empty()) {
            match parse(&answer) {
                Ok(value) => return Ok(Some(value)),
                Err(expected) => self.say(expected)?,
            }
        }
        Ok(None)
    }

    /// `None` where nobody is there to answer, or once the input has ended.
    fn read_answer(&mut self, question: &str) -> Result<Option<String>> {
        if !self.can_ask() {
            return Ok(None);
        }
        write!(self.out, "  {question} ")?;
        self.out.flush()?;
        let mut answer = String::new();
        Ok((io::stdin().read_line(&mut answer)? > 0).then(|| answer.trim().into()))
    }

    fn is_agreed(&mut self) -> Result<bool> {
        self.unanswered_steps += usize::from(self.answers == Answers::Nobody);
        while let Some(answer) = self.read_answer("Make this change? [Y/n]")? {
            match &*answer.to_lowercase() {
                "" | "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
        Ok(self.answers == Answers::Defaults)
    }

    /// What a function makes of a file's text.
    pub fn inspect<T>(&self, path: &Path, look: impl Fn(&str) -> Result<T>) -> Result<T> {
        file::read(path).and_then(|text| look(&text)).with_context(|| self.left_alone(path))
    }

    /// Shows the change that `edit` makes of a file's text, and makes it if the user agrees. Returns whether it did.
    pub fn offer(&mut self, path: &Path, edit: impl Fn(&str) -> Result<Option<Edit>>) -> Result<bool> {
        let Some(shown) = self.inspect(path, &edit)? else { return Ok(false) };
        self.say(&format!("In {}:", text::path(path, &self.home.path)))?;
        self.say_after("    - ", shown.removed.trim())?;
        self.say_after("    + ", shown.added.trim())?;
        if !self.is_agreed()? {
            return Ok(false);
        }
        // The file's own program may have changed it while the question stood.
        if let Some(edit) = self.inspect(path, &edit)? {
            file::replace(path, &edit.text).with_context(|| self.left_alone(path))?;
        }
        self.say("Done.")?;
        Ok(true)
    }

    fn left_alone(&self, path: &Path) -> String {
        format!("{} is left as it is", text::path(path, &self.home.path))
    }
}
