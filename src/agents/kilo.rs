//! Kilo is a fork of OpenCode, and keeps its database.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::opencode::{Client, Tables};
use crate::ingest::sqlite::{self, Database, DatabaseRule};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign};
use crate::model::batch::Batch;
use crate::model::sink::Sink;

pub static AGENT: Agent = Agent {
    name: "kilo",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["kilo", "--session"],
    roots,
    formats: &[Format {
        name: "database",
        state_version: 2,
        medium: Medium::Database,
        // A preview channel goes on with a database that it made before the client was renamed.
        is_named: |name, folder| {
            name.ends_with(".db")
                && (name.starts_with("kilo") || name.starts_with("opencode") && folder.ends_with("kilo"))
        },
        signature: &[
            Sign::Sure("message kilo_board"),
            Sign::Sure("/kilo/*.db message session"),
            Sign::Likely("/kilo*.db message"),
        ],
        read: sqlite::read::<KiloTables>,
    }],
};

fn roots(home: &Home) -> Vec<Root> {
    let data = home.folder("XDG_DATA_HOME", ".local/share").join("kilo");
    let chosen = home.variable("KILO_DB").map(|database| Root::of(&AGENT, data.join(database), &[]));
    [Root::of(&AGENT, data, &[""])].into_iter().chain(chosen).collect()
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct KiloTables(Tables);

impl DatabaseRule for KiloTables {
    fn read(&mut self, database: &mut Database, _: &Path, sink: &mut dyn Sink) -> Result<()> {
        self.0.read_as(Client::Kilo, database, sink)
    }

    fn join(&mut self, earlier: Self, batch: &mut Batch) {
        self.0.join(earlier.0, batch);
    }
}
