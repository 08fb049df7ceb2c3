//! What an agent's sessions in one project began with, and which tools and skills they went on to use.

use foldhash::HashMap;
use rayon::prelude::*;

use super::opening::ThreadOpening;
use super::walk::{self, Step};
use crate::model::calendar::{DAY_MS, Timestamp};
use crate::model::levers::Removal;
use crate::model::opening::{Part, server_of};
use crate::model::text::Name;
use crate::tally::snapshot::{BundleId, Session, Snapshot};

/// Findings look so far back from a period, for what was in use and how large the opening was.
pub const LOOKBACK_DAYS: i32 = 30;
pub const LOOKBACK_MS: i64 = LOOKBACK_DAYS as i64 * DAY_MS;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Workplace {
    pub agent: Name,
    pub folder: Option<Name>,
    /// Whether the agent logs which skills were used.
    pub shows_skill_use: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Habits {
    pub openings: Vec<ThreadOpening>,
    pub last_at: Option<Timestamp>,
    tools: HashMap<Name, Use>,
    skills: HashMap<Name, Use>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Use {
    pub count: u64,
    pub last_at: Option<Timestamp>,
}

impl Workplace {
    pub fn of(snapshot: &Snapshot, session: &Session) -> Self {
        let shows_skill_use = (snapshot.levers)(&session.agent).is_some_and(|levers| levers.removal.is_some());
        Self { agent: session.agent.clone(), folder: session.folder.clone(), shows_skill_use }
    }

    pub fn removal(&self, snapshot: &Snapshot) -> Option<&'static Removal> {
        (snapshot.levers)(&self.agent)?.removal.as_ref()
    }
}

impl Use {
    fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, last_at: self.last_at.max(other.last_at) }
    }
}

fn note(uses: &mut HashMap<Name, Use>, name: &str, used: Use) {
    match uses.get_mut(name) {
        Some(known) => *known = known.plus(used),
        None => _ = uses.insert(name.into(), used),
    }
}

impl Habits {
    /// Of bundles that are not being profiled, so nothing is priced.
    pub fn of(snapshot: &Snapshot, bundles: &[BundleId]) -> Self {
        let add_session = |mut habits: Self, own| {
            walk::threads(snapshot, own, |thread, steps| {
                habits.add_thread(steps, ThreadOpening::of(snapshot, thread, steps));
            });
            habits
        };
        let sessions: Vec<_> = snapshot.by_session(bundles).collect();
        sessions.into_par_iter().fold(Self::default, add_session).reduce(Self::default, |mut habits, other| {
            habits.add(other);
            habits
        })
    }

    pub fn add_thread(&mut self, steps: &[Step], opening: Option<ThreadOpening>) {
        self.openings.extend(opening);
        let mut skill_in_use = None;
        for Step { record, .. } in steps.iter().filter(|step| step.is_chosen) {
            let once = Use { count: 1, last_at: Some(record.message.at) };
            self.last_at = self.last_at.max(once.last_at);
            record.tools.names().for_each(|tool| note(&mut self.tools, tool, once));
            let skill = Some((&record.origin.skill, record.message.prompt_at)).filter(|(name, _)| !name.is_empty());
            if let Some((name, _)) = skill.filter(|_| skill != skill_in_use) {
                note(&mut self.skills, name, once);
            }
            skill_in_use = skill;
        }
    }

    pub fn add(&mut self, other: Self) {
        self.openings.extend(other.openings);
        self.last_at = self.last_at.max(other.last_at);
        other.tools.iter().for_each(|(name, used)| note(&mut self.tools, name, *used));
        other.skills.iter().for_each(|(name, used)| note(&mut self.skills, name, *used));
    }

    /// Of one tool or skill of a part, or of all. `None` for a part that has nothing to call.
    pub fn use_of(&self, part: &Part, name: Option<&str>) -> Option<Use> {
        let (uses, server) = match part {
            Part::Skills => (&self.skills, None),
            Part::Tools => (&self.tools, None),
            Part::Server(server) => (&self.tools, Some(&**server)),
            _ => return None,
        };
        // A plugin's skill can be called without the plugin's name.
        let is_own = |used: &str| match name {
            Some(name) => name == used || name.split_once(':').is_some_and(|(_, short)| short == used),
            None => server_of(used) == server,
        };
        Some(uses.iter().filter(|(used, _)| is_own(used)).fold(Use::default(), |all, (_, used)| all.plus(*used)))
    }
}
