//! What was found, skipped and left unpriced.

use std::io::{self, Write};

use crate::agents;
use crate::cli::settings::{Keeping, Settings};
use crate::ingest::Agent;
use crate::ingest::tracker::Tracker;
use crate::ingest::watch::{self, Watcher};
use crate::model::text;
use crate::present::spell;
use crate::prices::Prices;
use crate::tally::snapshot::Snapshot;
use crate::tally::{self, By, GroupKey};

pub fn write(
    settings: &Settings,
    tracker: &mut Tracker,
    snapshot: &Snapshot,
    prices: &Prices,
    out: &mut dyn Write,
) -> io::Result<()> {
    let path = |path: &std::path::Path| text::path(path, &settings.home);
    let filter = settings.filter(snapshot.zone.day(snapshot.taken_at));
    let bundles = filter.select(snapshot);
    let by_agent = tally::group(snapshot, &bundles, By::Agent);
    for agent in agents::ALL
        .iter()
        .filter(|agent| filter.agents.is_empty() || filter.agents.iter().any(|name| name == agent.name))
    {
        match by_agent.iter().find(|row| row.key == GroupKey::Agent(agent.name.into())).map(|row| row.sum) {
            Some(sum) => {
                let (lines, messages) = (spell::counted(sum.lines, "line"), spell::counted(sum.messages, "message"));
                let ratio = sum.lines as f64 / sum.messages as f64;
                let remark = if ratio < 1.0 { " (some lines total several)" } else { "" };
                writeln!(out, "{}: {lines}, {messages}, {ratio:.2} lines a message{remark}", agent.name)?;
            }
            None => writeln!(out, "{}: no messages", agent.name)?,
        }
        write_places(settings, tracker, Some(agent), out)?;
    }
    if tracker.inventory.roots().iter().any(|root| root.agent.is_none()) {
        writeln!(out, "any agent:")?;
        write_places(settings, tracker, None, out)?;
    }

    let unpriced: Vec<_> =
        tally::group(snapshot, &bundles, By::Model).into_iter().filter(|row| row.sum.unpriced.messages > 0).collect();
    if !unpriced.is_empty() {
        writeln!(
            out,
            "\nUnpriced models. Try `tallytop prices update`, or put their rates in the config, in dollars per million tokens:"
        )?;
    }
    for row in &unpriced {
        writeln!(
            out,
            "\n  # {}, {} tokens",
            spell::counted(row.sum.unpriced.messages, "message"),
            spell::grouped(row.sum.unpriced.tokens)
        )?;
        writeln!(out, "  [prices.{}]", serde_json::Value::from(row.key.to_string()))?;
        ["input", "output", "cache_read", "cache_write"].iter().try_for_each(|rate| writeln!(out, "  {rate} = 0.0"))?;
    }

    let (header, health) = (prices.header(), &snapshot.health);
    writeln!(out, "\nprices    {}, {}", header.source, header.date)?;
    health.price_fault.iter().try_for_each(|fault| writeln!(out, "          {}", text::clean(fault)))?;
    let mut watcher = Watcher::new(|_| {});
    tracker.inventory.new_folders().iter().for_each(|folder| _ = watcher.watch(folder));
    match watcher.fault.or_else(|| watch::try_it().err().map(|error| error.to_string())) {
        None => writeln!(out, "watching  works")?,
        Some(fault) => writeln!(
            out,
            "watching  does not work ({fault}); the live view looks for changes every few seconds instead"
        )?,
    }
    let history = match (settings.history, &health.history_fault, settings.history_path.metadata()) {
        (Keeping::OffInConfig, ..) => "off in the config".into(),
        (Keeping::OffForTheseLogs, ..) => "not used with --dir, --home or --demo".into(),
        (Keeping::On, Some(fault), _) => text::clean(&fault.sentence).into(),
        (Keeping::On, None, Ok(file)) => format!("{} kB", spell::grouped(file.len() / 1000)),
        (Keeping::On, None, Err(_)) => String::from("nothing to keep yet"),
    };
    writeln!(out, "history   {} ({history})", path(&settings.history_path))?;
    for loss in tracker.history.losses() {
        writeln!(out, "          lost to damage: {} (the bytes are in {})", text::clean(&loss.what), loss.kept_in)?;
    }
    for copy in tracker.history.old_copies() {
        writeln!(out, "          an older copy is kept in {}; tallytop no longer needs it", path(&copy))?;
    }
    writeln!(
        out,
        "config    {}{}",
        path(&settings.config_path),
        if settings.config_path.exists() { "" } else { " (none)" }
    )?;
    writeln!(out, "machine   {}\nzone      {}", settings.machine, snapshot.zone.name())
}

/// An agent's roots and the trouble in its logs, or with `None` the roots that any agent's logs may be in.
fn write_places(settings: &Settings, tracker: &Tracker, agent: Option<&Agent>, out: &mut dyn Write) -> io::Result<()> {
    let (name, path) = (agent.map(|agent| agent.name), |path: &std::path::Path| text::path(path, &settings.home));
    for (index, root) in
        tracker.inventory.roots().iter().enumerate().filter(|(_, root)| root.agent.map(|agent| agent.name) == name)
    {
        let count = tracker.inventory.sources().filter(|(root, _)| *root == index).count() as u64;
        writeln!(
            out,
            "  {}: {}",
            path(&root.path),
            if root.path.exists() { spell::counted(count, "log") } else { "not there".into() }
        )?;
    }
    let own = tracker.inventory.sources().filter(|(_, source)| Some(source.agent.name) == name);
    let mut skipped: Vec<_> = own.map(|(_, source)| (&source.path, tracker.skipped(source))).collect();
    skipped.sort_by_key(|(file, _)| *file);
    for (file, skipped) in skipped {
        let reasons =
            [(skipped.damaged, "damaged, or with impossible counts"), (skipped.too_long, "longer than 64 MiB")];
        for (count, reason) in reasons.into_iter().filter(|reason| reason.0 > 0) {
            writeln!(out, "  skipped in {}: {} ({reason})", path(file), spell::counted(count, "line"))?;
        }
    }
    for problem in tracker.problems().iter().filter(|problem| problem.agent == name) {
        writeln!(out, "  unreadable: {}: {}", path(&problem.path), text::clean(&problem.reason))?;
    }
    Ok(())
}
