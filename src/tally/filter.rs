//! Chooses the bundles that a tally covers.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::GroupKey;
use super::snapshot::{BundleId, Session, Snapshot};
use crate::model::calendar::{Window, Zone};
use crate::model::project;
use crate::model::text;
use crate::model::thread::Thread;
use crate::prices::names;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub window: Window,
    /// Any of these, or every agent if there are none.
    pub agents: Vec<String>,
    pub machine: Option<String>,
    pub project: Option<String>,
    pub model: Option<String>,
    /// The start of an id.
    pub session: Option<String>,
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
    fn name_of(self, snapshot: &Snapshot, id: BundleId) -> &str {
        match self {
            Self::Machine => &snapshot.bundle(id).labels.machine,
            Self::Project => snapshot.session_of(id).project(),
            Self::Model => &snapshot.bundle(id).labels.model.id,
        }
    }

    fn names(self, snapshot: &Snapshot) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        names.extend(snapshot.bundle_ids().map(|id| self.name_of(snapshot, id)));
        names
    }

    /// The names that equal what was typed. Only a model may also be given by a part of its name, such as `opus`.
    fn matches<'a>(self, snapshot: &'a Snapshot, typed: &str, is_exact: bool) -> BTreeSet<&'a str> {
        let all = self.names(snapshot);
        let those = |test: &dyn Fn(&str) -> bool| {
            Some(all.iter().copied().filter(|name| test(name)).collect()).filter(|set: &BTreeSet<_>| !set.is_empty())
        };
        let chosen = match self {
            Self::Machine => those(&|name| name.eq_ignore_ascii_case(typed)),
            Self::Project => {
                let known = snapshot.sessions.iter().filter_map(|session| session.repository.as_deref());
                let paths: BTreeMap<&str, &str> = known.map(|project| (&*project.name, &*project.path)).collect();
                let path = |name: &str| paths.get(name).copied().unwrap_or(name).to_owned();
                // A repository that is known only by its name is taken for the one whose path was typed.
                those(&|name| project::ends_with(&path(name), typed))
                    .or_else(|| those(&|name| path(name) == text::base_name(typed)))
                    .or_else(|| {
                        those(&|name| {
                            !is_exact && project::ends_with(&path(name).to_lowercase(), &typed.to_lowercase())
                        })
                    })
            }
            Self::Model => those(&|name| name == typed)
                .or_else(|| those(&|name| !is_exact && names::canonical(name) == names::canonical(typed)))
                .or_else(|| those(&|name| !is_exact && names::normal(name).contains(&names::normal(typed)))),
        };
        chosen.unwrap_or_default()
    }
}

impl Filter {
    fn facets(&self) -> impl Iterator<Item = (Facet, &'static str, &str)> {
        let all = [
            (Facet::Machine, "machine", &self.machine),
            (Facet::Project, "project", &self.project),
            (Facet::Model, "model", &self.model),
        ];
        all.into_iter().filter_map(|(facet, noun, typed)| Some((facet, noun, typed.as_deref()?)))
    }

    /// Whether what it selects depends on all the names in history, also those outside its window.
    pub fn takes_names(&self) -> bool {
        self.facets().next().is_some() || self.session.is_some()
    }

    pub fn over(&self, window: Window) -> Self {
        Self { window, ..self.clone() }
    }

    pub fn select(&self, snapshot: &Snapshot) -> Vec<BundleId> {
        let facets: Vec<_> = self
            .facets()
            .map(|(facet, _, typed)| (facet, facet.matches(snapshot, typed, self.takes_exact_names)))
            .collect();
        let mut chosen = Vec::new();
        for session in snapshot.sessions.iter().filter(|session| self.admits(&session.agent, &session.thread.id)) {
            let other_words =
                LazyCell::new(|| self.words.iter().filter(|word| !session_has_word(session, word)).collect::<Vec<_>>());
            chosen.extend(session.bundles.clone().filter(|&id| {
                self.window.contains(snapshot.day_of(id))
                    && (!self.only_zero_cost || snapshot.bundle(id).sum.has_zero_cost_usage())
                    && facets.iter().all(|(facet, names)| names.contains(facet.name_of(snapshot, id)))
                    && self.within.iter().all(|key| key.holds(snapshot, id))
                    && other_words.iter().all(|word| bundle_has_word(snapshot, id, word))
            }));
        }
        chosen
    }

    fn admits(&self, agent: &str, session_id: &str) -> bool {
        (self.agents.is_empty() || self.agents.iter().any(|wanted| wanted == agent))
            && self.session.as_ref().is_none_or(|start| session_id.starts_with(start))
    }

    /// Whether a session without messages is selected. It has no model, and is dated by its start.
    pub fn admits_unused(&self, agent: &str, thread: &Thread, zone: &Zone) -> bool {
        let project = thread.folder.as_ref().map(|folder| project::repository(&folder.text));
        self.admits(agent, &thread.id)
            && (&self.model, &self.machine) == (&None, &None)
            && self.project.as_deref().is_none_or(|typed| project.is_some_and(|path| project::ends_with(path, typed)))
            && thread.started.map_or(self.window == Window::default(), |start| self.window.contains(zone.day(start)))
    }

    /// For each name that nothing goes by, a sentence that offers the ones in use.
    pub fn unknown_names(&self, snapshot: &Snapshot) -> Vec<String> {
        let sentence = |noun: &str, typed: &str, known: Vec<&str>| {
            let more = if known.len() > 12 { ", …" } else { "" };
            format!("no {noun} matches {typed:?}; try one of: {}{more}", known[..known.len().min(12)].join(", "))
        };
        let unknown =
            self.facets().filter(|(facet, _, typed)| facet.matches(snapshot, typed, self.takes_exact_names).is_empty());
        let mut sentences: Vec<String> = unknown
            .map(|(facet, noun, typed)| sentence(noun, typed, facet.names(snapshot).into_iter().collect()))
            .collect();
        let ids = || snapshot.sessions.iter().map(|session| &*session.thread.id);
        if let Some(start) = self.session.as_ref().filter(|start| !ids().any(|id| id.starts_with(*start))) {
            sentences.push(sentence("session", start, ids().take(3).collect()));
        }
        if snapshot.sessions.is_empty() { Vec::new() } else { sentences }
    }

    /// Such as `agent codex`, for each filter besides the window.
    pub fn description(&self) -> Vec<String> {
        let agents = (!self.agents.is_empty()).then(|| ("agent", self.agents.join(",")));
        let named = self.facets().map(|(_, noun, typed)| (noun, typed.to_owned()));
        let all = agents.into_iter().chain(named).chain(self.session.clone().map(|start| ("session", start)));
        all.map(|(noun, value)| format!("{noun} {}", text::clean(&value))).collect()
    }
}

fn session_has_word(session: &Session, word: &str) -> bool {
    let names = [session.title().unwrap_or_default(), session.project(), &session.thread.id, &session.agent];
    names.iter().any(|name| has_word(name, word))
}

fn bundle_has_word(snapshot: &Snapshot, id: BundleId, word: &str) -> bool {
    let bundle = snapshot.bundle(id);
    [&bundle.labels.model.id, &*bundle.labels.branch, snapshot.author(id)].iter().any(|name| has_word(name, word))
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
