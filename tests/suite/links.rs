//! Homes that are linked through plain commands.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use tallytop::model::calendar::Timestamp;
use tallytop::model::remote::Reach;
use tallytop::tally::now::states::{self, Kind};
use tallytop::tally::snapshot::Snapshot;

use crate::support::*;

/// The shell line that runs tallytop in a home, with the arguments of the script that it stands in.
fn tallytop_in(there: &Sandbox) -> String {
    format!(r#"env -i HOME='{}' TZ=UTC '{BINARY}' "$@""#, there.home.display())
}

/// Links machines by name. Each is a script, whose first argument is `tallytop`, as ssh's last ones would be.
fn link(here: &Sandbox, machines: &[(&str, String)]) {
    let mut config = String::from("[machines]\n");
    for (name, script) in machines {
        here.write(format!("{name}.sh"), format!("PATH=/usr/bin:/bin; shift\n{script}\n"));
        config += &format!("{name} = \"/bin/sh '{}'\"\n", here.arg(&format!("{name}.sh")));
    }
    here.write(CONFIG, config);
}

fn counts(home: &Sandbox) -> Value {
    let totals = home.totals();
    ["messages", "input", "output", "cache_read", "cache_write", "tokens", "cost_usd"]
        .map(|field| totals[field].clone())
        .into()
}

fn home_with(session: &str, ids: std::ops::Range<u64>) -> Sandbox {
    let home = Sandbox::new();
    home.log(ids.map(|id| reply(session, id)));
    home
}

#[test]
fn a_link_that_breaks_at_random_bytes_ends_at_the_true_totals() {
    let mut random = fastrand::Rng::with_seed(27);
    let there = home_with("a", 0..40);
    let here = Sandbox::new();
    let mut failures = 0;
    for round in 0..12 {
        // New messages, one that comes late, and one that grows.
        there.log([reply("a", 100 + round), reply("b", 40 + round), Reply { output: 200 + round, ..reply("a", 39) }]);
        let bytes = random.usize(..20_000);
        link(&here, &[("box", format!("{} >\"$0.sent\"; head -c {bytes} \"$0.sent\"; exit 255", tallytop_in(&there)))]);
        let ran = here.run(&["import"]);
        ran.assert_ends(1, "box: ");
        failures += usize::from(ran.err.contains("in the middle of a line"));
    }
    let got = here.totals()["messages"].as_u64().unwrap();
    assert!(failures > 0 && got > 0, "{failures} cut lines, {got} messages");
    link(&here, &[("box", tallytop_in(&there))]);
    here.text(&["import"]);
    assert_eq!(counts(&here), counts(&there));
    assert_eq!(column(&here.json(&["machines"]), "key"), json!(["box"]));
}

#[test]
fn totals_are_true_when_linked_twice_or_in_a_circle() {
    let homes = [home_with("a", 0..5), Sandbox::of_case("codex/turns"), Sandbox::of_case("hermes/upgraded")];
    let tokens = |home: &Sandbox| home.totals()["tokens"].as_u64().unwrap();
    let truth: u64 = homes.iter().map(tokens).sum();
    for (index, home) in homes.iter().enumerate() {
        let next = tallytop_in(&homes[(index + 1) % 3]);
        link(home, &[("next", next.clone()), ("again", next)]);
    }
    for home in homes.iter().cycle().take(7) {
        home.text(&["import"]);
    }
    assert_eq!(homes.each_ref().map(tokens), [truth; 3]);
}

#[test]
fn only_what_is_new_is_sent() {
    let (here, there) = (Sandbox::new(), home_with("a", 0..300));
    link(&here, &[("box", format!("{} | tee \"$0.sent\"", tallytop_in(&there)))]);
    let sent_messages = || {
        here.text(&["import"]);
        fs::read_to_string(here.path("box.sh.sent")).unwrap().matches("every_line").count()
    };
    assert_eq!([sent_messages(), sent_messages()], [300, 0]);
    there.log([reply("a", 300)]);
    assert_eq!(sent_messages(), 1);
    there.log([Reply { output: 900, ..reply("a", 300) }]);
    assert_eq!(sent_messages(), 1);

    there.append(log_of("a"), title("a", "Renamed"));
    assert!(sent_messages() > 0);
    assert_eq!(here.json(&["sessions"])["rows"][0]["title"], "Renamed");
    fs::remove_dir_all(here.path(HISTORY).with_file_name("")).unwrap();
    assert_eq!(sent_messages(), 301);
}

#[test]
fn a_reading_of_a_limit_arrives_without_a_new_message() {
    let (here, there) = (Sandbox::new(), home_with("a", 0..2));
    link(&here, &[("box", tallytop_in(&there))]);
    here.text(&["import"]);
    let reset = Timestamp::now().millis() / 1000 + 3600;
    let input = json!({"rate_limits": {"five_hour": {"used_percentage": 74, "resets_at": reset}}});
    there.run_with(&["statusline"], input.to_string()).success();
    here.text(&["import"]);
    assert_eq!(here.json(&["status"])["limits"][0]["used_percent"], 74.0);
}

#[test]
fn what_was_forgotten_here_does_not_come_back_over_the_link() {
    let (here, there) = (Sandbox::new(), home_with_a_session());
    link(&here, &[("box", tallytop_in(&there))]);
    here.text(&["import"]);
    here.text(&["forget", "--session", "a", "--yes"]);
    there.log([Reply { at: reply("a", 1).at, ..reply("b", 7) }]);
    here.text(&["import"]);
    assert_eq!(here.totals()["messages"], 1);
    assert!(!store_says(&here, "Secret plan"));
}

#[test]
fn each_trouble_at_the_other_end_has_its_own_message_and_loses_nothing() {
    let (here, there) = (Sandbox::new(), home_with("a", 0..3));
    let run = tallytop_in(&there);
    for (script, message) in [
        ("exit 127".into(), "not installed there"),
        ("echo \"error: unexpected argument '--follow' found\" >&2; exit 2".into(), "too old"),
        (r#"echo '{"link":{"hello":{"version":99,"machine":"x"}}}'"#.into(), "upgrade the one here"),
        ("printf 'Permission denied \\033[2J(publickey).\\n' >&2; exit 255".into(), "denied \u{fffd}[2J(publickey)"),
        ("yes welcome".into(), "something else than"),
        ("echo Bye".into(), "without an answer"),
        (format!("{run} | sed 's/\"messages\":1/\"messages\":0/'"), "it counts no message"),
    ] {
        link(&here, &[("box", script)]);
        here.run(&["import"]).assert_ends(1, message);
        assert_eq!(here.totals()["messages"], 0);
    }
    link(&here, &[("away", "exit 255".into()), ("box", format!("printf 'Welcome!\\n{{ }}\\nno newline'; {run}"))]);
    let ran = here.run(&["import"]);
    ran.assert_ends(1, "not all was collected from away;");
    assert!(ran.err.contains("box: 3 new messages"), "{}", ran.err);
}

/// Has a session ask a question now, after a prompt.
fn ask(there: &Sandbox) {
    let now = Timestamp::now();
    let prompt = json!({
        "type": "user", "sessionId": "q", "cwd": "/home/dev/shop", "timestamp": now.plus(-1000).to_string(),
        "message": {"role": "user", "content": "rotate the secret keys"},
    });
    there.append(log_of("q"), format!("{prompt}\n"));
    let input = json!({"questions": [{"question": "Which \u{1b}[2J vault?"}]});
    let content = json!([{"type": "tool_use", "id": "t", "name": "AskUserQuestion", "input": input}]);
    there.log([Reply { at: now, ..reply("q", 50) }.midway().with(json!({"message": {"content": content}}))]);
}

#[test]
fn a_live_view_shows_what_happens_there_and_reconnects() {
    let (here, there) = (Sandbox::new(), home_with("a", 0..3));
    link(
        &here,
        &[("box", format!("test -e \"$0.down\" && exit 255; echo $$ >\"$0.pid\"; exec {}", tallytop_in(&there)))],
    );
    let mut view = here.watch();
    view.until_messages(3);
    let waiting = |snapshot: &Snapshot| {
        let (session, state) =
            states::running(snapshot, Timestamp::now()).find(|(_, state)| state.kind == Kind::Waiting)?;
        Some(format!("{}: {:?}", session.first_prompt()?, state.doing))
    };
    ask(&there);
    view.until("its question, as text", |snapshot| {
        waiting(snapshot).is_some_and(|said| said.contains("secret keys") && said.contains("Which \u{fffd}[2J vault?"))
    });
    view.until_messages(4);
    assert!(!store_says(&here, "secret keys") && !store_says(&here, "vault"));

    here.write("box.sh.down", "");
    let id = fs::read_to_string(here.path("box.sh.pid")).unwrap().trim().parse().unwrap();
    rustix::process::kill_process(rustix::process::Pid::from_raw(id).unwrap(), rustix::process::Signal::KILL).unwrap();
    view.until("the link lost, and its states with it", |snapshot| {
        matches!(snapshot.links[0].reach, Reach::Lost { .. }) && waiting(snapshot).is_none()
    });
    there.log([reply("a", 3)]);
    fs::remove_file(here.path("box.sh.down")).unwrap();
    view.until("all back", |snapshot| {
        snapshot.links[0].reach == Reach::Connected && waiting(snapshot).is_some() && total(snapshot).messages == 5
    });
}

#[test]
fn the_stream_has_words_only_when_asked() {
    let there = Sandbox::new();
    ask(&there);
    let stream = |flags: &[&str]| {
        let mut child = there.command(&[&["export", "--follow"], flags].concat()).spawn().unwrap();
        let mut text = String::new();
        for line in BufReader::new(child.stdout.take().unwrap()).lines().take(8) {
            text += &(line.unwrap() + "\n");
            if text.contains(r#""kind":"waiting""#) {
                break;
            }
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        text
    };
    let (plain, with_words) = (stream(&["--titles", "--paths"]), stream(&["--text"]));
    assert!(plain.contains("waiting") && !plain.contains("secret") && !plain.contains("vault"), "{plain}");
    assert!(with_words.contains("secret keys") && with_words.contains("vault"), "{with_words}");
    assert!(!with_words.contains("/home/dev"), "{with_words}");

    let here = Sandbox::new();
    here.run_with(&["import", "-"], with_words).success();
    assert_eq!(counts(&here), counts(&there));
}
