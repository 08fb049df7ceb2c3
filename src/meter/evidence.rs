//! Joins what shows that sessions run to the sessions of a snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::Meter;
use crate::ingest::presence::{Newcomer, Presence};
use crate::model::calendar::Timestamp;
use crate::model::project::{self, Project};
use crate::model::text::Name;
use crate::model::turn::{Evidence, Phase};
use crate::tally::snapshot::limits::Limits;
use crate::tally::snapshot::session::SessionPricer;
use crate::tally::snapshot::{Session, Snapshot};

impl Meter {
    /// Gives a snapshot the evidence of what runs, and the running sessions that have had no reply yet.
    pub fn attach_evidence(&self, snapshot: &mut Snapshot, presence: &Presence, now: Timestamp) {
        let yesterday = snapshot.zone.day(now).plus(-1);
        let is_recent = |session: &&Session| session.bundles.clone().any(|id| snapshot.day_of(id) >= yesterday);
        let mut parents = HashMap::default();
        for session in snapshot.sessions.iter().filter(is_recent) {
            parents.extend(session.subagents.iter().map(|subagent| (&subagent.id, &session.thread.id)));
        }
        let mut evidence = presence.evidence(|thread| parents.get(thread).map(|&session| session.clone()));
        for session in &mut snapshot.sessions {
            if let Some(own) = evidence.remove(&session.thread.id) {
                attach(session, own, presence, &snapshot.limits);
            }
        }
        let mut unknown: Vec<(Name, Evidence)> = evidence.into_iter().collect();
        unknown.sort_by(|(one, _), (other, _)| one.cmp(other));
        for (id, evidence) in unknown {
            if let Some(newcomer) = presence.newcomer(&id) {
                self.add_newcomer(snapshot, (id, evidence), newcomer, presence, now);
            }
        }
    }

    fn add_newcomer(
        &self,
        snapshot: &mut Snapshot,
        (id, evidence): (Name, Evidence),
        newcomer: &Newcomer,
        presence: &Presence,
        now: Timestamp,
    ) {
        let (Some((message_store, ..)), Some(turn)) = (&self.loaded, &evidence.main) else { return };
        // A turn that has ended without any usage in history was counted elsewhere, or forgotten.
        if evidence.state(now).is_none() || turn.phase == Phase::Over && evidence.live_client().is_none() {
            return;
        }
        let folder = newcomer.folder.as_ref().or(evidence.live_client().and_then(|client| client.folder.as_ref()));
        let project = folder.and_then(|folder| self.project_around(folder));
        let mut pricer = SessionPricer::new(&self.pricer, &self.machine, message_store);
        let mut session = pricer.without_messages(newcomer.agent, id, turn.last_at, &newcomer.first_prompt);
        session.folder = project.as_ref().map(|project| project.path.clone());
        snapshot.push(Arc::new(session), project);
        if let Some(session) = snapshot.sessions.last_mut() {
            attach(session, evidence, presence, &snapshot.limits);
        }
    }

    /// The innermost known project that holds a folder, or else the folder as one of its own.
    pub(super) fn project_around(&self, folder: &str) -> Option<Arc<Project>> {
        let folder = project::repository(folder);
        let around = folder.rmatch_indices(['/', '\\']).map(|(end, _)| &folder[..end]);
        let mut paths = [folder].into_iter().chain(around.take_while(|path| !project::is_home(path)));
        paths.find_map(|path| self.projects.get(path).cloned()).or_else(|| {
            let own = project::name_all(&BTreeSet::from([folder.into()])).into_values().next()?;
            Some(Arc::new(self.project_names.rename(own)))
        })
    }
}

fn attach(session: &mut Session, mut evidence: Evidence, presence: &Presence, limits: &Limits) {
    let refusal = evidence.main.as_ref().filter(|turn| turn.phase == Phase::Limited);
    evidence.limited_until = refusal.and_then(|turn| limits.full_until(&session.agent, turn.since));
    let threads = [&session.thread].into_iter().chain(&session.subagents).map(|thread| &thread.id);
    if let Some(status) = presence.status_in_title(threads, &session.caption()) {
        evidence.set_status_from_title(status);
    }
    session.evidence = Some(Box::new(evidence));
}
