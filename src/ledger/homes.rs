//! Says which machine a log is from, where it is read from a folder that may be another machine's.
//!
//! Such a folder goes by the name that tallytop has there, or else by that of the machine whose export had its messages.
//! History keeps the name, so it holds for later messages, and after the folder has gone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::history::Store;
use crate::model::text::Name;

/// A folder from the config's `homes` or `dirs`.
#[derive(Clone, Debug)]
pub struct OtherHome {
    /// As the names of its logs begin.
    pub folder: Name,
    /// What tallytop calls its machine there.
    pub machine: Option<Name>,
}

/// Where a record was found.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    OwnHome,
    Import {
        machine: &'a Name,
    },
    OtherHome {
        folder: &'a Name,
    },
    /// This machine's own export.
    Backup,
}

impl<'a> Source<'a> {
    /// Of copies that are otherwise alike, the lowest says whose message it is. So an import keeps its machine when that
    /// machine's logs are read too.
    pub fn rank(self) -> impl Ord + use<'a> {
        match self {
            Self::OwnHome => (0, None),
            Self::Import { machine } => (1, Some(machine)),
            Self::OtherHome { .. } => (2, None),
            Self::Backup => (3, None),
        }
    }
}

pub struct Homes {
    own_machine: Name,
    /// The name of each folder's machine, if it is known.
    machines: BTreeMap<Name, Option<Name>>,
}

/// What the copies of messages have shown.
#[derive(Default)]
pub struct Evidence {
    /// A folder, and a machine whose export had one of its messages.
    pairs: BTreeSet<(Name, Name)>,
    /// Those whose exports had messages of this machine's own home too. They may be this one under an earlier name.
    twins: BTreeSet<Name>,
}

impl Evidence {
    /// From the copies of one message.
    pub fn add(&mut self, sources: &[Source]) {
        for source in sources {
            let Source::Import { machine } = *source else { continue };
            for other in sources {
                match *other {
                    Source::OwnHome => _ = self.twins.insert(machine.clone()),
                    Source::OtherHome { folder } => _ = self.pairs.insert((folder.clone(), machine.clone())),
                    Source::Import { .. } | Source::Backup => {}
                }
            }
        }
    }
}

impl Homes {
    pub fn load(store: &Store, own_machine: &Name, configured: &[OtherHome]) -> Result<Self> {
        let unnamed = configured.iter().map(|home| (home.folder.clone(), None));
        let named = store.homes()?.into_iter().map(|(folder, machine)| (folder, Some(machine)));
        Ok(Self { own_machine: own_machine.clone(), machines: unnamed.chain(named).collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.machines.is_empty()
    }

    /// `imported_from` is the machine of a page, and `log` the name of its log.
    pub fn source<'a>(&'a self, imported_from: Option<&'a Name>, log: Option<&str>) -> Source<'a> {
        match imported_from {
            Some(machine) if *machine == self.own_machine => Source::Backup,
            Some(machine) => Source::Import { machine },
            None => {
                log.and_then(|log| self.holder(log)).map_or(Source::OwnHome, |(folder, _)| Source::OtherHome { folder })
            }
        }
    }

    /// `None` for this machine.
    pub fn machine_of(&self, log: &str) -> Option<Name> {
        self.holder(log)?.1.clone()
    }

    /// The innermost folder around a log.
    fn holder(&self, log: &str) -> Option<(&Name, &Option<Name>)> {
        self.machines.iter().rfind(|(folder, _)| Path::new(log).starts_with(&***folder))
    }

    /// Returns whether any folder has a new name, which makes the stored sums wrong.
    pub fn name(&mut self, store: &Store, configured: &[OtherHome], evidence: Evidence) -> Result<bool> {
        let stated = configured.iter().filter_map(|home| Some((home.folder.clone(), home.machine.clone()?, true)));
        let shown = evidence.pairs.into_iter().filter(|(_, machine)| !evidence.twins.contains(machine));
        let mut has_changed = false;
        for (folder, machine, is_stated) in stated.chain(shown.map(|(folder, machine)| (folder, machine, false))) {
            let known = self.machines.entry(folder.clone()).or_default();
            if known.as_ref().is_none_or(|known| is_stated && *known != machine) {
                store.put_home(&folder, &machine)?;
                (*known, has_changed) = (Some(machine), true);
            }
        }
        Ok(has_changed)
    }

    /// Keeps no folder's path once history has no log in it.
    pub fn forget_unused(&self, store: &Store) -> Result<()> {
        let logs = store.logs()?;
        let used: BTreeSet<&Name> = logs.iter().filter_map(|log| Some(self.holder(&log.name)?.0)).collect();
        self.machines.keys().filter(|folder| !used.contains(folder)).try_for_each(|folder| store.delete_home(folder))
    }
}
