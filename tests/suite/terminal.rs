//! The real binary in a pseudo-terminal.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tallytop::model::calendar::{MINUTE_MS, Timestamp};
use unicode_width::UnicodeWidthStr;

use crate::states::Script;
use crate::support::{BINARY, CONFIG, PATIENCE, Sandbox, files, log_of, reply, title};

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    screen: vt100::Parser,
    /// As it was before the program started.
    mode: String,
}

fn open(home: &Sandbox, args: &[&str], cols: u16) -> (Box<dyn MasterPty + Send>, Box<dyn Child + Send + Sync>, String) {
    let pair = native_pty_system().openpty(PtySize { rows: 24, cols, ..PtySize::default() }).unwrap();
    let mut command = CommandBuilder::new(BINARY);
    command.args(args);
    command.env_clear();
    [("HOME", &*home.arg("")), ("TMPDIR", &home.arg("")), ("TERM", "xterm"), ("TZ", "UTC")]
        .iter()
        .for_each(|(name, value)| command.env(name, value));
    let mode = mode(&*pair.master);
    let child = pair.slave.spawn_command(command).unwrap();
    (pair.master, child, mode)
}

fn mode(master: &dyn MasterPty) -> String {
    format!("{:?}", master.get_termios().unwrap().local_flags)
}

fn exit_code(child: &mut dyn Child) -> u32 {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait().unwrap() {
            return status.exit_code();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    panic!("the program did not end");
}

impl Terminal {
    fn start(home: &Sandbox, args: &[&str], cols: u16) -> Self {
        let ((master, child, mode), (send, output)) = (open(home, args, cols), mpsc::channel());
        let mut reader = master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while reader.read(&mut buffer).is_ok_and(|count| count > 0 && send.send(buffer[..count].to_vec()).is_ok()) {
            }
        });
        Self {
            keys: master.take_writer().unwrap(),
            child,
            master,
            output,
            screen: vt100::Parser::new(24.try_into().unwrap(), cols.try_into().unwrap(), 0),
            mode,
        }
    }

    #[track_caller]
    fn until(&mut self, is_reached: impl Fn(&vt100::Screen) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_reached(self.screen.screen()) {
            let bytes = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            self.screen.process(&bytes.unwrap_or_else(|_| panic!("gave up on\n{}", self.screen.screen().contents())));
        }
    }

    #[track_caller]
    fn until_shown(&mut self, text: &str) {
        self.until(|screen| screen.contents().contains(text));
    }

    #[track_caller]
    fn until_restored(&mut self) {
        self.until(|screen| {
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        });
    }

    fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.process_id().unwrap())])
                .status()
                .unwrap()
                .success()
        );
    }
}

#[test]
fn a_changed_config_applies_at_once_and_a_mistake_in_it_is_shown() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    let mut terminal = Terminal::start(&home, &[], 100);
    terminal.until_shown("$");
    home.write(crate::support::CONFIG, "currency = { code = 'EUR', per_dollar = 0.9 }");
    terminal.until_shown("€");
    home.write(crate::support::CONFIG, "\nperiod = 'fortnight'");
    terminal.until_shown("Config not applied: line 2");
    terminal.until_shown("€");
}

#[test]
fn it_follows_a_log_and_every_way_out_restores_the_terminal_and_saves_history() {
    for way_out in ["q", "\x03", "TERM", "HUP", "INT"] {
        let home = Sandbox::new();
        let mut terminal = Terminal::start(&home, &[], 80);
        terminal.until_shown("--demo");
        home.append(log_of("a"), title("a", "Seen live") + &reply("a", 1).line());
        terminal.until_shown("Seen live");
        assert_ne!(mode(&*terminal.master), terminal.mode);
        if way_out.len() == 1 {
            terminal.keys.write_all(way_out.as_bytes()).unwrap()
        } else {
            terminal.signal(way_out)
        }
        terminal.until_restored();
        assert_eq!((exit_code(&mut *terminal.child), mode(&*terminal.master)), (0, terminal.mode), "{way_out:?}");
        home.delete_logs();
        assert_eq!(home.totals()["messages"], 1);
    }
}

#[test]
fn a_signal_ends_it_even_while_the_terminal_takes_no_output() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    let mut terminal = Terminal::start(&home, &[], 80);
    terminal.until_shown("shop");
    let device = std::fs::File::open(terminal.master.tty_name().unwrap()).unwrap();
    rustix::termios::tcflow(&device, rustix::termios::Action::OOff).unwrap();
    terminal.signal("TERM");
    assert_eq!((exit_code(&mut *terminal.child), mode(&*terminal.master)), (1, terminal.mode));
}

#[test]
fn closing_the_terminal_ends_it_and_removes_the_demo() {
    let home = Sandbox::new();
    let (master, mut child, _) = open(&home, &["--demo"], 80);
    let (mut reader, mut seen) = (master.try_clone_reader().unwrap(), Vec::new());
    while !String::from_utf8_lossy(&seen).contains("invoice") {
        let mut buffer = [0; 4096];
        let count = reader.read(&mut buffer).unwrap();
        assert!(count > 0, "it ended early");
        seen.extend(&buffer[..count]);
    }
    assert!(!files(&home.home).is_empty());
    drop((reader, master));
    assert_eq!(exit_code(&mut *child), 0);
    assert!(files(&home.home).is_empty());
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_fg() {
    let home = Sandbox::new();
    home.log([reply("abc", 1)]);
    home.write(CONFIG, "mouse = false");
    let mut terminal = Terminal::start(&home, &[], 80);
    terminal.until_shown("abc");
    assert_eq!(terminal.screen.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    terminal.keys.write_all(b"\x1a").unwrap();
    terminal.until_restored();
    let process = rustix::process::Pid::from_raw(terminal.child.process_id().unwrap() as i32);
    assert!(rustix::process::waitpid(process, rustix::process::WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
    assert_eq!(mode(&*terminal.master), terminal.mode);
    terminal.signal("CONT");
    terminal.until(|screen| screen.alternate_screen() && screen.contents().contains("abc"));
    terminal.keys.write_all(b"q").unwrap();
    terminal.until_restored();
    assert_eq!(exit_code(&mut *terminal.child), 0);
}

#[test]
fn reports_fit_the_terminal() {
    let home = Sandbox::of_case("opencode/routes");
    for (report, cols) in ["sessions", "models", "daily", "messages", "audit", "prices"]
        .into_iter()
        .flat_map(|report| [(report, 40), (report, 80)])
    {
        let mut terminal = Terminal::start(&home, &[report], cols);
        let text = String::from_utf8(terminal.output.iter().flatten().collect()).unwrap();
        assert_eq!(exit_code(&mut *terminal.child), 0);
        assert!(text.contains('$') && text.lines().all(|line| line.width() <= cols.into()), "{text}");
    }
}

#[test]
fn an_alert_notifies_and_runs_its_command_without_holding_up_the_view() {
    let home = Sandbox::new();
    let script = r#"printf '%s' "$1" > "$HOME/part"; mv "$HOME/part" "$HOME/said"; while [ -e "$HOME/said" ]; do sleep 0.1; done"#;
    home.write(CONFIG, format!("[alerts]\nstates = ['waiting']\ncommand = ['/bin/sh', '-c', {script:?}, 'sh']"));
    home.append(log_of("a"), title("a", "$(touch x)\u{7}\u{1b}]"));
    Script::begin(&home, "a", Timestamp::now().plus(-MINUTE_MS)).call("AskUserQuestion", "");
    let message = "A session is waiting (question): $(touch x)��] (shop)";
    let mut terminal = Terminal::start(&home, &[], 80);
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains(&format!("\x07\x1b]9;tallytop: {message}\x07")) {
        seen.extend(terminal.output.recv_timeout(PATIENCE).unwrap());
    }
    let deadline = Instant::now() + PATIENCE;
    while !home.path("said").exists() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(std::fs::read_to_string(home.path("said")).unwrap(), message);
    terminal.keys.write_all(b"q").unwrap();
    assert_eq!(exit_code(&mut *terminal.child), 0);
}

#[test]
fn every_amount_on_the_screen_is_in_the_chosen_currency() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    home.write(CONFIG, "currency = { code = 'EUR', per_dollar = 0.5 }\nsubscriptions = { claude = 20 }");
    let mut terminal = Terminal::start(&home, &[], 100);
    for (keys, wanted) in [("", "<€0.01"), ("\r\r", "× €10.00/M"), ("6", "opening context"), ("1?G", "€4.20")] {
        terminal.keys.write_all(keys.as_bytes()).unwrap();
        terminal.until(|screen| screen.contents().contains(wanted) && !screen.contents().contains("reading"));
        assert!(!terminal.screen.screen().contents().contains('$'), "{}", terminal.screen.screen().contents());
    }
    terminal.keys.write_all(b"q").unwrap();
    assert_eq!(exit_code(&mut *terminal.child), 0);
}
