//! Spaces out the readings of a database that has just changed.
//!
//! A database announces a commit before it shows it, so one reading is not enough. But reading it can itself raise an
//! event, so it must not be read at each.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{Medium, Source};
use crate::model::log::Stamp;

const FIRST_PAUSE: Duration = Duration::from_millis(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct SecondLooks(HashMap<PathBuf, Look>);

struct Look {
    stamp: Stamp,
    pause: Duration,
    due: Instant,
    /// It is over unless that finds the database still unread.
    was_handed_out: bool,
}

impl SecondLooks {
    /// Leaves out the databases that were read as they are a moment ago, and plans another look at the others.
    pub fn admit(&mut self, unread: &mut Vec<Source>) {
        let now = Instant::now();
        unread.retain(|source| {
            if source.format.medium != Medium::Database {
                return true;
            }
            let pause = match self.0.get(&source.path).filter(|look| look.stamp == source.stamp) {
                Some(look) if now < look.due => return false,
                Some(look) => LONGEST_PAUSE.min(look.pause * 4),
                None => FIRST_PAUSE,
            };
            self.0.insert(
                source.path.clone(),
                Look { stamp: source.stamp, pause, due: now + pause, was_handed_out: false },
            );
            true
        });
        self.0.retain(|_, look| !look.was_handed_out);
    }

    pub fn next(&self) -> Option<Instant> {
        self.0.values().map(|look| look.due).min()
    }

    pub fn due(&mut self, now: Instant) -> Vec<PathBuf> {
        let mut due = Vec::new();
        for (path, look) in self.0.iter_mut().filter(|(_, look)| look.due <= now) {
            look.was_handed_out = true;
            due.push(path.clone());
        }
        due
    }
}
