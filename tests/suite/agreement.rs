//! Whatever is asked, every format gives the same answer in every field.
//!
//! JSON is the reference. Another way to show rows joins in by handing its cells to `Question::assert_cell`.

use clap::Parser;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};
use tallytop::cli::flags::Cli;
use tallytop::model::calendar::{HOUR_MS, MINUTE_MS, Timestamp, Zone};
use tallytop::present::spell;

use crate::journeys::Pane;
use crate::support::{CONFIG, Reply, Sandbox, at, log_of, reply, rows, title};

/// Listed, local, free and unpriced calls in three projects, across a month's end and two changes of clocks.
pub fn mixed_home() -> Sandbox {
    const MODELS: [&str; 6] = [
        "claude-opus-5-5",
        "claude-haiku-4-5",
        "claude-haiku-4-5-20251001",
        "qwen3:8b",
        "qwen/qwen3-coder:free",
        "nova-9",
    ];
    let home = Sandbox::new();
    for id in 0..72 {
        let (session, turn) = (id / 6, id % 6);
        let call = Reply {
            at: at("2026-10-22T21:40:00Z").plus(session as i64 * 29 * HOUR_MS + turn as i64 * 47 * MINUTE_MS),
            // Every third session keeps to one model.
            model: MODELS[(if session % 3 == 0 { session / 3 + 2 } else { id * 5 / 7 }) as usize % MODELS.len()],
            input: id * 37 % 900,
            output: id * 7919 % 30_000 + 2,
            read: turn * 21_000,
            write: if turn % 2 == 0 { 25_000 } else { 0 },
            ..reply(&format!("s{session}"), id)
        };
        let tools = if turn % 3 == 1 {
            json!([{"type": "tool_use", "id": format!("t{id}"), "name": "Read"}])
        } else {
            json!([])
        };
        let call = call.with(json!({"cwd": format!("/home/dev/p{}", session % 3), "gitBranch": format!("b{}", turn / 4), "message": {"content": tools}}));
        home.log(
            (id % 4 == 0)
                .then(|| Reply { output: 1, ..call.clone() }.with(json!({"message": {"content": []}})))
                .into_iter()
                .chain([call]),
        );
    }
    home.append(log_of("s1"), title("s1", "Fix the cart"));
    home
}

#[derive(Clone, Debug)]
pub struct Question {
    /// The command with its own flags.
    pub report: Vec<&'static str>,
    pub filters: Vec<&'static str>,
    pub zone: &'static str,
    /// Euros to the dollar, if amounts are shown in them.
    pub per_dollar: Option<f64>,
}

fn words(choices: &'static [&'static str]) -> impl Strategy<Value = Vec<&'static str>> {
    prop::sample::select(choices).prop_map(|choice| choice.split_whitespace().collect())
}

/// Some for one report, always the same ones.
pub fn questions(command: &'static str, count: usize) -> Vec<Question> {
    let own_flags: &[&str] = match command {
        "audit" | "profile" => &["", "--sort tokens --reverse"],
        "messages" | "prompts" | "blocks" => &["", "--price-as sonnet", "--sort cost --last 5"],
        _ => &["--compare", "--compare --price-as haiku --sort change", "--sort cost", "--last 3"],
    };
    let dates = words(&[
        "-s 2026-10",
        "-s 2026-11 -u 2026-11",
        "-s 20261029 -u 2026-11-04",
        "-s 2026-10-30T05:00 -u 2026-11-03T01:30",
    ]);
    let names =
        words(&["", "", "--project p1,p2", "--model haiku", "--model nova-9", "--session s1", "--agent claude"]);
    let zone = prop::sample::select(&["UTC", "America/New_York", "Europe/Berlin", "Asia/Kathmandu"][..]);
    let all = (words(own_flags), dates, names, zone, prop::option::of(Just(0.923457)));
    let seed = RngSeed::Fixed(command.bytes().map(u64::from).sum());
    let mut runner = TestRunner::new(ProptestConfig { rng_seed: seed, ..ProptestConfig::default() });
    let question = |_| {
        let (own, dates, names, zone, per_dollar) = all.new_tree(&mut runner).unwrap().current();
        Question { report: command.split(' ').chain(own).collect(), filters: [dates, names].concat(), zone, per_dollar }
    };
    (0..count).map(question).collect()
}

impl Question {
    /// Also writes its config.
    pub fn ask(&self, home: &Sandbox, format: &[&str]) -> String {
        home.write(
            CONFIG,
            self.per_dollar.map_or_default(|rate| format!("currency = {{ code = 'EUR', per_dollar = {rate} }}")),
        );
        home.text(&[&self.report, &self.filters, &["-z", self.zone][..], format].concat())
    }

    /// Asserts that a cell for people says what a row of JSON has in a field, as exactly as its digits can.
    #[track_caller]
    pub fn assert_cell(&self, row: &Value, field: &str, cell: &str) {
        let agrees = match (field, &row[field]) {
            // These cells tell an age, which moves with the clock.
            ("last_at" | "state", _) => cell.is_empty() == row["last_at"].is_null(),
            ("title", Value::Null) => row["key"].as_str().unwrap().starts_with(cell),
            ("cost_usd" | "cost" | "previous_cost_usd" | "change_usd", Value::Null) => cell == "?",
            (_, Value::Null) => matches!(cell, "" | "?" | "-"),
            (_, Value::Bool(flag)) => cell == if *flag { "yes" } else { "no" },
            (_, Value::String(text)) => self.is_same_text(field, text, cell),
            ("duration_ms", number) => cell == spell::short_duration(number.as_i64().unwrap()),
            (_, number) => {
                let factor = match field {
                    "cache_hit_rate" | "missed_share" => 100.0,
                    _ if field.ends_with("_usd") => self.per_dollar.unwrap_or(1.0),
                    _ => 1.0,
                };
                is_same_number(number.as_f64().unwrap() * factor, cell)
            }
        };
        assert!(agrees, "{field} reads {cell:?} for {} in {row}\n{self:?}", row[field]);
    }

    fn is_same_text(&self, field: &str, text: &str, cell: &str) -> bool {
        match (field, Timestamp::parse(text)) {
            (_, Some(time)) => {
                let local = Zone::named(self.zone).unwrap().format(time, "%Y-%m-%d %H:%M:%S");
                // A block is named by its start and its end.
                cell.len() >= 16 && local.starts_with(cell.split('–').next().unwrap())
            }
            ("model" | "top_model", _) => cell == spell::short_model(text),
            // A day has its weekday after it, and a source is named in words.
            ("key", _) => cell.split(' ').any(|word| word == text.trim_prefix("tool:")),
            _ => cell == text,
        }
    }
}

fn is_same_number(number: f64, cell: &str) -> bool {
    let first = cell.split(' ').next().unwrap();
    let digits: String = first.chars().filter(|letter| matches!(letter, '0'..='9' | '.')).collect();
    let Ok(shown) = digits.parse::<f64>() else {
        return number == 0.0 && matches!(first, "" | "-" | "FREE" | "LOCAL" | "same" | "new");
    };
    let unit =
        [('k', 1e3), ('M', 1e6), ('B', 1e9)].iter().find(|(unit, _)| first.ends_with(*unit)).map_or(1.0, |unit| unit.1);
    let step = unit / 10f64.powi(digits.split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32));
    let is_close = match first {
        _ if first.contains('<') => 0.0 < number.abs() && number.abs() < shown,
        _ if first.contains('>') => number > shown,
        _ => (number.abs() - shown * unit).abs() <= step / 2.0 + 1e-4 * step.max(0.02),
    };
    is_close && first.contains('-') == (number < 0.0)
}

fn assert_csv_agrees(question: &Question, json: &Value, csv: &str) {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let names = reader.headers().unwrap().clone();
    let lines: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(lines.len(), rows(json).len(), "{question:?}");
    for (line, row) in lines.iter().zip(rows(json)) {
        assert_eq!(names.len(), row.as_object().unwrap().len() + 4, "{question:?}");
        for (name, cell) in names.iter().zip(line).filter(|(name, _)| *name != "snapshot_at") {
            let agrees = match row.get(name).unwrap_or(&json[name]) {
                Value::Null => cell.is_empty(),
                Value::String(text) => cell == text,
                other => serde_json::from_str::<Value>(cell).unwrap() == *other,
            };
            assert!(agrees, "{name} reads {cell:?} in CSV for {row}\n{question:?}");
        }
    }
}

/// Every line of a Markdown report's first table.
fn markdown_cells(report: &str, first_heading: &str) -> Vec<Vec<String>> {
    let lines = report.lines().skip_while(|line| !line.trim_start_matches(['|', ' ']).starts_with(first_heading));
    let cells = |line: &str| line[1..line.len() - 1].split('|').map(|cell| cell.trim().replace('\\', "")).collect();
    lines.take_while(|line| line.starts_with('|')).map(cells).collect()
}

fn assert_formats_agree(commands: &[&'static str]) {
    let home = mixed_home();
    for command in commands {
        let mut compared = 0;
        for question in questions(command, 4) {
            let json: Value = serde_json::from_str(&question.ask(&home, &["--json"])).unwrap();
            assert_csv_agrees(&question, &json, &question.ask(&home, &["--csv"]));
            let Some(first) = rows(&json).first() else { continue };
            // The first column of the totals is their label.
            let others = first.as_object().unwrap().keys().map(String::as_str).filter(|name| *name != "key");
            let fields: Vec<&str> = ["key"].into_iter().chain(others).collect();
            let columns = fields.join(",");
            let table = question.ask(&home, &["--columns", &columns]);
            let markdown = question.ask(&home, &["--columns", &columns, "--markdown"]);
            let heading =
                markdown.lines().rfind(|line| line.contains("CACHE HITS")).unwrap().split('|').nth(1).unwrap();
            let lines = markdown_cells(&markdown, heading.trim());
            let (totals, lines) = lines[2..].split_last().unwrap();
            assert_eq!(lines.len(), rows(&json).len(), "{question:?}");

            let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            let mut plain_lines = table.lines().map(squeezed);
            for (cells, row) in lines.iter().zip(rows(&json)) {
                for (field, cell) in fields.iter().zip(cells) {
                    question.assert_cell(row, field, cell);
                    compared += 1;
                }
                let line = squeezed(&cells.join(" "));
                assert!(plain_lines.any(|plain| plain == line), "{line:?} is not in\n{table}");
            }
            for (field, cell) in fields.iter().zip(totals).filter(|(field, _)| json["totals"].get(field).is_some()) {
                question.assert_cell(&json["totals"], field, cell);
            }
        }
        assert!(compared > 20, "{command} had hardly any rows");
    }
}

#[test]
fn groups_agree_in_every_format() {
    assert_formats_agree(&["sessions", "models", "projects --by-branch", "agents"]);
}

#[test]
fn periods_agree_in_every_format() {
    assert_formats_agree(&["daily", "weekly", "monthly", "blocks"]);
}

#[test]
fn calls_prompts_sources_and_the_audit_agree_in_every_format() {
    assert_formats_agree(&["messages", "prompts", "profile", "audit"]);
}

/// What stands under a heading of the screen, in a column of numbers.
fn cell_under<'a>(screen: &str, heading: &str, row: &'a str) -> &'a str {
    let headings = screen.lines().find(|line| line.contains(" TOKENS ")).unwrap();
    let end = headings[..headings.find(&format!(" {heading} ")).unwrap()].chars().count() + 1 + heading.len();
    row[..row.char_indices().nth(end).map_or(row.len(), |(place, _)| place)].rsplit(' ').next().unwrap()
}

#[test]
fn the_rows_of_the_screen_agree_with_json() {
    for (command, tab) in [("sessions", "1"), ("models", "2"), ("projects", "3"), ("daily", "4")] {
        let mut compared = 0;
        for question in questions(command, 3) {
            let (question, home) = (Question { report: vec![command], ..question }, mixed_home());
            let json: Value = serde_json::from_str(&question.ask(&home, &["--json"])).unwrap();
            let flags = Cli::parse_from([&["tallytop", "-z", question.zone][..], &question.filters].concat()).flags;
            let mut pane = Pane::with_flags(home, flags, (158, 40));
            pane.keys(tab);
            for row in rows(&json) {
                let name = row["title"].as_str().or(row["key"].as_str()).unwrap();
                let screen = pane.screen();
                let is_its =
                    |line: &&str| line.starts_with("|│") && line.replace('▌', " ").contains(&format!(" {name} "));
                let line = screen.lines().find(is_its).unwrap_or_else(|| panic!("{name} is not in\n{screen}"));
                for (field, heading) in [("tokens", "TOKENS"), ("cost_usd", "COST")] {
                    question.assert_cell(row, field, cell_under(&screen, heading, line));
                    compared += 1;
                }
            }
        }
        assert!(compared > 2, "{command} had hardly any rows");
    }
}
