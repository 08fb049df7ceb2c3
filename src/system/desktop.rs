//! The user's clipboard, notifications and shell. All are chosen by the environment, never by the build: a Mac can be
//! at the other end of SSH, and Windows around a Linux.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::programs;
use super::shell::Shell;
use super::tmux::Tmux;

/// Takes the message as an argument, so that it is never read as AppleScript.
const MAC_NOTIFIER: &[&str] = &[
    "osascript",
    "-e",
    "on run argv",
    "-e",
    r#"display notification (item 1 of argv) with title "tallytop""#,
    "-e",
    "end run",
    "--",
];
/// The message is the summary, since a body is read as markup.
const LINUX_NOTIFIER: &[&str] = &["notify-send", "--app-name=tallytop", "--"];

#[derive(Clone, Debug)]
pub struct Desktop {
    pub tmux: Option<Tmux>,
    pub shell: Shell,
    /// The notification that the terminal is known to show.
    code: Option<Code>,
    /// Over SSH, this machine's own clipboard and notifications are not the user's.
    is_remote: bool,
    has_wayland: bool,
    has_x11: bool,
    search_path: OsString,
}

/// The escape sequences for a notification. Several terminals know two, and would show both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Code {
    Osc9,
    Osc99,
    Osc777,
}

/// How an alert reaches the user.
#[derive(Debug, PartialEq, Eq)]
pub struct Notification {
    /// For the terminal. It begins with the bell.
    pub sequence: String,
    /// A program with all its arguments, or nothing.
    pub command: Vec<String>,
}

impl Desktop {
    /// `variable` gives the value of one that is set and not empty.
    pub fn of(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let has = |name| variable(name).is_some();
        let text = |name| variable(name).unwrap_or_default().to_string_lossy().into_owned();
        let code = match (&*text("TERM_PROGRAM"), &*text("TERM")) {
            ("Apple_Terminal", _) => None,
            ("vscode", _) => Some(Code::Osc99),
            ("iTerm.app" | "ghostty" | "WezTerm", _) | (_, "xterm-kitty" | "xterm-ghostty") => Some(Code::Osc9),
            (_, term) if term.starts_with("rxvt") || has("VTE_VERSION") || has("WT_SESSION") => Some(Code::Osc777),
            _ => None,
        };
        Self {
            tmux: variable("TMUX").and_then(|value| Tmux::from_variable(&value)),
            shell: Shell::of(has),
            code,
            is_remote: has("SSH_CONNECTION") || has("SSH_TTY"),
            has_wayland: has("WAYLAND_DISPLAY"),
            has_x11: has("DISPLAY"),
            search_path: variable("PATH").unwrap_or_default(),
        }
    }

    /// Hands text to tmux and to this machine's clipboard, and says for the user what became of it. The caller also sends
    /// it to the terminal, which never says whether it took it. It waits for other programs.
    pub fn copy(&self, text: &str) -> String {
        let is_in_buffer = self.tmux.as_ref().is_some_and(|tmux| tmux.copy(text).is_ok());
        let copiers: [(bool, &[&str]); 5] = [
            (true, &["pbcopy"]),
            (self.has_wayland, &["wl-copy"]),
            (self.has_x11, &["xclip", "-selection", "clipboard"]),
            (self.has_x11, &["xsel", "--clipboard", "--input"]),
            (true, &["clip.exe"]),
        ];
        let mut usable = copiers.into_iter().filter(|&(is_usable, _)| is_usable && !self.is_remote);
        if usable.any(|(_, words)| self.copy_with(words, text)) {
            format!("copied: {text}")
        } else if is_in_buffer {
            format!("copied to tmux's buffer: {text}")
        } else {
            format!("asked the terminal to copy: {text}")
        }
    }

    fn copy_with(&self, words: &[&str], text: &str) -> bool {
        let Some(program) = self.find(words[0]) else { return false };
        let input = match words[0] {
            // It reads anything else in the console's old code page.
            "clip.exe" if !text.is_ascii() => {
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            _ => Vec::from(text),
        };
        // pbcopy takes its input's encoding from the locale.
        programs::feed(Command::new(program).args(&words[1..]).env("LC_CTYPE", "UTF-8"), &input).is_ok()
    }

    /// A program that shows a notification on this machine's desktop, with all its arguments but the message.
    pub fn notifier(&self) -> Option<&'static [&'static str]> {
        let candidates = [Some(MAC_NOTIFIER), (self.has_wayland || self.has_x11).then_some(LINUX_NOTIFIER)];
        candidates.into_iter().flatten().find(|words| !self.is_remote && self.find(words[0]).is_some())
    }

    /// `message` must hold no control characters. `own_command` is the user's, and takes the place of the notifier.
    pub fn notification(&self, message: &str, own_command: &[String]) -> Notification {
        // tmux passes no notification on unless it is told to.
        let notifier =
            self.notifier().filter(|_| own_command.is_empty() && (self.code.is_none() || self.tmux.is_some()));
        let code = match self.code.unwrap_or(Code::Osc9) {
            Code::Osc9 => "9;tallytop: ",
            Code::Osc99 => "99;;tallytop: ",
            Code::Osc777 => "777;notify;tallytop;",
        };
        let sequence = match (notifier, &self.tmux) {
            (Some(_), _) => "\x07".into(),
            (None, Some(_)) => format!("\x07\x1bPtmux;\x1b\x1b]{code}{message}\x07\x1b\\"),
            (None, None) => format!("\x07\x1b]{code}{message}\x07"),
        };
        let mut command =
            notifier.map_or_else(|| own_command.to_vec(), |words| words.iter().map(|&word| word.into()).collect());
        if !command.is_empty() {
            command.push(message.into());
        }
        Notification { sequence, command }
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        which::which_in_global(program, Some(&self.search_path)).ok()?.next()
    }
}

impl Notification {
    /// Runs the command without a shell, and waits for it to end.
    pub fn run_command(&self) -> Result<()> {
        let Some((program, arguments)) = self.command.split_first() else { return Ok(()) };
        programs::feed(Command::new(program).args(arguments), &[])
    }
}
