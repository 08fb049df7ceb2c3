//! Limits, their forecasts and resets, and the status lines that carry them.

mod readings;
mod shares;

use insta::assert_snapshot;
use serde_json::{Value, json};
use tallytop::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS, Timestamp, Zone};
use tallytop::model::limit::Limit;
use tallytop::tally::snapshot::limits::Limits;
use tallytop::tally::snapshot::limits::forecast::{self, Forecast};

use crate::journeys::{NOW, Pane, assert_shows};
use crate::states::ago;
use crate::support::{Reply, Sandbox, at, column, reply};

/// Of a window that resets at 17:00.
fn five_hours(minutes_ago: i64, used_percent: f64) -> Limit {
    Limit { window_minutes: 300, used_percent, resets_at: Some(at("2026-10-20T17:00:00Z")), seen_at: ago(minutes_ago) }
}

fn forecast_of(readings: &[Limit], now: Timestamp) -> Option<Forecast> {
    let limits = Limits::of_agent("claude", readings, &"".into(), now);
    forecast::of(&limits, limits.windows.last().unwrap(), &Zone::utc(), now)
}

fn hook(session: &str, used_percent: f64, resets_at: Timestamp) -> String {
    let limit = json!({"used_percentage": used_percent, "resets_at": resets_at.millis() / 1000});
    json!({"session_id": session, "rate_limits": {"five_hour": limit}}).to_string()
}

#[test]
fn a_forecast_needs_readings_that_are_apart_fresh_and_of_one_window() {
    let forecast = |readings: &[Limit]| forecast_of(readings, at(NOW));
    assert_eq!(forecast(&[five_hours(32, 59.0), five_hours(0, 75.0)]), Some(Forecast::FullAt(ago(-50))));
    let Some(Forecast::PercentAtReset(percent)) = forecast(&[five_hours(37, 10.0), five_hours(0, 20.0)]) else {
        panic!()
    };
    assert_eq!(percent.round(), 60.0);
    let of_earlier_window = Limit { resets_at: Some(ago(25)), ..five_hours(30, 5.0) };
    for readings in [
        &[five_hours(0, 75.0)][..],
        &[five_hours(1, 60.0), five_hours(0, 75.0)],
        &[five_hours(60, 60.0), five_hours(30, 75.0)],
        &[five_hours(30, 80.0), five_hours(0, 75.0)],
        &[of_earlier_window, five_hours(0, 75.0)],
    ] {
        assert_eq!(forecast(readings), None, "{readings:?}");
    }
}

#[test]
fn the_gauges_show_at_every_size() {
    let week = Limit {
        window_minutes: 10_080,
        used_percent: 44.0,
        resets_at: Some(at(NOW).plus(7 * DAY_MS / 2)),
        seen_at: at(NOW),
    };
    let mut headers = String::new();
    for (width, height) in [(160, 40), (100, 10), (80, 24), (60, 12), (45, 30)] {
        let home = Sandbox::new();
        home.log([reply("a", 150)]);
        let mut pane = Pane::on(home, width, height);
        pane.set_limits(vec![five_hours(32, 59.0), five_hours(0, 75.0), week]);
        let screen = pane.screen();
        let line = screen.lines().find(|line| line.contains("75%")).expect(&screen);
        headers += &format!("{}\n", line.split("││").next().unwrap());
    }
    assert_snapshot!("gauges", headers);
}

#[test]
fn a_known_reset_places_the_block_and_every_countdown() {
    let home = Sandbox::new();
    let now = Timestamp::now();
    let reset = now.floor(MINUTE_MS).plus(200 * MINUTE_MS);
    let opened = reset.plus(-5 * HOUR_MS);
    home.log([
        Reply { at: opened.plus(-HOUR_MS), ..reply("a", 1) },
        Reply { at: now.plus(-MINUTE_MS), ..reply("a", 2) },
    ]);
    assert_shows(&home.run_with(&["statusline"], hook("a", 61.0, reset)).success(), "(3h1");
    assert_shows(&home.text(&["status"]), "(3h1");
    let report = home.json(&["blocks"]);
    assert_eq!(column(&report, "resets_at"), json!([opened.to_string(), reset.to_string()]));
    assert_eq!(column(&report, "messages"), json!([1, 1]));
}

#[test]
fn blocks_open_on_ten_minute_marks_from_july_2026() {
    let home = Sandbox::new();
    home.log([
        Reply { at: at("2026-06-20T09:47:00Z"), ..reply("a", 1) },
        Reply { at: at("2026-07-20T09:47:00Z"), ..reply("a", 2) },
    ]);
    assert_eq!(column(&home.json(&["blocks"]), "key"), json!(["2026-06-20T09:00:00Z", "2026-07-20T09:40:00Z"]));
}

#[test]
fn an_idle_sessions_percentage_never_replaces_a_newer_one() {
    let home = Sandbox::new();
    let now = Timestamp::now();
    home.log([Reply { at: now.plus(-90 * MINUTE_MS), ..reply("idle", 1) }, Reply { at: now, ..reply("busy", 2) }]);
    for (session, sent, shown) in [("busy", 80.0, "80%"), ("idle", 20.0, "80%"), ("busy", 83.0, "83%")] {
        assert_shows(&home.run_with(&["statusline"], hook(session, sent, now.plus(2 * HOUR_MS))).success(), shown);
        assert_shows(&home.text(&["status"]), shown);
    }
}

#[test]
fn the_line_for_tmux_fits_its_bar_and_keeps_what_matters_most() {
    let (home, now) = (Sandbox::new(), Timestamp::now());
    home.log([Reply { at: now, output: 60_000_000, ..reply("busy", 1) }.midway()]);
    home.run_with(&["statusline"], hook("busy", 100.0, now.plus(150 * MINUTE_MS))).success();
    let line = home.text(&["status"]);
    assert!(line.starts_with("5h 100% (2h") && line.contains("today $"), "{line}");
    let refusal = json!({"error": "rate_limit", "message": {"model": "<synthetic>"}});
    home.log([
        Reply { at: now, ..reply("refused", 2) },
        Reply { at: now.plus(1), ..reply("refused", 3) }.with(refusal),
    ]);
    let line = home.text(&["status"]);
    assert!(line.starts_with("1 limited · 5h 100% (2h") && line.trim_end().chars().count() <= 40, "{line}");
}

#[test]
fn status_lines_take_a_format_a_colour_or_json() {
    let home = Sandbox::new();
    let now = Timestamp::now();
    home.log([Reply { at: now, input: 0, output: 100_000, ..reply("a", 1) }]);
    let mut input: Value = serde_json::from_str(&hook("a", 95.0, now.plus(HOUR_MS))).unwrap();
    input["model"] = json!({"display_name": "#(reboot)\u{1b}[2J"});
    let line = |args: &[&str]| home.run_with(args, input.to_string()).success();
    assert_eq!(line(&["statusline", "--format", "{{{session}}} {five_hour}{week}"]), "{$2.00} 95%\n");
    assert_eq!(line(&["statusline", "--format", "{five_hour}", "--color"]), "\x1b[38;5;197;1m95%\x1b[0m\n");
    assert_eq!(line(&["statusline", "--format", "#[dim]{model}", "--color", "tmux"]), "#[dim]##(reboot)�[2J\n");
    assert_eq!(line(&["status", "--format", "{five_hour}", "--color"]), "#[fg=colour197,bold]95%#[default]\n");
    home.run(&["status", "--format", "{cost}"]).assert_ends(2, "the fields are today, ");

    let status: Value = serde_json::from_str(&line(&["statusline", "--json"])).unwrap();
    assert_eq!([&status["session_cost_usd"], &status["block"]["cost_usd"]], [2.0, 2.0]);
    assert_eq!(home.json(&["status"])["limits"][0]["used_percent"], 95.0);
}
