//! The export format: one JSON object per message, each complete in itself, so that files can be joined or filtered.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::model::batch::{Batch, Place};
use crate::model::calendar::Timestamp;
use crate::model::log::Log;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::text::{self, Name};
use crate::model::thread::{Label, Thread, Trust};

pub const EXPORT_VERSION: u32 = 1;
const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    version: u32,
    id: Cow<'a, str>,
    alias: Option<Cow<'a, str>>,
    time: Cow<'a, str>,
    machine: Cow<'a, str>,
    agent: Cow<'a, str>,
    reader_version: u32,
    session: Cow<'a, str>,
    subagent: Option<Cow<'a, str>>,
    subagent_name: Option<Cow<'a, str>>,
    /// The thread that this one's line of forks began with.
    family: Option<Cow<'a, str>>,
    listed_from: Option<Cow<'a, str>>,
    title: Option<Cow<'a, str>>,
    project: Option<Cow<'a, str>>,
    branch: Cow<'a, str>,
    provider: Cow<'a, str>,
    model: Cow<'a, str>,
    messages: u32,
    input: u32,
    output: u32,
    cache_read: u32,
    cache_write: u32,
    cache_write_1h: u32,
    web_searches: u32,
    lines: u32,
    first_line: Tokens<u32>,
    every_line: Tokens,
    marks: Vec<Cow<'a, str>>,
}

/// A message with what the export says about it.
pub struct Exported<'a> {
    pub message: &'a Message,
    pub machine: &'a str,
    pub agent: &'a str,
    pub reader_version: u32,
    pub session: &'a Thread,
    pub thread: &'a Thread,
    pub family: Option<&'a Thread>,
    pub folder: Option<&'a str>,
    pub place: Place<'a>,
}

#[derive(Clone, Copy)]
pub struct Disclose {
    pub titles: bool,
    pub paths: bool,
}

pub fn write(out: &mut impl Write, exported: &Exported, disclose: Disclose) -> Result<()> {
    let Exported { message, session, thread, place, .. } = *exported;
    let is_subagent = thread.id != session.id;
    let title = session.title.as_ref().filter(|_| disclose.titles && !session.title_is_prompt());
    let hex = |key: Key| Cow::Owned(format!("{:016x}", key.0));
    let record = Record {
        version: EXPORT_VERSION,
        id: hex(message.key),
        alias: (message.alias != Key::NONE).then(|| hex(message.alias)),
        time: message.at.to_string().into(),
        machine: exported.machine.into(),
        agent: exported.agent.into(),
        reader_version: exported.reader_version,
        session: Cow::Borrowed(&session.id),
        subagent: is_subagent.then_some(Cow::Borrowed(&thread.id)),
        subagent_name: thread.role.as_deref().filter(|_| is_subagent).map(Cow::Borrowed),
        family: exported.family.map(|family| Cow::Borrowed(&*family.id)),
        listed_from: session.listed_from.map(|at| at.to_string().into()),
        title: title.map(|title| Cow::Borrowed(&*title.text)),
        project: exported.folder.map(|folder| if disclose.paths { folder } else { text::base_name(folder) }.into()),
        branch: place.branch.into(),
        provider: place.provider.into(),
        model: place.model.into(),
        messages: message.calls,
        input: message.tokens.input,
        output: message.tokens.output,
        cache_read: message.tokens.cache_read,
        cache_write: message.tokens.cache_write,
        cache_write_1h: message.cache_write_1h,
        web_searches: message.web_searches,
        lines: message.lines,
        first_line: message.first_line,
        every_line: message.every_line,
        marks: message.marks.iter_names().map(|(name, _)| name.to_lowercase().into()).collect(),
    };
    serde_json::to_writer(&mut *out, &record).map_err(std::io::Error::from)?;
    Ok(out.write_all(b"\n")?)
}

/// A whole export that has passed its checks, by machine, agent and reader version.
#[derive(Default)]
pub struct Import {
    batches: BTreeMap<(Name, Name, u32), Batch>,
    pub messages: u64,
}

impl Import {
    pub fn read(mut input: impl BufRead) -> Result<Self> {
        let (mut import, mut line) = (Self::default(), Vec::new());
        for number in 1u64.. {
            line.clear();
            if input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            import.take(line.trim_ascii()).with_context(|| format!("line {number}"))?;
        }
        Ok(import)
    }

    fn take(&mut self, line: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        if line.is_empty() {
            return Ok(());
        }
        ensure!((line.len() as u64) < MAX_LINE_BYTES, "it is longer than 1 MiB, so this is no tallytop export");
        let record = serde_json::from_slice::<Record>(line);
        let version = record
            .as_ref()
            .map(|record| record.version)
            .or_else(|_| serde_json::from_slice(line).map(|v: Versioned| v.version));
        if let Ok(version @ (0 | 2..)) = version {
            bail!(
                "it has export version {version}, and this tallytop reads version {EXPORT_VERSION}; upgrade to import it"
            );
        }
        // The parser's own position always says line 1.
        let record =
            record.map_err(|error| anyhow!("{}", error.to_string().replace(" at line 1 column", " at column")))?;
        let message = record.message()?;
        let batch = self
            .batches
            .entry((text::name(&record.machine), text::name(&record.agent), record.reader_version))
            .or_default();
        let (session, thread) =
            (text::name(&record.session), text::name(record.subagent.as_ref().unwrap_or(&record.session)));
        let label =
            |text: &Option<Cow<str>>| text.as_ref().map(|text| Label { trust: Trust::Weak, text: text::name(text) });
        prefer(batch.thread(&session), label(&record.title), label(&record.project));
        batch.thread(&session).set_listed_from(record.listed_from.as_deref().map(time).transpose()?);
        let own = batch.thread(&thread);
        own.parent = (thread != session).then_some(session);
        own.role = record.subagent_name.as_deref().map(text::name).max(own.role.take());
        own.forked_from = record.family.as_deref().map(text::name).max(own.forked_from.take());
        batch.add_row(
            Place {
                thread: &thread,
                model: &record.model,
                provider: &record.provider,
                branch: &record.branch,
                ..Place::default()
            },
            message,
        );
        self.messages += u64::from(message.calls);
        Ok(())
    }

    pub fn machines(&self) -> Vec<&str> {
        let mut machines: Vec<&str> = self.batches.keys().map(|(machine, ..)| &**machine).collect();
        machines.dedup();
        machines
    }

    pub fn merge_into(self, ledger: &mut Ledger) {
        for ((machine, agent, version), mut batch) in self.batches {
            let name = format!("import:{agent}:{version}:{machine}");
            for known in ledger.entry(&name).iter().flat_map(|entry| &entry.log.head.threads) {
                prefer(batch.thread(&known.id), known.title.clone(), known.folder.clone());
            }
            let mut log = Log::new(name.into(), agent, Some(machine));
            log.head.reader_version = version;
            ledger.add_foreign(log, batch);
        }
        ledger.retire_outdated();
    }
}

/// Chooses among labels by their text alone, so that the order of imports does not matter.
fn prefer(thread: &mut Thread, title: Option<Label>, folder: Option<Label>) {
    let with_path = |label: Label| Label {
        trust: if text::base_name(&label.text) == &*label.text { Trust::Weak } else { Trust::Usual },
        ..label
    };
    thread.title = title.max(thread.title.take());
    thread.folder = folder.map(with_path).max(thread.folder.take());
}

fn time(text: &str) -> Result<Timestamp> {
    Timestamp::parse(text).with_context(|| format!("{text:?} is not a time"))
}

impl Record<'_> {
    fn message(&self) -> Result<Message> {
        let key = |hex: &str| {
            let key = u64::from_str_radix(hex, 16).ok().filter(|&key| hex.len() == 16 && key != 0);
            key.map(Key).with_context(|| format!("{hex:?} is not a message id"))
        };
        let mark = |name: &Cow<str>| {
            Marks::from_name(&name.to_uppercase()).with_context(|| format!("{name:?} is not a known mark"))
        };
        ensure!(!self.machine.is_empty() && !self.agent.is_empty(), "it names no machine or no agent");
        ensure!(self.messages > 0, "it counts no message");
        ensure!(self.cache_write_1h <= self.cache_write, "cache_write_1h is larger than cache_write");
        Ok(Message {
            key: key(&self.id)?,
            alias: self.alias.as_deref().map_or(Ok(Key::NONE), key)?,
            at: time(&self.time)?,
            origin: 0,
            marks: self.marks.iter().map(mark).collect::<Result<_>>()?,
            tokens: Tokens {
                input: self.input,
                output: self.output,
                cache_read: self.cache_read,
                cache_write: self.cache_write,
            },
            cache_write_1h: self.cache_write_1h,
            web_searches: self.web_searches,
            calls: self.messages,
            lines: self.lines,
            first_line: self.first_line,
            every_line: self.every_line,
            prompt_at: None,
        })
    }
}
