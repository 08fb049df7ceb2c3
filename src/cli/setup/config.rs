//! The steps that write tallytop's own config. A config that exists keeps its comments and its other settings.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use super::dialogue::Dialogue;
use super::file::Edit;
use super::find_program;
use crate::agents::{claude, codex};
use crate::cli::config::Config;
use crate::ingest::Home;
use crate::system::desktop::Desktop;

const FIRST_CONFIG: &str = include_str!("first-config.toml");
const LIMIT_ALERT_PERCENT: i64 = 90;

/// A key in one of the config's tables, and its value.
type Setting = (&'static str, Value);

pub fn offer_steps(path: &Path, home: &Home, dialogue: &mut Dialogue) -> Result<()> {
    dialogue.step("Alerts", |dialogue| alerts(path, home, dialogue))?;
    if dialogue.can_ask() {
        dialogue.step("Your plan", |dialogue| plans(path, home, dialogue))?;
        dialogue.step("Currency", |dialogue| currency(path, dialogue))?;
    }
    Ok(())
}

fn alerts(path: &Path, home: &Home, dialogue: &mut Dialogue) -> Result<()> {
    let config = dialogue.inspect(path, parse)?;
    dialogue.say("While a live view is open, it rings the bell when a session waits, repeats itself or is limited.")?;
    dialogue.say(&match Desktop::of(|name| home.variables.get(OsStr::new(name)).cloned()).notifier() {
        Some([program, ..]) => format!("It shows a notification too, through the terminal or else through {program}."),
        _ => "It sends the terminal a notification too.".into(),
    })?;
    if setting(&config, "alerts", "limit_percent").is_some() {
        return dialogue.say("Already set up.");
    }
    dialogue.say(&format!("It can also tell you when a limit is {LIMIT_ALERT_PERCENT}% used."))?;
    offer(path, "alerts", &[("limit_percent", LIMIT_ALERT_PERCENT.into())], dialogue)
}

fn plans(path: &Path, home: &Home, dialogue: &mut Dialogue) -> Result<()> {
    let config = dialogue.inspect(path, parse)?;
    dialogue.say("With your fee, `tallytop monthly` shows what you got for it. Enter skips a question.")?;
    let mut settings = Vec::new();
    for agent in [&claude::AGENT, &codex::AGENT] {
        if !(agent.roots)(home).iter().any(|root| root.path.exists()) && find_program(home, agent.name).is_none() {
            continue;
        }
        let now = setting(&config, "subscriptions", agent.name).map_or_default(|plan| format!(" (now {plan})"));
        let question = format!("Dollars a month for {}{now}:", agent.name);
        let Some(fee) = dialogue.ask(&question, |typed| amount(typed.trim_prefix('$')))? else { continue };
        let day =
            |typed: &str| typed.parse().ok().filter(|day| (1..=31).contains(day)).ok_or("Type a day from 1 to 31.");
        let renews: i64 = dialogue.ask("The day of the month on which it renews [1]:", day)?.unwrap_or(1);
        settings.push((agent.name, InlineTable::from_iter([("usd", fee), ("renews", renews.into())]).into()));
    }
    offer(path, "subscriptions", &settings, dialogue)
}

fn currency(path: &Path, dialogue: &mut Dialogue) -> Result<()> {
    let now = setting(&dialogue.inspect(path, parse)?, "currency", "code").unwrap_or_else(|| "dollars".into());
    let code = |typed: &str| {
        let is_code = typed.len() == 3 && typed.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_code.then(|| typed.to_ascii_uppercase()).ok_or("Type the three letters of a currency, such as EUR.")
    };
    let Some(code) =
        dialogue.ask(&format!("Show amounts in another currency, such as EUR? Enter keeps {now}:"), code)?
    else {
        return Ok(());
    };
    let rate = if code == "USD" { Some(1.into()) } else { dialogue.ask(&format!("{code} for one dollar:"), amount)? };
    let Some(rate) = rate else { return Ok(()) };
    offer(path, "currency", &[("code", code.into()), ("per_dollar", rate)], dialogue)
}

fn amount(typed: &str) -> Result<Value, &'static str> {
    let number = typed.parse::<f64>().ok().filter(|number| number.is_finite() && *number > 0.0);
    let number = number.ok_or("Type a number above 0, such as 200 or 0.92.")?;
    Ok(typed.parse::<i64>().map_or(number.into(), Value::from))
}

fn offer(path: &Path, table: &str, settings: &[Setting], dialogue: &mut Dialogue) -> Result<()> {
    if !settings.is_empty() {
        dialogue.offer(path, |text| with_settings(text, table, settings).map(Some))?;
    }
    Ok(())
}

fn with_settings(text: &str, table: &str, settings: &[Setting]) -> Result<Edit> {
    let mut config = parse(text)?;
    let (mut removed, mut added) = (String::new(), format!("[{table}]\n"));
    for (key, value) in settings {
        removed.extend(setting(&config, table, key).map(|old| format!("{key} = {old}\n")));
        added += &format!("{key} = {value}\n");
        let entry = &mut config.entry(table).or_insert(toml_edit::table())[key];
        let mut value = value.clone();
        // A comment after the old value stays.
        if let Some(old) = entry.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *entry = Item::Value(value);
    }
    let text = config.to_string();
    parse(&text)?;
    Ok(Edit { text, removed, added })
}

fn parse(text: &str) -> Result<DocumentMut> {
    let text = if text.trim().is_empty() { FIRST_CONFIG } else { text };
    toml::from_str::<Config>(text).context("it has a mistake")?;
    Ok(text.parse()?)
}

/// A value as TOML writes it, without the comment after it.
fn setting(config: &DocumentMut, table: &str, key: &str) -> Option<String> {
    let value = config.get(table)?.get(key)?.clone().into_value().ok()?;
    Some(value.decorated("", "").to_string())
}
