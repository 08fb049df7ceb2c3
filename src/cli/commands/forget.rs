//! Removes what the filters select from history, after saying what that is.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use foldhash::HashSet;

use super::survey::{Survey, tell};
use crate::cli::settings::{Keeping, Misuse, Settings};
use crate::ledger::Ledger;
use crate::ledger::rewrite::Forgetting;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::model::thread::ThreadId;
use crate::present;
use crate::present::spell;
use crate::tally::filter::Filter;
use crate::tally::snapshot::{BundleId, Health, Snapshot};
use crate::tally::{self, By};

pub fn run(settings: &Settings, is_confirmed: bool) -> Result<()> {
    let settings = match settings.history {
        Keeping::OffForTheseLogs => {
            bail!(Misuse("forget changes history, which --dir, --home and --demo stay out of".into()))
        }
        // What was kept before history was turned off can still be forgotten, without adding to it.
        Keeping::OffInConfig => &Settings::without_logs(settings),
        Keeping::On => settings,
    };
    let Survey { mut tracker, mut camera, snapshot, filter, .. } = Survey::with_history(settings)?;
    // As from a shell variable that is not set. Every id starts with it.
    if filter.session.as_deref() == Some("") {
        bail!(Misuse("--session is empty; to forget every session, leave it out".into()));
    }
    // Otherwise a second run would go on to the names that merely resemble the one that the first removed.
    let filter = Filter { takes_exact_names: true, ..filter };
    filter.unknown_names(&snapshot).iter().for_each(|sentence| tell(sentence));
    let bundles = filter.select(&snapshot);
    // Forgetting every message takes every name. Otherwise, sessions without messages are all this machine's.
    let for_unused = match bundles.len() {
        count @ 1.. if count == snapshot.bundle_ids().len() => Filter::default(),
        _ => Filter {
            machine: filter.machine.clone().filter(|name| !name.eq_ignore_ascii_case(&settings.machine)),
            ..filter
        },
    };
    let unused = unused_sessions(&snapshot, &tracker.ledger, &for_unused);
    if bundles.is_empty() && unused.is_empty() {
        tell("nothing to forget");
        // The names of logs that have gone since an earlier `forget` are dropped all the same.
        let history = tracker.history.as_mut().filter(|_| settings.history_path.exists());
        return history.map_or(Ok(()), |history| history.forget(&mut tracker.ledger, |_| HashSet::default()));
    }
    tell(&describe(&snapshot, &bundles, unused.len()));
    if !is_confirmed && !ask()? {
        bail!(
            "nothing was removed{}",
            if io::stdin().is_terminal() { "" } else { "; add --yes to go ahead without being asked" }
        );
    }
    let messages = bundles.iter().flat_map(|&id| snapshot.bundle(id).messages().map(|message| message.key)).collect();
    let history = tracker.history.as_mut().context("there is no history")?;
    history.forget(&mut tracker.ledger, |ledger| {
        // Sessions may have grown while the question was open.
        let now = camera.snapshot(ledger, Timestamp::now(), Health::default());
        ledger.forget(plan(&now, ledger, &for_unused, messages))
    })?;
    tell(&format!("removed {}", spell::counted(tally::sum(&snapshot, &bundles).messages, "message")));
    Ok(())
}

fn describe(snapshot: &Snapshot, bundles: &[BundleId], unused_sessions: usize) -> String {
    let sum = tally::sum(snapshot, bundles);
    let messages = (sum.messages > 0).then(|| {
        let [first, last] = [sum.first_at, sum.last_at].map(|at| snapshot.zone.day(at));
        format!(
            "{} ({}) in {}, from {first} to {last},",
            spell::counted(sum.messages, "message"),
            present::cost(&sum).text,
            spell::counted(tally::group(snapshot, bundles, By::Session).len() as u64, "session"),
        )
    });
    let names = (unused_sessions > 0)
        .then(|| format!("the names of {} without messages", spell::counted(unused_sessions as u64, "session")));
    format!(
        "this removes {} from history.\n\
         The agents' logs are not touched, but what is removed will not be counted from them again.",
        messages.into_iter().chain(names).collect::<Vec<_>>().join(" and "),
    )
}

/// The sessions that the filter selects and that have a title or folder, but no message.
fn unused_sessions(snapshot: &Snapshot, ledger: &Ledger, filter: &Filter) -> HashSet<ThreadId> {
    let used: HashSet<ThreadId> = snapshot.sessions.iter().map(|session| session.id).collect();
    let named = snapshot.threads().filter(|(_, known)| known.thread.is_named());
    let chosen = named.filter(|(_, known)| filter.admits_unused(known, &snapshot.zone));
    chosen.map(|(id, _)| ledger.threads().session(id)).filter(|session| !used.contains(session)).collect()
}

/// Only the sessions with nothing left lose their names.
fn plan(snapshot: &Snapshot, ledger: &Ledger, for_unused: &Filter, messages: HashSet<Key>) -> Forgetting {
    let (mut going, mut shortened) = (unused_sessions(snapshot, ledger, for_unused), HashSet::default());
    for session in &snapshot.sessions {
        let own = || session.bundles.clone().flat_map(|id| snapshot.bundle(id).messages());
        if own().all(|message| messages.contains(&message.key)) {
            going.insert(session.id);
        } else if own().any(|message| messages.contains(&message.key)) {
            shortened.insert(session.id);
        }
    }
    let threads = snapshot.threads().map(|(id, _)| id).filter(|&id| going.contains(&ledger.threads().session(id)));
    Forgetting { messages, threads: threads.collect(), shortened }
}

fn ask() -> Result<bool> {
    write!(io::stderr(), "Remove them? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !io::stdin().is_terminal() {
        writeln!(io::stderr())?;
    }
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
