//! What logs say about a conversation, apart from its messages.
//!
//! A thread is one context window. A session is a thread without a parent, together with its subagents' threads.

use crate::model::calendar::{MINUTE_MS, Timestamp};
use crate::model::label::Kind;
pub use crate::model::label::{Label, Trust};
use crate::model::message::{Key, Tokens};
use crate::model::running_total::SeenTotal;
use crate::model::text::{self, Name};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    pub id: Name,
    /// The thread that started this one as a subagent.
    pub parent: Option<Name>,
    /// The thread whose messages this one began with.
    pub forked_from: Option<Name>,
    /// A subagent's name, or a session's place in a team (`team::role`).
    pub role: Option<Name>,
    pub title: Option<Label>,
    pub folder: Option<Label>,
    pub started: Option<Timestamp>,
    /// From this moment a log lists the session's calls one by one. A coarse record that does not say how it overlaps
    /// with others, as none did before 0.4.0, does not count from then on.
    pub listed_from: Option<Timestamp>,
    /// Up to this moment a log has totals of the session's calls. The same goes for records of a call's output alone.
    pub totalled_until: Option<Timestamp>,
    /// Oldest first.
    pub own_totals: Vec<OwnTotal>,
    /// The prompt that the next message belongs to.
    pub last_prompt_at: Option<Timestamp>,
    /// How far each running total has come.
    pub seen_totals: Vec<SeenTotal>,
    /// The time of its session's latest forgotten message, where a sum that is logged later could include that.
    pub forgotten_until: Option<Timestamp>,
}

/// What an agent itself says that a session has used so far.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct OwnTotal {
    pub cost_usd: f64,
    /// Zero where only the dollars are known, as from a status line.
    pub tokens: u64,
    /// The same tokens by model and kind, where the agent splits them so.
    pub models: Vec<ModelTotal>,
    /// Whether the total leaves out subagents, which then have totals of their own.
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

impl OwnTotal {
    /// Whether this total says all that another does. Totals that move with every message would otherwise pile up.
    fn outdates(&self, other: &Self) -> bool {
        let quarter = |total: &Self| total.after.floor(15 * MINUTE_MS);
        match (self.tokens, other.tokens) {
            (0, 0) => self.after >= other.after,
            _ if self.since != other.since => false,
            _ if self.is_of_one_thread => {
                quarter(self) == quarter(other) && (self.after, self.tokens) >= (other.after, other.tokens)
            }
            _ => (self.after, self.tokens) == (other.after, other.tokens) && self.models.len() >= other.models.len(),
        }
    }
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

    pub fn set_title(&mut self, trust: Trust, title: &str) {
        Kind::Title.offer(&mut self.title, trust, title.trim());
    }

    /// Names one of its titles without holding the words. Another thread can have the same words for another reason.
    pub fn title_key(&self, title: &str) -> Key {
        Key::of(&*self.id).and(text::short_and_clean(title.trim()).trim())
    }

    pub fn set_folder(&mut self, trust: Trust, folder: &str) {
        Kind::Folder.offer(&mut self.folder, trust, folder);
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
        if self.own_totals.iter().any(|known| known.outdates(&total)) {
            return;
        }
        self.own_totals.retain(|known| !total.outdates(known));
        let place = self.own_totals.partition_point(|known| (known.after, known.tokens) <= (total.after, total.tokens));
        self.own_totals.insert(place, total);
    }

    /// Takes in what was learned later, or from a better source.
    pub fn update(&mut self, newer: &Self) {
        self.parent = newer.parent.clone().or(self.parent.take());
        self.forked_from = newer.forked_from.clone().or(self.forked_from.take());
        self.role = newer.role.clone().or(self.role.take());
        if let Some(title) = &newer.title {
            self.set_title(title.trust, &title.text);
        }
        if let Some(folder) = &newer.folder {
            self.set_folder(folder.trust, &folder.text);
        }
        self.last_prompt_at = self.last_prompt_at.max(newer.last_prompt_at);
        for seen in &newer.seen_totals {
            seen.update(&mut self.seen_totals);
        }
        self.forgotten_until = self.forgotten_until.max(newer.forgotten_until);
        self.set_started(newer.started);
        self.set_listed_from(newer.listed_from);
        self.set_totalled_until(newer.totalled_until);
        for total in &newer.own_totals {
            self.add_own_total(total.clone());
        }
    }

    /// Whether it holds anything that reports show.
    pub fn says_much(&self) -> bool {
        self.is_named() || !self.own_totals.is_empty()
    }

    pub fn is_named(&self) -> bool {
        self.title.is_some() || self.folder.is_some()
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
