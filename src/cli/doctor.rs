//! What was found, skipped and left unpriced.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use crate::agents;
use crate::cli::settings::{Keeping, Settings};
use crate::ingest::Agent;
use crate::ingest::tracker::Tracker;
use crate::ingest::watch::{self, Watcher};
use crate::model::text;
use crate::present::spell;
use crate::prices::{Model, Prices};
use crate::tally::query::{self, By, GroupKey};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

struct Doctor<'a> {
    settings: &'a Settings,
    tracker: &'a mut Tracker,
    snapshot: &'a Snapshot,
}

pub fn write(
    settings: &Settings,
    tracker: &mut Tracker,
    snapshot: &Snapshot,
    prices: &Prices,
    out: &mut dyn Write,
) -> io::Result<()> {
    let filter = settings.filter(snapshot.zone.day(snapshot.taken_at));
    let bundles = filter.select(snapshot);
    let mut doctor = Doctor { settings, tracker, snapshot };
    doctor.write_agents(&filter.agents, &bundles, out)?;
    write_unpriced(snapshot, &bundles, out)?;

    let header = prices.header();
    writeln!(out, "\nprices    {}, {}", header.source, header.date)?;
    if let Some(fault) = &snapshot.health.price_fault {
        writeln!(out, "          {}", text::clean(fault))?;
    }
    doctor.write_watching(out)?;
    doctor.write_history(out)?;
    doctor.write_config(prices, out)?;
    for linked in &settings.linked_machines {
        writeln!(out, "linked    {}; `tallytop import` tries it, and says what is wrong", linked.name)?;
    }
    writeln!(out, "machine   {}\nzone      {}", settings.machine, snapshot.zone.name())
}

impl Doctor<'_> {
    fn path(&self, path: &Path) -> String {
        text::path(path, &self.settings.home)
    }

    /// Agents that are not installed share a line, unless they were asked for by name.
    fn write_agents(&self, asked: &[String], bundles: &[BundleId], out: &mut dyn Write) -> io::Result<()> {
        let rows = query::group(self.snapshot, bundles, By::Agent);
        let roots = self.tracker.inventory.roots();
        let mut absent = Vec::new();
        for agent in agents::ALL.iter().filter(|agent| asked.is_empty() || asked.iter().any(|name| name == agent.name))
        {
            let sum = rows.iter().find(|row| row.key == GroupKey::Agent(agent.name.into())).map(|row| row.sum);
            let is_own = |other: Option<&Agent>| other.is_some_and(|other| other.name == agent.name);
            let has_traces = sum.is_some()
                || roots.iter().any(|root| is_own(root.agent) && root.path.exists())
                || self.tracker.inventory.sources().any(|(_, source)| is_own(Some(source.agent)))
                || self.tracker.problems().iter().any(|problem| problem.agent == Some(agent.name));
            if has_traces || !asked.is_empty() {
                writeln!(out, "{}: {}; keeps logs {}", agent.name, counts(&sum.unwrap_or_default()), agent.keeps_logs)?;
                self.write_places(Some(agent.name), out)?;
            } else {
                absent.push(agent.name);
            }
        }
        if roots.iter().any(|root| root.agent.is_none()) {
            writeln!(out, "any agent:")?;
            self.write_places(None, out)?;
        }
        if let Some(first) = absent.first() {
            writeln!(out, "not installed: {}", absent.join(", "))?;
            writeln!(out, "  `tallytop doctor --agent {first}` names the folders that were tried for one")?;
        }
        Ok(())
    }

    /// An agent's roots and the trouble in its logs, or with `None` the roots that any agent's logs may be in.
    fn write_places(&self, agent: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
        let inventory = &self.tracker.inventory;
        for (index, root) in inventory.roots().iter().enumerate() {
            if root.agent.map(|agent| agent.name) == agent {
                let count = inventory.sources().filter(|(root, _)| *root == index).count() as u64;
                let found = if root.path.exists() { spell::counted(count, "log") } else { "not there".into() };
                writeln!(out, "  {}: {found}", self.path(&root.path))?;
            }
        }
        let own = inventory.sources().filter(|(_, source)| Some(source.agent.name) == agent);
        let mut skipped: Vec<_> = own.map(|(_, source)| (&source.path, self.tracker.skipped(source))).collect();
        skipped.sort_by_key(|(file, _)| *file);
        for (file, skipped) in skipped {
            let reasons =
                [(skipped.damaged, "damaged, or with impossible counts"), (skipped.too_long, "longer than 64 MiB")];
            for (count, reason) in reasons.into_iter().filter(|(count, _)| *count > 0) {
                writeln!(out, "  skipped in {}: {} ({reason})", self.path(file), spell::counted(count, "line"))?;
            }
        }
        for problem in self.tracker.problems().iter().filter(|problem| problem.agent == agent) {
            let state = if agent.is_some() { "unreadable" } else { "not counted" };
            writeln!(out, "  {state}: {}: {}", self.path(&problem.path), text::clean(&problem.reason))?;
        }
        Ok(())
    }

    fn write_watching(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let mut watcher = Watcher::new(|_| {});
        let mut folders = self.tracker.inventory.new_folders();
        folders.sort();
        folders.iter().for_each(|folder| _ = watcher.watch(folder));
        match watcher.fault.or_else(|| watch::try_it().err().map(|error| error.to_string())) {
            None => writeln!(out, "watching  works"),
            Some(fault) => writeln!(
                out,
                "watching  does not work ({fault}); the live view looks for changes every few seconds instead"
            ),
        }
    }

    fn write_history(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let file = &self.settings.history_path;
        let state = match (self.settings.history, &self.snapshot.health.history_fault, file.metadata()) {
            (Keeping::OffInConfig, ..) => "off in the config".into(),
            (Keeping::OffForTheseLogs, ..) => "not used with --dir, --home or --demo".into(),
            (Keeping::On, Some(fault), _) => text::clean(&fault.sentence).into(),
            (Keeping::On, None, Ok(file)) => format!("{} kB", spell::grouped(file.len() / 1000)),
            (Keeping::On, None, Err(_)) => String::from("nothing to keep yet"),
        };
        writeln!(out, "history   {} ({state})", self.path(file))?;
        let losses = self.tracker.history.losses();
        for loss in &losses {
            writeln!(out, "          lost to damage: {} (the bytes are in {})", text::clean(&loss.what), loss.kept_in)?;
        }
        let holds_a_loss = |copy: &Path| losses.iter().any(|loss| copy.ends_with(&loss.kept_in));
        for copy in self.tracker.history.old_copies().into_iter().filter(|copy| !holds_a_loss(copy)) {
            writeln!(out, "          an older copy is kept in {}; tallytop no longer needs it", self.path(&copy))?;
        }
        Ok(())
    }

    fn write_config(&self, prices: &Prices, out: &mut dyn Write) -> io::Result<()> {
        let file = &self.settings.config_path;
        writeln!(out, "config    {}{}", self.path(file), if file.exists() { "" } else { " (none)" })?;
        let repositories = || self.snapshot.sessions.iter().filter_map(|session| session.repository.as_deref());
        for given in self.settings.project_names.all() {
            if !repositories().any(|repository| given.fits(&repository.path)) {
                writeln!(
                    out,
                    "          [projects] {}: {} fits no repository",
                    given.name,
                    self.path(given.pattern.as_ref())
                )?;
            }
        }
        let used = self.snapshot.bundle_ids().map(|id| &*self.snapshot.bundle(id).labels.model);
        let models: BTreeMap<_, &Model> = used.map(|model| ((&model.provider, &model.logged_id), model)).collect();
        for (table, pattern) in prices.idle_patterns(&models.into_values().collect::<Vec<_>>()) {
            writeln!(out, "          [{table}] {} fits no model in use", text::clean(pattern))?;
        }
        Ok(())
    }
}

fn counts(sum: &Sum) -> String {
    if sum.messages == 0 {
        return "no messages".into();
    }
    let ratio = sum.lines as f64 / sum.messages as f64;
    format!(
        "{}, {}, {ratio:.2} lines a message{}",
        spell::counted(sum.lines, "line"),
        spell::counted(sum.messages, "message"),
        if ratio < 1.0 { " (some lines total several)" } else { "" }
    )
}

/// Lines for the config. Pasted as they are, they change nothing, and a cache rate that is left alone is not zero.
fn write_unpriced(snapshot: &Snapshot, bundles: &[BundleId], out: &mut dyn Write) -> io::Result<()> {
    let mut by_logged_id = BTreeMap::<&str, (Sum, &str)>::new();
    for bundle in bundles.iter().map(|&id| snapshot.bundle(id)).filter(|bundle| bundle.sum().unpriced.messages > 0) {
        let Model { logged_id, id, .. } = &*bundle.labels.model;
        by_logged_id.entry(logged_id).or_insert((Sum::default(), id)).0.add(&bundle.sum());
    }
    if by_logged_id.is_empty() {
        return Ok(());
    }
    let quoted = |id: &str| serde_json::Value::from(id);
    writeln!(out, "\nUnpriced models. Try `tallytop prices update`, or put their rates in the config.")?;
    writeln!(out, "Rates are dollars per million tokens. While all of a model's are zero, it stays unpriced.")?;
    for (id, (Sum { unpriced, .. }, priced_as)) in &by_logged_id {
        let messages = spell::counted(unpriced.messages, "message");
        writeln!(out, "\n  # {messages}, {}", spell::counted(unpriced.tokens, "token"))?;
        if priced_as != id {
            writeln!(out, "  # [models] makes it {priced_as}, which has no price")?;
        }
        writeln!(out, "  [prices.{}]\n  input = 0.0\n  output = 0.0", quoted(id))?;
        writeln!(out, "  # cache_read = 0.0    # a tenth of the input rate unless you give it\n  # cache_write = 0.0")?;
    }
    writeln!(out, "\n  # Or, where a gateway or a profile hides a known model, name that model:\n  # [models]")?;
    by_logged_id.keys().try_for_each(|id| writeln!(out, "  # {} = \"claude-opus-5-5\"", quoted(id)))
}
