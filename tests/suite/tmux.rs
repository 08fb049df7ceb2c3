//! The real binary in a tmux server of the test's own.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use tallytop::model::calendar::{MINUTE_MS, Timestamp};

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
        let output = self.command(args).output().unwrap();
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
    if tmux.command(&["-V"]).output().is_err() {
        return eprintln!("skipped, because tmux is not installed");
    }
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
    tmux.until(&screen, "2 idle");
    tmux.until(&screen, "o pane");

    tmux.run(&["send-keys", "-t", &view, "g", "o"]);
    tmux.until(&screen, "no pane of this tmux server holds it");
    assert_eq!(tmux.run(&active_pane), view);
    tmux.run(&["send-keys", "-t", &view, "j", "o"]);
    tmux.until(&active_pane, &agent);
}
