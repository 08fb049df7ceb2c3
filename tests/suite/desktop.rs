//! What differs between desktops, with scripts in place of their programs.

use std::fs;
use std::os::unix::fs::symlink;

use tallytop::system::desktop::{Desktop, Notification};

use crate::support::{HISTORY, Sandbox, fixture, reply};

fn desktop(home: &Sandbox, programs: &[&str], variables: &[(&str, &str)]) -> Desktop {
    // A script that was just written cannot be run while another test's child still holds it open.
    programs.iter().for_each(|name| symlink(fixture("keep-input"), home.path(format!("bin/{name}"))).unwrap());
    let search_path = home.arg("bin");
    let variables = [variables, &[("PATH", &search_path)]].concat();
    Desktop::of(|name| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.into()))
}

#[test]
fn text_is_said_to_be_copied_only_if_a_program_took_it() {
    for (program, variable, is_copied) in [
        ("pbcopy", "TERM_PROGRAM", true),
        ("pbcopy", "SSH_CONNECTION", false),
        ("wl-copy", "WAYLAND_DISPLAY", true),
        ("xclip", "DISPLAY", true),
        ("xclip", "TERM", false),
        ("clip.exe", "WT_SESSION", true),
    ] {
        let home = Sandbox::new();
        let said = desktop(&home, &[program], &[(variable, "set")]).copy("a b");
        assert_eq!(said, if is_copied { "copied: a b" } else { "asked the terminal to copy: a b" }, "{program}");
        let kept = fs::read_to_string(home.path(format!("bin/{program}.input"))).ok();
        assert_eq!(kept.as_deref(), is_copied.then_some("a b"), "{program}");
    }
}

#[test]
fn a_machine_keeps_the_name_that_it_first_had() {
    let home = Sandbox::new();
    home.log([reply("a", 1)]);
    let name = || home.json(&["sessions"])["rows"][0]["machine"].take();
    let (first, file) = (name(), home.path(HISTORY).with_file_name("machine"));
    assert_eq!(first, fs::read_to_string(&file).unwrap().trim());
    fs::write(file, "at-home\r\n").unwrap();
    assert_eq!(name(), "at-home");
}

#[test]
fn an_alert_makes_one_notification_of_a_kind_that_shows() {
    let notify = |variables: &[(&str, &str)], own: &[String]| {
        let Notification { sequence, command } =
            desktop(&Sandbox::new(), &["osascript"], variables).notification("Hi", own);
        (sequence, command.first().zip(command.last()).map(|(program, message)| format!("{program} {message}")))
    };
    let by_terminal = |code: &str| (format!("\x07\x1b]{code}Hi\x07"), None);
    let by_mac = ("\x07".into(), Some("osascript Hi".into()));
    let (iterm, tmux) = (("TERM_PROGRAM", "iTerm.app"), ("TMUX", "/unused,1,0"));
    assert_eq!(notify(&[iterm], &[]), by_terminal("9;tallytop: "));
    assert_eq!(notify(&[("TERM_PROGRAM", "vscode")], &[]), by_terminal("99;;tallytop: "));
    assert_eq!(notify(&[("WT_SESSION", "1")], &[]), by_terminal("777;notify;tallytop;"));
    assert_eq!(notify(&[("TERM_PROGRAM", "Apple_Terminal")], &[]), by_mac);
    assert_eq!(notify(&[iterm, tmux], &[]), by_mac);
    assert_eq!(
        notify(&[tmux, ("SSH_TTY", "1")], &[]),
        ("\x07\x1bPtmux;\x1b\x1b]9;tallytop: Hi\x07\x1b\\".into(), None)
    );
    assert_eq!(notify(&[], &["own".into()]).1.unwrap(), "own Hi");
}
