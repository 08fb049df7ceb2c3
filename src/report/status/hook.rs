//! What Claude Code sends to its status line. Any part of it can be missing.

use serde_json::Value;

use crate::model::calendar::{MINUTE_MS, Timestamp};
use crate::model::limit::Limit;
use crate::model::text::{self, Name};
use crate::tally::snapshot::{Session, Snapshot};

pub struct Hook(pub Value);

impl Hook {
    pub fn model(&self) -> Option<Name> {
        let model = &self.0["model"];
        model["display_name"].as_str().or(model["id"].as_str()).map(text::name)
    }

    pub fn session_id(&self) -> Option<&str> {
        self.0["session_id"].as_str()
    }

    pub fn session<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Session> {
        let id = self.session_id()?;
        snapshot.sessions.iter().find(|session| *session.thread.id == *id)
    }

    pub fn context_percent(&self) -> Option<f64> {
        self.0["context_window"]["used_percentage"].as_f64()
    }

    /// The percentages came with the session's last reply, and an idle session goes on sending them. So they are dated
    /// by that reply, and never pass for newer than another session's.
    pub fn limits(&self, snapshot: &Snapshot) -> Vec<Limit> {
        let now = snapshot.taken_at;
        let last_reply = |session: &Session| session.bundles.clone().map(|id| snapshot.bundle(id).last_at).max();
        // Without a reply to go by, the minute is exact enough, and spares history a write each time.
        let seen_at = self.session(snapshot).and_then(last_reply).map_or(now.floor(MINUTE_MS), |at| at.min(now));
        let limit = |(name, window_minutes): (&str, u32)| {
            let given = &self.0["rate_limits"][name];
            let used_percent = given["used_percentage"].as_f64().filter(|percent| *percent >= 0.0)?;
            let resets_at = given["resets_at"].as_i64().and_then(Timestamp::from_seconds);
            let limit = Limit { window_minutes, used_percent, resets_at, seen_at };
            // The reply may not be in the log yet, but it cannot be older than its window.
            Some(Limit { seen_at: limit.opened_at().map_or(seen_at, |opened| opened.clamp(seen_at, now)), ..limit })
        };
        [("five_hour", 300), ("seven_day", 10_080)].into_iter().filter_map(limit).collect()
    }
}
