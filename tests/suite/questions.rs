//! The questions in the manual, each answered by the manual's own command and config.

use serde_json::{Value, json};
use tallytop::model::calendar::{DAY_MS, HOUR_MS, Period, SECOND_MS, Timestamp};
use tallytop::tally::query;
use tallytop::tally::query::filter::Filter;
use tallytop::tally::query::reprice;
use tallytop::tally::query::subscriptions::{self, Plan};

use crate::support::{CONFIG, Reply, Sandbox, assert_has, at, column, reply, rows};

const COMMANDS: &str = include_str!("../../docs/commands.md");
const CONFIG_PAGE: &str = include_str!("../../docs/config.md");

/// The first block of code after some words.
fn block_after<'a>(page: &'a str, words: &str) -> &'a str {
    let block = page.split_once(words).unwrap().1.split("```").nth(1).unwrap();
    block.split_once('\n').unwrap().1
}

fn ask(home: &Sandbox, question: &str, more: &[&str]) -> String {
    let words = shlex::split(block_after(COMMANDS, question)).unwrap();
    home.text(&words[1..].iter().map(String::as_str).chain(more.iter().copied()).collect::<Vec<_>>())
}

fn ask_json(home: &Sandbox, question: &str) -> Value {
    serde_json::from_str(&ask(home, question, &["--json"])).unwrap()
}

/// A reply worth so many dollars, in a session of its own.
fn spent(dollars: u64, id: u64, at: Timestamp, folder: &str) -> Reply {
    Reply { at, input: 0, output: dollars * 50_000, ..reply(&format!("s{id}"), id) }.with(json!({"cwd": folder}))
}

#[test]
fn this_week_meets_the_same_part_of_the_last() {
    let home = Sandbox::new();
    let now = Timestamp::now();
    let week_ago = now.plus(-7 * DAY_MS);
    home.log([spent(6, 1, now, "/shop"), spent(1, 2, now, "/blog")]);
    home.log([spent(2, 3, week_ago, "/shop"), spent(3, 4, week_ago, "/gone")]);
    home.log([Reply { session: "s3".into(), ..spent(50, 5, week_ago.plus(HOUR_MS), "/shop") }]);
    let report = ask_json(&home, "Is this week more expensive");
    assert_eq!(column(&report, "key"), json!(["shop", "blog", "gone"]));
    assert_eq!(column(&report, "previous_cost_usd"), json!([2.0, 0.0, 3.0]));
    assert_has(
        &rows(&report)[2],
        &json!({"cost_usd": 0.0, "sessions": 0, "last_at": null, "change_usd": -3.0}),
        "gone",
    );
    assert_has(
        &report["totals"],
        &json!({"cost_usd": 7.0, "previous_cost_usd": 5.0, "previous_tokens": 250_000}),
        "all",
    );
    let table = ask(&home, "Is this week more expensive", &[]);
    assert!(["+$4.00 +200%", "+$1.00   new", "-$3.00 -100%"].iter().all(|change| table.contains(change)), "{table}");
}

#[test]
fn another_model_prices_free_and_unpriced_usage_too() {
    let home = Sandbox::new();
    let models = ["claude-opus-5-5", "big-pickle", "nova-9"].into_iter().zip(1..);
    home.log(models.map(|(model, id)| Reply { model, ..spent(4, id, Timestamp::now(), "/shop") }));
    assert_eq!(column(&ask_json(&home, "What would it have cost"), "cost_as_usd"), json!([1.0, 1.0, 1.0]));
    assert!(ask(&home, "What would it have cost", &[]).contains("keeps the token counts"));
}

#[test]
fn another_models_tiers_apply_message_by_message() {
    let logged_as = |model| {
        let home = Sandbox::new();
        let hourly = json!({"message": {"usage": {"cache_creation": {"ephemeral_1h_input_tokens": 700}}}});
        let one = |id| Reply { model, read: id * 90_000, write: 1000, ..reply("a", id) }.with(hourly.clone());
        home.log((1..=4).map(one));
        home
    };
    let home = logged_as("claude-opus-5-5");
    for model in ["claude-sonnet-4-5", "claude-haiku-4-5", "gemini-2.5-pro", "claude-opus-5-5"] {
        let expected = logged_as(model).totals()["cost_usd"].take();
        for command in ["models", "messages", "blocks"] {
            assert_eq!(
                home.json(&[command, "--price-as", model])["totals"]["cost_as_usd"],
                expected,
                "{command} {model}"
            );
        }
    }
}

#[test]
fn free_usage_has_a_price_where_its_model_is_also_sold() {
    let home = Sandbox::new();
    let one = |model, id| Reply { model, ..spent(2, id, at("2026-10-20T12:00:00Z"), "/shop") };
    home.log([one("claude-opus-5-5:free", 1), one("claude-opus-5-5", 2), one("nova-9:free", 3)]);
    let snapshot = home.fresh();
    let if_paid = |session: &str| {
        let bundles = Filter { session: Some(session.into()), ..Filter::default() }.select(&snapshot);
        reprice::if_paid(&snapshot, &bundles).map(|usd| usd.dollars())
    };
    assert_eq!(["s1", "s2", "s3", "s"].map(if_paid), [Some(2.0), None, None, Some(2.0)]);
}

#[test]
fn a_clients_bill_covers_their_folders_in_their_currency() {
    let home = Sandbox::new();
    home.write(CONFIG, [block_after(CONFIG_PAGE, "## Projects"), block_after(CONFIG_PAGE, "## Currency")].concat());
    let last_month = Period::Month.window(Timestamp::now().utc_day(), -1).since.unwrap().utc_start();
    let folders = ["acme/api", "acme/tools/cli", "src/acme-app", "acme/website", "acme-not/api"].map(|it| home.arg(it));
    home.log(folders.iter().zip(1..).map(|(folder, id)| spent(10, id, last_month, folder)));
    home.log([spent(10, 9, last_month.plus(-SECOND_MS), &folders[0])]);

    let bill = ask(&home, "What do I bill", &[]);
    assert!(bill.lines().any(|line| line.starts_with("| Total") && line.ends_with(" €27.60 |")), "{bill}");
    let report = home.json(&["projects", "--since", "last-month"]);
    assert_eq!(column(&report, "key"), json!(["Client A", "Internal", "acme-not/api"]));
    assert_has(&rows(&report)[0], &json!({"cost_usd": 30.0, "cost": 27.6, "currency": "EUR"}), "Client A");
    let messages = |projects: &[&str]| home.json(&[&["models"], projects].concat())["totals"]["messages"].take();
    assert_eq!(messages(&["--project", "acme-app"]), 1, "a repository is still itself");
    assert_eq!(messages(&["--project", "client a", "--project", "website"]), 5);
    assert_eq!(messages(&["--project", "Internal,cli"]), 2);

    home.write(CONFIG, "projects = { 'Acme, Inc.' = 'acme-app', typo = '~/amce/*' }");
    assert_eq!(messages(&["--project", "Acme, Inc."]), 1);
    assert!(home.text(&["doctor"]).contains("* fits no repository"));
}

fn assert_shows_fee(report: &serde_json::Value, cents: [&str; 2]) {
    assert_eq!([0, 1].map(|row| format!("{:.2}", report["rows"][row]["subscription_usd"].as_f64().unwrap())), cents);
}

#[test]
fn a_fee_is_split_among_the_projects_that_the_plan_covered() {
    let home = Sandbox::new();
    home.write(CONFIG, "subscriptions = { claude = 200, codex = 20 }");
    let on_bedrock =
        Reply { model: "us.anthropic.claude-opus-5-5", ..spent(90, 4, at("2026-02-10T12:00:00Z"), "/work") };
    let own = [(1, 900, "01", "/shop"), (2, 100, "01", "/blog"), (3, 50, "03", "/blog")];
    home.log(
        own.map(|(id, dollars, month, folder)| spent(dollars, id, at(&format!("2026-{month}-10T12:00:00Z")), folder)),
    );
    home.log([on_bedrock]);
    assert_eq!(column(&home.json(&["projects", "--sort", "key"]), "fee_share_usd"), json!([220.0, 180.0, null]));
    assert_eq!(home.json(&["monthly"])["totals"]["subscription_usd"], 400.0, "February used no plan");
    let one = home.text(&["monthly", "--project", "blog", "-u", "2026-01"]);
    assert!(one.contains("$100.00 for $20.00 (5.0×)"), "{one}");
}

#[test]
fn a_billing_period_meets_its_fee_once() {
    let home = Sandbox::new();
    home.write(CONFIG, block_after(CONFIG_PAGE, "## Subscriptions"));
    let days = [(1, "04-16"), (2, "04-17"), (4, "05-16"), (8, "05-17")];
    home.log(days.map(|(dollars, day)| spent(dollars, dollars, at(&format!("2026-{day}T12:00:00Z")), "/shop")));

    let report = ask_json(&home, "Is my plan worth it");
    // The periods from 17 March, 17 April and 17 May have $1, $6 and $8. April has the first, and a third of the second.
    assert_eq!(column(&report, "key"), json!(["2026-04", "2026-05"]));
    assert_eq!(column(&report, "subscription_value_usd"), column(&report, "cost_usd"));
    assert_shows_fee(&report, ["266.67", "333.33"]);
    assert_eq!(report["totals"]["subscription_usd"].as_f64().unwrap().round(), 600.0);
    let period = home.json(&["monthly", "-s", "2026-04-17", "-u", "2026-05-16", "--agent", "claude"]);
    assert_shows_fee(&period, ["66.67", "133.33"]);
    assert_eq!(column(&period, "fee_share_usd"), column(&period, "subscription_usd"));
    assert_eq!(
        home.json(&["monthly", "--compare"])["totals"]["subscription_usd"],
        report["totals"]["subscription_usd"]
    );
    let april = ["monthly", "-s", "2026-04", "-u", "2026-04"];
    assert!(home.text(&april).contains("$3.00 for $266.67"));
    assert_eq!(column(&home.json(&april), "fee_share_usd"), json!([null]));

    let plans = [("claude".into(), Plan { fee: Default::default(), renews: 17 })].into();
    let today = at("2026-05-16T23:00:00Z").utc_day();
    let worth = subscriptions::current(&home.fresh(), &Filter::default(), &plans, today).unwrap();
    assert_eq!(worth.usage.usd().dollars(), 6.0);
}

#[test]
fn machines_get_a_report_a_column_and_a_search() {
    let [laptop, other] = [("laptop", 1, "/shop"), ("box", 2, "/blog")].map(|(name, id, folder)| {
        let home = Sandbox::new();
        home.write(CONFIG, format!("machine = '{name}'"));
        home.log([spent(id, id, Timestamp::now(), folder)]);
        home
    });
    assert!(!laptop.text(&["sessions"]).contains("MACHINE"));
    laptop.run_with(&["import", "-"], other.text(&["export"])).success();
    let report = ask_json(&laptop, "Which machine was it");
    assert_eq!(column(&report, "key"), json!(["box", "laptop"]));
    assert_has(&rows(&report)[0]["projects"][0], &json!({"key": "blog", "cost_usd": 2.0}), "on the box");
    assert!(laptop.text(&["sessions"]).contains("MACHINE"));

    let snapshot = laptop.start().look();
    let found = Filter { words: vec!["box".into()], ..Filter::default() }.select(&snapshot);
    assert_eq!(query::sum(&snapshot, &found).usd().dollars(), 2.0);
}

#[test]
fn doctor_names_settings_that_do_nothing_or_cost_a_model_its_price() {
    let home = Sandbox::new();
    home.log([reply("a", 1), Reply { model: "claude-haiku-4-5-20251001", ..reply("a", 2) }]);
    let models = "[models]\nclaude-opus-5-5 = 'typo'\ntimezone = 'Asia/Tokyo'\n[routes]\n'ofice/*' = 'local'\n";
    home.write(CONFIG, format!("{models}[prices.claude-haiku-4-5]\ninput = 1000\noutput = 0"));
    let doctor = home.text(&["doctor"]);
    for words in ["[models] timezone fits no model", "[routes] ofice/* fits no model", "[models] makes it typo"] {
        assert!(doctor.contains(words), "{doctor}");
    }
    assert!(!doctor.contains("[prices] claude"), "{doctor}");
    assert_eq!(home.totals()["cost_usd"], 0.1, "the price applies to the dated id");

    home.write(CONFIG, "[models]\ngpt-5.3-spark = 'gpt-5.4'");
    home.run(&["models"]).assert_ends(1, "needs quotes");
}

#[test]
fn doctor_offers_lines_that_change_nothing_until_they_are_filled_in() {
    let home = Sandbox::new();
    home.log([Reply { model: "gateway-x1", ..reply("a", 1) }]);
    let doctor = home.text(&["doctor"]);
    assert!(doctor.contains("keeps logs for 30 days") && doctor.contains("not installed: codex, "), "{doctor}");
    assert!(home.text(&["doctor", "--agent", "codex"]).contains(".codex: not there"));

    let advice = &doctor[doctor.find("[prices.").unwrap()..doctor.find("\nprices ").unwrap()];
    home.write(CONFIG, advice);
    assert_eq!(home.totals()["pricing"], "unpriced");
    home.write(CONFIG, advice.replace("# [models]", "[models]").replace("# \"", "\""));
    assert_has(&rows(&home.json(&["models"]))[0], &json!({"key": "claude-opus-5-5", "cost_usd": 0.0024}), "named");
}
