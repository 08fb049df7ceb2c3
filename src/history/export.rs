//! The export format: one JSON object per message, each complete in itself, so that files can be joined or filtered.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::limits::ExportedCourse;
use super::openings::StoredOpening;
use super::overlap::StoredOverlap;
use super::totals::{StoredOwnTotal, StoredTokens};
use crate::model::batch::{Batch, Place};
use crate::model::calendar::Timestamp;
use crate::model::limit::KeptCourse;
use crate::model::log::Reader;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::opening::{Opening, Preface};
use crate::model::record::Record;
use crate::model::running_total::SeenTotal;
use crate::model::sink::Sink;
use crate::model::text::{self, Name};
use crate::model::thread::{OwnTotal, Thread, Trust};

pub const EXPORT_VERSION: u32 = 2;
/// Stands in for a machine's name where that is empty.
pub const UNNAMED_MACHINE: &str = "unnamed";
/// How a line of `export --follow` begins that is no message. An import passes over it.
pub const LINK_NOTE_START: &[u8] = br#"{"link":"#;
pub const MAX_LINE_BYTES: u64 = 1 << 20;
/// The latest so many of a thread's own totals are exported, which keeps a line far below its limit.
const MAX_OWN_TOTALS: usize = 256;

/// Version 1 lacks the fields that have a default.
#[derive(Serialize, Deserialize)]
struct Line<'a> {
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
    first_line: StoredTokens<u32>,
    every_line: StoredTokens,
    marks: Vec<Cow<'a, str>>,
    #[serde(default)]
    prompt_time: Option<Cow<'a, str>>,
    #[serde(default)]
    tools: Vec<Cow<'a, str>>,
    #[serde(default)]
    skill: Cow<'a, str>,
    #[serde(default)]
    mcp_server: Cow<'a, str>,
    #[serde(default)]
    totalled_until: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    own_totals: Vec<StoredOwnTotal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    running_total: Option<StoredTokens>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    overlap: Option<StoredOverlap>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    account: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    limits: Vec<ExportedCourse>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opening: Option<ExportedOpening>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    injected_tokens: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct ExportedOpening {
    #[serde(flatten)]
    shared: StoredOpening,
    prompt_bytes: u32,
    environment_bytes: u32,
}

/// A message with what the export says about it.
pub struct Exported<'a> {
    pub record: &'a Record,
    /// The one that the record refers to.
    pub opening: Option<&'a Opening>,
    pub machine: &'a str,
    pub agent: &'a str,
    pub session: &'a Thread,
    pub role: Option<&'a str>,
    pub family: Option<&'a str>,
    pub folder: Option<&'a str>,
    /// Those of its thread, on one of that thread's messages.
    pub own_totals: &'a [OwnTotal],
    /// How far its thread's running totals have come, if that is known.
    pub running_total: Option<Tokens>,
    /// The readings of limits that this line carries.
    pub limits: &'a [ExportedCourse],
}

#[derive(Clone, Copy)]
pub struct Disclose {
    pub titles: bool,
    pub paths: bool,
}

pub fn write(out: &mut impl Write, exported: &Exported, disclose: Disclose) -> Result<()> {
    let Exported { record, session, own_totals, .. } = *exported;
    let Record { message, origin, tools, reader_version, overlap, preface, .. } = record;
    let is_subagent = origin.thread != session.id;
    let hex = |key: Key| Cow::Owned(format!("{:016x}", key.0));
    let instant = |at: Timestamp| Cow::Owned(at.to_string());
    let line = Line {
        version: EXPORT_VERSION,
        id: hex(message.key),
        alias: (message.alias != Key::NONE).then(|| hex(message.alias)),
        time: instant(message.at),
        machine: exported.machine.into(),
        agent: exported.agent.into(),
        reader_version: *reader_version,
        session: Cow::Borrowed(&session.id),
        subagent: is_subagent.then_some(Cow::Borrowed(&origin.thread)),
        subagent_name: exported.role.filter(|_| is_subagent).map(Cow::Borrowed),
        family: exported.family.map(Cow::Borrowed),
        listed_from: session.listed_from.map(instant),
        title: session.title.as_ref().filter(|_| disclose.titles).map(|title| Cow::Borrowed(&*title.text)),
        project: exported.folder.map(|folder| if disclose.paths { folder } else { text::base_name(folder) }.into()),
        branch: Cow::Borrowed(&origin.branch),
        provider: Cow::Borrowed(&origin.provider),
        model: Cow::Borrowed(&origin.model),
        messages: message.calls,
        input: message.tokens.input,
        output: message.tokens.output,
        cache_read: message.tokens.cache_read,
        cache_write: message.tokens.cache_write,
        cache_write_1h: message.cache_write_1h,
        web_searches: message.web_searches,
        lines: message.lines,
        first_line: message.first_line.into(),
        every_line: message.every_line.into(),
        marks: message.marks.iter_names().map(|(name, _)| name.to_lowercase().into()).collect(),
        prompt_time: message.prompt_at.map(instant),
        tools: tools.names().map(Cow::Borrowed).collect(),
        skill: Cow::Borrowed(&origin.skill),
        mcp_server: Cow::Borrowed(&origin.mcp_server),
        totalled_until: session.totalled_until.map(instant),
        own_totals: own_totals[own_totals.len().saturating_sub(MAX_OWN_TOTALS)..].iter().map(Into::into).collect(),
        running_total: exported.running_total.filter(|_| record.is_share()).map(Into::into),
        account: Cow::Borrowed(&origin.account),
        limits: exported.limits.into(),
        overlap: overlap.as_deref().map(StoredOverlap::of),
        opening: exported.opening.map(|opening| ExportedOpening {
            shared: StoredOpening::of(opening),
            prompt_bytes: preface.prompt_bytes,
            environment_bytes: preface.environment_bytes,
        }),
        injected_tokens: Some(preface.injected_tokens).filter(|&tokens| tokens > 0),
    };
    serde_json::to_writer(&mut *out, &line).map_err(std::io::Error::from)?;
    Ok(out.write_all(b"\n")?)
}

/// Lines of an export that have passed their checks.
#[derive(Default)]
pub struct Import {
    /// By machine, agent and reader version.
    batches: BTreeMap<(Name, Name, u32), Batch>,
    pub messages: u64,
    /// What a machine calls itself, and what it is called here.
    renamed: Option<(Name, Name)>,
    pub courses: Vec<KeptCourse>,
}

/// The part of an import that goes into one log.
pub struct Part<'a> {
    pub log_name: Name,
    pub machine: Name,
    pub reader: Reader,
    pub batch: &'a Batch,
}

impl Import {
    /// For a few lines. See `ExportFile` for input of any size.
    pub fn read(lines: &[u8]) -> Result<Self> {
        let mut import = Self::default();
        lines.split(|&byte| byte == b'\n').try_for_each(|line| import.take_line(line))?;
        Ok(import)
    }

    pub fn renaming(own_name: Name, name: Name) -> Self {
        Self { renamed: Some((own_name, name)), ..Self::default() }
    }

    /// A blank line says nothing.
    pub fn take_line(&mut self, line: &[u8]) -> Result<()> {
        match line.trim_ascii() {
            [] => Ok(()),
            note if note.starts_with(LINK_NOTE_START) => Ok(()),
            line => self.take(parse(line)?),
        }
    }

    pub fn take_course(&mut self, course: &ExportedCourse) -> Result<()> {
        for kept in course.read().context("a reading of a limit has no valid time")? {
            let machine = kept.machine.as_deref().map(|machine| self.machine_called(machine));
            self.courses.push(KeptCourse { machine, ..kept });
        }
        Ok(())
    }

    fn machine_called(&self, machine: &str) -> Name {
        match &self.renamed {
            Some((own_name, name)) if machine == &**own_name => name.clone(),
            _ => text::name(if machine.is_empty() { UNNAMED_MACHINE } else { machine }),
        }
    }

    fn take(&mut self, mut line: Line) -> Result<()> {
        let message = line.message()?;
        let machine = self.machine_called(&line.machine);
        let batch = self.batches.entry((machine, text::name(&line.agent), line.reader_version)).or_default();
        let session_id = text::name(&line.session);
        let thread_id = text::name(line.subagent.as_ref().unwrap_or(&line.session));

        let session = batch.thread(&session_id);
        session.set_title(Trust::Imported, line.title.as_deref().unwrap_or_default());
        session.set_folder(Trust::Imported, line.project.as_deref().unwrap_or_default());
        // An export may be a part of its session, so a list or a total reaches no further than the lines that came.
        session.set_listed_from(line.listed_from.as_deref().map(time).transpose()?.map(|from| from.max(message.at)));
        let totalled_until = line.totalled_until.as_deref().map(time).transpose()?;
        session.set_totalled_until(totalled_until.min(message.has(Marks::SUBTOTAL).then_some(message.at)));

        let thread = batch.thread(&thread_id);
        thread.parent = (thread_id != session_id).then_some(session_id);
        thread.role = line.subagent_name.as_deref().map(text::name).max(thread.role.take());
        thread.forked_from = line.family.as_deref().map(text::name).max(thread.forked_from.take());
        for total in line.own_totals.drain(..) {
            thread.add_own_total(total.into());
        }
        if let Some(total) = line.running_total.take() {
            SeenTotal { counter: SeenTotal::IMPORTED, calls: 0, tokens: total.into() }.update(&mut thread.seen_totals);
        }

        let Line { model, provider, branch, skill, mcp_server, account, .. } = &line;
        batch.add_row(Place { thread: &thread_id, model, provider, branch, skill, mcp_server, account }, message);
        batch.set_tools(message.key, &line.tools.iter().map(|name| &**name).collect::<Vec<_>>());
        let mut preface = Preface { injected_tokens: line.injected_tokens.unwrap_or(0), ..Preface::default() };
        let opening = line.opening.as_ref().map(|&ExportedOpening { ref shared, prompt_bytes, environment_bytes }| {
            let mut opening = shared.read();
            preface = Preface { opening: opening.close().opening, prompt_bytes, environment_bytes, ..preface };
            opening
        });
        batch.set_preface(message.key, preface, opening);
        if let Some(overlap) = &line.overlap {
            let overlap = overlap.read().context("its overlap is not of a known kind")?;
            for subagent in overlap.subagents() {
                batch.thread(subagent).set_parent(&line.session);
            }
            batch.set_overlap(message.key, overlap);
        }
        for course in &line.limits {
            self.take_course(course)?;
        }
        self.messages += u64::from(message.calls);
        Ok(())
    }

    pub fn machines(&self) -> Vec<&str> {
        let mut machines: Vec<&str> = self.batches.keys().map(|(machine, ..)| &**machine).collect();
        machines.dedup();
        machines
    }

    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.batches.iter().map(|((machine, agent, version), batch)| Part {
            log_name: format!("import:{agent}:{version}:{machine}").into(),
            machine: machine.clone(),
            reader: Reader { agent: agent.clone(), version: *version, ..Reader::default() },
            batch,
        })
    }
}

fn parse(bytes: &[u8]) -> Result<Line<'_>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    ensure!((bytes.len() as u64) < MAX_LINE_BYTES, "it is longer than 1 MiB, so this is no tallytop export");
    let line = serde_json::from_slice::<Line>(bytes);
    let version = match &line {
        Ok(line) => Some(line.version),
        Err(_) => serde_json::from_slice::<Versioned>(bytes).ok().map(|line| line.version),
    };
    if let Some(version) = version.filter(|version| !(1..=EXPORT_VERSION).contains(version)) {
        bail!(
            "it has export version {version}, and this tallytop reads up to version {EXPORT_VERSION}; upgrade to import it"
        );
    }
    // The parser's own position always says line 1.
    line.map_err(|error| anyhow!("{}", error.to_string().replace(" at line 1 column", " at column")))
}

fn time(text: &str) -> Result<Timestamp> {
    Timestamp::parse(text).with_context(|| format!("{text:?} is not a time"))
}

impl Line<'_> {
    fn message(&self) -> Result<Message> {
        let key = |hex: &str| {
            let key = u64::from_str_radix(hex, 16).ok().filter(|&key| hex.len() == 16 && key != 0);
            key.map(Key).with_context(|| format!("{hex:?} is not a message id"))
        };
        let mark = |name: &Cow<str>| {
            Marks::from_name(&name.to_uppercase()).with_context(|| format!("{name:?} is not a known mark"))
        };
        let marks: Marks = self.marks.iter().map(mark).collect::<Result<_>>()?;
        ensure!(!self.agent.is_empty(), "it names no agent");
        // A running total can grow without a new call.
        ensure!(self.messages > 0 || marks.contains(Marks::ESTIMATED_SHARE), "it counts no message");
        ensure!(self.cache_write_1h <= self.cache_write, "cache_write_1h is larger than cache_write");
        let Self { input, output, cache_read, cache_write, .. } = *self;
        Ok(Message {
            key: key(&self.id)?,
            alias: self.alias.as_deref().map_or(Ok(Key::NONE), key)?,
            at: time(&self.time)?,
            marks: marks | Marks::TOOLS_UNKNOWN.when(self.version == 1),
            tokens: Tokens { input, output, cache_read, cache_write },
            cache_write_1h: self.cache_write_1h,
            web_searches: self.web_searches,
            calls: self.messages,
            lines: self.lines,
            first_line: self.first_line.into(),
            every_line: self.every_line.into(),
            prompt_at: self.prompt_time.as_deref().map(time).transpose()?,
        })
    }
}
