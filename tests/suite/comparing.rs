//! What the live view sets beside a cost: the period before, a paid price, a machine and a subscription.

use serde_json::json;
use tallytop::model::calendar::HOUR_MS;

use crate::journeys::{Pane, assert_shows};
use crate::support::{CONFIG, Reply, Sandbox, at, column, reply};

/// A session in a project of the same name.
fn spent(project: &str, dollars: u64, time: &str) -> Reply {
    let reply = Reply { at: at(time), input: 0, output: dollars * 50_000, ..reply(project, dollars) };
    reply.with(json!({"cwd": format!("/home/dev/{project}")}))
}

fn two_days() -> Sandbox {
    let home = Sandbox::new();
    home.log([
        spent("shop", 4, "2026-10-19T09:00:00Z"),
        spent("blog", 2, "2026-10-19T10:00:00Z"),
        spent("shop", 8, "2026-10-19T15:00:00Z"),
        spent("shop", 5, "2026-10-20T09:00:00Z"),
    ]);
    home
}

#[test]
fn today_is_set_against_the_same_part_of_yesterday() {
    let mut pane = Pane::on(two_days(), 120, 24);
    assert!(!pane.keys("3").screen().contains("CHANGE"));
    assert_shows(&pane.keys("p").screen(), "$5.00  -$1.00 -17% vs this time yesterday");
    assert_shows(&pane.selected(), "+$1.00  +25%");
    assert_shows(&pane.keys("j").selected(), "-$2.00 -100%");
    pane.pass(HOUR_MS);
    assert_shows(&pane.screen(), "-$9.00 -64% vs this time yesterday");
    assert_shows(&pane.keys("sg").selected(), "blog");
    assert_shows(&pane.keys("1").screen(), "-$9.00 -64% vs this time yesterday");
}

#[test]
fn the_comparison_stays_in_a_small_pane() {
    assert_shows(&Pane::on(two_days(), 60, 12).keys("p").screen(), "-17% vs yesterday");
}

#[test]
fn the_last_rows_are_the_same_with_and_without_a_comparison() {
    let home = two_days();
    for report in ["daily", "monthly"] {
        let keys = |flags: &[&str]| column(&home.json(&[&[report, "--last", "1"], flags].concat()), "key");
        assert_eq!(keys(&["--compare"]), keys(&[]));
    }
    assert_shows(&home.text(&["daily", "--compare", "--last", "1"]), "BEFORE is the period before each row.");
}

#[test]
fn a_row_that_only_the_period_before_has_opens_on_that_period() {
    let mut pane = Pane::on(two_days(), 120, 20);
    assert_shows(&pane.keys("3pG").selected(), "blog");
    assert_shows(&pane.keys("\n").screen(), "Projects › blog, ");
    assert_shows(&pane.selected(), "$2.00");
}

#[test]
fn the_sessions_of_an_opened_day_are_not_compared() {
    let mut pane = Pane::on(two_days(), 120, 20);
    assert_shows(&pane.keys("4p").screen(), "CHANGE");
    assert!(!pane.keys("\n").screen().contains("CHANGE"));
}

#[test]
fn z_shows_what_a_free_route_would_have_cost() {
    let home = Sandbox::new();
    home.log([Reply { model: "anthropic/claude-opus-5-5:free", ..spent("shop", 3, "2026-10-20T09:00:00Z") }]);
    let mut pane = Pane::on(home, 120, 20);
    assert!(!pane.screen().contains("$3.00"));
    assert_shows(&pane.keys("z").screen(), "FREE in all, $3.00 if paid");
    assert_shows(&pane.selected(), "$3.00");
}

#[test]
fn a_subscription_counts_from_its_renewal_and_names_come_from_the_config() {
    let home = two_days();
    home.log([Reply { model: "gateway-x1", ..spent("shop", 7, "2026-10-02T09:00:00Z") }]);
    let config = "[subscriptions]\nclaude = { usd = 20, renews = 17 }\n\
        [projects]\n'Client A' = ['/home/dev/shop']\n[models]\ngateway-x1 = 'claude-opus-5-5'";
    home.write(CONFIG, config);
    let mut pane = Pane::on(home, 120, 20);
    assert_shows(&pane.screen(), "since Oct 17 $19.00  for a $20 plan");
    assert_shows(&pane.selected(), "shop (Client A)");
    assert_shows(&pane.keys("2").selected(), "$26.00");
    assert_shows(&pane.keys("1ppp[").screen(), "$7.00  for a $20 plan");
}

#[test]
fn several_machines_get_a_column_and_the_filter_finds_them() {
    let [laptop, other] = [("laptop", "shop", 1), ("box", "blog", 2)].map(|(machine, project, dollars)| {
        let home = Sandbox::new();
        home.write(CONFIG, format!("machine = '{machine}'"));
        home.log([spent(project, dollars, "2026-10-20T09:00:00Z")]);
        home
    });
    laptop.run_with(&["import", "-"], other.text(&["export"])).success();
    let mut pane = Pane::on(laptop, 120, 20);
    assert_shows(&pane.screen(), "MACHINE");
    assert_shows(&pane.keys("/box").screen(), "$2.00 in all");
    assert!(!Pane::on(other, 120, 20).screen().contains("MACHINE"));
}
