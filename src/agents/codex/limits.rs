//! The percentages that come with each of Codex's replies.

use serde::Deserialize;

use crate::ingest::json::{Raw, records};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::limit::{Limit, Whose};
use crate::model::sink::Sink;

records! {
    RateLimits<'a> {
        "limit_id" => limit_id: Raw<'a>,
        "limit_name" => limit_name: Raw<'a>,
        "primary" => primary: Raw<'a>,
        "secondary" => secondary: Raw<'a>,
        "credits" => _credits: Raw<'a>,
        "plan_type" => plan: Raw<'a>,
    }
}

#[derive(Deserialize)]
struct Window {
    used_percent: f64,
    window_minutes: u32,
    resets_at: Option<i64>,
    resets_in_seconds: Option<i64>,
}

impl RateLimits<'_> {
    pub fn report(&self, account: &str, seen_at: Timestamp, sink: &mut dyn Sink) {
        // Any other id is a limit of one model.
        let own_id = self.limit_id.get().filter(|id| id != "codex");
        let scope = own_id.map(|id| self.limit_name.get().unwrap_or(id).to_lowercase()).unwrap_or_default();
        for window in [self.primary, self.secondary].into_iter().filter_map(Raw::parse::<Window>) {
            let resets_in = window.resets_in_seconds.map(|seconds| seen_at.plus(seconds.saturating_mul(SECOND_MS)));
            let limit = Limit {
                window_minutes: window.window_minutes,
                used_percent: window.used_percent,
                resets_at: window.resets_at.and_then(Timestamp::from_seconds).or(resets_in),
                seen_at,
            };
            sink.add_limit(Whose { account, scope: &scope, names_all: true }, limit);
        }
    }
}
