//! The manual's examples are true.
//!
//! A `console` block shows commands after `$ `, each followed by all that it prints for the demo's logs of 20 October
//! 2026. `$ cat ~/FILE` gives the commands after it that file. `INSTA_UPDATE=always` writes the outputs into the pages.

use std::fs;
use std::path::{Path, PathBuf};

use tallytop::demo::Demo;

use crate::support::{CONFIG, Ran, Sandbox, at, files};

const DEMO_AT: &str = "2026-10-20T14:32:00Z";

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = files(&root.join("docs")).into_iter().map(|page| root.join("docs").join(page));
    docs.filter(|page| page.extension().is_some_and(|kind| kind == "md")).chain([root.join("README.md")]).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

fn demo_home() -> Sandbox {
    let (demo, home) = (Demo::create(at(DEMO_AT)).unwrap(), Sandbox::new());
    for file in files(demo.home()) {
        home.write(&file, fs::read(demo.home().join(&file)).unwrap());
    }
    home
}

fn run(home: &Sandbox, words: &str) -> Ran {
    home.command(&[]).args(shlex::split(words).unwrap()).current_dir(&home.home).output().unwrap().into()
}

/// A report says when it was made, which a page gives as the demo's moment.
fn at_demo_time(output: &str) -> String {
    let mut output = output.to_owned();
    for (label, time) in [("as of ", "2026-10-20 14:32:00"), ("\"snapshot_at\": \"", DEMO_AT)] {
        if let Some(start) = output.find(label).map(|place| place + label.len()) {
            output.replace_range(start..start + time.len(), time);
        }
    }
    output
}

/// A `console` block as it should read.
fn replay(home: &Sandbox, block: &str) -> String {
    let (mut true_block, mut written) = (String::new(), Vec::new());
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let output = match command.strip_prefix("cat ~/") {
            Some(file) => {
                home.write(file, shown);
                written.push(home.path(file));
                format!("{}\n", shown.trim_end())
            }
            None => {
                let ran = run(home, command.strip_prefix("tallytop ").expect(command));
                ran.err + &at_demo_time(&ran.out)
            }
        };
        true_block += &format!("$ {command}\n{output}");
    }
    for file in written {
        fs::remove_file(file).unwrap();
    }
    true_block
}

#[test]
fn the_outputs_that_pages_show_are_real() {
    let (home, mut count) = (demo_home(), 0);
    let rewrites = std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always");
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let mut true_page = page.clone();
        for block in blocks(&page, "console") {
            let true_block = replay(&home, block);
            let advice = "INSTA_UPDATE=always rewrites it";
            assert!(rewrites || true_block == block, "{path:?} shows\n{block}\nin place of\n{true_block}\n{advice}");
            true_page = true_page.replace(&format!("```console\n{block}```"), &format!("```console\n{true_block}```"));
            count += 1;
        }
        if true_page != page {
            fs::write(path, true_page).unwrap();
        }
    }
    assert!(count >= 4);
}

#[test]
fn every_config_and_command_that_pages_give_is_accepted() {
    let manual: String = pages().iter().map(|page| fs::read_to_string(page).unwrap()).collect();
    let home = crate::support::home_with_a_session();
    home.write("bill.csv", "date,model,cost_usd\n2026-10-20,Claude Opus 5.5,1.50\n");
    for config in blocks(&manual, "toml") {
        home.write(CONFIG, config);
        assert_eq!(home.run(&["status"]).code, Some(0), "{config}");
    }
    fs::remove_file(home.path(CONFIG)).unwrap();
    let lines = blocks(&manual, "sh").into_iter().flat_map(str::lines);
    let commands = lines.filter_map(|line| line.strip_prefix("tallytop ")?.split(['#', '>', '|']).next());
    let commands: Vec<_> = commands.filter(|command| !command.contains("update")).collect();
    assert!(commands.len() >= 10);
    for command in commands {
        let ran = run(&home, command);
        // A command that asks first has no terminal to ask on here, and no machine is linked.
        let is_excused = ran.err.contains("nothing was") || ran.err.contains("under [machines]");
        assert!(ran.code == Some(0) || is_excused, "{command}: {}", ran.err);
    }
}
