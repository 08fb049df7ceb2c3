//! Random histories of events, from fixed seeds.

use std::collections::BTreeMap;
use std::fs;

use crossterm::event::{Event as Input, KeyCode, MouseButton, MouseEventKind};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tallytop::tally::query::{self, By};
use tallytop::tally::snapshot::Snapshot;
use tallytop::tally::snapshot::sum::Sum;
use tallytop::tui::app::Mode;
use tallytop::tui::event::Event;
use tallytop::tui::keymap;

use crate::journeys::Pane;
use crate::support::{Reply, Sandbox, log_of, reply, total};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() }
}

/// A line of one of a few messages. Copies lose or change their request id, as they do in real logs.
fn line() -> impl Strategy<Value = Reply> {
    (0..3u8, 0..8u64, 1..1000u64, 0..5u8, 0..3i64).prop_map(|(session, id, output, request, delay)| {
        let one = reply(&format!("s{session}"), id);
        let one = Reply { output, read: id * 1000, at: one.at.plus(delay), ..one };
        match request {
            0 => one.with(json!({"requestId": null})),
            1 => one.with(json!({"requestId": format!("again_{id}")})),
            _ => one,
        }
    })
}

fn by_session(snapshot: &Snapshot) -> Vec<(String, Sum)> {
    let rows = query::group(snapshot, &snapshot.bundle_ids().collect::<Vec<_>>(), By::Session);
    rows.into_iter().map(|row| (row.key.to_string(), row.sum)).collect()
}

/// The model: each message once, at the largest output that was ever seen.
#[derive(Default)]
struct Largest(BTreeMap<u64, u64>);

impl Largest {
    fn see<'a>(&mut self, lines: impl IntoIterator<Item = &'a Reply>) {
        lines.into_iter().for_each(|line| {
            _ = self.0.entry(line.id).and_modify(|most| *most = line.output.max(*most)).or_insert(line.output)
        });
    }

    fn assert_matches(&self, snapshot: &Snapshot) {
        let (sum, read) = (total(snapshot), self.0.keys().sum::<u64>() * 1000);
        assert_eq!(
            [sum.messages, sum.tokens.output, sum.tokens.cache_read],
            [self.0.len() as u64, self.0.values().sum(), read]
        );
    }
}

#[derive(Clone, Debug)]
enum Change {
    Append(Reply),
    Truncate(u8, usize),
    Delete(u8),
    Move(u8),
    Import(Reply),
    /// One of two processes reads the logs.
    Look(usize),
    Restart(usize),
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        8 => line().prop_map(Change::Append),
        2 => (0..3u8, 0..4usize).prop_map(|(log, lines)| Change::Truncate(log, lines)),
        1 => (0..3u8).prop_map(Change::Delete),
        1 => (0..3u8).prop_map(Change::Move),
        1 => line().prop_map(Change::Import),
        5 => (0..2usize).prop_map(Change::Look),
        1 => (0..2usize).prop_map(Change::Restart),
    ]
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn lines_split_repeated_and_reordered_match_one_fresh_read(steps in vec((line(), 0..400usize, 0..8u8), 1..30)) {
        let (home, mut model) = (Sandbox::new(), Largest::default());
        let mut running = home.start();
        for (line, cut, restart) in &steps {
            let text = line.line();
            for part in <[&str; 2]>::from(text.split_at((*cut).min(text.len()))) {
                home.append(log_of(&line.session), part);
                prop_assert_eq!(by_session(&running.look()), by_session(&home.fresh()));
            }
            if *restart == 0 {
                running = home.start();
            }
        }
        model.see(steps.iter().map(|step| &step.0));
        model.assert_matches(&running.look());
        prop_assert_eq!(total(&running.look()).lines, steps.len() as u64);
    }

    #[test]
    fn history_shared_by_two_processes_holds_all_that_either_ever_saw(changes in vec(change(), 1..40)) {
        let (home, mut model, mut on_disk) = (Sandbox::new(), Largest::default(), BTreeMap::<String, Vec<Reply>>::new());
        let (mut processes, mut appended) = ([home.start(), home.start()], 0);
        for (step, change) in changes.into_iter().enumerate() {
            let name = |log: u8| log_of(&format!("s{log}"));
            match change {
                Change::Append(line) => {
                    on_disk.entry(log_of(&line.session)).or_default().push(line.clone());
                    home.log([line]);
                    appended += 1;
                }
                Change::Truncate(log, count) => {
                    let lines = on_disk.entry(name(log)).or_default();
                    lines.truncate(count);
                    home.write(name(log), lines.iter().map(Reply::line).collect::<String>());
                }
                Change::Delete(log) => on_disk.remove(&name(log)).into_iter().for_each(|_| fs::remove_file(home.path(name(log))).unwrap()),
                Change::Move(log) => {
                    if let Some(lines) = on_disk.remove(&name(log)) {
                        fs::rename(home.path(name(log)), home.path(log_of(&step.to_string()))).unwrap();
                        on_disk.insert(log_of(&step.to_string()), lines);
                    }
                }
                Change::Import(line) => {
                    let other = Sandbox::new();
                    other.log([line.clone()]);
                    home.run_with(&["import", "-"], other.text(&["export"])).success();
                    model.see(on_disk.values().flatten().chain([&line]));
                    appended += 1;
                }
                Change::Look(process) => {
                    processes[process].look();
                    model.see(on_disk.values().flatten());
                    model.assert_matches(&processes[process].look());
                }
                Change::Restart(process) => processes[process] = home.start(),
            }
        }
        home.delete_logs();
        let kept = home.start().look();
        model.assert_matches(&kept);
        prop_assert!(total(&kept).lines <= appended);
    }
}

#[derive(Clone, Debug)]
enum Happening {
    Key(usize),
    Resize(u16, u16),
    Point(bool, u16, u16),
    Line(Reply),
    Wait(i64),
}

fn happening() -> impl Strategy<Value = Happening> {
    let models = prop::sample::select(&["claude-opus-5-5", "big-pickle", "nova-9", "検索:8b"][..]);
    prop_oneof![
        12 => any::<usize>().prop_map(Happening::Key),
        1 => (1..200u16, 1..60u16).prop_map(|(width, height)| Happening::Resize(width, height)),
        1 => (0..12u16, 0..12u16).prop_map(|(width, height)| Happening::Resize(width, height)),
        1 => (any::<bool>(), 0..80u16, 0..24u16).prop_map(|(click, column, row)| Happening::Point(click, column, row)),
        3 => (line(), models, 8..40u64).prop_map(|(line, model, id)| Happening::Line(Reply { model, ..reply(&line.session, id) })),
        1 => (-100..100i64).prop_map(|hours| Happening::Wait(hours * 3_600_000)),
    ]
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn no_keys_sizes_or_messages_cause_a_panic_or_lose_the_cursor(lines in vec(line(), 0..12), happenings in vec(happening(), 1..80)) {
        let home = Sandbox::new();
        home.log(lines);
        let mut pane = Pane::on(home, 80, 24);
        let keys: Vec<_> = keymap::bound_keys().map(|bound| bound.0).chain("1234567v".chars().map(KeyCode::Char)).collect();
        for happening in happenings {
            match happening {
                Happening::Key(key) => _ = pane.press(keys[key % keys.len()]),
                Happening::Resize(width, height) => {
                    pane.size = (width, height);
                    pane.send(Event::Input(Input::Resize(width, height)));
                }
                Happening::Point(true, column, row) => pane.point(MouseEventKind::Down(MouseButton::Left), column, row),
                Happening::Point(false, column, row) => pane.point(MouseEventKind::ScrollDown, column, row),
                Happening::Wait(millis) => {
                    pane.now = pane.now.plus(millis);
                    pane.send(Event::Tick);
                }
                Happening::Line(line) => {
                    let selected = |pane: &Pane| {
                        pane.app.page().view.selected_session(&pane.app.context()).map(|it| it.thread.id.clone())
                    };
                    let before = selected(&pane).filter(|_| pane.app.tab == 0 && pane.app.opened.is_empty());
                    pane.home.log([line]);
                    pane.read();
                    // A new line can show that all of a session's messages are another's.
                    let cx = pane.app.context();
                    let mut selection = cx.searched_filter().select(cx.snapshot).into_iter();
                    if selection.any(|id| Some(&cx.snapshot.session_of(id).thread.id) == before.as_ref()) {
                        prop_assert_eq!(selected(&pane), before);
                    }
                }
            }
            let (screen, app) = (pane.screen(), &pane.app);
            let has_row = app.opened.is_empty() && app.page().view.selected_scope(&app.context()).is_some();
            if has_row && app.mode != Mode::Help && pane.size.0 > 2 && pane.size.1 > 0 {
                prop_assert!(screen.contains('▌'), "{}", screen);
            }
        }
    }
}
