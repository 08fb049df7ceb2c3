//! What logs say about a conversation, apart from its messages.
//!
//! A thread is one context window. A session is a thread without a parent, together with its subagents' threads.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::calendar::Timestamp;
use crate::model::message::Tokens;
use crate::model::text::{self, Name};

/// A thread's place in the ledger, which it keeps for as long as the ledger lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub id: Name,
    /// The thread that started this one as a subagent.
    pub parent: Option<Name>,
    /// The thread whose messages this one began with.
    pub forked_from: Option<Name>,
    /// A subagent's name.
    pub role: Option<Name>,
    pub title: Option<Label>,
    pub folder: Option<Label>,
    pub started: Option<Timestamp>,
    /// From this moment a log lists every call of the thread, so coarser records of them do not count.
    pub listed_from: Option<Timestamp>,
    /// Up to this moment a log has totals of the thread's calls, so records of their output alone do not count.
    #[serde(skip)]
    pub totalled_until: Option<Timestamp>,
    /// In the order of their cost, which only grows.
    pub own_totals: Vec<OwnTotal>,
}

/// A title or folder, and how far to trust it over another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Label {
    pub trust: Trust,
    pub text: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Trust {
    /// The words of a prompt. They are shown, but never stored or exported.
    Prompt,
    Weak,
    Usual,
    Strong,
}

/// What an agent itself says that a session has used so far.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct OwnTotal {
    pub cost_usd: f64,
    pub tokens: u64,
    /// The same tokens by model and kind, where the agent splits them so.
    #[serde(skip)]
    pub models: Vec<ModelTotal>,
    /// Whether the total leaves out subagents, which then have totals of their own.
    #[serde(skip)]
    pub is_of_one_thread: bool,
    /// When the agent began adding up. A fork that inherits a total inherits this too.
    pub since: Timestamp,
    /// The time of the last message logged before this total.
    pub after: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
pub struct ModelTotal {
    /// As the thread's messages spell it. Empty where one total covers all models.
    pub model: Name,
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    pub web_searches: u64,
}

impl Thread {
    pub fn new(id: &str) -> Self {
        Self { id: text::name(id), ..Self::default() }
    }

    /// An empty id says nothing.
    pub fn set_parent(&mut self, id: &str) {
        set_name(&mut self.parent, id);
    }

    pub fn set_forked_from(&mut self, id: &str) {
        set_name(&mut self.forked_from, id);
    }

    pub fn set_role(&mut self, role: &str) {
        set_name(&mut self.role, role);
    }

    /// The latest title wins among those trusted alike.
    pub fn set_title(&mut self, trust: Trust, title: &str) {
        let title = title.trim();
        if !title.is_empty() && self.title.as_ref().is_none_or(|old| old.trust <= trust) {
            self.title = Some(Label { trust, text: text::name(title) });
        }
    }

    /// The first folder wins among those trusted alike, because agents change folder as they work.
    pub fn set_folder(&mut self, trust: Trust, folder: &str) {
        if !folder.is_empty() && self.folder.as_ref().is_none_or(|old| old.trust < trust) {
            self.folder = Some(Label { trust, text: text::name(&repository(folder)) });
        }
    }

    pub fn set_started(&mut self, at: Option<Timestamp>) {
        self.started = earliest(self.started, at);
    }

    pub fn set_listed_from(&mut self, at: Option<Timestamp>) {
        self.listed_from = earliest(self.listed_from, at);
    }

    pub fn set_totalled_until(&mut self, at: Option<Timestamp>) {
        self.totalled_until = self.totalled_until.max(at);
    }

    pub fn add_own_total(&mut self, total: OwnTotal) {
        let place = self.own_totals.partition_point(|known| *known < total);
        if self.own_totals.get(place) != Some(&total) {
            self.own_totals.insert(place, total);
        }
    }

    /// Takes in what was learned later, or from a better source.
    pub fn update(&mut self, newer: &Self) {
        self.parent = newer.parent.clone().or(self.parent.take());
        self.forked_from = newer.forked_from.clone().or(self.forked_from.take());
        self.role = newer.role.clone().or(self.role.take());
        let trust = |label: &Option<Label>| label.as_ref().map(|label| label.trust);
        if trust(&newer.title) >= trust(&self.title) {
            self.title.clone_from(&newer.title);
        }
        if trust(&newer.folder) > trust(&self.folder) {
            self.folder.clone_from(&newer.folder);
        }
        self.set_started(newer.started);
        self.set_listed_from(newer.listed_from);
        self.set_totalled_until(newer.totalled_until);
        newer.own_totals.iter().for_each(|total| self.add_own_total(total.clone()));
    }

    pub fn is_named(&self) -> bool {
        self.title.is_some() || self.folder.is_some()
    }

    pub fn title_is_prompt(&self) -> bool {
        self.title.as_ref().is_some_and(|title| title.trust == Trust::Prompt)
    }
}

fn set_name(name: &mut Option<Name>, text: &str) {
    if !text.is_empty() && name.as_deref() != Some(text) {
        *name = Some(text::name(text));
    }
}

fn earliest(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

/// The repository that a worktree belongs to, or the folder itself. Asked when a log is read, since worktrees go.
pub fn repository(folder: &str) -> String {
    let before = |text: &str, marks: [&str; 2]| marks.iter().find_map(|mark| Some(text.split_once(mark)?.0.to_owned()));
    let linked = || {
        let link = Path::new(folder).join(".git");
        link.metadata().ok().filter(|file| link.is_absolute() && file.is_file() && file.len() < 4096)?;
        let link = std::fs::read_to_string(link).ok()?;
        before(link.strip_prefix("gitdir: ")?, ["/.git/worktrees/", ".git/worktrees/"])
    };
    before(folder, ["/.claude/worktrees/", "\\.claude\\worktrees\\"]).or_else(linked).unwrap_or_else(|| folder.into())
}

/// The share of a subscription's allowance that an agent said was used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub window_minutes: u32,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    pub seen_at: Timestamp,
}

impl Limit {
    /// Keeps the latest reading of each window.
    pub fn update(self, limits: &mut Vec<Self>) {
        match limits.binary_search_by_key(&self.window_minutes, |known| known.window_minutes) {
            Ok(index) if limits[index].seen_at <= self.seen_at => limits[index] = self,
            Err(index) if limits.len() < 8 => limits.insert(index, self),
            _ => {}
        }
    }
}
