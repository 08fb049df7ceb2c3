//! List prices, the user's own, and fetching newer ones.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{CONFIG, Reply, Sandbox, assert_has, at, column, fixture, reply, rows};

/// 1,000 tokens each of input and output, unless the usage says otherwise.
fn call(id: u64, model: &str, time: &str, usage: Value) -> Reply {
    Reply { at: at(time), input: 1000, output: 1000, ..reply(&format!("s{id:02}"), id) }
        .with(json!({"message": {"model": model, "usage": usage}}))
}

fn assert_costs(calls: Vec<(Reply, Value)>) {
    let home = Sandbox::new();
    home.log(calls.iter().map(|call| call.0.clone()));
    let report = home.json(&["sessions"]);
    for (call, cost) in calls {
        assert_eq!(
            rows(&report).iter().find(|row| row["key"] == call.session).unwrap()["cost_usd"],
            cost,
            "{}",
            call.line()
        );
    }
}

#[test]
fn the_worked_examples_come_out_exactly() {
    let examples = std::fs::read_to_string(fixture("prices.jsonl")).unwrap();
    let example = |(line, id): (&str, u64)| {
        let example: Value = serde_json::from_str(line).unwrap();
        let [model, time] = ["model", "timestamp"].map(|field| example[field].as_str().unwrap());
        (call(id, model, time, example["usage"].clone()), example["cost_usd"].clone())
    };
    assert_costs(examples.lines().zip(0..).map(example).collect());
}

#[test]
fn dates_hours_tiers_and_spellings_choose_the_rate() {
    let (day, plain, long, fast) =
        ("2026-10-20T12:00:00Z", json!({}), json!({"input_tokens": 300_000}), json!({"speed": "fast"}));
    let examples = [
        ("claude-opus-4-6", "2026-03-12T23:59:59Z", &long, json!(3.0375)),
        ("claude-opus-4-6", "2026-03-13T00:00:00Z", &long, json!(1.525)),
        ("claude-sonnet-4-20250514", day, &long, json!(1.8225)),
        ("claude-opus-4-7", day, &fast, json!(0.18)),
        ("claude-opus-4.8-fast", day, &plain, json!(0.06)),
        ("claude-opus-4-5", day, &json!({"inference_geo": "us"}), json!(0.03)),
        ("claude-opus-5-5", day, &json!({"service_tier": "batch"}), json!(0.012)),
        ("us.anthropic.claude-opus-5-5-v1:0", day, &plain, json!(0.0264)),
        ("anthropic:claude-opus-5-5", day, &plain, json!(0.024)),
        ("gpt-5.6-sol", day, &plain, json!(0.024)),
        ("gpt-5.6-sol", "2026-12-01T00:00:00Z", &plain, json!(0.035)),
        ("gpt-5.4", day, &long, json!(1.5225)),
        ("gemini-3.1-pro", day, &plain, json!(0.014)),
        ("gemini-3.8-flash-high", day, &plain, json!(0.0045)),
        ("glm-5.3", day, &plain, json!(0.0058)),
        ("glm-5.3:cloud", day, &plain, json!(0.0058)),
        ("qwen3.7-max", day, &plain, json!(0.01)),
        ("deepseek-v4-pro", day, &plain, json!(0.00264)),
        ("deepseek-v4-pro", "2026-10-20T02:00:00Z", &plain, json!(0.00528)),
        ("deepseek-v4-pro", "2026-10-24T02:00:00Z", &plain, json!(0.00264)),
        ("kimi-k2.5-free", day, &plain, json!(0.0)),
        ("deepseek-r1:8b", day, &plain, json!(0.0)),
        ("claude-opus-4-6", "2026-02-16T12:00:00Z", &fast, json!(0.09)),
        ("claude-opus-4-6", "2026-02-17T12:00:00Z", &fast, json!(0.18)),
        ("claude-opus-5-5", "2026-09-01T12:00:00Z", &json!({"service_tier": "batch"}), json!(0.012)),
        // Twice the standard rate of each day, which fell on 30 July.
        ("gpt-5.6-terra-fast", "2026-07-29T12:00:00Z", &plain, json!(0.035)),
        ("gpt-5.6-terra-fast", "2026-07-30T12:00:00Z", &plain, json!(0.028)),
        ("deepseek-v4-pro", "2026-08-14T02:00:00Z", &plain, json!(0.001305)),
        ("deepseek-v4-pro", "2026-08-22T07:00:00Z", &plain, json!(0.00528)),
        ("claude-opus-5-7", day, &plain, Value::Null),
    ];
    assert_costs(
        examples
            .into_iter()
            .zip(0..)
            .map(|((model, time, usage, cost), id)| (call(id, model, time, usage.clone()), cost))
            .collect(),
    );
}

#[test]
fn codexs_fast_tier_lasts_until_the_next_settings() {
    let report = Sandbox::of_case("codex/turns").json(&["messages"]);
    let fast = column(&report, "why").as_array().unwrap().iter().filter(|why| *why == "fast rate").count();
    assert!((1..rows(&report).len() / 2).contains(&fast), "{fast}");
}

#[test]
fn the_four_kinds_of_pricing_never_look_alike() {
    let home = Sandbox::new();
    let models = ["claude-opus-5-5", "big-pickle", "qwen3:8b", "nova-9"];
    home.log(models.into_iter().zip(0..).map(|(model, id)| Reply { model, output: 100_000 - id, ..reply("a", id) }));
    let report = home.json(&["models"]);
    assert_eq!(column(&report, "pricing"), json!(["listed", "free", "local", "unpriced"]));
    assert_eq!(column(&report, "cost_usd"), json!([2.0004, 0.0, 0.0, null]));
    let table = home.text(&["models"]);
    let costs: Vec<&str> = table.lines().skip(3).take(6).map(|line| line.rsplit(' ').next().unwrap()).collect();
    assert_eq!([&costs[..4], &costs[5..]].concat(), ["$2.00", "FREE", "LOCAL", "?", "≥$2.00*"]);

    let doctor = home.text(&["doctor"]);
    let advice = &doctor[doctor.find("[prices.").unwrap()..doctor.find("\nprices ").unwrap()];
    home.write(CONFIG, advice.replace("0.0", "1.0") + "[routes]\n'claude-*' = 'free'\n'qwen3:8b' = 'paid'");
    assert_eq!(column(&home.json(&["models"]), "pricing"), json!(["listed", "free", "free", "unpriced"]));
}

#[test]
fn rates_left_at_zero_price_nothing() {
    let home = Sandbox::new();
    home.log([Reply { model: "nova-9", output: 1_000_000, ..reply("a", 1) }, reply("a", 2)]);
    let without_config = home.json(&["models"]);
    home.write(CONFIG, "[prices.'nova-9']\ninput = 0.0\noutput = 0.0\ncache_read = 0.0\ncache_write = 0.0");
    assert_eq!(home.json(&["models"])["rows"], without_config["rows"]);
    home.write(CONFIG, "[prices.'nova-9']\ninput = 0.0\noutput = 2.0");
    assert_has(&rows(&home.json(&["models"]))[0], &json!({"key": "nova-9", "cost_usd": 2.0}), "one rate is enough");
}

#[test]
fn the_config_prices_and_groups_an_id_as_another_model() {
    let (home, day) = (Sandbox::new(), "2026-10-20T12:00:00Z");
    let models = ["claude-opus-5-5", "arn:aws:bedrock:us-east-1:1:application-inference-profile/x1", "gateway:best"];
    home.log(models.into_iter().zip(0..).map(|(model, id)| call(id, model, day, json!({}))));
    home.write(
        CONFIG,
        "[models]\n'arn:aws:bedrock:*:application-inference-profile/x1' = 'claude-opus-5-5'\n\
        'gateway:*' = 'claude-opus-5-5'",
    );
    let report = home.json(&["models"]);
    assert_eq!(column(&report, "key"), json!(["claude-opus-5-5"]));
    assert_eq!(column(&report, "cost_usd"), json!([0.072]));

    home.write(CONFIG, "[models]\n'claude-opus-5-5' = 'gateway:*'");
    home.run(&["models"]).assert_ends(1, "the pattern stands before the =");
}

#[test]
fn an_update_without_fast_rates_keeps_their_ratio() {
    let home = Sandbox::new();
    home.log([call(1, "claude-opus-5-5", "2026-10-20T12:00:00Z", json!({"speed": "fast"}))]);
    let model = json!({"id": "claude-opus-5-5", "prices": {"input_mtok": 1, "output_mtok": 10}});
    home.write("version-2.json", json!([{"id": "anthropic", "models": [model]}]).to_string());
    home.text(&["prices", "update", "--from", &home.arg("version-2.json")]);
    assert_eq!(home.totals()["cost_usd"], 0.022);
}

#[test]
fn the_second_list_prices_only_what_the_first_lacks() {
    let home = Sandbox::new();
    let model = |provider, input: f64| {
        json!({"litellm_provider": provider, "mode": "chat", "input_cost_per_token": input, "output_cost_per_token": 1e-5,
            "input_cost_per_token_above_200k_tokens": 4e-6})
    };
    let data = json!({
        "sample_spec": {"mode": "one of: chat, embedding"},
        "claude-opus-5-5": model("anthropic", 9e-6),
        "dashscope/qwen9-max": model("dashscope", 2e-6),
        "dashscope/qwen9-blank": model("dashscope", 0.0),
        "dashscope/qwen9-wrong": model("dashscope", -1.0),
        "dashscope/kimi-k9": model("dashscope", 2e-6),
    });
    home.text(&["prices", "update", "--from", &serve("200 OK", data.to_string())]);
    let day = "2026-10-20T12:00:00Z";
    home.log([call(0, "qwen9-max", day, json!({"input_tokens": 300_000}))]);
    let models = ["qwen9-max", "claude-opus-5-5", "qwen4-max", "qwen9-blank", "qwen9-wrong", "kimi-k9"];
    home.log(models.into_iter().zip(1..).map(|(model, id)| call(id, model, day, json!({}))));
    let report = home.json(&["sessions"]);
    let cost = |id| rows(&report).iter().find(|row| row["key"] == format!("s{id:02}")).unwrap()["cost_usd"].clone();
    assert_eq!(json!((0..7).map(cost).collect::<Vec<_>>()), json!([1.21, 0.012, 0.024, 0.006, null, null, null]));
}

#[test]
fn an_own_price_without_cache_rates_does_not_charge_reads_as_input() {
    // The list has this Claude's reads at a twentieth of its input.
    for (model, cost) in [("claude-opus-5-5", 0.112), ("nova-9", 0.212)] {
        let home = Sandbox::new();
        home.log([call(1, model, "2026-10-20T12:00:00Z", json!({"cache_read_input_tokens": 1_000_000}))]);
        home.write(CONFIG, format!("[prices.'{model}']\ninput = 2\noutput = 10"));
        assert_eq!(home.totals()["cost_usd"], cost, "{model}");
        assert!(home.text(&["models"]).contains("~$0."), "{model}");
    }
}

/// Answers one request on a port of its own.
fn serve(status: &'static str, body: String) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/data.json", server.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut client = server.accept().unwrap().0;
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).count();
        write!(client, "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    url
}

#[test]
fn an_update_is_checked_first_and_any_failure_keeps_the_old_prices() {
    let home = Sandbox::new();
    home.log([Reply { model: "nova-9", ..reply("a", 1) }, reply("a", 2)]);
    let data = |input: i32| {
        let model = json!({"id": "nova-9", "match": {"starts_with": "nova-9"}, "prices": {"input_mtok": input, "output_mtok": 10}});
        json!({"providers": [{"id": "openai", "models": [model]}]}).to_string()
    };
    home.text(&["prices", "update", "--from", &serve("200 OK", data(10))]);
    assert_has(&home.totals(), &json!({"cost_usd": 0.0044, "pricing": "listed"}), "fetched, with the rest embedded");
    for (status, body) in [
        ("500 Broken", data(1)),
        ("200 OK", "<html>".into()),
        ("200 OK", "[]".into()),
        ("200 OK", data(-1)),
        ("200 OK", data(1)[..60].into()),
    ] {
        home.run(&["prices", "update", "--from", &serve(status, body)]).assert_ends(1, "the prices stay as they were");
    }
    assert_has(
        &rows(&home.json(&["prices", "nova-9"]))[0],
        &json!({"input": 10.0, "listed_as": "openai/nova-9"}),
        "kept",
    );
}
