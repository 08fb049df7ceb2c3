//! One line for tmux's status bar, and one for Claude Code's.

use serde_json::Value;

use crate::model::calendar::{Timestamp, Window};
use crate::model::limit::Limit;
use crate::model::text;
use crate::present::spell;
use crate::present::{Line, Tone, standing};
use crate::tally::activity::Rate;
use crate::tally::filter::Filter;
use crate::tally::snapshot::Snapshot;
use crate::tally::{self, GroupKey, blocks};

/// What Claude Code sends to its status line. Any part of it can be missing.
pub struct Hook(pub Value);

impl Hook {
    pub fn limits(&self, now: Timestamp) -> Vec<Limit> {
        let limit = |(name, window_minutes): (&str, u32)| {
            let given = &self.0["rate_limits"][name];
            let resets_at = given["resets_at"].as_i64().and_then(Timestamp::from_seconds);
            Some(Limit { window_minutes, used_percent: given["used_percentage"].as_f64()?, resets_at, seen_at: now })
        };
        [("five_hour", 300), ("seven_day", 10_080)].into_iter().filter_map(limit).collect()
    }
}

/// It holds no text from logs, in which tmux would obey a `#`.
pub fn status(snapshot: &Snapshot, filter: &Filter) -> String {
    join(spending(snapshot, filter).into_iter().chain(standing::limits(snapshot, snapshot.taken_at)))
}

pub fn statusline(snapshot: &Snapshot, filter: &Filter, hook: &Hook) -> String {
    let model = &hook.0["model"];
    let model =
        model["display_name"].as_str().or(model["id"].as_str()).map(|name| vec![Tone::Plain.of(&*text::name(name))]);
    let id = hook.0["session_id"].as_str();
    let session = snapshot.sessions.iter().find(|session| Some(&*session.thread.id) == id);
    let session = session
        .map(|session| standing::spent("session", &tally::sum(snapshot, &session.bundles.clone().collect::<Vec<_>>())));
    let context = hook.0["context_window"]["used_percentage"]
        .as_f64()
        .map(|used| vec![Tone::Plain.of(format!("context {used:.0}%"))]);
    let limits = hook.limits(snapshot.taken_at);
    join(
        model
            .into_iter()
            .chain(session)
            .chain(spending(snapshot, filter))
            .chain(context)
            .chain(limits.iter().map(standing::limit)),
    )
}

fn spending(snapshot: &Snapshot, filter: &Filter) -> Vec<Line> {
    let (now, today) = (snapshot.taken_at, snapshot.zone.day(snapshot.taken_at));
    let (label, window) = if filter.window == Window::default() {
        ("today".into(), Window::between(today, today))
    } else {
        (filter.window.to_string(), filter.window)
    };
    let rate = Rate::of(snapshot, &filter.over(Window::between(today.plus(-1), today.plus(1))).select(snapshot), now);
    let mut parts = vec![
        standing::spent(&label, &tally::sum(snapshot, &filter.over(window).select(snapshot))),
        vec![standing::rate(&rate)],
    ];
    if let Some(block @ tally::Row { key: GroupKey::Block(start), .. }) = &blocks::current(snapshot, filter, now) {
        let left = Tone::Quiet.of(format!(" ({} left)", spell::duration(blocks::end(*start).millis_since(now))));
        parts.push([standing::spent("block", &block.sum), vec![left]].concat());
    }
    parts.extend(snapshot.history_error().map(|_| vec![Tone::Warning.of("! history missing")]));
    parts
}

fn join(parts: impl Iterator<Item = Line>) -> String {
    parts.map(|part| part.into_iter().map(|cell| cell.text).collect::<String>()).collect::<Vec<_>>().join(" · ")
}
