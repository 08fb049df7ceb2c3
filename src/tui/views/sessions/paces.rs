//! How fast each running session uses up its limit.

use foldhash::HashMap;

use crate::model::text::Name;
use crate::tally::now::limit_use;
use crate::tally::snapshot::{BundleId, Session, Snapshot};
use crate::tui::background::Task;
use crate::tui::context::Context;

/// Points an hour, by session.
type BySession = HashMap<Name, f64>;

#[derive(Default)]
pub struct Paces {
    task: Task<(), BySession>,
    known: BySession,
}

impl Paces {
    pub fn refresh(&mut self, cx: &Context) {
        if !cx.snapshot.limits.windows.iter().any(|window| cx.now < window.ends_at) {
            self.known.clear();
        } else if let Some(paces) = self.task.ask(cx, (), answer) {
            self.known = paces;
        }
    }

    pub fn of<'a>(&self, sessions: impl Iterator<Item = &'a Session>) -> Option<f64> {
        sessions.filter_map(|session| self.known.get(&session.thread.id).copied()).reduce(|sum, pace| sum + pace)
    }
}

fn answer(snapshot: &Snapshot, (): &()) -> BySession {
    let of_session = |session: &Session| {
        let bundles: Vec<BundleId> = session.bundles.clone().collect();
        Some((session.thread.id.clone(), limit_use::pace_of_session(snapshot, &bundles, snapshot.taken_at)?.0))
    };
    snapshot.sessions.iter().filter(|session| session.evidence.is_some()).filter_map(of_session).collect()
}
