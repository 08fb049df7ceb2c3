//! Chooses the bundles that a tally covers.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::GroupKey;
use crate::model::calendar::{Window, Zone};
use crate::model::project::{self, GivenNames};
use crate::model::text::{self, Name};
use crate::model::thread::Thread;
use crate::prices::names;
use crate::tally::snapshot::{BundleId, Session, Snapshot};

/// What depends on all of its fields names each of them, so that a new one cannot be forgotten there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub window: Window,
    /// Any of these, or every agent if there are none.
    pub agents: Vec<String>,
    pub machine: Option<String>,
    /// Any of these, or every project if there are none.
    pub projects: Vec<String>,
    pub model: Option<String>,
    /// The start of an id.
    pub session: Option<String>,
    /// Only the sessions with these ids.
    pub sessions: Option<Arc<BTreeSet<Name>>>,
    /// The rows that were opened on the way here.
    pub within: Vec<GroupKey>,
    /// In lower case. Each must occur in one of a bundle's names.
    pub words: Vec<String>,
    /// Only free and local usage.
    pub only_zero_cost: bool,
    /// Whether a name that nothing goes by selects nothing, rather than those that resemble it.
    pub takes_exact_names: bool,
}

/// A filter that takes a name.
#[derive(Clone, Copy)]
enum Facet {
    Machine,
    Project,
    Model,
}

impl Facet {
    fn noun(self) -> &'static str {
        match self {
            Self::Machine => "machine",
            Self::Project => "project",
            Self::Model => "model",
        }
    }

    /// What a bundle is selected by. Repositories can share a name that the user gave, so they go by their paths.
    fn id_of(self, snapshot: &Snapshot, id: BundleId) -> &str {
        match self {
            Self::Machine => &snapshot.bundle(id).labels.machine,
            Self::Project => path_of(snapshot.session_of(id)),
            Self::Model => &snapshot.bundle(id).labels.model.id,
        }
    }

    /// Each id in use, with the name that it is shown by.
    fn known(self, snapshot: &Snapshot) -> Known<'_> {
        let mut known = Known::new();
        match self {
            Self::Project => known.extend(snapshot.sessions.iter().map(|one| (path_of(one), one.project()))),
            _ => known.extend(snapshot.bundle_ids().map(|id| self.id_of(snapshot, id)).map(|name| (name, name))),
        }
        known
    }

    /// The ids that what was typed stands for. Only a model may also be given by a part of its name, such as `opus`.
    fn matches<'a>(self, known: &Known<'a>, typed: &str, takes_exact_names: bool) -> BTreeSet<&'a str> {
        let those = |test: &dyn Fn(&str) -> bool| {
            Some(known.keys().copied().filter(|id| test(id)).collect()).filter(|set: &BTreeSet<_>| !set.is_empty())
        };
        let resembling = |test: &dyn Fn(&str) -> bool| if takes_exact_names { None } else { those(test) };
        let chosen = match self {
            Self::Machine => those(&|name| name.eq_ignore_ascii_case(typed)),
            Self::Project => {
                let is_given = known.iter().any(|(path, name)| *name == typed && !project::ends_with(path, name));
                let lower = typed.to_lowercase();
                those(&|path| is_given && known[path] == typed)
                    .or_else(|| those(&|path| project::ends_with(path, typed)))
                    // A repository that is known only by its name is taken for the one whose path was typed.
                    .or_else(|| those(&|path| path == text::base_name(typed)))
                    .or_else(|| {
                        resembling(&|path| {
                            known[path].to_lowercase() == lower && !project::ends_with(path, known[path])
                        })
                    })
                    .or_else(|| resembling(&|path| project::ends_with(&path.to_lowercase(), &lower)))
            }
            Self::Model => resembling(&|name| names::canonical(name) == names::canonical(typed))
                .or_else(|| those(&|name| name == typed))
                .or_else(|| resembling(&|name| names::normal(name).contains(&names::normal(typed)))),
        };
        chosen.unwrap_or_default()
    }
}

type Known<'a> = BTreeMap<&'a str, &'a str>;

fn path_of(session: &Session) -> &str {
    session.repository.as_ref().map_or(session.project(), |project| &project.path)
}

impl Filter {
    /// Those in use, each with what was typed for it.
    fn facets(&self) -> impl Iterator<Item = (Facet, &[String])> {
        let all = [
            (Facet::Machine, self.machine.as_slice()),
            (Facet::Project, &self.projects),
            (Facet::Model, self.model.as_slice()),
        ];
        all.into_iter().filter(|(_, typed)| !typed.is_empty())
    }

    /// Each name that was typed, with the ids that it stands for. Commas part projects, unless one has them in its name.
    fn resolve<'a, 'k>(
        &self,
        facet: Facet,
        typed: &'a [String],
        known: &Known<'k>,
    ) -> Vec<(&'a str, BTreeSet<&'k str>)> {
        let resolve = |name: &'a str| (name, facet.matches(known, name, self.takes_exact_names));
        let mut resolved = Vec::new();
        for (name, ids) in typed.iter().map(|name| resolve(name)) {
            if ids.is_empty() && matches!(facet, Facet::Project) {
                resolved.extend(name.split(',').map(str::trim).map(resolve));
            } else {
                resolved.push((name, ids));
            }
        }
        resolved
    }

    /// Whether what it selects depends on all the names in history, also those outside its window.
    pub fn takes_names(&self) -> bool {
        self.facets().next().is_some() || self.session.is_some()
    }

    pub fn over(&self, window: Window) -> Self {
        Self { window, ..self.clone() }
    }

    pub fn select(&self, snapshot: &Snapshot) -> Vec<BundleId> {
        // The first three are the facets, and `admits` has the next three.
        let Self {
            machine: _,
            projects: _,
            model: _,
            agents: _,
            session: _,
            sessions: _,
            window,
            within,
            words,
            only_zero_cost,
            takes_exact_names: _,
        } = self;
        let wanted_ids = |(facet, typed): (Facet, &[String])| {
            let resolved = self.resolve(facet, typed, &facet.known(snapshot));
            (facet, resolved.into_iter().flat_map(|(_, ids)| ids).collect::<BTreeSet<_>>())
        };
        let facets: Vec<_> = self.facets().map(wanted_ids).collect();
        // The name of the only machine is shown nowhere, and any part of it would find everything.
        let searches_machines = !words.is_empty() && super::has_several_machines(snapshot);
        let mut chosen = Vec::new();
        for session in snapshot.sessions.iter().filter(|session| self.admits(&session.agent, &session.thread.id)) {
            let other_words =
                LazyCell::new(|| words.iter().filter(|word| !session_has_word(session, word)).collect::<Vec<_>>());
            chosen.extend(session.bundles.clone().filter(|&id| {
                window.contains(snapshot.day_of(id))
                    && (!window.has_times() || window.meets(snapshot.bundle(id).times()))
                    && (!only_zero_cost || snapshot.bundle(id).sum().has_zero_cost_usage())
                    && facets.iter().all(|(facet, ids)| ids.contains(facet.id_of(snapshot, id)))
                    && within.iter().all(|key| key.holds(snapshot, id))
                    && other_words.iter().all(|word| bundle_has_word(snapshot, id, word, searches_machines))
            }));
        }
        chosen
    }

    pub fn admits_agent(&self, agent: &str) -> bool {
        self.agents.is_empty() || self.agents.iter().any(|wanted| wanted == agent)
    }

    fn admits(&self, agent: &str, session_id: &str) -> bool {
        self.admits_agent(agent)
            && self.session.as_ref().is_none_or(|start| session_id.starts_with(start))
            && self.sessions.as_ref().is_none_or(|ids| ids.contains(session_id))
    }

    /// Whether a session without messages is selected. It has no model, and is dated by its start.
    pub fn admits_unused(&self, agent: &str, thread: &Thread, zone: &Zone, given: &GivenNames) -> bool {
        let Self {
            window,
            projects,
            model,
            machine,
            within,
            words,
            only_zero_cost,
            agents: _,
            session: _,
            sessions: _,
            takes_exact_names: _,
        } = self;
        let path = thread.folder.as_ref().map(|folder| project::repository(&folder.text));
        let known: Known = path.map(|path| (path, given.of(path).map_or(path, |name| name))).into_iter().collect();
        let is_in_project = self.resolve(Facet::Project, &self.projects, &known).iter().any(|(_, ids)| !ids.is_empty());
        self.admits(agent, &thread.id)
            && model.is_none()
            && machine.is_none()
            && within.is_empty()
            && words.is_empty()
            && !only_zero_cost
            && (projects.is_empty() || is_in_project)
            && thread.started.map_or(*window == Window::default(), |start| window.span(zone).contains(&start))
    }

    /// For each name that nothing goes by, a sentence that offers the ones in use.
    pub fn unknown_names(&self, snapshot: &Snapshot) -> Vec<String> {
        let sentence = |noun: &str, typed: &str, known: Vec<&str>| {
            let more = if known.len() > 12 { ", …" } else { "" };
            format!("no {noun} matches {typed:?}; try one of: {}{more}", known[..known.len().min(12)].join(", "))
        };
        let mut sentences = Vec::new();
        for (facet, typed) in self.facets() {
            let known = facet.known(snapshot);
            let names: BTreeSet<&str> = known.values().copied().collect();
            for (name, _) in self.resolve(facet, typed, &known).into_iter().filter(|(_, ids)| ids.is_empty()) {
                sentences.push(sentence(facet.noun(), name, names.iter().copied().collect()));
            }
        }
        let ids = || snapshot.sessions.iter().map(|session| &*session.thread.id);
        if let Some(start) = self.session.as_ref().filter(|start| !ids().any(|id| id.starts_with(*start))) {
            sentences.push(sentence("session", start, ids().take(3).collect()));
        }
        if snapshot.sessions.is_empty() { Vec::new() } else { sentences }
    }

    /// Such as `agent codex`, for each filter besides the window.
    pub fn description(&self) -> Vec<String> {
        let agents = (!self.agents.is_empty()).then(|| ("agent", self.agents.join(",")));
        let named = self.facets().map(|(facet, typed)| (facet.noun(), typed.join(", ")));
        let all = agents.into_iter().chain(named).chain(self.session.clone().map(|start| ("session", start)));
        all.map(|(noun, value)| format!("{noun} {}", text::clean(&value))).collect()
    }
}

/// Whether its title, project, id or agent has a word, which is in lower case.
pub fn session_has_word(session: &Session, word: &str) -> bool {
    let names = [session.known_label().unwrap_or_default(), session.project(), &session.thread.id, &session.agent];
    names.iter().any(|name| has_word(name, word))
}

fn bundle_has_word(snapshot: &Snapshot, id: BundleId, word: &str, searches_machines: bool) -> bool {
    let bundle = snapshot.bundle(id);
    let labels = &bundle.labels;
    [&labels.model.id, &*labels.branch, snapshot.author(id)].iter().any(|name| has_word(name, word))
        || searches_machines && has_word(&labels.machine, word)
        || word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
            && word.contains('-')
            && bundle.day.to_string().contains(word)
}

/// A dot matches a dash, so that `opus-5.5`, as the screen spells it, finds `claude-opus-5-5`.
fn has_word(name: &str, word: &str) -> bool {
    if !word.is_ascii() {
        return name.to_lowercase().contains(word);
    }
    let agrees = |(&have, &want): (&u8, &u8)| have.to_ascii_lowercase() == want || (have, want) == (b'-', b'.');
    let (name, word) = (name.as_bytes(), word.as_bytes());
    name.windows(word.len().max(1)).any(|part| part.iter().zip(word).all(agrees))
}
