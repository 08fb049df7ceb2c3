//! Each alert fires once, on a clock that the test moves.

use serde_json::json;
use tallytop::cli::commands::live;
use tallytop::cli::flags::Flags;
use tallytop::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS};
use tallytop::model::limit::Limit;
use tallytop::tui::alarm::Alarm;

use crate::journeys::{Pane, assert_shows};
use crate::states::{Script, ago};
use crate::support::{CONFIG, Reply, Sandbox, files, log_of, reply, title};

const NOTHING: [&str; 0] = [];

/// Two panes' alarms on one home.
struct Desk {
    pane: Pane,
    alarms: [Alarm; 2],
    next_id: u64,
}

fn alarm(pane: &Pane) -> Alarm {
    Alarm::new(
        pane.app.shared.setup.alerts.clone(),
        pane.app.shared.setup.currency,
        pane.app.shared.setup.alerts_folder.clone(),
    )
}

impl Desk {
    fn with(config: &str) -> Self {
        let home = Sandbox::new();
        home.write(CONFIG, format!("[alerts]\n{config}"));
        let pane = Pane::on(home, 120, 24);
        Self { alarms: [alarm(&pane), alarm(&pane)], pane, next_id: 0 }
    }

    /// What the first pane fires. Neither the second nor one that starts now may repeat it.
    #[track_caller]
    fn check(&mut self) -> Vec<String> {
        let (snapshot, now) = (&self.pane.app.shared.snapshot, self.pane.now);
        let fired = self.alarms[0].check(snapshot, now);
        for other in [&mut self.alarms[1], &mut alarm(&self.pane)] {
            assert_eq!(other.check(snapshot, now), NOTHING);
        }
        fired
    }

    #[track_caller]
    fn spend(&mut self, session: &str, dollars: u64) -> Vec<String> {
        self.next_id += 1;
        self.pane.home.log([Reply {
            at: self.pane.now,
            input: 0,
            output: dollars * 50_000,
            ..reply(session, self.next_id)
        }]);
        self.read()
    }

    #[track_caller]
    fn read(&mut self) -> Vec<String> {
        self.pane.read();
        self.check()
    }

    #[track_caller]
    fn wait(&mut self, millis: i64) {
        self.pane.pass(millis);
        assert_eq!(self.check(), NOTHING);
    }
}

#[test]
fn a_days_and_a_months_budget_fire_once_in_each_and_show_as_gauges() {
    let mut desk = Desk::with("day_usd = 10\nmonth_usd = 25");
    assert_eq!(desk.spend("a", 8), NOTHING);
    for words in ["day budget", "$8.00 of $10", "month budget", "$8.00 of $25"] {
        assert_shows(&desk.pane.screen(), words);
    }
    assert_eq!(desk.spend("a", 3), ["The day's budget is spent: $11.00 of $10"]);
    assert_eq!(desk.spend("a", 3), NOTHING);
    desk.wait(DAY_MS);
    assert_eq!(
        desk.spend("a", 12),
        ["The day's budget is spent: $12.00 of $10", "The month's budget is spent: $26.00 of $25"]
    );
    desk.wait(20 * DAY_MS);
    assert_eq!(desk.spend("a", 30).len(), 2);
}

#[test]
fn the_hours_budget_fires_again_only_after_spending_has_fallen_off() {
    let mut desk = Desk::with("hour_usd = 10");
    assert_eq!(desk.spend("a", 1), NOTHING);
    desk.wait(30 * MINUTE_MS);
    assert_eq!(desk.spend("a", 9), ["The hour's budget is spent: $10.00 of $10"]);
    desk.wait(31 * MINUTE_MS);
    assert_eq!(desk.spend("a", 2), NOTHING);
    desk.wait(2 * HOUR_MS);
    assert_eq!(desk.spend("a", 10).len(), 1);
}

#[test]
fn a_sessions_budget_fires_while_it_spends_and_its_marker_holds_no_title() {
    let mut desk = Desk::with("session_usd = 5");
    desk.pane.home.log([Reply { output: 9_000_000, ..reply("long-over", 99) }]);
    desk.pane.home.append(log_of("a"), title("a", "Secret plan"));
    assert_eq!(desk.spend("a", 4), NOTHING);
    assert_eq!(desk.spend("b", 4), NOTHING);
    assert_eq!(desk.spend("a", 2), ["A session's budget is spent, $6.00 of $5: Secret plan (shop)"]);
    desk.wait(DAY_MS);
    assert_eq!(desk.spend("a", 2), NOTHING);
    let folder = desk.pane.app.shared.setup.alerts_folder.as_ref().unwrap();
    let [marker] = &files(folder)[..] else { panic!("one alert leaves one marker") };
    assert!(!marker.to_string_lossy().contains("Secret") && std::fs::read(folder.join(marker)).unwrap().is_empty());
}

#[test]
fn a_limit_fires_once_in_each_window() {
    let mut desk = Desk::with("limit_percent = 90");
    let mut read = |minutes: i64, used_percent: f64, resets_in_minutes: i64| {
        desk.pane.now = ago(-minutes);
        let limit = Limit {
            window_minutes: 300,
            used_percent,
            resets_at: Some(ago(-resets_in_minutes)),
            seen_at: desk.pane.now,
        };
        desk.pane.set_limits(vec![limit]);
        desk.check()
    };
    assert_eq!(read(0, 89.0, 60), NOTHING);
    assert_eq!(read(1, 91.0, 60), ["The claude 5h limit is at 91%, and resets 15:32"]);
    assert_eq!([read(2, 85.0, 60), read(3, 95.0, 60), read(61, 95.0, 60)].concat(), NOTHING);
    assert_eq!(read(200, 92.0, 400).len(), 1);
}

#[test]
fn by_default_a_state_that_needs_the_user_fires_each_time_that_it_is_entered() {
    let mut desk = Desk::with("");
    let home = desk.pane.home.clone();
    let mut script = Script::begin(&home, "a", ago(5));
    assert_eq!(desk.read(), NOTHING);
    for _ in 0..2 {
        script.call("AskUserQuestion", "");
        assert_eq!(desk.read(), ["A session is waiting (question): shop"]);
        script.result().repeat(5);
        assert_eq!(desk.read(), ["A session is repeating (Bash ×5): shop"]);
        script.repeat(1);
        assert_eq!(desk.read(), NOTHING);
    }
    script.hit_limit();
    assert_eq!(desk.read(), ["A session is limited: shop"]);
    desk.wait(HOUR_MS);
    assert!(files(desk.pane.app.shared.setup.alerts_folder.as_ref().unwrap()).is_empty());
}

#[test]
fn a_look_at_another_home_uses_up_no_alert() {
    let mut desk = Desk::with("day_usd = 1");
    let other = Sandbox::new();
    other.log([Reply { at: desk.pane.now, output: 900_000, ..reply("theirs", 1) }]);
    let setup = live::setup(&desk.pane.home.settings(Flags { home: vec![other.home.clone()], ..Flags::default() }));
    let mut visitor = Alarm::new(setup.alerts, setup.currency, setup.alerts_folder);
    assert_eq!([1, 2].map(|_| visitor.check(&other.fresh(), desk.pane.now).len()), [1, 0]);
    assert_eq!(desk.spend("a", 2).len(), 1);
}

#[test]
fn a_mistake_in_the_alerts_is_named() {
    let home = Sandbox::new();
    for (mistake, saying) in
        [("states = [\"asleep\"]", "waiting"), ("limit_percent = 0", "percent"), ("day_usd = 0", "dollars")]
    {
        home.write(CONFIG, format!("[alerts]\n{mistake}"));
        home.run(&["status"]).assert_ends(1, saying);
    }
    home.write(CONFIG, "[alerts]\nday_usd = 5");
    assert_eq!(home.json(&["status"])["budgets"], json!([{"period": "day", "cost_usd": 0.0, "budget_usd": 5.0}]));
}
