//! Copilot CLI records a call in its store, in a usage record and in every later shutdown total. The finest one counts.

mod events;
mod store;
mod workspace;

use self::events::Events;
use self::store::Store;
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, lines, sqlite};
use crate::model::sink::Sink;

pub static AGENT: Agent = Agent {
    name: "copilot",
    reader_version: 2,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["copilot", "--resume"],
    roots,
    formats: &[
        Format {
            name: "events",
            state_version: 3,
            medium: Medium::Lines,
            is_named: |name, _| name == "events.jsonl",
            signature: &[
                Sign::Sure("type=session.start data"),
                Sign::Sure("type=assistant.turn_start data"),
                Sign::Sure("type=session.shutdown data"),
                Sign::SideFile("type=span traceId"),
            ],
            read: lines::read::<Events>,
        },
        Format {
            name: "store",
            state_version: 1,
            medium: Medium::Database,
            is_named: |name, _| name == "session-store.db",
            signature: &[Sign::Sure("sessions turns"), Sign::Sure("assistant_usage_events")],
            read: sqlite::read::<Store>,
        },
        Format {
            name: "workspace",
            state_version: 1,
            medium: Medium::Document,
            is_named: |name, _| name == "workspace.yaml",
            signature: &[],
            read: workspace::read_title,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    vec![Root::of(&AGENT, home.folder("COPILOT_HOME", ".copilot"), &["", "session-state/*"])]
}

/// The thread of a session, or of a subagent in it.
fn thread_id(sink: &mut dyn Sink, session: &str, subagent: &str) -> String {
    if subagent.is_empty() {
        return session.into();
    }
    let id = format!("{session}/{subagent}");
    sink.thread(&id).set_parent(session);
    id
}
