//! Joins the states and words that a linked machine has sent to the sessions of a snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Meter;
use crate::model::remote::RemoteSession;
use crate::model::text::Name;
use crate::model::turn::Evidence;
use crate::tally::snapshot::session::SessionPricer;
use crate::tally::snapshot::{Session, Snapshot};

impl Meter {
    /// `sessions` are by id. One that runs and has had no reply yet is added to the snapshot.
    pub fn attach_remote(&self, snapshot: &mut Snapshot, machine: &Name, sessions: &BTreeMap<Name, RemoteSession>) {
        let mut unknown: BTreeMap<&Name, &RemoteSession> = sessions.iter().collect();
        for session in &mut snapshot.sessions {
            if let Some(told) = unknown.remove(&session.thread.id) {
                attach(session, told);
            }
        }
        let Some((message_store, ..)) = &self.loaded else { return };
        for told in unknown.into_values() {
            let Some(activity) = &told.activity else { continue };
            let first_prompt = told.first_prompt.clone().unwrap_or_default();
            let mut pricer = SessionPricer::new(&self.pricer, machine, message_store);
            let mut session =
                pricer.without_messages(&told.agent, told.id.clone(), activity.state.since, &first_prompt);
            let project = activity.folder.as_ref().and_then(|folder| self.project_around(folder));
            session.folder = project.as_ref().map(|project| project.path.clone());
            snapshot.push(Arc::new(session), project);
            if let Some(session) = snapshot.sessions.last_mut() {
                attach(session, told);
            }
        }
    }
}

fn attach(session: &mut Session, told: &RemoteSession) {
    session.words().take_remote(told);
    // Its logs may be read here too, but only its own machine sees its process.
    let runs_here = session.evidence.as_ref().is_some_and(|evidence| evidence.live_client().is_some());
    if told.activity.is_some() && !runs_here {
        session.evidence = Some(Box::new(Evidence { remote: told.activity.clone(), ..Evidence::default() }));
    }
}
