//! The real binary in a tmux server of the test's own.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use tallytop::model::calendar::{MINUTE_MS, SECOND_MS, Timestamp};
use tallytop::model::client::Terminal;
use tallytop::system::tmux::Tmux;

use crate::moments::Moment;
use crate::states::Script;
use crate::support::{BINARY, PATIENCE, Sandbox};

struct Server<'a>(&'a Sandbox);

impl Server<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("tmux");
        command.env_clear().env("HOME", &self.0.home).env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.args(["-u", "-f", "/dev/null", "-S", &self.0.arg("socket")]).args(args);
        command
    }

    fn run(&self, args: &[&str]) -> String {
        let output = self.command(args).output().expect("these tests need tmux");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    #[track_caller]
    fn until(&self, args: &[&str], wanted: &str) {
        let deadline = Instant::now() + PATIENCE;
        while !self.run(args).contains(wanted) {
            assert!(Instant::now() < deadline, "{wanted:?} is not in\n{}", self.run(args));
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).output();
    }
}

#[test]
fn o_goes_only_to_the_pane_that_holds_the_process() {
    let home = Sandbox::new();
    let tmux = Server(&home);
    let view = tmux.run(&["new-session", "-d", "-x", "100", "-y", "20", "-PF", "#{pane_id}", BINARY, "--agent=claude"]);
    let bystander = tmux.run(&["new-window", "-d", "-PF", "#{pane_id}", "cat"]);
    // The agent is a child of the pane's shell, in the second pane of another window.
    let script = "sleep 600 & echo \"pid $! .\"; wait";
    let agent = tmux.run(&["split-window", "-d", "-t", &bystander, "-PF", "#{pane_id}", "sh", "-c", script]);
    let agent_screen = ["capture-pane", "-p", "-t", &agent];
    tmux.until(&agent_screen, " .");
    let process: u32 = tmux.run(&agent_screen).split(' ').nth(1).unwrap().parse().unwrap();

    let start = Timestamp::now().plus(-5 * MINUTE_MS);
    let wrong_pane = format!("0:@1.{bystander}");
    Script::begin(&home, "outside", start).client(json!({"status": "idle", "tmux": wrong_pane}));
    Script::begin(&home, "inside", start.plus(MINUTE_MS))
        .client(json!({"status": "idle", "pid": process, "tmux": wrong_pane}));
    let screen = ["capture-pane", "-p", "-t", &view];
    let active_pane = ["display-message", "-p", "-t", "0:", "#{pane_id}"];
    tmux.until(&screen, "outside");
    tmux.until(&screen, "inside");
    tmux.until(&screen, "o go to pane");

    tmux.run(&["send-keys", "-t", &view, "g", "o"]);
    tmux.until(&screen, "no pane of this tmux server holds it");
    assert_eq!(tmux.run(&active_pane), view);
    tmux.run(&["send-keys", "-t", &view, "j", "o"]);
    tmux.until(&active_pane, &agent);
}

#[test]
fn the_title_of_its_pane_says_that_codex_waits_and_leads_there() {
    let home = Sandbox::new();
    let tmux = Server(&home);
    let other = tmux.run(&["new-session", "-d", "-PF", "#{pane_id}", "cat"]);
    let codex = tmux.run(&["new-window", "-d", "-PF", "#{pane_id}", "cat"]);
    tmux.run(&["select-pane", "-t", &other, "-T", "[ ! ] Action Required | Another thread | shop"]);
    let mut moment = Moment::in_tmux("codex-approval", Some(home.arg("socket")));
    moment.pass(15 * MINUTE_MS);
    for (title, expected) in [
        ("[ ! ] Action Required | fille fille | shop", "waiting: may I run: sleep 5; touch notes"),
        ("[ . ] Action Required | fille fille | shop", "waiting: may I run: sleep 5; touch notes"),
        ("⠹ fille fille | shop", "working: sleep 5; touch notes"),
        ("fille fille | shop", "quiet: quiet for 15m after sleep 5; touch notes"),
    ] {
        tmux.run(&["select-pane", "-t", &codex, "-T", title]);
        assert_eq!(moment.pass(SECOND_MS).said(), [expected], "{title}");
    }
    tmux.run(&["select-pane", "-t", &codex, "-T", "[ ! ] Action Required | fille fille | shop"]);
    let waiting = moment.pass(MINUTE_MS).said();
    moment.log_event(json!({"type": "response_item", "payload": {"type": "reasoning"}}));
    assert!(waiting[0].starts_with("waiting") && moment.said() == waiting, "a new line does not end the wait");

    let server = Tmux::from_variable(format!("{},1,0", home.arg("socket")).as_ref()).unwrap();
    server.go_to(&Terminal::Titled(moment.snapshot().sessions[0].caption())).unwrap();
    assert_eq!(tmux.run(&["display-message", "-p", "-t", "0:", "#{pane_id}"]), codex);
}

#[test]
fn y_copies_under_tmuxs_defaults_even_where_the_input_is_no_terminal() {
    let home = Sandbox::new();
    let tmux = Server(&home);
    Script::begin(&home, "session-1", Timestamp::now().plus(-MINUTE_MS)).finish();
    // Over SSH, the clipboard of whoever runs the tests is left alone.
    tmux.run(&["new-session", "-d", "-x", "100", "-y", "20", "sh", "-c", "SSH_TTY=1 exec \"$0\" </dev/null", BINARY]);
    tmux.until(&["capture-pane", "-p"], "session-1");
    tmux.run(&["send-keys", "y"]);
    tmux.until(&["capture-pane", "-p"], "copied to tmux's buffer: session-1");
    assert_eq!(tmux.run(&["show-buffer"]), "session-1");
}
