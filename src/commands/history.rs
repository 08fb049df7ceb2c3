//! The commands that move messages into and out of history.

use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use foldhash::HashSet;

use super::{Survey, tell};
use crate::batch::{Batch, Place};
use crate::calendar::{MINUTE_MS, Timestamp};
use crate::history::transfer::{self, Disclose, Exported, Import};
use crate::log::Log;
use crate::settings::{Keeping, Misuse, Settings};
use crate::tally::filter::Filter;
use crate::tally::item::{self, Item};
use crate::tally::snapshot::{Health, Snapshot};
use crate::tally::{self, By};
use crate::thread::Limit;
use crate::tracker::Tracker;
use crate::{agents, columns, files, text};

pub fn export(settings: &Settings, disclose: Disclose, out: &mut impl Write) -> Result<()> {
    let survey = Survey::take(settings)?;
    let (snapshot, threads) = (&survey.snapshot, survey.tracker.ledger.threads());
    survey.filter.unknown_names(snapshot).iter().for_each(|sentence| tell(sentence));
    for id in item::list(snapshot, &survey.filter.select(snapshot), |_| true) {
        let item = Item::new(snapshot, id);
        let (labels, session) = (&item.bundle.labels, item.session());
        let exported = Exported {
            message: item.message,
            machine: &labels.machine,
            agent: &session.agent,
            reader_version: labels.reader_version,
            session: &session.thread,
            thread: snapshot.thread(labels.thread),
            family: Some(threads.family(labels.thread))
                .filter(|&family| family != labels.thread)
                .map(|family| snapshot.thread(family)),
            folder: session.folder.as_deref(),
            place: Place {
                thread: "",
                model: &labels.model.id,
                provider: &labels.model.provider,
                branch: &labels.branch,
            },
        };
        transfer::write(out, &exported, disclose)?;
    }
    survey.leave();
    Ok(())
}

/// The commands that change history need one that works.
fn survey_with_history(settings: &Settings) -> Result<Survey> {
    let survey = Survey::take(settings)?;
    if survey.tracker.history_fault.is_some() {
        bail!("nothing was changed");
    }
    Ok(survey)
}

pub fn import(settings: &Settings, file: &Path) -> Result<()> {
    match settings.history {
        Keeping::OffForTheseLogs => {
            bail!(Misuse("import writes to history, which --dir, --home and --demo stay out of".into()))
        }
        Keeping::OffInConfig => {
            bail!("there is no history to import into: {} says `history = false`", settings.config_path.display())
        }
        Keeping::On => {}
    }
    if settings.filter(Timestamp::now().utc_day()) != Filter::default() {
        bail!(Misuse("import takes the whole file; give the filters to `tallytop export` instead".into()));
    }
    let read = || {
        let input: Box<dyn Read> =
            if file == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
        Import::read(BufReader::new(files::decoded(input)))
    };
    let import = read().with_context(|| {
        format!("nothing was imported from {}", if file == "-" { "stdin".as_ref() } else { file }.display())
    })?;
    let Survey { mut tracker, mut camera, snapshot, .. } = survey_with_history(settings)?;
    let count = |snapshot: &Snapshot| snapshot.bundle_ids().map(|id| snapshot.bundle(id).sum.messages).sum::<u64>();
    let summary = format!(
        "{} from {}",
        text::counted(import.messages, "message"),
        Some(import.machines().join(", ")).filter(|all| !all.is_empty()).as_deref().unwrap_or("an empty file")
    );
    import.merge_into(&mut tracker.ledger);
    tracker.save();
    if let Some(fault) = &tracker.history_fault {
        return Err(anyhow!("{fault}").context("nothing was imported"));
    }
    let after = camera.snapshot(&mut tracker.ledger, Timestamp::now(), Health::default());
    tell(&format!("imported {summary}; {} new", text::grouped(count(&after).saturating_sub(count(&snapshot)))));
    Ok(())
}

pub fn forget(settings: &Settings, is_confirmed: bool) -> Result<()> {
    let settings = match settings.history {
        Keeping::OffForTheseLogs => {
            bail!(Misuse("forget changes history, which --dir, --home and --demo stay out of".into()))
        }
        // What was kept before history was turned off can still be forgotten, without adding to it.
        Keeping::OffInConfig => &Settings::without_logs(settings),
        Keeping::On => settings,
    };
    let Survey { mut tracker, mut camera, snapshot, filter, .. } = survey_with_history(settings)?;
    filter.unknown_names(&snapshot).iter().for_each(|sentence| tell(sentence));
    let bundles = filter.select(&snapshot);
    let (sum, sessions) = (tally::sum(&snapshot, &bundles), tally::group(&snapshot, &bundles, By::Session));
    if sum.messages == 0 {
        tell("nothing to forget");
        // The names of logs that have gone since an earlier `forget` are dropped all the same.
        let history = tracker.history.as_mut().filter(|_| settings.history_path.exists());
        return history.map_or(Ok(()), |history| history.forget(&mut tracker.ledger, |_| HashSet::default()));
    }
    let [first, last] = [sum.first_at, sum.last_at].map(|at| snapshot.zone.day(at));
    let (messages, cost) = (text::counted(sum.messages, "message"), columns::cost(&sum).text);
    tell(&format!(
        "this removes {messages} ({cost}) in {}, from {first} to {last}, from history.\n\
         The agents' logs are not touched, but these messages will not be counted from them again.",
        text::counted(sessions.len() as u64, "session"),
    ));
    if !is_confirmed && !ask()? {
        bail!(
            "nothing was removed{}",
            if io::stdin().is_terminal() { "" } else { "; add --yes to go ahead without being asked" }
        );
    }
    let keys: HashSet<_> =
        bundles.iter().flat_map(|&id| snapshot.bundle(id).messages().map(|message| message.key)).collect();
    let history = tracker.history.as_mut().context("there is no history")?;
    history.forget(&mut tracker.ledger, |ledger| {
        // Sessions may have grown while the question was open. Only those with nothing left lose their names.
        let now = camera.snapshot(ledger, Timestamp::now(), Health::default());
        let keeps_some = |id| now.bundle(id).messages().any(|message| !keys.contains(&message.key));
        let (staying, going): (Vec<_>, Vec<_>) =
            now.sessions.iter().partition(|session| session.bundles.clone().any(keeps_some));
        let ids = |sessions: Vec<&tally::snapshot::Session>| {
            sessions.iter().map(|session| session.id).collect::<HashSet<_>>()
        };
        let (staying, going, threads) = (ids(staying), ids(going), ledger.threads());
        // Forgetting everything takes the sessions that never had a message too.
        let is_going = |id: &_| going.contains(&threads.session(*id)) || staying.is_empty();
        let gone = now.threads().map(|(id, _)| id).filter(is_going).collect();
        ledger.forget(keys, &gone)
    })?;
    tell(&format!("removed {messages}"));
    Ok(())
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

/// Stores the percentages that Claude Code gave its status line, which no log holds.
pub fn keep_limits(tracker: &mut Tracker, mut limits: Vec<Limit>) {
    const NAME: &str = "statusline";
    // The status line runs several times a second, and the age of a reading shows only in minutes.
    let known = tracker.ledger.entry(NAME).map_or(&[][..], |entry| &entry.log.head.limits);
    limits.retain(|new| {
        !known.iter().any(|old| {
            Limit { seen_at: new.seen_at, ..*old } == *new && new.seen_at.millis_since(old.seen_at) < MINUTE_MS
        })
    });
    if !limits.is_empty() {
        let mut batch = Batch::default();
        batch.limits = limits;
        tracker.ledger.add_foreign(Log::new(NAME.into(), agents::claude::AGENT.name.into(), None), batch);
        tracker.save();
    }
}
