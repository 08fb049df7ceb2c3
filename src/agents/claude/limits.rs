//! What Claude's files say of the plan: whose calls use it, and how much of each limit is used.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::AGENT;
use super::line::Line;
use crate::ingest::json::{self, Raw, records};
use crate::ingest::{Format, Home, Medium, Root, folder_name};
use crate::model::account;
use crate::model::calendar::Timestamp;
use crate::model::limit::{FIVE_HOURS, Limit, WEEK, Whose};
use crate::model::log::Cursor;
use crate::model::sink::Sink;

const CONFIG_FILE: &str = ".claude.json";
const DESKTOP_FILE: &str = "plan-usage-history.json";

pub const CACHED_USAGE: Format = Format {
    name: "cached usage",
    state_version: 1,
    medium: Medium::Document,
    is_named: |name, _| name == CONFIG_FILE,
    signature: &[],
    read: read_cached_usage,
};

pub const DESKTOP_USAGE: Format = Format {
    name: "desktop usage",
    state_version: 1,
    medium: Medium::Document,
    is_named: |name, _| name == DESKTOP_FILE,
    signature: &[],
    read: read_desktop_usage,
};

/// The usual config folder has its file beside it, and any other has it inside.
pub fn roots(home: &Home, configs: &[PathBuf]) -> Vec<Root> {
    let holders = configs.iter().map(|config| if *config == home.path.join(".claude") { &home.path } else { config });
    let desktop = home.application_data().into_iter().map(|folder| folder.join("Claude").join(DESKTOP_FILE));
    holders.map(|folder| folder.join(CONFIG_FILE)).chain(desktop).map(|file| Root::of(&AGENT, file, &[""])).collect()
}

/// People keep a second account in a config folder of its own.
fn account_of_folder(name: &str) -> String {
    let is_usual = matches!(name, ".claude" | "claude" | "ClaudeAgentConfig");
    if is_usual { String::new() } else { account::set_apart_by(name) }
}

/// As far as the place of a transcript, `<config>/projects/<slug>/…`, tells.
pub fn account_of_transcript(path: &Path) -> String {
    let projects = path.ancestors().skip(2).find(|folder| folder.ends_with("projects"));
    account_of_folder(projects.map_or("", |projects| folder_name(projects, 1)))
}

/// What a transcript has said so far of who pays.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Payer {
    account: String,
    is_off_plan: bool,
}

impl Payer {
    pub fn begin(&mut self, transcript: &Path) {
        self.account = account_of_transcript(transcript);
    }

    /// A login uses the plan wherever its requests go, since people put proxies in between.
    pub fn take_route(&mut self, route: &Line) {
        let is_cloud = matches!(&*route.provider.text(), "bedrock" | "vertex" | "foundry" | "gateway");
        self.is_off_plan = is_cloud || route.credential.is("key");
    }

    pub fn take_organisation(&mut self, id: Raw) {
        if account::may_be_the_usual(&self.account) {
            self.account = account::of_id(&id.text());
        }
    }

    pub fn account(&self, line: &Line) -> &str {
        // Older clients log no route, but Bedrock and Vertex mark their ids.
        let is_from_cloud = |id: Raw| ["\"msg_bdrk_", "\"msg_vrtx_"].iter().any(|mark| id.json().starts_with(mark));
        if self.is_off_plan || line.message.as_ref().is_some_and(|reply| is_from_cloud(reply.id)) {
            account::NO_PLAN
        } else {
            &self.account
        }
    }

    /// A refusal is a reading of 100% with an exact reset.
    pub fn take_refusal(&self, line: &Line, sink: &mut dyn Sink) {
        let quota: Value = line.quota.parse().unwrap_or_default();
        let resets_at = quota["resetsAt"].as_i64().and_then(Timestamp::from_seconds);
        if quota["status"].as_str().is_none_or(|status| status == "rejected")
            && let Some((window_minutes, scope)) = quota["rateLimitType"].as_str().and_then(window_named)
            && let Some(seen_at) = line.timestamp.time()
        {
            let whose = Whose { account: &self.account, scope, names_all: false };
            sink.add_limit(whose, Limit { window_minutes, used_percent: 100.0, resets_at, seen_at });
        }
    }
}

/// The length and scope of a window such as `five_hour` or `seven_day_opus`.
fn window_named(name: &str) -> Option<(u32, &str)> {
    match name {
        "five_hour" => Some((FIVE_HOURS, "")),
        "seven_day" => Some((WEEK, "")),
        _ => Some((WEEK, name.strip_prefix("seven_day_")?)),
    }
}

records! {
    /// The file can hold secrets, so nothing else in it is decoded.
    Config<'a> {
        "cachedUsageUtilization" => usage: Raw<'a>,
    }
}

/// Reads what `/usage` last fetched.
fn read_cached_usage(path: &Path, _: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    let has_own_folder = path.with_file_name("projects").is_dir() && !path.with_file_name(".claude").is_dir();
    let account = account_of_folder(if has_own_folder { folder_name(path, 1) } else { "" });
    json::read_document(path, |text| {
        // The client rewrites the file all the time. Meeting it half written loses no usage, so it is no problem.
        let cached: Value = json::parse::<Config>(text).ok().and_then(|it| it.usage.parse()).unwrap_or_default();
        let Some(seen_at) = cached["fetchedAtMs"].as_i64().and_then(Timestamp::from_millis) else { return Ok(()) };
        let mut add = |(window_minutes, scope): (u32, &str), percent: &Value, reset: &Value| {
            let Some(used_percent) = percent.as_f64() else { return };
            let resets_at = reset.as_str().and_then(Timestamp::parse);
            let whose = Whose { account: &account, scope: &scope.to_lowercase(), names_all: false };
            sink.add_limit(whose, Limit { window_minutes, used_percent, resets_at, seen_at });
        };
        let usage = &cached["utilization"];
        for (name, given) in usage.as_object().into_iter().flatten() {
            window_named(name).into_iter().for_each(|window| add(window, &given["utilization"], &given["resets_at"]));
        }
        for given in usage["limits"].as_array().into_iter().flatten() {
            let window = match (given["kind"].as_str(), given["scope"]["model"]["display_name"].as_str()) {
                (Some("session"), _) => (FIVE_HOURS, ""),
                (Some("weekly_all"), _) => (WEEK, ""),
                (Some("weekly_scoped"), Some(model)) => (WEEK, model),
                _ => continue,
            };
            add(window, &given["percent"], &given["resets_at"]);
        }
        Ok(())
    })
}

/// Reads the desktop app's samples of about four weeks, which have no resets.
fn read_desktop_usage(path: &Path, _: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        let history: Value = serde_json::from_str(text).unwrap_or_default();
        for sample in history["samples"].as_array().into_iter().flatten() {
            let Some(seen_at) = sample["t"].as_i64().and_then(Timestamp::from_millis) else { continue };
            let account = account::of_id(sample["org"].as_str().unwrap_or_default());
            for (name, window_minutes) in [("fh", FIVE_HOURS), ("sd", WEEK)] {
                let Some(used_percent) = sample["u"][name].as_f64() else { continue };
                let limit = Limit { window_minutes, used_percent, resets_at: None, seen_at };
                sink.add_limit(Whose { account: &account, ..Whose::default() }, limit);
            }
        }
        Ok(())
    })
}
