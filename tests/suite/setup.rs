//! `setup`, its undoing, and the status line that wraps the user's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";
const TMUX: &str = ".tmux.conf";

fn read(home: &Sandbox, file: &str) -> String {
    fs::read_to_string(home.path(file)).unwrap()
}

fn settings(home: &Sandbox) -> Value {
    serde_json::from_str(read(home, SETTINGS).trim_prefix('\u{feff}')).unwrap()
}

/// Runs the status line in the settings as Claude Code does.
fn status_line(home: &Sandbox, input: &str) -> String {
    home.write("input", input);
    let command = settings(home)["statusLine"]["command"].take();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command.as_str().unwrap()]).env_clear().env("HOME", &home.home).env("PATH", "/usr/bin:/bin");
    Ran::from(shell.stdin(fs::File::open(home.path("input")).unwrap()).output().unwrap()).success()
}

fn input_with_a_limit() -> String {
    let reset = tallytop::model::calendar::Timestamp::now().millis() / 1000 + 3600;
    json!({"rate_limits": {"five_hour": {"used_percentage": 74, "resets_at": reset}}}).to_string()
}

#[test]
fn undo_gives_back_every_byte_of_the_settings() {
    for before in [
        "{}\n",
        r#"{"model":"opus"}"#,
        "{\n\t\"env\": {\"statusLine\": \"é\\u00e9\"},\n\t\"n\": 1.50\n}",
        "\u{feff}{\r\n    \"model\" : \"opus\"\r\n}\r\n",
        r#"{ "statusLine": {"type": "command", "command": "~/line.sh", "padding": 2}, "model": "opus" }"#,
        r#"{"statusLine":{"command":"jq -r '\"\\(.model.id) $x\"' | tr a b; echo it\\'s","type":"command"}}"#,
    ] {
        let home = Sandbox::new();
        home.write(SETTINGS, before);
        let mut others = settings(&home);
        home.text(&["setup", "--yes"]);
        let connected = read(&home, SETTINGS);
        let command = settings(&home)["statusLine"]["command"].take();
        assert!(command.as_str().unwrap().contains("tallytop statusline"), "{connected}");
        others["statusLine"]["command"] = command;
        others["statusLine"]["type"] = "command".into();
        assert_eq!(settings(&home), others);
        assert!(home.text(&["doctor"]).contains("Claude Code's status line: connected"));

        assert!(home.text(&["setup", "--yes"]).contains("Already connected"));
        assert_eq!(read(&home, SETTINGS), connected);

        home.text(&["setup", "--undo", "--yes"]);
        assert_eq!(read(&home, SETTINGS), before);
        assert!(home.text(&["doctor"]).contains("Claude Code's status line: not connected"));
    }
}

#[test]
fn undo_keeps_what_was_added_since() {
    let home = Sandbox::new();
    home.write(SETTINGS, "");
    home.write(TMUX, "set -g mouse on");
    home.text(&["setup", "--yes"]);
    home.write(SETTINGS, read(&home, SETTINGS).replace("}\n}", "},\n  \"model\": \"opus\"\n}"));
    home.append(TMUX, "set -g base-index 1\n");
    home.text(&["setup", "--undo", "--yes"]);
    assert_eq!(read(&home, SETTINGS), "{\n  \"model\": \"opus\"\n}\n");
    assert_eq!(read(&home, TMUX), "set -g mouse on\nset -g base-index 1\n");
}

#[test]
fn a_link_and_a_mode_stay() {
    let home = Sandbox::new();
    home.write("dotfiles/claude.json", "{}");
    fs::set_permissions(home.path("dotfiles/claude.json"), Permissions::from_mode(0o640)).unwrap();
    symlink("../dotfiles/claude.json", home.path(SETTINGS)).unwrap();
    symlink("dotfiles/not-yet.conf", home.path(TMUX)).unwrap();
    home.text(&["setup", "--yes"]);
    assert!(home.path(SETTINGS).is_symlink() && home.path(TMUX).is_symlink());
    assert!(read(&home, "dotfiles/claude.json").contains("statusline"));
    assert!(read(&home, "dotfiles/not-yet.conf").contains("status-right"));
    assert_eq!(home.path(SETTINGS).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(files(&home.path("dotfiles")).len(), 2);
}

#[test]
fn settings_that_cannot_be_parsed_are_refused_and_the_other_steps_go_on() {
    for (damaged, cause) in [
        (&b"{\"model\": \"opus\",}"[..], "not valid JSON"),
        (b"{\"model\": \"op", "not valid JSON"),
        (b"{\n// mine\n}", "line 2"),
        (b"[]", "not a JSON object"),
        (b"{\"statusLine\": 3}", "has no command"),
        (b"{\"model\": \"\xe9\"}", "UTF-8"),
    ] {
        let home = Sandbox::new();
        home.write(SETTINGS, damaged);
        for words in [&["setup", "--yes"][..], &["setup", "--undo", "--yes"]] {
            let ran = home.run(words);
            ran.assert_ends(1, "not every step");
            assert!(ran.out.contains(cause), "{}", ran.out);
            assert_eq!(fs::read(home.path(SETTINGS)).unwrap(), damaged);
        }
        assert!(read(&home, CONFIG).contains("\nlimit_percent = 90"));
    }
}

#[test]
fn without_a_terminal_nothing_changes_unless_told_to() {
    let home = Sandbox::new();
    home.write(SETTINGS, "{}");
    home.write(TMUX, "");
    let ran = home.run_with(&["setup"], "y\ny\ny\n");
    ran.assert_ends(1, "add --yes");
    assert!(ran.out.contains(r#"+ "statusLine""#), "{}", ran.out);
    assert_eq!((read(&home, SETTINGS), read(&home, TMUX), files(&home.home).len()), ("{}".into(), String::new(), 2));
}

#[test]
fn a_config_keeps_its_comments_and_settings() {
    let home = Sandbox::new();
    let own = "# mine\nmouse = false  # no mouse\n\n[alerts]\nday_usd = 5\n";
    home.write(CONFIG, own);
    home.text(&["setup", "--yes"]);
    assert_eq!(read(&home, CONFIG), format!("{own}limit_percent = 90\n"));
}

#[test]
fn tmux_keeps_its_own_bar_and_gains_ours_once() {
    let home = Sandbox::new();
    let own = "set -g status-right '#(date) %H:%M'\n";
    home.write(TMUX, own);
    home.text(&["setup", "--yes"]);
    let connected = read(&home, TMUX);
    home.write("again.conf", connected.trim_prefix(own));
    let mut tmux = Command::new("tmux");
    tmux.env_clear().env("HOME", &home.home).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    tmux.args(["-S", &home.arg("socket"), "-f", &home.arg(TMUX), "new", "-d", "cat", ";"]);
    tmux.args(["source", &home.arg("again.conf"), ";", "show", "-gv", "status-right", ";"]);
    tmux.args(["show", "-gv", "status-right-length", ";", "kill-server"]);
    let shown = Ran::from(tmux.output().expect("this test needs tmux")).success();
    assert!(shown.ends_with("tallytop' status --color) #(date) %H:%M\n81\n"), "{shown}");
    assert_eq!(shown.matches("status --color").count(), 1);
    home.text(&["setup", "--undo", "--yes"]);
    assert_eq!(read(&home, TMUX), own);
}

#[test]
fn a_wrapped_line_looks_as_before_and_gives_its_readings() {
    let home = home_with_a_session();
    home.write(
        SETTINGS,
        json!({"statusLine": {"type": "command", "command": "printf '%s ' \"$HOME\"; cat"}}).to_string(),
    );
    let input = input_with_a_limit();
    let before = status_line(&home, &input);
    home.text(&["setup", "--yes"]);
    assert_eq!(status_line(&home, &input), before);
    // On a busy machine the readings are stored after the line is out.
    let started = std::time::Instant::now();
    while home.json(&["status"])["limits"][0]["used_percent"] != 74.0 {
        assert!(started.elapsed() < PATIENCE, "the reading was never stored");
    }
}

#[test]
fn a_wrapped_line_survives_whatever_goes_wrong_in_tallytop() {
    let home = Sandbox::new();
    let wrapped = |input: &str| home.run_with(&["statusline", "--", "/bin/cat"], input);
    assert_eq!(wrapped("not JSON").success(), "not JSON");
    home.write(CONFIG, "mistake = ");
    let ran = wrapped(&input_with_a_limit());
    assert!(ran.code == Some(0) && ran.out.contains("five_hour") && ran.err.is_empty(), "{}", ran.err);
    let large = "x".repeat(3 << 20);
    assert_eq!(home.run_with(&["statusline", "--", "/bin/sh", "-c", "echo a; exit 3"], large).code, Some(3));
}
