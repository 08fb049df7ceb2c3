//! The steps by which one transaction takes logs into history: plan, read on all cores, and absorb.

use std::cmp::Reverse;
use std::sync::mpsc;

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::inventory::log_name;
use super::reading::{Plan, Reading};
use super::{Medium, Problem, Source, sqlite};
use crate::history::{LastRead, Newer, Progress, Step, Store};
use crate::ledger::{Coverage, Ledger};
use crate::model::log::{Cursor, Log, Stamp};
use crate::model::message::Key;
use crate::model::text::Name;
use crate::system::repositories::Repositories;

/// What one transaction learned of a log, apart from what it stored.
pub(super) enum Finding {
    Read { last_read: LastRead, stamp: Stamp },
    Failed { problem: Problem, stamp: Option<Stamp> },
    Vanished,
}

/// Leaves out the logs that another process has read meanwhile, and notes what it found.
pub(super) fn plan(
    sources: &[Source],
    store: &Store,
    ledger: &mut Ledger,
    findings: &mut Vec<(Name, Finding)>,
) -> Result<Vec<Plan>> {
    let mut plans = Vec::with_capacity(sources.len());
    for source in sources {
        let name = log_name(&source.path);
        let known = store.log_named(&name)?;
        if let Some(log) = &known {
            // Storing it under this release's rule would undo a correction.
            if store.is_file() && source.has_older_rule_than(&log.reader) {
                bail!(Newer(format!("a later rule for {}", source.agent.name)));
            }
            if !log.is_on_disk {
                ledger.set_on_disk(&name, true)?;
            }
            if log.fingerprint() == source.fingerprint() {
                findings.push((name.clone(), Finding::Read { last_read: LastRead::of(log), stamp: source.stamp }));
                findings.extend(stored_failure(source, log).map(|failure| (name, failure)));
                continue;
            }
        }
        plans.push(Plan { source: source.clone(), known });
    }
    // Starting the largest last would leave the other cores idle at the end.
    plans.sort_by_cached_key(|plan| Reverse(plan.size_bytes()));
    Ok(plans)
}

pub(super) fn stored_failure(source: &Source, log: &Log) -> Option<Finding> {
    let reason = log.cursor.failure.as_deref()?.into();
    let problem = Problem { path: source.path.clone(), agent: Some(source.agent.name), reason };
    Some(Finding::Failed { problem, stamp: Some(source.stamp) })
}

/// Reads on all cores, while one more thread takes the readings in turn.
pub(super) fn carry_out(
    plans: Vec<Plan>,
    progress: &Progress,
    mut take: impl FnMut(Reading) -> Result<()> + Send,
) -> Result<()> {
    let total_bytes: u64 = plans.iter().map(Plan::size_bytes).sum();
    let mut done_bytes = 0;
    let take = |reading: Reading| {
        done_bytes += reading.size_bytes;
        progress(Step::Reading, done_bytes, total_bytes);
        take(reading)
    };
    if plans.len() < 2 {
        return plans.into_iter().map(Plan::carry_out).try_for_each(take);
    }
    // Waking the other thread takes as long as reading a small log, so those are handed over several at a time.
    let mut plans = plans.into_iter().peekable();
    let groups = std::iter::from_fn(move || {
        let count = if plans.peek()?.size_bytes() < 64 << 10 { 32 } else { 1 };
        Some(plans.by_ref().take(count).collect::<Vec<Plan>>())
    });
    let (send, readings) = mpsc::sync_channel::<Vec<Reading>>(64);
    std::thread::scope(|scope| {
        let taker = scope.spawn(|| readings.into_iter().flatten().try_for_each(take));
        // Sending fails once the taker has, which ends the reading.
        let _ = groups.par_bridge().try_for_each_with(send, |send, plans| {
            send.send(plans.into_iter().map(Plan::carry_out).collect()).map_err(drop)
        });
        taker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub(super) fn absorb(
    reading: Reading,
    ledger: &mut Ledger,
    repositories: &mut Repositories,
    findings: &mut Vec<(Name, Finding)>,
) -> Result<()> {
    let Reading { source, mut log, mut batch, coverage, outcome, .. } = reading;
    let (name, stamp) = (log.name.clone(), log.cursor.stamp);
    let is_settled = source.format.medium == Medium::Lines || [stamp, source.stamp].into_iter().all(sqlite::is_settled);
    match outcome {
        Ok(()) => {
            if !is_settled {
                log.cursor.stamp.change = Key::NONE;
            }
            findings.push((name, Finding::Read { last_read: LastRead::of(&log), stamp }));
        }
        Err(_) if !source.path.exists() => {
            findings.push((name, Finding::Vanished));
            return Ok(());
        }
        Err(error) => {
            // What came before the fault counts. The next reading starts over and meets it again without harm.
            let is_worth_keeping = !batch.records.is_empty() && !matches!(coverage, Coverage::Recount { .. });
            log.cursor = Cursor { lineage: log.cursor.lineage, skipped: log.cursor.skipped, ..Cursor::default() };
            if is_settled && lies_in_the_file(&error) {
                (log.cursor.stamp, log.cursor.failure) = (source.stamp, Some(reason(&error).into()));
            }
            if is_worth_keeping {
                findings.push((name.clone(), Finding::Read { last_read: LastRead::of(&log), stamp: source.stamp }));
            }
            let problem = Problem { path: source.path, agent: Some(source.agent.name), reason: reason(&error) };
            findings
                .push((name, Finding::Failed { problem, stamp: (!sqlite::is_locked(&error)).then_some(source.stamp) }));
            if !is_worth_keeping {
                return Ok(());
            }
        }
    }
    batch.threads.iter_mut().for_each(|thread| repositories.resolve(thread));
    ledger.absorb(log, batch, coverage)
}

/// Whether the same bytes would fail again, as those of a broken archive do, and a drive that was away does not.
fn lies_in_the_file(error: &anyhow::Error) -> bool {
    use std::io::ErrorKind::{InvalidData, Other, UnexpectedEof};
    let is_undecodable = |error: &std::io::Error| matches!(error.kind(), InvalidData | UnexpectedEof | Other);
    error.downcast_ref().is_some_and(is_undecodable) || sqlite::is_corrupt(error)
}

/// SQLite's errors repeat themselves in their causes.
fn reason(error: &anyhow::Error) -> String {
    if error.is::<rusqlite::Error>() { error.to_string() } else { format!("{error:#}") }
}
