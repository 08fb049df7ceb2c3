//! Findings and effects in words.

use super::currency::{Currency, Precision};
use super::{Line, Tone, limits, spell};
use crate::agents;
use crate::model::levers::Levers;
use crate::model::money::Usd;
use crate::model::opening::Part;
use crate::tally::now::limit_use::points_for;
use crate::tally::profile::avoidable::Avoidable;
use crate::tally::profile::cache::MissKind;
use crate::tally::profile::effects::{Effect, Effects};
use crate::tally::profile::findings::{Finding, Kind, LEAST_PERCENT, Unit};
use crate::tally::profile::replay::Change;
use crate::tally::profile::{LOOKBACK_DAYS, Profile};
use crate::tally::snapshot::{Session, Snapshot};

/// A finding, put into words.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub key: String,
    /// What happened.
    pub text: String,
    /// A habit to change or, before a setting, where that goes.
    pub step: String,
    /// To be pasted as it is.
    pub setting: Option<String>,
    /// Such as `would save $31.00`. Empty where nothing is saved.
    pub worth: String,
    /// Whether that is what something has cost, rather than what a change would save.
    pub is_past: bool,
    /// The least saving in points of a plan's limit, and in words, where there are readings to go by.
    pub of_limit: Option<(f64, String)>,
}

impl Advice {
    pub fn of(finding: &Finding, snapshot: &Snapshot, currency: Currency) -> Self {
        let session = snapshot.session_of(finding.sessions[0]);
        let levers = agents::levers(&session.agent);
        let (step, setting) = match levers.and_then(|levers| Some((levers, setting(finding, session, levers)?))) {
            Some((levers, (file, setting))) if levers.may_lack(&finding.client) => {
                let aim = aim(&finding.kind).map_or_default(|aim| format!(", {aim}"));
                (format!("With {} {} or later, in {file}{aim}:", levers.client, levers.known_since), Some(setting))
            }
            Some((_, (file, setting))) if let Some(aim) = aim(&finding.kind) => {
                (format!("In {file}, {aim}:"), Some(setting))
            }
            Some((_, (file, setting))) => (format!("In {file}:"), Some(setting)),
            None => (habit(&finding.kind), None),
        };
        let is_past = matches!(
            finding.kind,
            Kind::OpeningGrew { .. } | Kind::Replayed { change: Change::NoColdResume | Change::KeepCache(_), .. }
        );
        let verb = if is_past { "has cost" } else { "would save" };
        let worth = match finding.saving.map(|(low, high)| (currency.cents(low), currency.cents(high))) {
            Some((low, high)) if low == high => format!("{verb} {low}"),
            Some((low, high)) => format!("{verb} {low} to {high}"),
            None => String::new(),
        };
        let points = finding.saving.and_then(|(low, _)| points_for(snapshot, &session.agent, low));
        let of_limit = points.map(|(points, window)| (points, limits::share(points, window, snapshot.taken_at)));
        Self {
            key: key(&finding.kind),
            text: sentence(finding, snapshot, currency),
            step,
            setting,
            worth,
            is_past,
            of_limit,
        }
    }

    /// What to do, in one line.
    pub fn action(&self) -> String {
        self.setting.as_ref().map_or_else(|| self.step.clone(), |setting| format!("{} {setting}", self.step))
    }
}

/// Stands in for the findings where none has a saving. `None` where nothing could have been found.
pub fn nothing_to_gain(profile: &Profile, findings: &[Finding]) -> Option<String> {
    let is_due = profile.cost() > Usd::ZERO && findings.iter().all(|finding| finding.saving.is_none());
    is_due.then(|| match profile.is_all_unknown() {
        true => "These logs say too little of each call to find savings.".into(),
        false => {
            format!("Nothing to gain: no setting or habit that was tried would have saved {LEAST_PERCENT}% of this.")
        }
    })
}

fn key(kind: &Kind) -> String {
    let key = match kind {
        Kind::Replayed { change, .. } => match change {
            Change::LongerCache { .. } => "longer_cache",
            Change::ShorterCache { .. } => "shorter_cache",
            Change::CompactAt(_) => "compact_sooner",
            Change::StandardRate => "fast_rate",
            Change::NoColdResume => "cold_resume",
            Change::KeepCache(kind) => return Avoidable::CacheMiss(*kind).to_string(),
        },
        Kind::Unused { .. } => "unused",
        Kind::OpeningGrew { .. } => "opening_grew",
        Kind::Concentrated { .. } => "concentrated",
    };
    key.into()
}

fn thousands(tokens: u64) -> String {
    spell::compact(tokens).replace(".0k", "k")
}

fn sentence(finding: &Finding, snapshot: &Snapshot, currency: Currency) -> String {
    let session = snapshot.session_of(finding.sessions[0]);
    let client = agents::levers(&session.agent).map_or(&*session.agent, |levers| levers.client);
    let project = session.project();
    match &finding.kind {
        &Kind::Replayed { change, calls } => {
            let times = match calls {
                1 => "once".into(),
                2 => "twice".into(),
                _ => spell::counted(calls, "time"),
            };
            let who = |of_subagents| if of_subagents { "Subagents" } else { "Sessions" };
            match change {
                Change::LongerCache { of_subagents } => {
                    format!("{} waited past their 5-minute cache {times}.", who(of_subagents))
                }
                Change::ShorterCache { of_subagents } => {
                    let need = if calls == 0 { "never needed it".into() } else { format!("needed it only {times}") };
                    format!("{} paid for an hour's cache and {need}.", who(of_subagents))
                }
                Change::CompactAt(tokens) => {
                    let calls = spell::counted(calls, "call");
                    format!("{client} sent a context of over {} tokens in {calls}.", thousands(tokens))
                }
                Change::StandardRate => format!("{client} paid the fast rate for {}.", spell::counted(calls, "call")),
                Change::NoColdResume => {
                    format!("{client} went on with a large session after its cache had gone, {times}.")
                }
                Change::KeepCache(kind) => {
                    let what = match kind {
                        MissKind::ModelChanged => "the model",
                        MissKind::SystemChanged => "the system prompt",
                        MissKind::ToolsChanged => "the tools",
                        _ => "earlier messages",
                    };
                    format!("A change of {what} within a session broke its cache {times}.")
                }
            }
        }
        Kind::Unused { tools, skills } => {
            let servers = tools.iter().filter(|name| name.starts_with("mcp__")).count();
            let counts = [(tools.len() - servers, "tool"), (servers, "MCP server"), (skills.len(), "skill")];
            let counts = counts.into_iter().filter(|(count, _)| *count > 0);
            let mut things: Vec<_> = counts.map(|(count, noun)| spell::counted(count as u64, noun)).collect();
            let last = things.pop().unwrap_or_default();
            let things = if things.is_empty() { last } else { format!("{} and {last}", things.join(", ")) };
            format!("Every call in {project} carries {things} that nothing used in {LOOKBACK_DAYS} days.")
        }
        Kind::OpeningGrew { at, tokens, part, client: version } => {
            let day = snapshot.zone.format(*at, "%a %-d %b");
            let part = if *part == Part::Unknown { String::new() } else { format!(", mostly {}", part.label()) };
            let version = version.as_ref().map_or(String::new(), |version| format!(", with {client} {version}"));
            format!("The opening in {project} grew by {} tokens on {day}{part}{version}.", thousands(*tokens))
        }
        &Kind::Concentrated { unit, cost, whole } => {
            let title = spell::shorten(snapshot.label(session), 40);
            let who = match unit {
                Unit::Session => format!("One session, “{title}”,"),
                Unit::Team => format!("One team of {} agents, “{title}”,", finding.sessions.len()),
                Unit::Prompt { asked_at, calls } => {
                    let (time, calls) = (snapshot.zone.format(asked_at, "%a %H:%M"), spell::counted(calls, "call"));
                    format!("One prompt in “{title}”, on {time} with {calls},")
                }
            };
            format!("{who} took {} of the cost: {}.", spell::share_of_cost(cost, whole), currency.cents(cost))
        }
    }
}

/// What a setting does, where its number does not say: a client compacts some way before its window is full.
fn aim(kind: &Kind) -> Option<String> {
    let Kind::Replayed { change: Change::CompactAt(tokens), .. } = *kind else { return None };
    Some(format!("to compact at {}", thousands(tokens)))
}

/// The file, and what to put in it.
fn setting(finding: &Finding, session: &Session, levers: &Levers) -> Option<(String, String)> {
    let setting = match finding.kind {
        Kind::Replayed { change, .. } => match change {
            Change::LongerCache { of_subagents } => levers.cache_lifetime?(of_subagents, true),
            Change::ShorterCache { of_subagents } => levers.cache_lifetime?(of_subagents, false),
            Change::CompactAt(tokens) => (levers.compact_at)(tokens),
            Change::StandardRate => levers.standard_rate?.into(),
            Change::NoColdResume | Change::KeepCache(_) => return None,
        },
        Kind::Unused { ref tools, ref skills } => {
            let removal = levers.removal.as_ref()?;
            return Some((format!("{}/{}", session.project(), removal.project_file), (removal.setting)(tools, skills)));
        }
        Kind::OpeningGrew { .. } | Kind::Concentrated { .. } => return None,
    };
    Some((levers.user_file.into(), setting))
}

fn habit(kind: &Kind) -> String {
    let habit = match kind {
        Kind::Replayed { change, .. } => match *change {
            Change::CompactAt(tokens) => return format!("Compact, or start a new session, at {}.", thousands(tokens)),
            Change::StandardRate => Avoidable::FastRate.advice(),
            Change::KeepCache(kind) => Avoidable::CacheMiss(kind).advice(),
            _ => Avoidable::CacheMiss(MissKind::Expired).advice(),
        },
        Kind::Unused { .. } => "Turn them off for this project.",
        Kind::OpeningGrew { part, .. } => match part {
            Part::Instructions | Part::Memory => "Shorten those files, or move what is rarely needed into a skill.",
            Part::Skills | Part::Agents | Part::Server(_) | Part::Tools => {
                "Turn off what was added, unless you use it."
            }
            Part::Hooks => "Have the hooks that run at a session's start print less.",
            _ => "Check what was installed or updated that day.",
        },
        Kind::Concentrated { unit: Unit::Team, .. } => {
            "Each agent pays for a context of its own, so use fewer where you can."
        }
        Kind::Concentrated { unit: Unit::Session, .. } => {
            "Start a new session for each task, so that none carries the last."
        }
        Kind::Concentrated { .. } => "Give long work in steps, each in a new session.",
    };
    habit.into()
}

impl Effect {
    pub fn key(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Context => "context",
            Self::Output => "output",
            Self::Cache => "cache",
            Self::Models => "models",
        }
    }

    fn label(self, is_rise: bool) -> &'static str {
        let (rise, fall) = match self {
            Self::Calls => ("more calls", "fewer calls"),
            Self::Context => ("larger contexts", "smaller contexts"),
            Self::Output => ("more output", "less output"),
            Self::Cache => ("worse caching", "better caching"),
            Self::Models => ("more expensive models", "cheaper models"),
        };
        if is_rise { rise } else { fall }
    }
}

/// `+$96.00 on the period before: +$71.00 from larger contexts (led by Read), +$25.00 from more calls.`, in pieces
/// between which a line may break.
pub fn effect_phrases(effects: &Effects, currency: Currency) -> Vec<Line> {
    if effects.before.calls == 0 {
        return vec![vec![Tone::Quiet.of("The period before has no paid calls to compare with.")]];
    }
    let size = |picos: i128| currency.cents(Usd::from_picos(picos.unsigned_abs()));
    let signed = |picos: i128| match picos {
        ..0 => Tone::Free.of(format!("-{}", size(picos))),
        _ => Tone::Warning.of(format!("+{}", size(picos))),
    };
    let mut amounts: Vec<_> = effects.amounts.into_iter().filter(|(_, picos)| picos.abs() >= 5_000_000_000).collect();
    amounts.sort_by_key(|(_, picos)| -picos.abs());
    let count = amounts.len();
    let start = if count == 0 { " on the period before." } else { " on the period before: " };
    let mut phrases = vec![vec![signed(effects.change()), Tone::Plain.of(start)]];
    for (place, (effect, picos)) in amounts.into_iter().enumerate() {
        let source = if picos > 0 { effects.growth.first() } else { effects.growth.last() };
        let source = source.filter(|_| effect == Effect::Context);
        let source = source.map_or(String::new(), |(source, _)| format!(" (led by {})", source.label()));
        let cause = format!(" from {}{source}{}", effect.label(picos > 0), if place + 1 == count { "." } else { ", " });
        phrases.push(vec![signed(picos), Tone::Plain.of(cause)]);
    }
    phrases
}

/// The check of a change that working more does not hide.
pub fn per_call_sentence(Effects { before, now, .. }: &Effects, currency: Currency) -> Option<String> {
    let cost = |cost| currency.spell(cost, Precision::Fine);
    (before.calls > 0 && now.calls > 0).then(|| {
        format!(
            "Per call, before and now: {} → {}, context {} → {}, output {} → {}.",
            cost(before.cost),
            cost(now.cost),
            spell::compact(before.context_tokens),
            spell::compact(now.context_tokens),
            spell::compact(before.output_tokens),
            spell::compact(now.output_tokens),
        )
    })
}
