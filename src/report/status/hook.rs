//! What Claude Code sends to its status line. Any part of it can be missing.

use std::path::Path;

use serde_json::Value;

use crate::agents::claude;
use crate::model::account;
use crate::model::calendar::{MINUTE_MS, Timestamp};
use crate::model::limit::{Course, FIVE_HOURS, Limit, SPENDING, WEEK, Whose};
use crate::model::text::{self, Name};
use crate::tally::snapshot::bundle::Bundle;
use crate::tally::snapshot::{Session, Snapshot};

const DAY_MINUTES: u32 = 24 * 60;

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
    /// by that reply, and never pass for newer than another session's. They name no account, but that reply does.
    pub fn courses(&self, snapshot: &Snapshot) -> Vec<Course> {
        let now = snapshot.taken_at;
        let bundles = self.session(snapshot).into_iter().flat_map(|session| session.bundles.clone());
        let last: Option<&Bundle> = bundles.map(|id| snapshot.bundle(id)).max_by_key(|bundle| bundle.last_at);
        // Without a reply to go by, the minute is exact enough, and spares history a write each time.
        let seen_at = last.map_or(now.floor(MINUTE_MS), |bundle| bundle.last_at.min(now));
        let account = match last.map(|bundle| &*bundle.labels.account).filter(|&known| known != account::NO_PLAN) {
            Some(known) => known.to_owned(),
            None => claude::account_of_transcript(Path::new(self.0["transcript_path"].as_str().unwrap_or_default())),
        };
        let all = &self.0["rate_limits"];
        let period = match all["spend_limit"]["period"].as_str() {
            Some("daily") => DAY_MINUTES,
            Some("weekly") => WEEK,
            _ => 30 * DAY_MINUTES,
        };
        let mut courses = Vec::new();
        for (name, scope, window_minutes) in
            [("five_hour", "", FIVE_HOURS), ("seven_day", "", WEEK), ("spend_limit", SPENDING, period)]
        {
            let Some(used_percent) = all[name]["used_percentage"].as_f64() else { continue };
            let resets_at = all[name]["resets_at"].as_i64().and_then(Timestamp::from_seconds);
            let limit = Limit { window_minutes, used_percent, resets_at, seen_at };
            // The reply may not be in the log yet, but it cannot be older than its window.
            let seen_at =
                limit.opened_at().filter(|&opened| opened <= now).map_or(seen_at, |opened| opened.max(seen_at));
            Course::add(&mut courses, Whose { account: &account, scope, names_all: false }, Limit { seen_at, ..limit });
        }
        courses
    }
}
