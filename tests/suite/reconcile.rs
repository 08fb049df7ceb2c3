//! The logs against a provider's export.

use serde_json::{Value, json};

use crate::support::{Reply, Sandbox, assert_has, at, column, log_of, reply};

const COSTS: &str = "usage_date_utc,model,workspace,token_type,cost_usd,list_price_usd
2026-10-20,Claude Opus 5.5,Default,output,1.50,9
2026-10-20,Claude Opus 5.5,Default,input,0.75,9
2026-10-21,Claude Haiku 4.5,Default,output,1200.25,9
";

fn home() -> Sandbox {
    let home = Sandbox::new();
    let on = |id, time, model| Reply { at: at(time), model, input: 0, output: 100_000, ..reply("a", id) };
    home.log([
        on(1, "2026-10-20T23:59:00Z", "claude-opus-5-5[1m]"),
        on(2, "2026-10-21T00:01:00Z", "claude-sonnet-5-5"),
        on(3, "2026-10-21T12:00:00Z", "gpt-5.4"),
        on(4, "2026-10-22T12:00:00Z", "claude-opus-5-5"),
    ]);
    home
}

fn reconcile(home: &Sandbox, bill: impl AsRef<[u8]>) -> Value {
    home.write("bill.csv", bill);
    home.json(&["reconcile", &home.arg("bill.csv"), "--timezone", "+09:00"])
}

#[test]
fn an_anthropic_export_meets_anthropics_models_by_utc_day() {
    let home = home();
    let report = reconcile(&home, COSTS);
    assert_has(&report, &json!({"since": "2026-10-20", "until": "2026-10-21", "timezone": "UTC"}), "the file's days");
    assert_eq!(column(&report, "side"), json!(["both", "bill_only", "logs_only"]));
    assert_eq!(column(&report, "difference_usd"), json!([0.25, 1200.25, -1.0]));
    assert_has(&report["totals"], &json!({"logged_usd": 3.0, "billed_usd": 1202.5}), "totals");
    assert!(home.text(&["reconcile", &home.arg("bill.csv")]).contains("not a bill"));
}

#[test]
fn a_usage_export_compares_tokens_and_a_plain_file_every_paid_model() {
    let usage = "usage_date_utc,model_version,usage_input_tokens_no_cache,usage_input_tokens_cache_write_5m,\
        usage_input_tokens_cache_write_1h,usage_input_tokens_cache_read,usage_output_tokens\n\
        2026-10-20,claude-opus-5-5-20260901,1,2,3,4,\"100,000\"";
    assert_has(
        &reconcile(&home(), usage)["rows"][0],
        &json!({"side": "both", "difference_tokens": 10, "billed_cache_write": 5}),
        "usage",
    );
    assert_has(
        &reconcile(&home(), "date,cost_usd\n2026-10-21,2.50")["rows"][0],
        &json!({"logged_usd": 2.5, "difference_usd": 0.0}),
        "plain",
    );
}

/// One call through each of several providers, all on 10 December 2026.
fn home_with_many_providers() -> Sandbox {
    let home = Sandbox::of_case("prices/codex-bedrock");
    let models = [
        "claude-opus-5-5",
        "anthropic/claude-haiku-4.5",
        "us.anthropic.claude-opus-5-5",
        "claude-opus-5@default",
        "gpt-5.5-fast",
        "openai/gpt-6.2-sol:nitro",
        "glm-5.3",
        "qwen/qwen3-coder:free",
    ];
    let call = |(model, id)| Reply { at: at("2026-12-10T12:00:00Z"), model, input: 0, output: 1000, ..reply("a", id) };
    let searches = json!({"message": {"usage": {"server_tool_use": {"web_search_requests": 2}}}});
    home.log(models.into_iter().zip(1..).map(call));
    let regional = json!({"requestedModel": "eu.anthropic.claude-opus-5-5"});
    home.log([call(("claude-opus-5-5", 98)).with(searches), call(("claude-opus-5-5", 99)).with(regional)]);
    home
}

#[test]
fn anthropics_searches_have_a_row_and_other_sellers_of_claude_stay_out() {
    let bill = "usage_date_utc,model,cost_usd,cost_type
2026-12-10,--,0.02,web_search
2026-12-10,--,0.05,code_execution
2026-12-10,Claude Opus 5.5,0.04,token";
    let report = reconcile(&home_with_many_providers(), bill);
    assert_eq!(column(&report, "model"), json!(["claude-opus-5-5", "code_execution", "web-search"]));
    assert_eq!(column(&report, "difference_usd"), json!([0.0, 0.05, 0.0]));
}

#[test]
fn an_openai_export_meets_the_usage_at_openai() {
    let home = home_with_many_providers();
    let header = "start_time,end_time,start_time_iso,end_time_iso,amount_value,amount_currency,line_item";
    let day = "1796860800,1796947200,2026-12-10T00:00:00+00:00,2026-12-11T00:00:00+00:00";
    let idle_day = "1796947200,1797033600,2026-12-11T00:00:00+00:00,2026-12-12T00:00:00+00:00,,,";
    let by_day = reconcile(&home, format!("{header}\n{day},0.0800000000000000,usd,\n{idle_day}"));
    assert_eq!(by_day["until"], "2026-12-11");
    assert_eq!(column(&by_day, "key"), json!(["2026-12-10"]));
    assert_has(&by_day["totals"], &json!({"logged_usd": 0.075, "billed_usd": 0.08}), "by day");

    let items = format!(
        "{header}\n{day},0.07,usd,\"priority | gpt-5.5-2026-04-23, output\"\n{day},0.01,usd,\"gpt-5.5, input\""
    );
    let by_item = reconcile(&home, items);
    assert_eq!(column(&by_item, "key"), json!(["2026-12-10 gpt-5.5-fast"]));
    assert_eq!(by_item["totals"], by_day["totals"]);
}

#[test]
fn an_openrouter_export_meets_the_usage_at_openrouter() {
    let bill = "generation_id,created_at,cost_total,model_permaslug,variant
gen-1,2026-12-10 12:00:00.000,0.004,openai/gpt-6.2-sol-20261101,standard
gen-2,2026-12-10 23:59:59.000,0.006,openai/gpt-6.2-sol-20261101,standard
gen-3,2026-12-10 12:00:00.000,0.005,anthropic/claude-4.5-haiku-20251001,standard
gen-4,2026-12-10 12:00:00.000,0,qwen/qwen3-coder,free";
    let report = reconcile(&home_with_many_providers(), bill);
    assert_eq!(column(&report, "model"), json!(["anthropic/claude-haiku-4.5", "openai/gpt-6.2-sol:nitro"]));
    assert_eq!(column(&report, "difference_usd"), json!([0.0, 0.0]));
}

#[test]
fn unlogged_usage_explains_its_part_of_the_difference() {
    let home = Sandbox::new();
    home.log([Reply { at: at("2026-10-20T12:00:00Z"), input: 0, output: 100_000, ..reply("a", 1) }]);
    let bill = "usage_date_utc,model,cost_usd\n2026-10-20,Claude Opus 5.5,2.75\n2026-10-20,Claude Haiku 4.5,0.05";
    assert_has(&reconcile(&home, bill)["totals"], &json!({"unlogged_usd": null, "unexplained_usd": 0.8}), "unknown");

    let usage = json!({"claude-opus-5-5": {"outputTokens": 125_000}, "claude-haiku-4-5": {"outputTokens": 10_000}});
    let started = at("2026-10-20T11:00:00Z").millis();
    let total = json!({"type": "cost-state", "sessionId": "a", "totalCostUSD": 2.55, "startTime": started, "modelUsage": usage});
    home.append(log_of("a"), format!("{total}\n"));
    let report = reconcile(&home, bill);
    assert_eq!(column(&report, "side"), json!(["bill_only", "both"]));
    assert_eq!(column(&report, "unexplained_usd"), json!([0.0, 0.25]));
    let expected = json!({"logged_usd": 2.0, "difference_usd": 0.8, "unlogged_usd": 0.55, "unlogged_tokens": 35_000});
    assert_has(&report["totals"], &expected, "known");
    assert!(home.text(&["reconcile", &home.arg("bill.csv")]).contains("UNEXPLAINED"));
}

#[test]
fn the_last_row_of_a_long_bill_can_decide_how_to_read_the_others() {
    let bill = format!("date;cost_usd\n{}13/10/2026;0,5", "01/10/2026;1,250\n".repeat(20_000));
    let report = reconcile(&home(), bill);
    assert_eq!(column(&report, "date"), json!(["2026-10-01", "2026-10-13"]));
    assert_eq!(column(&report, "billed_usd"), json!([25_000.0, 0.5]));
}

#[test]
fn a_spreadsheet_changes_nothing() {
    let home = home();
    let (clean, semicolons) = (reconcile(&home, COSTS), COSTS.replace(',', ";"));
    let commas = semicolons.replace("1.50", "1,5").replace("0.75", "0,75").replace("1200.25", "1.200,25");
    for variant in [
        format!("\u{feff}{}", COSTS.replace('\n', "\r\n")),
        format!("Cost report, October\n\n{}Total,,,,1202.50,\n", COSTS.replace('\n', "\n,,,,,\n")),
        format!("sep=;\n{}", commas.replace("2026-10-20", "20.10.2026").replace("2026-10-21", "21.10.2026")),
        COSTS.replace('\n', "\r"),
        COSTS.to_uppercase().replace("COST_USD", "Cost (USD)").replace(',', "\t"),
        COSTS.replace("2026-10-20", "10/20/26").replace("2026-10-21", "10/21/26").replace("1200.25", "\"$1,200.25\""),
    ] {
        assert_eq!(reconcile(&home, &variant)["rows"], clean["rows"], "{variant}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_named_with_its_line() {
    let home = home();
    for (bill, saying) in [
        ("date,cost_usd\r\n\r\n01/10/2026,1", "line 3: the date \"01/10/2026\" is ambiguous"),
        ("date;cost_usd\n2026-10-01;1,234", "line 2: the number \"1,234\" is ambiguous"),
        ("date,cost_usd\n2026-10-01,1,50", "line 2 has 3 cells"),
        ("date,cost_usd\n2026-10-01,1\nsoon,2", "line 3: \"soon\" is not a date"),
        ("date,cost_usd,note\n2026-10-01,1,\"a\n2026-10-02,2,b\n", "line 2 opens a quote"),
        ("date,Cost (€)\n2026-10-01,1", "\"Cost (€)\" is not in US dollars"),
        ("date,cost,currency\n2026-10-01,1,USD\n2026-10-01,1500,JPY", "line 3: an amount in \"JPY\""),
        ("when,how much\n2026-10-01,1", "date, model, cost_usd"),
    ] {
        home.write("bill.csv", bill);
        home.run(&["reconcile", &home.arg("bill.csv")]).assert_ends(1, saying);
    }
    home.write("bill.csv", "date;cost_usd\n01/10/2026;1,234");
    let report = home.json(&["reconcile", &home.arg("bill.csv"), "--date-order", "dmy", "--decimal", "comma"]);
    assert_has(&report["rows"][0], &json!({"date": "2026-10-01", "billed_usd": 1.234}), "told how");
}
