//! Where readings come from, what is kept of them, and whose they are.

use serde_json::{Value, json};
use tallytop::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS, Timestamp};
use tallytop::model::limit::{Course, Limit, WEEK, Whose};
use tallytop::model::turn::Evidence;
use tallytop::tally::now::states::Kind;
use tallytop::tally::snapshot::limits::Limits;
use tallytop::tally::snapshot::limits::forecast::Forecast;

use super::{forecast_of, hook};
use crate::journeys::{Pane, assert_shows};
use crate::support::{CONFIG, Reply, Sandbox, at, column, log_of, reply, store_says};

fn seconds(at: Timestamp) -> i64 {
    at.millis() / 1000
}

/// Each open window's scope, minutes and percentage.
fn open(home: &Sandbox) -> Value {
    let limits = home.json(&["status"])["limits"].take();
    let brief = |limit: &Value| json!([limit["scope"], limit["window_minutes"], limit["used_percent"]]);
    limits.as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn a_refusal_gives_the_reset_without_any_setup() {
    let (home, now) = (Sandbox::new(), Timestamp::now());
    let reset = now.floor(MINUTE_MS).plus(63 * MINUTE_MS);
    let refusal = json!({
        "error": "rate_limit",
        "message": {"model": "<synthetic>"},
        "quotaLimits": {"status": "rejected", "rateLimitType": "five_hour", "resetsAt": seconds(reset)},
    });
    home.log([Reply { at: now.plus(-MINUTE_MS), ..reply("a", 1) }, Reply { at: now, ..reply("a", 2) }.with(refusal)]);
    assert_eq!(open(&home), json!([[null, 300, 100.0]]));
    assert_eq!(home.json(&["status"])["block"]["resets_at"], reset.to_string());
    let report = home.json(&["limits"]);
    assert_eq!([column(&report, "cost_usd"), column(&report, "limit_percent")], [json!([0.0024]), json!([null])]);
    assert_shows(&home.text(&["limits"]), "too few readings");

    let mut pane = Pane::on(home, 80, 24);
    pane.now = now.plus(MINUTE_MS);
    pane.read();
    let evidence = pane.app.shared.snapshot.sessions[0].evidence.clone().unwrap();
    assert_eq!(evidence.limited_until.map(seconds), Some(seconds(reset)));
    let soon_over = Evidence { limited_until: Some(pane.now), ..*evidence };
    assert_eq!([now, pane.now].map(|at| soon_over.state(at).unwrap().kind), [Kind::Limited, Kind::Idle]);
}

#[test]
fn the_cached_usage_and_the_desktop_app_are_read_and_no_secret_is_kept() {
    let now = Timestamp::now();
    let (short, long) = (now.plus(HOUR_MS).to_string(), now.plus(DAY_MS).to_string());
    let by_name = json!({
        "five_hour": {"utilization": 12, "resets_at": short},
        "seven_day": {"utilization": 40, "resets_at": long},
        "seven_day_opus": {"utilization": 55, "resets_at": long},
    });
    let as_list = json!({"limits": [
        {"kind": "session", "percent": 12, "resets_at": short},
        {"kind": "weekly_all", "percent": 40, "resets_at": long},
        {"kind": "weekly_scoped", "percent": 55, "resets_at": long, "scope": {"model": {"display_name": "Opus"}}},
    ]});
    for usage in [by_name, as_list] {
        let home = Sandbox::new();
        let cached = json!({"fetchedAtMs": now.millis(), "accountUuid": "account-77", "utilization": usage});
        home.write(".claude.json", json!({"primaryApiKey": "secret-77", "cachedUsageUtilization": cached}).to_string());
        assert_eq!(open(&home), json!([[null, 300, 12.0], [null, 10_080, 40.0], ["opus", 10_080, 55.0]]));
        assert!(!store_says(&home, "-77"));
    }

    let home = Sandbox::new();
    let sample = |(minutes_ago, short, long): (i64, u8, u8)| json!({"t": now.plus(-minutes_ago * MINUTE_MS).millis(), "org": "org-77", "u": {"fh": short, "sd": long}});
    let samples = [(400, 60, 20), (380, 80, 23), (30, 5, 24), (1, 9, 25)].map(sample);
    home.write(".config/Claude/plan-usage-history.json", json!({"version": 2, "samples": samples}).to_string());
    assert_eq!(open(&home), json!([[null, 300, 9.0], [null, 10_080, 25.0]]));
    assert_eq!(column(&home.json(&["limits", "--sort", "used_percent"]), "used_percent"), json!([80.0, 25.0, 9.0]));
    assert!(!store_says(&home, "org-77"));
}

#[test]
fn only_calls_on_the_plan_open_a_block_or_count_in_one() {
    let home = Sandbox::new();
    let route = |credential| json!({"type": "api-request-route", "credential": credential, "sessionId": "a"});
    let on = |time: &str, id| Reply { at: at(&format!("2026-10-05T{time}:00Z")), ..reply("a", id) };
    home.log([Reply { model: "us.anthropic.claude-opus-5-5", ..on("08:00", 1) }]);
    home.log([on("08:30", 2).with(json!({"message": {"id": "msg_vrtx_1"}}))]);
    for (credential, call) in [("key", on("09:00", 3)), ("login", on("12:00", 4)), ("key", on("12:30", 5))] {
        home.append(log_of("a"), format!("{}\n{}", route(credential), call.line()));
    }
    let blocks = home.json(&["blocks"]);
    assert_eq!([column(&blocks, "key"), column(&blocks, "messages")], [json!(["2026-10-05T12:00:00Z"]), json!([1])]);
}

#[test]
fn what_cannot_be_a_reading_replaces_none() {
    let (home, now) = (Sandbox::new(), Timestamp::now());
    let reset = now.plus(HOUR_MS);
    for percent in [37.0, seconds(reset) as f64, -1.0] {
        home.run_with(&["statusline"], hook("a", percent, reset)).success();
        assert_eq!(open(&home), json!([[null, 300, 37.0]]));
    }
    let reading = |minutes, used_percent| Limit {
        window_minutes: 300,
        used_percent,
        resets_at: Some(now.plus(4 * HOUR_MS)),
        seen_at: now.plus(minutes * MINUTE_MS),
    };
    let used = |readings: &[Limit]| -> Vec<f64> {
        Limits::of_agent("claude", readings, &"".into(), now).windows.iter().map(|it| it.used_percent()).collect()
    };
    assert_eq!(used(&[reading(120, 99.0), reading(0, 20.0)]), [20.0], "one is from a clock that was ahead");
    assert_eq!(used(&[reading(-9, 60.0), reading(-8, 2.0), reading(-7, 57.0)]), [60.0], "two are stale");
    assert_eq!(used(&[reading(-50, 60.0), reading(-30, 2.0), reading(-7, 5.0)]), [60.0, 5.0], "it was reset early");
}

#[test]
fn a_status_line_shows_its_own_account_or_a_gateways_limit() {
    let (home, now) = (Sandbox::new(), Timestamp::now());
    let line = |input: String| home.run_with(&["statusline", "--format", "{five_hour}"], input).success();
    let mut work: Value = serde_json::from_str(&hook("work", 91.0, now.plus(HOUR_MS))).unwrap();
    work["transcript_path"] = home.arg(".claude-work/projects/p/work.jsonl").into();
    let own = hook("own", 12.0, now.plus(4 * HOUR_MS));
    assert_eq!([line(work.to_string()), line(own), line(work.to_string())], ["91%\n", "12%\n", "91%\n"]);
    assert_eq!(open(&home), json!([[null, 300, 91.0], [null, 300, 12.0]]));

    let spent = json!({"used_percentage": 93, "resets_at": seconds(now) + 7200, "period": "daily"});
    let input = json!({"rate_limits": {"spend_limit": spent}}).to_string();
    assert_shows(&home.run_with(&["statusline"], input).success(), "spend 1d 93%");
}

#[test]
fn a_window_that_codex_no_longer_names_is_gone() {
    let (home, now) = (Sandbox::new(), Timestamp::now());
    let window = |percent: f64, minutes: i64, hours: i64| json!({"used_percent": percent, "window_minutes": minutes, "resets_at": seconds(now) + hours * 3600});
    let say = |minutes_ago: i64, id: &str, primary: Value, secondary: Value| {
        let limits = json!({"limit_id": id, "primary": primary, "secondary": secondary});
        let time = now.plus(-minutes_ago * MINUTE_MS).to_string();
        let line =
            json!({"timestamp": time, "type": "event_msg", "payload": {"type": "token_count", "rate_limits": limits}});
        home.append(".codex/sessions/rollout-a.jsonl", format!("{line}\n"));
    };
    say(60, "codex", window(96.0, 300, 2), window(60.0, 10_080, 50));
    say(50, "codex", Value::Null, Value::Null);
    say(40, "codex_spark", window(0.0, 10_080, 160), Value::Null);
    assert_eq!(open(&home), json!([[null, 300, 96.0], [null, 10_080, 60.0]]));
    say(1, "codex", window(1.0, 10_080, 167), Value::Null);
    assert_eq!(open(&home), json!([[null, 10_080, 1.0]]));
}

#[test]
fn machines_that_share_an_account_complete_each_other_and_a_colleague_does_not() {
    let now = Timestamp::now().floor(MINUTE_MS);
    let machine = |name: &str, id: u64, percent: f64, days_left: i64| {
        let home = Sandbox::new();
        home.write(CONFIG, format!("machine = '{name}'"));
        home.log([Reply { at: now.plus((id as i64 - 9) * MINUTE_MS), ..reply(name, id) }]);
        let week = json!({"used_percentage": percent, "resets_at": seconds(now.plus(days_left * DAY_MS))});
        home.run_with(&["statusline"], json!({"session_id": name, "rate_limits": {"seven_day": week}}).to_string())
            .success();
        home
    };
    let (laptop, server, colleague) =
        (machine("laptop", 1, 40.0, 2), machine("box", 2, 44.0, 2), machine("other", 3, 90.0, 3));
    for export in [&server, &colleague, &server].map(|home| home.text(&["export"])) {
        laptop.run_with(&["import", "-"], export).success();
    }
    assert_eq!(open(&laptop), json!([[null, 10_080, 44.0]]));
    let weeks = laptop.json(&["limits", "--sort", "window_minutes"]);
    assert_eq!([&weeks["rows"][0]["messages"], &weeks["rows"][1]["messages"]], [2, 1]);
    assert!(!server.text(&["export", "--session", "box"]).contains("readings"));
}

#[test]
fn readings_come_to_the_same_in_any_order_and_repeats_take_no_room() {
    let start = at("2026-10-20T12:00:00Z");
    let mut rng = fastrand::Rng::with_seed(1);
    let reading = |minute: i64| Limit {
        window_minutes: 300,
        used_percent: (minute / 5 - rng.i64(0..3)).max(0) as f64,
        resets_at: Some(start.plus(5 * HOUR_MS + rng.i64(0..9000))),
        seen_at: start.plus(minute * MINUTE_MS),
    };
    let mut readings: Vec<Limit> = (0..250).map(reading).collect();
    let kept = |readings: &[Limit]| {
        let mut courses = Vec::new();
        readings.iter().for_each(|&reading| Course::add(&mut courses, Whose::default(), reading));
        courses
    };
    let in_order = kept(&readings);
    assert!(in_order.len() == 1 && (40..=51).contains(&in_order[0].readings.len()), "{in_order:?}");
    for _ in 0..20 {
        rng.shuffle(&mut readings);
        assert_eq!(kept(&readings), in_order);
    }
}

#[test]
fn a_week_fills_in_the_hours_that_the_user_works() {
    // Three points in each working hour from Wednesday 14 October: 24 a day, and none in the weekend.
    let opened = at("2026-10-14T00:00:00Z");
    let hours = [0, 1, 2, 5].into_iter().flat_map(|day| (9..17).map(move |hour| day * 24 + hour));
    let reading = |(hour, count): (i64, u8)| Limit {
        window_minutes: WEEK,
        used_percent: f64::from(count) * 3.0,
        resets_at: Some(opened.plus(7 * DAY_MS)),
        seen_at: opened.plus(hour * HOUR_MS + 59 * MINUTE_MS),
    };
    let readings: Vec<Limit> = hours.zip(1..).map(reading).collect();
    let Some(Forecast::FullAt(full_at)) = forecast_of(&readings, at("2026-10-19T22:00:00Z")) else { panic!() };
    assert!((at("2026-10-20T09:00:00Z")..at("2026-10-20T12:00:00Z")).contains(&full_at), "{full_at}");
}
