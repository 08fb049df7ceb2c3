//! Finds the folders of the config that may hold another machine's logs.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::settings::{config_path, own_folder};
use crate::agents;
use crate::ingest::inventory::log_name;
use crate::ingest::{Home, read_note};
use crate::ledger::OtherHome;
use crate::model::text::{self, Name};
use crate::system::machine;

/// A folder that holds an agent's place in the user's own home, or lies in one, is this machine's.
pub fn others<'a>(folders: impl Iterator<Item = &'a Path>, own_home: &Home) -> Vec<OtherHome> {
    let own_places: LazyCell<Vec<PathBuf>, _> = LazyCell::new(|| {
        let roots = agents::ALL.iter().flat_map(|agent| (agent.roots)(own_home));
        roots.filter_map(|root| root.path.canonicalize().ok()).collect()
    });
    let other = |folder: &Path| {
        let real = folder.canonicalize().ok()?;
        let is_own = own_places.iter().any(|place| place.starts_with(&real) || real.starts_with(place));
        (!is_own).then(|| OtherHome { folder: log_name(&real), machine: machine_of(&Home::at(folder)) })
    };
    folders.filter_map(other).collect()
}

/// What tallytop calls its machine when it runs in that home.
fn machine_of(home: &Home) -> Option<Name> {
    /// The rest of that config may be for another release.
    #[derive(Deserialize)]
    struct Named {
        machine: String,
    }
    let configured = read_note(&config_path(home)).and_then(|config| toml::from_str::<Named>(&config).ok());
    let kept = || machine::kept_name(&own_folder(home, "XDG_DATA_HOME", ".local/share").join("history.db"));
    configured
        .map(|named| named.machine)
        .filter(|name| !name.trim().is_empty())
        .or_else(kept)
        .map(|name| text::name(&name))
}
