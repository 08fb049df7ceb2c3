//! What `forget` was asked to remove: one project for each name, and one session for an id.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use crate::cli::commands::loaded::Loaded;
use crate::cli::settings::Settings;
use crate::history::Note;
use crate::ledger::{Forgetting, Ledger};
use crate::model::misuse::Misuse;
use crate::model::project;
use crate::model::text::Name;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::{BundleId, Snapshot};

/// So many names are listed in a message.
pub const LISTED_NAMES: usize = 10;

pub struct Choice {
    pub bundles: Vec<BundleId>,
    /// The sessions that have a title or folder, but no message.
    pub unused: Vec<Note>,
}

/// Tells which projects and sessions a filter reaches, whether they have messages or only names.
struct Chooser<'a> {
    snapshot: &'a Snapshot,
    settings: &'a Settings,
    unused: Vec<Note>,
}

impl Choice {
    /// `filter` must take exact names.
    pub fn of(loaded: &Loaded, settings: &Settings, filter: &Filter) -> Result<Self> {
        if loaded.tracker.history.has_met_damage() {
            bail!("nothing was removed, since history is damaged; run `tallytop doctor` to repair it first");
        }
        let snapshot = &loaded.snapshot;
        let store = loaded.meter.store().context("history is not open")?;
        let unused = Ledger::for_reading(store, loaded.tracker.rules())?.unused_sessions()?;
        let chooser = Chooser { snapshot, settings, unused };
        let (projects, session) = (chooser.projects(&filter.projects)?, chooser.session(filter)?);
        let is_meant = |project: &str, id: &str| {
            (filter.projects.is_empty() || projects.contains(project))
                && session.as_ref().is_none_or(|own| **own == *id)
        };

        let mut bundles = filter.select(snapshot);
        bundles.retain(|&id| is_meant(snapshot.session_of(id).project(), &snapshot.session_of(id).thread.id));
        // Forgetting every message takes every name.
        if !bundles.is_empty() && bundles.len() == snapshot.bundle_ids().len() {
            return Ok(Self { bundles, unused: chooser.unused });
        }
        // Sessions without messages are all this machine's.
        let machine = filter.machine.clone().filter(|name| !name.eq_ignore_ascii_case(&settings.machine));
        let filter = Filter { machine, ..filter.clone() };
        let unused = chooser.unused_in(&filter).filter(|note| is_meant(chooser.project_of(note), &note.thread.id));
        Ok(Self { bundles, unused: unused.cloned().collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.bundles.is_empty() && self.unused.is_empty()
    }

    pub fn forgetting(&self, snapshot: &Snapshot) -> Forgetting {
        let mut forgetting = Forgetting::default();
        for own in snapshot.by_session(&self.bundles) {
            let session = snapshot.session_of(own[0]);
            forgetting.sessions.push((session.agent.clone(), session.thread.id.clone()));
            for &id in own {
                snapshot.bundle(id).with_records(|records| {
                    forgetting
                        .messages
                        .extend(records.iter().map(|record| (session.agent.clone(), record.message.key)));
                });
            }
        }
        forgetting.sessions.extend(self.unused.iter().map(|note| (note.agent.clone(), note.thread.id.clone())));
        forgetting
    }
}

impl Chooser<'_> {
    fn unused_in(&self, filter: &Filter) -> impl Iterator<Item = &Note> {
        let (zone, given) = (&self.snapshot.zone, &self.settings.project_names);
        self.unused.iter().filter(move |note| filter.admits_unused(&note.agent, &note.thread, zone, given))
    }

    /// As reports name it, or else its path.
    fn project_of<'a>(&'a self, note: &'a Note) -> &'a str {
        let Some(folder) = &note.thread.folder else { return "(unknown)" };
        let path = project::repository(&folder.text);
        let mut known = self.snapshot.sessions.iter().filter_map(|session| session.repository.as_deref());
        let same = known.find(|one| project::ends_with(&one.path, path) && project::ends_with(path, &one.path));
        same.map(|one| &one.name).or(self.settings.project_names.of(path)).map_or(path, |name| name)
    }

    /// Other filters do not narrow a name down, since the user may not know what else goes by it.
    fn projects(&self, typed: &[String]) -> Result<BTreeSet<&str>> {
        let fitting = |name: &str| -> BTreeSet<&str> {
            let filter = Filter { projects: vec![name.into()], takes_exact_names: true, ..Filter::default() };
            let used = filter.select(self.snapshot).into_iter().map(|id| self.snapshot.session_of(id).project());
            used.chain(self.unused_in(&filter).map(|note| self.project_of(note)).collect::<Vec<_>>()).collect()
        };
        let mut projects = BTreeSet::new();
        for typed in typed {
            // Commas part projects, unless one has them in its name.
            let is_one_name =
                fitting(typed).iter().any(|project| project.contains(',') && project::ends_with(typed, project));
            for name in if is_one_name { vec![&**typed] } else { typed.split(',').map(str::trim).collect() } {
                match fitting(name) {
                    all if let Some(&exact) = all.get(name) => _ = projects.insert(exact),
                    all if all.len() > 1 => bail!(ambiguous("--project", name, "projects", all.iter().copied())),
                    all => projects.extend(all),
                }
            }
        }
        Ok(projects)
    }

    /// The whole id, if the filter has the start of one.
    fn session(&self, filter: &Filter) -> Result<Option<Name>> {
        let Some(typed) = filter.session.as_deref() else { return Ok(None) };
        // As from a shell variable that is not set. Every id starts with it.
        if typed.is_empty() {
            bail!(Misuse("--session is empty; to forget every session, leave it out".into()));
        }
        let filter = Filter { agents: filter.agents.clone(), session: Some(typed.into()), ..Filter::default() };
        let used = filter.select(self.snapshot).into_iter().map(|id| self.snapshot.session_of(id));
        let mut all: BTreeSet<(&Name, &Name)> = used.map(|session| (&session.thread.id, &session.agent)).collect();
        all.extend(self.unused_in(&filter).map(|note| (&note.thread.id, &note.agent)));
        if all.iter().any(|(id, _)| ***id == *typed) {
            all.retain(|(id, _)| ***id == *typed);
        }
        if all.len() > 1 {
            bail!(ambiguous("--session", typed, "sessions", all.iter().map(|(id, agent)| format!("{id} ({agent})"))));
        }
        Ok(all.first().map(|&(id, _)| id.clone()))
    }
}

fn ambiguous(flag: &str, typed: &str, kind: &str, fitting: impl ExactSizeIterator<Item: Into<String>>) -> Misuse {
    let count = fitting.len();
    let names: Vec<String> = fitting.take(LISTED_NAMES).map(Into::into).collect();
    let more = if count > LISTED_NAMES { ", …" } else { "" };
    Misuse(format!(
        "nothing was removed, since {flag} {typed:?} fits {count} {kind}; name one of: {}{more}",
        names.join(", ")
    ))
}
