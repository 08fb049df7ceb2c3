//! Removes what the filters select from history, after saying what that is.

mod choice;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail};

use self::choice::{Choice, LISTED_NAMES};
use super::loaded::{Loaded, tell};
use crate::cli::settings::{Keeping, Settings};
use crate::history::Note;
use crate::model::misuse::Misuse;
use crate::model::text;
use crate::present::currency::Currency;
use crate::present::{self, spell};
use crate::tally::query;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;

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
    // Otherwise a second run would go on to the names that merely resemble the one that the first removed.
    let filter = Filter { takes_exact_names: true, ..loaded.filter.clone() };
    let choice = Choice::of(&loaded, settings, &filter)?;
    for sentence in filter.unknown_names(snapshot) {
        tell(&sentence);
    }
    let forgetting = choice.forgetting(snapshot);
    let removed = spell::counted(query::sum(snapshot, &choice.bundles).messages, "message");
    let is_anything = !choice.is_empty();
    if is_anything {
        tell(&describe(snapshot, &choice, settings.currency));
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

fn describe(snapshot: &Snapshot, choice: &Choice, currency: Currency) -> String {
    let Choice { bundles, unused } = choice;
    let sum = query::sum(snapshot, bundles);
    let messages = (sum.messages > 0).then(|| {
        let [first, last] = [sum.first_at, sum.last_at].map(|at| snapshot.zone.day(at));
        format!(
            "{} ({}) in {}, from {first} to {last},",
            spell::counted(sum.messages, "message"),
            present::cost(&sum, currency).text,
            spell::counted(snapshot.by_session(bundles).count() as u64, "session"),
        )
    });
    let names = (!unused.is_empty())
        .then(|| format!("the names of {} without messages", spell::counted(unused.len() as u64, "session")));
    format!(
        "this removes {} from history:\n{}\n\
         The agents' logs are not touched, but what is removed will not be counted from them again.",
        messages.into_iter().chain(names).collect::<Vec<_>>().join(" and "),
        list(snapshot, choice).join("\n"),
    )
}

/// A line for each of the first sessions, and one that names the projects of all others.
fn list(snapshot: &Snapshot, Choice { bundles, unused }: &Choice) -> Vec<String> {
    let used = snapshot.by_session(bundles).map(|own| {
        let (session, messages) = (snapshot.session_of(own[0]), query::sum(snapshot, own).messages);
        (session.project(), &session.agent, &session.thread.id, session.title(), messages)
    });
    let unused = unused.iter().map(|Note { agent, thread, .. }| {
        let folder = thread.folder.as_ref().map_or("(unknown)", |folder| &folder.text);
        (folder, agent, &thread.id, thread.title.as_ref().map(|title| &*title.text), 0)
    });
    let mut sessions: Vec<_> = used.chain(unused).collect();
    sessions.sort_unstable();
    let others = sessions.split_off(sessions.len().min(LISTED_NAMES));
    let mut lines = Vec::new();
    for (project, agent, id, title, messages) in sessions {
        let title = title.map_or_default(|title| format!(" \"{}\"", spell::shorten(title, 40)));
        lines.push(format!("  {project}: {agent} session {id}{title}, {}", spell::counted(messages, "message")));
    }
    if !others.is_empty() {
        let projects = Vec::from_iter(others.iter().map(|session| session.0).collect::<BTreeSet<_>>());
        lines.push(format!("  and {} in {}", spell::counted(others.len() as u64, "more session"), projects.join(", ")));
    }
    lines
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
