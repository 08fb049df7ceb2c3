//! Removes what the filters select from history, after saying what that is.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail};

use super::loaded::{Loaded, tell};
use crate::cli::settings::{Keeping, Settings};
use crate::ledger::{Forgetting, Ledger};
use crate::model::misuse::Misuse;
use crate::model::text;
use crate::present::currency::Currency;
use crate::present::{self, spell};
use crate::tally::query::filter::Filter;
use crate::tally::query::{self, By};
use crate::tally::snapshot::{BundleId, Snapshot};

pub fn run(settings: &Settings, is_confirmed: bool) -> Result<()> {
    let is_history_off = settings.history == Keeping::OffInConfig;
    let settings = match settings.history {
        Keeping::OffForTheseLogs => {
            bail!(Misuse("forget changes history, which --dir, --home and --demo stay out of".into()))
        }
        // What was kept before history was turned off can still be forgotten, without adding to it.
        Keeping::OffInConfig => &Settings::without_logs(settings),
        Keeping::On => settings,
    };
    let mut loaded = Loaded::with_history(settings)?;
    let snapshot = &loaded.snapshot;
    // As from a shell variable that is not set. Every id starts with it.
    if loaded.filter.session.as_deref() == Some("") {
        bail!(Misuse("--session is empty; to forget every session, leave it out".into()));
    }
    // Otherwise a second run would go on to the names that merely resemble the one that the first removed.
    let filter = Filter { takes_exact_names: true, ..loaded.filter.clone() };
    filter.unknown_names(snapshot).iter().for_each(|sentence| tell(sentence));
    let bundles = filter.select(snapshot);
    let mut forgetting = choose_messages(snapshot, &bundles);
    let unused = choose_unused_sessions(&loaded, settings, filter, &bundles)?;
    let removed = spell::counted(query::sum(snapshot, &bundles).messages, "message");
    let is_anything = !bundles.is_empty() || !unused.is_empty();
    if is_anything {
        tell(&describe(snapshot, &bundles, unused.len(), settings.currency));
        if is_history_off {
            tell("while the config has `history = false`, reports read the logs anew and still show them");
        }
        for copy in loaded.tracker.history.old_copies() {
            tell(&format!("it also deletes {}, an older copy of history", text::path(&copy, &settings.home)));
        }
        loaded.tracker.history.rest();
        if !is_confirmed && !ask()? {
            let hint = if io::stdin().is_terminal() { "" } else { "; add --yes to go ahead without being asked" };
            bail!("nothing was removed{hint}");
        }
    }
    forgetting.sessions.extend(unused);
    // Even with nothing to forget, the names of logs that have gone since an earlier `forget` are dropped.
    if loaded.tracker.history.is_shared() {
        loaded.change(|ledger| ledger.forget(&forgetting))?;
        let history = &loaded.tracker.history;
        let scrubbed = if is_anything { history.remove_old_copies() } else { Ok(()) }.and_then(|()| history.scrub());
        scrubbed.context("the messages are forgotten, but their bytes could not be cleared from the disk")?;
    }
    tell(&if is_anything { format!("removed {removed}") } else { "nothing to forget".into() });
    Ok(())
}

fn choose_messages(snapshot: &Snapshot, bundles: &[BundleId]) -> Forgetting {
    let mut forgetting = Forgetting::default();
    for own in snapshot.by_session(bundles) {
        let session = snapshot.session_of(own[0]);
        forgetting.sessions.push((session.agent.clone(), session.thread.id.clone()));
        for &id in own {
            snapshot.bundle(id).with_records(|records| {
                forgetting.messages.extend(records.iter().map(|record| (session.agent.clone(), record.message.key)));
            });
        }
    }
    forgetting
}

/// The agents and ids of the sessions that the filter selects and that have a title or folder, but no message.
fn choose_unused_sessions(
    loaded: &Loaded,
    settings: &Settings,
    filter: Filter,
    bundles: &[BundleId],
) -> Result<Vec<(text::Name, text::Name)>> {
    let snapshot = &loaded.snapshot;
    if loaded.tracker.history.has_met_damage() {
        bail!("nothing was removed, since history is damaged; run `tallytop doctor` to repair it first");
    }
    // Forgetting every message takes every name. Otherwise, sessions without messages are all this machine's.
    let filter = match bundles.len() {
        count @ 1.. if count == snapshot.bundle_ids().len() => Filter::default(),
        _ => Filter { machine: filter.machine.filter(|name| !name.eq_ignore_ascii_case(&settings.machine)), ..filter },
    };
    let store = loaded.meter.store().context("history is not open")?;
    let unused = Ledger::for_reading(store, loaded.tracker.rules())?.unused_sessions()?;
    let given = &settings.project_names;
    let chosen =
        unused.into_iter().filter(|note| filter.admits_unused(&note.agent, &note.thread, &snapshot.zone, given));
    Ok(chosen.map(|note| (note.agent, note.thread.id)).collect())
}

fn describe(snapshot: &Snapshot, bundles: &[BundleId], unused_sessions: usize, currency: Currency) -> String {
    let sum = query::sum(snapshot, bundles);
    let messages = (sum.messages > 0).then(|| {
        let [first, last] = [sum.first_at, sum.last_at].map(|at| snapshot.zone.day(at));
        format!(
            "{} ({}) in {}, from {first} to {last},",
            spell::counted(sum.messages, "message"),
            present::cost(&sum, currency).text,
            spell::counted(query::group(snapshot, bundles, By::Session).len() as u64, "session"),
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

fn ask() -> Result<bool> {
    write!(io::stderr(), "Remove them? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !io::stdin().is_terminal() {
        writeln!(io::stderr())?;
    }
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
