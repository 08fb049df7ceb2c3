//! What used a window, against a simulated provider that charges by weights of its own.

use std::collections::BTreeMap;

use fastrand::Rng;
use insta::assert_snapshot;
use serde_json::{Value, json};
use tallytop::demo::Demo;
use tallytop::model::calendar::{HOUR_MS, MINUTE_MS, SECOND_MS, Timestamp};

use crate::journeys::{NOW, Pane, assert_shows};
use crate::support::{Sandbox, at, rows};

/// Each with its points for a thousand tokens of output.
const MODELS: [(&str, f64); 2] = [("gpt-5.5", 0.1), ("gpt-5.4", 0.03)];

/// Writes two days of Codex sessions, and returns the points that each truly took of the 5-hour windows. Every fourth
/// is on another machine, if there is one. With `lags`, readings stand still for ten calls.
fn simulate(home: &Sandbox, seed: u64, has_other_machine: bool, lags: bool) -> BTreeMap<String, f64> {
    let mut rng = Rng::with_seed(seed);
    let mut clock = at("2026-10-18T08:00:00Z");
    let week_reset = clock.plus(168 * HOUR_MS);
    let (mut truth, mut reset, mut short, mut long) = (BTreeMap::new(), clock, 0.0, 0.0);
    for number in 0..16 {
        clock = clock.plus(rng.i64(30..200) * MINUTE_MS);
        let is_away = has_other_machine && number % 4 == 2;
        let session = if is_away { "elsewhere".into() } else { format!("s{number}") };
        let (model, rate) = MODELS[rng.usize(..2)];
        let line = |time, kind, payload| {
            format!("{}\n", json!({"timestamp": format!("{time}"), "type": kind, "payload": payload}))
        };
        let mut log = line(clock, "session_meta", json!({"id": session, "cwd": format!("/p{}", number % 3)}));
        log += &line(clock, "turn_context", json!({"model": model}));
        let mut limits = Value::Null;
        for call in 0..rng.u64(3..6) * 10 + 1 {
            clock = clock.plus(20 * SECOND_MS);
            let is_new_window = clock >= reset;
            if is_new_window {
                (reset, short) = (clock.plus(5 * HOUR_MS), 0.0);
            }
            let output = rng.u64(2000..9000);
            let points = rate * output as f64 / 1000.0;
            (short, long) = (short + points, long + points / 5.0);
            *truth.entry(session.clone()).or_default() += points;
            if !lags || call % 10 == 0 || is_new_window {
                let window = |used: f64, minutes, reset: Timestamp| json!({"used_percent": used.floor(), "window_minutes": minutes, "resets_at": reset.millis() / 1000});
                limits = json!({"primary": window(short, 300, reset), "secondary": window(long, 10_080, week_reset)});
            }
            let usage = |input| json!({"input_tokens": input, "output_tokens": output});
            let info = json!({"last_token_usage": usage(1), "total_token_usage": usage(call + 1)});
            log += &line(clock, "event_msg", json!({"type": "token_count", "info": info, "rate_limits": limits}));
        }
        if !is_away {
            home.write(format!(".codex/sessions/rollout-{session}.jsonl"), log);
        }
    }
    truth
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn shares_are_near_the_truth_and_lag_is_not_taken_for_use_elsewhere() {
    for (seed, has_other_machine, lags) in [(1, false, false), (2, false, true), (3, true, false)] {
        let home = Sandbox::new();
        let mut truth = simulate(&home, seed, has_other_machine, lags);
        let all: f64 = truth.values().sum();
        let report = home.json(&["limits", "--by", "session"]);
        for window in rows(&report).iter().filter(|row| row["window_minutes"] == 300) {
            *truth.entry("elsewhere".into()).or_default() -= number(&window["elsewhere_percent"]);
            for part in window["by_session"].as_array().unwrap() {
                *truth.get_mut(part["key"].as_str().unwrap()).unwrap() -= number(&part["limit_percent"]);
            }
        }
        // Use elsewhere after a window's last reading is in no report.
        let missed = truth.remove("elsewhere").unwrap();
        assert!(if has_other_machine { missed > -2.0 } else { missed == 0.0 }, "seed {seed}: {missed}");
        assert!(truth.values().map(|error| error.abs()).sum::<f64>() < all * 0.1, "seed {seed}: {truth:?}");
    }
}

#[test]
fn shares_add_up_under_any_filter_and_outlive_the_logs() {
    for seed in 4..6 {
        let home = Sandbox::new();
        simulate(&home, seed, true, seed % 2 == 0);
        let windows = |flags: &[&str]| home.json(&[&["limits"], flags].concat())["rows"].take();
        let add_up = |shares: &mut BTreeMap<String, f64>, rows: &Value| {
            for row in rows.as_array().unwrap() {
                let name = format!("{} {}", row["key"], row["window_minutes"]);
                *shares.entry(name).or_default() += number(&row["limit_percent"]);
            }
        };
        let (whole, mut expected) = (windows(&["--by", "session"]), BTreeMap::new());
        add_up(&mut expected, &whole);
        for row in whole.as_array().unwrap() {
            let parts: f64 =
                row["by_session"].as_array().unwrap().iter().map(|part| number(&part["limit_percent"])).sum();
            assert!((parts + number(&row["elsewhere_percent"]) - number(&row["used_percent"])).abs() < 1e-4, "{row}");
        }
        for (flag, values) in [("--project", &["p0", "p1", "p2"][..]), ("--model", &["gpt-5.5", "gpt-5.4"])] {
            let mut shares = BTreeMap::new();
            values.iter().for_each(|value| add_up(&mut shares, &windows(&[flag, value])));
            for (name, points) in &expected {
                assert!((shares.get(name).unwrap_or(&0.0) - points).abs() < 1e-4, "{flag}: {name}");
            }
        }
        let later = windows(&["--by", "session", "--since", "2026-10-19"]);
        assert!(later.as_array().unwrap().iter().all(|row| whole.as_array().unwrap().contains(row)) && later != whole);
        std::fs::remove_dir_all(home.path(".codex")).unwrap();
        assert_eq!(windows(&["--by", "session"]), whole);
    }
}

fn demo(width: u16, height: u16) -> Pane {
    let mut pane = Pane::demo(width, height);
    let allowances = Demo::create(at(NOW)).unwrap().allowances();
    pane.read_and(|snapshot| {
        snapshot.taken_at = at(NOW);
        allowances.add_to(snapshot, at(NOW));
    });
    pane
}

#[test]
fn the_view_fits_every_size() {
    for (width, height) in [(60, 12), (80, 24), (120, 35), (200, 50)] {
        assert_snapshot!(format!("view_{width}x{height}"), demo(width, height).keys("7p").screen());
    }
}

#[test]
fn the_view_opens_on_a_nearly_full_limit_and_leads_to_the_session_that_used_most_of_the_week() {
    let mut pane = demo(120, 35);
    assert_shows(&pane.screen(), "%/h");
    assert_shows(&pane.keys("7").screen(), "claude 5h · resets");
    let row = pane.keys("p").selected();
    assert_shows(&row, "Fix invoice rounding");
    let share = row.split_whitespace().find(|word| word.ends_with('%')).unwrap().to_owned();
    assert_shows(&pane.keys("\n").screen(), &format!("about {share} of this week's limit"));
    assert_shows(&pane.keys("t").screen(), "OF LIMIT");
}

#[test]
fn the_view_turns_to_other_limits_windows_and_groupings() {
    let mut pane = demo(120, 35);
    assert_shows(&pane.keys("7p[").screen(), "out for 5h");
    assert_shows(&pane.keys("[").screen(), "No earlier window");
    assert_shows(&pane.keys("p").screen(), "claude 5h · resets 16:22");
    assert_shows(&pane.keys("v\n").screen(), "of this week's limit");
    assert_shows(&pane.keys("hv").selected(), "billing-api");
    assert_shows(&pane.keys("w").screen(), "billing-api › Why");

    let mut pane = Pane::demo(80, 24);
    pane.read_and(|snapshot| snapshot.taken_at = at(NOW));
    assert_shows(&pane.keys("7").screen(), "No reading yet");
    assert_shows(&Pane::on(Sandbox::new(), 80, 24).keys("7").screen(), "No limit is known");
}
