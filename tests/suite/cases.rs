//! Recorded and constructed homes against their true totals.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, assert_has, cases, files, rows};

fn check(name: &str, truth: &Value, report: &Value) {
    assert_has(&report["totals"], &truth["totals"], name);
    assert_eq!(rows(report).len(), truth["models"].as_object().unwrap().len(), "{name}: models");
    for row in rows(report) {
        assert_has(row, &truth["models"][row["key"].as_str().unwrap()], name);
        if let Some(free) = truth["free_models"].as_array() {
            assert_eq!(
                row["pricing"] == "free" || row["pricing"] == "local",
                free.contains(&row["key"]),
                "{name}: {row}"
            );
        }
    }
}

/// One field of some rows of another report. A row is named by its time if it has one, and else by its key.
fn check_field(name: &str, expect: &Value, report: &Value) {
    for (key, want) in expect["rows"].as_object().unwrap().iter().filter(|(_, want)| !want.is_object()) {
        let row = rows(report).iter().find(|row| row.get("time").unwrap_or(&row["key"]) == key);
        assert_eq!(row.map(|row| &row[expect["field"].as_str().unwrap()]), Some(want), "{name}: {key}");
    }
}

#[test]
fn every_case_gives_its_true_totals_and_keeps_them_without_its_logs() {
    assert!(cases().len() >= 51);
    for (name, truth) in cases() {
        let home = Sandbox::of_case(&name);
        let logs = || {
            let kept = |file: &std::path::PathBuf| !file.iter().any(|part| part == "tallytop");
            files(&home.home)
                .into_iter()
                .filter(kept)
                .map(|file| (fs::read(home.home.join(&file)).unwrap(), file))
                .collect::<Vec<_>>()
        };
        let (before, first) = (logs(), home.json(&["models"]));
        check(&name, &truth, &first);
        for window in truth["windows"].as_array().into_iter().flatten() {
            let [since, until, zone] =
                ["since", "until", "timezone"].map(|field| window[field].as_str().unwrap_or("UTC"));
            assert_has(
                &home.json(&["models", "-s", since, "-u", until, "-z", zone])["totals"],
                &window["totals"],
                &name,
            );
        }
        if let Some(command) = truth["expect"]["command"].as_str() {
            check_field(
                &name,
                &truth["expect"],
                &home.json(&Vec::from_iter(command.split(' ').skip(1).filter(|word| *word != "--json"))),
            );
        }
        assert!(logs() == before, "{name}: the logs were changed");
        home.delete_logs();
        assert_eq!(home.json(&["models"])["rows"], first["rows"], "{name} from history alone");
    }
}

#[test]
fn every_case_is_recognised_in_a_folder_named_with_dir() {
    for (name, truth) in cases() {
        let (logs, elsewhere) = (Sandbox::of_case(&name), Sandbox::new());
        check(&name, &truth, &elsewhere.json(&["models", "--dir", &logs.arg("")]));
        assert_eq!(files(&elsewhere.home), [] as [std::path::PathBuf; 0], "--dir keeps no history");
    }
}

#[test]
fn every_case_survives_an_export_and_counts_once_beside_its_own_logs() {
    for (name, truth) in cases() {
        let (source, empty, synced) = (Sandbox::of_case(&name), Sandbox::new(), Sandbox::of_case(&name));
        let export = source.text(&["export"]);
        let totals = source.totals();
        for target in [empty, synced] {
            target.run_with(&["import", "-"], &export).success();
            let report = target.json(&["models"]);
            check(&name, &truth, &report);
            assert_eq!(report["totals"], totals, "{name}");
        }
    }
}
