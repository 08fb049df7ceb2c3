//! The status lines, which run every few seconds and so read as little of history as they can.

use std::io::{self, IsTerminal, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Setup;
use super::loaded::Loaded;
use crate::agents::claude;
use crate::cli::flags::{Colour, StatusFlags};
use crate::history::session_key;
use crate::ingest::presence::Presence;
use crate::meter::Scope;
use crate::model::batch::Batch;
use crate::model::calendar::{Timestamp, Window};
use crate::model::misuse::Misuse;
use crate::model::sink::Sink;
use crate::model::thread::OwnTotal;
use crate::report::status::{Hook, Markup, Status, Template};
use crate::system::files;

/// A status line that comes late is worth little.
const PATIENCE: Duration = Duration::from_millis(1500);

pub fn status(setup: &Setup, style: &StatusFlags, out: &mut impl Write) -> Result<()> {
    let markup = markup(style.color, Markup::PlainForTmux, Markup::Tmux);
    Request { setup, template: style.format.as_ref(), markup, hook: None }.answer(out)
}

pub fn statusline(setup: &Setup, style: &StatusFlags, out: &mut impl Write) -> Result<()> {
    let markup = markup(style.color, Markup::Plain, Markup::Ansi);
    let hook = Some(read_hook()?);
    Request { setup, template: style.format.as_ref(), markup, hook }.answer(out)
}

/// `plain` and `coloured` are what suits the command's usual reader.
fn markup(colour: Option<Colour>, plain: Markup, coloured: Markup) -> Markup {
    match colour {
        None | Some(Colour::Never) => plain,
        Some(Colour::Always) => coloured,
        Some(Colour::Tmux) => Markup::Tmux,
        Some(Colour::Ansi) => Markup::Ansi,
    }
}

struct Request<'a> {
    setup: &'a Setup<'a>,
    template: Option<&'a Template>,
    markup: Markup,
    hook: Option<Hook>,
}

impl Request<'_> {
    fn answer(&self, out: &mut impl Write) -> Result<()> {
        let mut presence = self.setup.settings.presence();
        presence.look_at_clients(Timestamp::now());
        let mut loaded = Loaded::of(&self.setup.settings, self.scope(&presence), PATIENCE)?;
        if let Some(hook) = &self.hook {
            keep(&mut loaded, hook)?;
        }
        loaded.add_states(&mut presence);
        self.setup.add_demo_limits(&mut loaded.snapshot);
        let status = Status::new(
            &loaded.snapshot,
            &loaded.filter,
            &self.setup.settings.alerts,
            self.setup.settings.currency,
            self.hook.as_ref(),
        );
        if self.setup.shaping.json {
            status.write_json(out)?;
        } else {
            writeln!(out, "{}", status.line(self.template, self.markup))?;
        }
        loaded.leave_for_now();
        Ok(())
    }

    /// The days around today, the days that are asked for, the open block, and the sessions that are open.
    fn scope(&self, presence: &Presence) -> Scope {
        let now = Timestamp::now();
        let today = self.setup.settings.zone.day(now);
        let asked = self.setup.settings.filter(today).window;
        let needs_month = self.setup.shaping.json || self.template.is_some_and(Template::needs_month);
        let needed = if needs_month { today.first_of_month().min(today.plus(-1)) } else { today.plus(-1) };
        let since = if asked == Window::default() { Some(needed) } else { asked.since.min(Some(needed)) };
        let own = self.hook.as_ref().and_then(Hook::session_id).map(|id| (claude::AGENT.name, id));
        let sessions = presence.open_sessions().chain(own).map(|(agent, id)| session_key(agent, id)).collect();
        Scope { blocks_from: Some(now), sessions, ..self.setup.settings.scope(Window::days(since, None)) }
    }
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
fn keep(loaded: &mut Loaded, hook: &Hook) -> Result<()> {
    let (now, agent) = (loaded.snapshot.taken_at, claude::AGENT.name);
    let mut batch = Batch::default();
    // The status line runs several times a second, mostly with nothing new.
    for course in hook.courses(&loaded.snapshot) {
        if loaded.meter.store().map_or(Ok(true), |store| store.is_news(agent, &course))? {
            batch.limits.push(course);
        }
    }

    if let Some(id) = hook.session(&loaded.snapshot).map(|session| &*session.thread.id)
        && let Some(cost_usd) = hook.0["cost"]["total_cost_usd"].as_f64().filter(|&cost| cost > 0.0)
        && let Some(store) = loaded.meter.store()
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
        loaded.tracker.change(|ledger| ledger.add_report("statusline", agent, batch.clone()))?;
        loaded.look_again()?;
    }
    Ok(())
}
