//! The status lines, which run every few seconds and so read as little of history as they can.

use std::io::{self, IsTerminal, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::survey::Survey;
use crate::agents::claude;
use crate::cli::settings::{Misuse, Settings};
use crate::history::session_key;
use crate::model::batch::Batch;
use crate::model::calendar::{MINUTE_MS, Timestamp, Window};
use crate::model::limit::Limit;
use crate::model::thread::OwnTotal;
use crate::report::status::{self, Hook};
use crate::system::files;
use crate::tally::meter::Scope;

/// A status line that comes late is worth little.
const PATIENCE: Duration = Duration::from_millis(1500);

pub fn status(settings: &Settings, out: &mut impl Write) -> Result<()> {
    let survey = Survey::of(settings, scope(settings), PATIENCE)?;
    writeln!(out, "{}", status::status(&survey.snapshot, &survey.filter))?;
    survey.leave();
    Ok(())
}

pub fn statusline(settings: &Settings, out: &mut impl Write) -> Result<()> {
    let hook = read_hook()?;
    let session = hook.0["session_id"].as_str();
    let sessions = session.map(|id| session_key(claude::AGENT.name, id)).into_iter().collect();
    let mut survey = Survey::of(settings, Scope { sessions, ..scope(settings) }, PATIENCE)?;
    keep(&mut survey, &hook)?;
    writeln!(out, "{}", status::statusline(&survey.snapshot, &survey.filter, &hook))?;
    survey.leave();
    Ok(())
}

/// The days around today, the days that the flags ask for, and the open block.
fn scope(settings: &Settings) -> Scope {
    let now = Timestamp::now();
    let today = settings.zone.day(now);
    let asked = settings.filter(today).window;
    let since = if asked == Window::default() { Some(today) } else { asked.since };
    let window = Window { since: since.min(Some(today.plus(-1))), until: None };
    Scope { blocks_from: Some(now), ..settings.scope(window) }
}

fn read_hook() -> Result<Hook> {
    if io::stdin().is_terminal() {
        bail!(Misuse(
            "statusline reads Claude Code's JSON on stdin; for a line of your own, use `tallytop status`".into()
        ));
    }
    let mut bytes = Vec::new();
    io::stdin().take(1 << 20).read_to_end(&mut bytes)?;
    Ok(Hook(serde_json::from_str(&files::as_text(&bytes)).context("stdin is not Claude Code's status JSON")?))
}

/// Stores what Claude Code gave its status line and no log holds: percentages, and a running session's own total.
fn keep(survey: &mut Survey, hook: &Hook) -> Result<()> {
    let (now, agent) = (survey.snapshot.taken_at, claude::AGENT.name);
    let mut batch = Batch::default();
    // The status line runs several times a second, and the age of a reading shows only in minutes.
    let known = survey.snapshot.limits.get(agent).map_or(&[][..], Vec::as_slice);
    let is_known = |new: &Limit| {
        let is_same = |old: &Limit| Limit { seen_at: new.seen_at, ..*old } == *new;
        known.iter().any(|old| is_same(old) && new.seen_at.millis_since(old.seen_at) < MINUTE_MS)
    };
    batch.limits = hook.limits(now).into_iter().filter(|limit| !is_known(limit)).collect();

    let is_logged = |id: &&str| survey.snapshot.sessions.iter().any(|session| &*session.thread.id == *id);
    if let Some(id) = hook.0["session_id"].as_str().filter(is_logged)
        && let Some(cost_usd) = hook.0["cost"]["total_cost_usd"].as_f64().filter(|&cost| cost > 0.0)
        && let Some(store) = survey.meter.store()
        && !store
            .notes_on(agent, id)?
            .iter()
            .flat_map(|note| &note.thread.own_totals)
            .any(|total| total.cost_usd == cost_usd)
    {
        let since = Timestamp::MIN;
        let total = OwnTotal { cost_usd, tokens: 0, models: Vec::new(), is_of_one_thread: false, since, after: now };
        batch.thread(id).add_own_total(total);
    }
    if !batch.limits.is_empty() || !batch.threads.is_empty() {
        survey.tracker.change(|ledger| ledger.add_report("statusline", agent, batch.clone()))?;
        survey.look_again()?;
    }
    Ok(())
}
