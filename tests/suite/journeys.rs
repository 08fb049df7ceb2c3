//! Keys typed into the live view, on a fixed clock, and what the screen then shows.

use std::rc::Rc;

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use insta::assert_snapshot;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};
use serde_json::json;
use tallytop::cli::commands::live;
use tallytop::cli::flags::Flags;
use tallytop::demo::Demo;
use tallytop::ingest::presence::Presence;
use tallytop::model::calendar::{HOUR_MS, MINUTE_MS, Timestamp};
use tallytop::model::limit::Limit;
use tallytop::tui::app::App;
use tallytop::tui::chrome;
use tallytop::tui::event::{Effect, Event};
use tallytop::tui::update::update;
use unicode_width::UnicodeWidthStr;

use crate::support::{CONFIG, Reply, Running, Sandbox, at, files, log_of, reply, rows, title};

pub const NOW: &str = "2026-10-20T14:32:00Z";

pub struct Pane {
    pub app: App,
    pub home: Rc<Sandbox>,
    pub now: Timestamp,
    pub size: (u16, u16),
    running: Running,
    presence: Presence,
}

impl Pane {
    pub fn on(home: Sandbox, width: u16, height: u16) -> Self {
        Self::with_flags(home, Flags::default(), (width, height))
    }

    pub fn with_flags(home: Sandbox, flags: Flags, size: (u16, u16)) -> Self {
        let (settings, now) = (home.settings(flags), at(NOW));
        let app = App::new(live::setup(&settings), now);
        let mut pane =
            Self { running: Running::new(&settings), presence: settings.presence(), app, home: home.into(), now, size };
        pane.read();
        pane
    }

    pub fn demo(width: u16, height: u16) -> Self {
        let (demo, home) = (Demo::create(at(NOW)).unwrap(), Sandbox::new());
        files(demo.home()).iter().for_each(|file| home.write(file, std::fs::read(demo.home().join(file)).unwrap()));
        Self::on(home, width, height)
    }

    /// Draws after the event, and does the work that the screen asks for, as the real loop would.
    pub fn send(&mut self, event: Event) -> Option<Effect> {
        let effect = update(&mut self.app, event, self.now);
        self.buffer();
        let jobs = self.app.shared.jobs.take();
        if jobs.is_empty() {
            return effect;
        }
        jobs.into_iter().for_each(|job| job.run(&|| {}));
        effect.or(self.send(Event::Worked))
    }

    pub fn read(&mut self) {
        self.read_and(|_| {});
    }

    pub fn read_and(&mut self, change: impl FnOnce(&mut tallytop::tally::snapshot::Snapshot)) {
        let mut snapshot = self.running.look();
        self.presence.look_at_clients(self.now);
        self.presence.look_at_logs(&self.running.tracker.inventory, self.now);
        self.running.meter.attach_evidence(&mut snapshot, &self.presence, self.now);
        change(&mut snapshot);
        self.send(Event::Snapshot(Box::new(snapshot)));
    }

    /// As if Claude Code's status line had said so.
    pub fn set_limits(&mut self, limits: Vec<Limit>) {
        let limits = tallytop::tally::snapshot::limits::Limits::of_agent("claude", &limits, &"".into(), self.now);
        std::sync::Arc::get_mut(&mut self.app.shared.snapshot).unwrap().limits = limits;
    }

    /// Moves the clock, and reads nothing.
    pub fn pass(&mut self, millis: i64) {
        self.now = self.now.plus(millis);
        self.send(Event::Tick);
    }

    pub fn press(&mut self, code: KeyCode) -> Option<Effect> {
        self.send(Event::Input(Input::Key(code.into())))
    }

    /// `\n` is Enter and `\x1b` is Esc.
    pub fn keys(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.press(match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            });
        }
        self
    }

    pub fn point(&mut self, kind: MouseEventKind, column: u16, row: u16) {
        self.send(Event::Input(Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })));
    }

    fn buffer(&self) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        terminal.draw(|frame| chrome::draw(&self.app, frame)).unwrap().buffer.clone()
    }

    pub fn screen(&self) -> String {
        let buffer = self.buffer();
        let line = |cells: &[ratatui::buffer::Cell]| {
            // A wide character hides the cell after it.
            let mut is_hidden = false;
            let shown = cells.iter().filter(|cell| !std::mem::replace(&mut is_hidden, cell.symbol().width() > 1));
            format!("|{}\n", shown.map(|cell| cell.symbol()).collect::<String>().trim_end())
        };
        buffer.content.chunks(usize::from(self.size.0).max(1)).map(line).collect()
    }

    pub fn selected(&self) -> String {
        self.screen().lines().find(|line| line.contains('▌')).unwrap_or_default().into()
    }
}

#[track_caller]
pub fn assert_shows(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in\n{text}");
}

#[test]
fn each_view_is_designed_for_each_size() {
    let views =
        [("sessions", ""), ("session", "jj\nd"), ("models", "2"), ("projects", "3"), ("days", "4"), ("audit", "5")];
    let mut pane = Pane::demo(0, 0);
    for (name, keys) in views {
        pane.keys(keys);
        let mut screens = String::new();
        for size in [(60, 12), (80, 24), (120, 35), (200, 50)] {
            pane.size = size;
            pane.send(Event::Input(Input::Resize(size.0, size.1)));
            screens += &format!("{}\n", pane.screen());
        }
        assert_snapshot!(name, screens);
    }
}

#[test]
fn eight_sessions_fit_a_small_pane_with_what_the_first_asks() {
    let screen = Pane::demo(60, 12).screen();
    let is_session = |line: &&str| ["WAITING", "REPEATING", "working", " ago "].iter().any(|word| line.contains(word));
    assert_eq!(screen.lines().filter(is_session).count(), 8, "{screen}");
    assert_shows(&screen, "2 need you: Re-embed the old");
}

/// A prompt and its reply, some minutes into the day.
fn ask(home: &Sandbox, session: &str, minute: u64, words: &str) {
    let answer = reply(session, minute);
    let line = json!({"type": "user", "sessionId": session, "uuid": format!("u{minute}"), "cwd": "/home/dev/shop",
"timestamp": answer.at.plus(-1000).to_string(), "message": {"role": "user", "content": words}});
    home.append(log_of(session), format!("{line}\n{}", answer.line()));
}

#[test]
fn a_word_of_a_later_prompt_finds_its_session_and_changes_no_value() {
    let home = Sandbox::new();
    ask(&home, "a", 1, "Fix the cart");
    ask(&home, "a", 2, &format!("{} then try a Zeppelin instead", "Look at this. ".repeat(200)));
    ask(&home, "a", 3, "Thanks");
    ask(&home, "b", 4, "Write the docs");
    home.write(CONFIG, "subscriptions = { claude = 20 }");
    let mut pane = Pane::on(home, 120, 24);
    let overview = |screen: String| screen.lines().take(6).collect::<String>();
    let before = overview(pane.screen());
    assert_shows(&pane.keys("/zepp shop").selected(), "Fix the cart › …");
    assert_shows(&pane.selected(), "try a Zeppelin instead");
    assert!(!pane.screen().contains("Write the docs"));
    assert_eq!(overview(pane.screen()), before);
    assert_shows(&pane.keys("\n\n").selected(), "Look at this.");
    assert_shows(&pane.keys("\x1b\x1b").screen(), "Write the docs");
    // The later session has both words too, but not side by side.
    ask(&pane.home, "b", 5, "Instead of a zeppelin, take a train");
    pane.read();
    assert_shows(&pane.keys("/zeppelin instead\ng").selected(), "Fix the cart");
    assert_shows(&pane.screen(), "1 of 2");
}

#[test]
fn a_team_is_one_row_that_opens_on_its_members() {
    let home = Sandbox::new();
    for (minute, name) in [(1, "team-lead"), (2, "tester"), (3, "reviewer")] {
        home.log([reply(name, minute).with(json!({"teamName": "audit", "agentName": name}))]);
    }
    let mut pane = Pane::on(home, 100, 20);
    assert_shows(&pane.selected(), "team of 3");
    assert_shows(&pane.screen(), "1 of 1");
    assert_shows(&pane.keys("\n").screen(), "1 of 3");
}

#[test]
fn a_key_that_cannot_act_says_why() {
    let mut pane = Pane::demo(100, 20);
    let refusals = [
        ("x", "? lists the keys"),
        ("\x1b", "q quits"),
        ("]", "no later period"),
        ("2c", "Select a session"),
        ("4\np", "dates of its own"),
    ];
    for (keys, reason) in refusals {
        assert_shows(&pane.keys(keys).screen(), reason);
    }
}

#[test]
fn the_flags_choose_the_dates_the_home_and_the_zone() {
    let (home, other) = (Sandbox::new(), Sandbox::new());
    home.log([reply("own", 1)]);
    let spent = |session, id, time| Reply { at: at(time), input: 0, output: 50_000, ..reply(session, id) };
    other.log([spent("early", 2, "2026-10-18T14:00:00Z"), spent("late", 3, "2026-10-18T16:00:00Z")]);
    let flags = Flags {
        home: vec![other.path("")],
        since: Some("2026-10-19".into()),
        timezone: Some("Asia/Tokyo".into()),
        ..Flags::default()
    };
    let mut pane = Pane::with_flags(home, flags, (120, 24));
    let screen = pane.screen();
    assert!(screen.contains("late") && !screen.contains("early") && !screen.contains("own"), "{screen}");
    assert_shows(&screen, "23:32");
    assert_shows(&pane.keys("\n").screen(), "Mon Oct 19, 01:00");
}

#[test]
fn ascii_stands_in_for_every_symbol() {
    let mut pane = Pane::demo(120, 35);
    pane.app.shared.setup.has_unicode = false;
    for keys in ["", "u", "\n", "?", "?2"] {
        let screen = pane.keys(keys).screen();
        assert!(screen.is_ascii() && screen.contains("-----"), "{screen}");
    }
}

#[test]
fn tab_goes_round_the_views() {
    let mut pane = Pane::demo(100, 20);
    let first = pane.screen();
    assert_eq!(pane.keys(&"\t".repeat(tallytop::tui::views::TABS.len())).screen(), first);
    assert_snapshot!("audit_messages", pane.keys("5\n").screen());
    assert_snapshot!("audit_end_60x12", Pane::demo(60, 12).keys("5vG").screen());
}

#[test]
fn three_keys_reach_the_costliest_message_and_esc_leads_back_without_quitting() {
    let mut pane = Pane::demo(80, 24);
    let first = pane.screen();
    assert_snapshot!("costliest", pane.keys("\nd\n").screen());
    assert_eq!([(); 2].map(|()| pane.press(KeyCode::Esc)), [None, None]);
    assert_eq!(pane.screen(), first);
    assert_shows(&pane.keys("3ll").screen(), "Projects › billing-api › Fix invoice");
    assert_eq!(pane.keys("hh1").screen(), first);
}

#[test]
fn m_lists_the_costliest_messages_of_a_period_as_the_report_does() {
    let mut pane = Pane::demo(100, 16);
    assert_snapshot!("costliest_yesterday", pane.keys("[m").screen());
    let day = ["messages", "-s", "2026-10-19", "-u", "2026-10-19"];
    let most = rows(&pane.home.json(&day)).iter().filter_map(|row| row["cost_usd"].as_f64()).fold(0.0, f64::max);
    assert_eq!(pane.home.json(&[&day[..], &["--dearest", "1"]].concat())["totals"]["cost_usd"], most);
    assert_shows(&pane.keys("\n").screen(), &format!("${most:.6}"));
}

#[test]
fn each_cause_is_named_with_what_it_would_have_cost() {
    let home = Sandbox::new();
    let (mut clock, mut context, mut id) = (at("2026-10-20T09:00:00Z"), 0, 0);
    let mut next = |minutes: i64, is_warm: bool, added: u64, change: &dyn Fn(Reply) -> Reply| {
        (clock, id) = (clock.plus(minutes * MINUTE_MS), id + 1);
        let (read, write) = if is_warm { (context, added) } else { (0, context + added) };
        context += added;
        home.log([change(Reply { at: clock, input: 0, read, write, ..reply("a", id) })]);
    };
    let (same, haiku) = (&|reply| reply, &|reply| Reply { model: "claude-haiku-5-5", ..reply });
    next(0, false, 60_000, same);
    next(1, true, 500, same);
    next(1, false, 500, same);
    next(76, false, 500, same);
    next(1, true, 30_000, same);
    next(1, true, 500, &|reply| Reply { output: 9000, ..reply });
    next(1, true, 500, &|reply| reply.with(json!({"message": {"usage": {"speed": "fast"}}})));
    next(1, true, 0, &|reply| {
        Reply { read: 0, write: 20_000, ..reply }.with(json!({"isSidechain": true, "agentId": "x"}))
    });
    next(1, false, 500, haiku);
    next(1, true, 9000, haiku);
    let call = |part| {
        format!(
            "{}\n",
            json!({"type": "attachment", "sessionId": "a", "uuid": "u", "timestamp": "2026-10-20T10:25:30Z", "attachment": part})
        )
    };
    home.append(
        log_of("a"),
        call(json!({"type": "model_call", "source": "compact", "sent": {"model": "claude-opus-5-5"}})),
    );
    home.append(
        log_of("a"),
        call(json!({"type": "model_call", "source": "compact", "came": {"usage": {"input_tokens": 99_000}}})),
    );
    home.append(log_of("a"), "{\"type\":\"system\",\"subtype\":\"compact_boundary\"}\n");
    next(2, false, 0, &|reply| Reply { write: 15_000, ..reply });

    let mut pane = Pane::on(home, 130, 30);
    assert_snapshot!("causes", pane.keys("\n").screen());
    pane.keys("g\n");
    let mut explanations = String::new();
    for _ in 0..12 {
        explanations.extend(
            pane.screen()
                .lines()
                .filter(|line| line.contains("cause") || line.contains("instead"))
                .map(|line| format!("{line}\n")),
        );
        pane.keys("j");
    }
    assert_snapshot!("causes_explained", explanations);
}

#[test]
fn u_marks_undercounts_and_n_jumps_between_them() {
    let mut pane = Pane::demo(100, 20);
    assert_snapshot!("undercount_sessions", pane.keys("u").screen());
    assert_snapshot!("undercount_messages", pane.keys("\ngn").screen());
    let first = pane.selected();
    assert!(first.contains('▲') && first.contains(" → "));
    assert!(pane.keys("n").selected().contains(" → ") && pane.selected() != first);
    assert_eq!(pane.keys("N").selected()[..20], first[..20]);
    assert!(!pane.keys("u").screen().contains('▲'));
}

#[test]
fn z_and_the_search_narrow_the_rows_and_their_total() {
    let mut pane = Pane::demo(100, 20);
    let first = pane.screen();
    assert_snapshot!("zero_cost", pane.keys("z").screen());
    assert_snapshot!("filter", pane.keys("z/Opus-5.5 billing").screen());
    assert_shows(&pane.keys("q").screen(), "Nothing matches");
    pane.press(KeyCode::Backspace);
    assert_shows(&pane.keys("\n").screen(), "/Opus-5.5 billing");
    assert_eq!(pane.keys("\x1bg").screen(), first);
}

#[test]
fn with_z_the_rows_are_of_the_usage_that_cost_nothing() {
    let home = Sandbox::new();
    home.log([Reply { output: 1_000_000, ..reply("a", 150) }, Reply { model: "qwen3:8b", ..reply("a", 151) }]);
    let mut pane = Pane::on(home, 120, 20);
    for keys in ["z", "\n"] {
        assert_shows(&pane.keys(keys).selected(), "LOCAL");
    }
}

#[test]
fn sorting_periods_and_moving() {
    let mut pane = Pane::demo(100, 16);
    assert_snapshot!("sorted_by_cost", pane.keys("sg").screen());
    assert_shows(&pane.keys("rg").selected(), "?");
    assert_shows(&pane.keys("d").selected(), "Fix invoice");
    let mut pane = Pane::demo(100, 24);
    for (key, period) in [
        ("p", "today"),
        ("[", "yesterday"),
        ("p", "this week"),
        ("[", "week of Oct 12"),
        ("]]", "this week"),
        ("p[", "September 2026"),
        ("p", "all time"),
    ] {
        assert_shows(&pane.keys(key).screen(), period);
    }
    assert_snapshot!("yesterday", pane.keys("[").screen());
    let mut pane = Pane::demo(100, 24);
    let moves = [
        (KeyCode::Down, "2 of 5"),
        (KeyCode::Up, "1 of 5"),
        (KeyCode::PageDown, " 1 of 19"),
        (KeyCode::End, "19 of 19"),
    ];
    for (key, place) in moves {
        pane.press(key);
        assert_shows(&pane.screen(), place);
    }
}

#[test]
fn the_mouse_scrolls_selects_opens_and_switches_views() {
    let mut pane = Pane::demo(120, 24);
    let click_on = |pane: &mut Pane, words: &str| {
        let screen = pane.screen();
        let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(words)).unwrap();
        pane.point(
            MouseEventKind::Down(MouseButton::Left),
            line[..line.find(words).unwrap()].width() as u16,
            row as u16,
        );
    };
    pane.point(MouseEventKind::ScrollDown, 0, 0);
    assert_shows(&pane.screen(), "4 of 5");
    click_on(&mut pane, "Add shell completions");
    assert_shows(&pane.selected(), "Add shell completions");
    click_on(&mut pane, "Add shell completions");
    assert_shows(&pane.screen(), "Sessions › Add shell completions");
    click_on(&mut pane, "Models");
    assert_shows(&pane.selected(), "claude-opus-5-5");
}

#[test]
fn the_cursor_stays_on_its_row_and_a_pause_holds_the_screen() {
    let home = Sandbox::new();
    home.log([reply("old", 1), reply("new", 2)]);
    let mut pane = Pane::on(home, 60, 12);
    pane.home.log([reply("old", 3), reply("newest", 4)]);
    pane.read();
    assert_eq!(pane.press(KeyCode::Char('y')), Some(Effect::Copy("new".into())));
    let paused = pane.keys(" ").screen();
    pane.home.log([reply("later", 5)]);
    pane.read();
    assert_eq!(pane.screen(), paused);
    assert_shows(&paused, "paused");
    assert_shows(&pane.keys(" ").screen(), "later");
}

#[test]
fn ages_rates_and_today_move_on_while_nothing_is_written() {
    let home = Sandbox::new();
    home.log([Reply { at: at(NOW), output: 100_000, input: 0, write: 40_000, ..reply("a", 1) }.midway()]);
    home.write(CONFIG, "subscriptions = { claude = 20 }");
    let mut pane = Pane::on(home, 100, 20);
    let mut after = |millis, keys, wanted| {
        pane.pass(millis);
        assert_shows(&pane.keys(keys).screen(), wanted);
    };
    after(0, "", "$2.20  $132/h now");
    after(0, "", "$2.20  for a $20 plan (0.1×)");
    after(2 * MINUTE_MS, "\n", "cache warm for 3m");
    after(20 * MINUTE_MS, "", "cache cold: going on costs at least $0.70");
    after(0, "h", "22m ago");
    after(10 * HOUR_MS, "", "today     $0.00");
    after(-30 * HOUR_MS, "", "future");
}

#[test]
fn help_comes_from_the_keymap_and_control_keys_work_everywhere() {
    assert_snapshot!("help", Pane::demo(80, 24).keys("?").screen());
    let mut pane = Pane::demo(40, 8);
    assert_shows(&pane.keys(&format!("?{}", "j".repeat(99))).screen(), "FREE LOCAL");
    for mode in ["\x1b", "?", "/"] {
        pane.keys("\x1b").keys(mode);
        for (key, effect) in [('c', Effect::Quit), ('z', Effect::Suspend), ('l', Effect::Repaint)] {
            assert_eq!(
                pane.send(Event::Input(Input::Key(KeyEvent::new(KeyCode::Char(key), KeyModifiers::CONTROL)))),
                Some(effect)
            );
        }
    }
}

#[test]
#[cfg(unix)]
fn without_logs_it_says_where_it_looked() {
    assert_snapshot!("no_logs", Pane::on(Sandbox::new(), 80, 24).screen());
}

#[test]
fn wide_titles_keep_columns_straight_and_trouble_is_shown() {
    let home = Sandbox::new();
    for (name, id) in
        ["検索の索引を直すための長い題名です", "🎉 party 👩‍👩‍👧 ❤️ time for everyone", "e\u{301}\u{1b}[31m plain"]
            .into_iter()
            .zip(0..)
    {
        home.write(
            log_of(&id.to_string()),
            title(&id.to_string(), name) + "torn\n" + &reply(&id.to_string(), id).line(),
        );
    }
    let screen = Pane::on(home, 60, 12).screen();
    let ends: Vec<usize> = screen
        .lines()
        .filter(|line| line.contains("ago") || line.contains("idle"))
        .map(|line| line[..line.find("<$").unwrap()].width())
        .collect();
    assert_eq!(ends, [ends[0]; 3], "{screen}");
    assert_shows(&screen, "3 lines skipped");
}

#[test]
fn free_rows_stand_out_without_colour() {
    let mut pane = Pane::demo(80, 24);
    pane.app.shared.setup.uses_colour = false;
    let buffer = pane.buffer();
    assert!(buffer.content.iter().all(|cell| cell.fg == Color::Reset && cell.bg == Color::Reset));
    let reversed: String = buffer
        .content
        .iter()
        .filter(|cell| cell.modifier.contains(Modifier::REVERSED))
        .map(|cell| cell.symbol())
        .collect();
    assert!(reversed.contains("FREE") && reversed.contains("LOCAL"));
}

#[test]
fn b_swaps_in_the_tokens_by_kind_and_a_lower_bound_is_marked() {
    let home = Sandbox::new();
    home.log([Reply { read: 5000, write: 700, ..reply("a", 1) }]);
    home.log([
        Reply { output: 1, ..reply("a", 2) }.with(json!({"version": "2.1.100", "message": {"stop_reason": null}}))
    ]);
    let mut pane = Pane::on(home, 60, 12);
    assert!(!pane.screen().contains("C.READ"));
    assert_shows(&pane.keys("b").screen(), "UNCACHED OUTPUT C.READ C.WRITE");
    assert_shows(&pane.selected(), "200   ≥101   5.0k     700");
}

#[test]
fn bars_scale_to_the_screen_and_the_chart_to_the_months_in_use() {
    let home = Sandbox::new();
    home.log((0..40).map(|id| reply(&format!("s{id}"), id)));
    home.log([Reply { at: at("2025-01-01T00:00:00Z"), output: 9_000_000, ..reply("expensive", 99) }]);
    let mut pane = Pane::on(home, 120, 24);
    assert_shows(&pane.selected(), "━━━━━━━");
    assert_shows(&pane.keys("G").selected(), "━━━━━━━");
    assert!(!pane.keys("k").selected().contains('━'));
    assert!(!pane.keys("2").screen().contains("2025"));
}

#[test]
fn a_session_shows_the_model_that_cost_most_and_the_config_chooses_the_period() {
    let home = Sandbox::new();
    home.log([reply("a", 1), Reply { model: "qwen3:8b", input: 9000, ..reply("a", 2) }]);
    home.write(CONFIG, "period = \"week\"");
    let pane = Pane::on(home, 120, 24);
    assert_shows(&pane.selected(), "opus-5.5");
    assert_shows(&pane.screen(), "this week");
}

#[test]
fn the_demo_shows_sessions_that_need_the_user_and_both_limits() {
    let mut pane = Pane::demo(120, 35);
    let snapshot = std::sync::Arc::get_mut(&mut pane.app.shared.snapshot).unwrap();
    Demo::create(at(NOW)).unwrap().allowances().add_to(snapshot, at(NOW));
    for wanted in ["WAITING", "REPEATING", "74%  full at 1", "41%"] {
        assert_shows(&pane.screen(), wanted);
    }
}

#[test]
fn a_filter_that_is_typed_before_the_rows_come_stays_text() {
    let mut pane = Pane::demo(100, 20);
    for key in "6j/qwen".chars() {
        assert_eq!(update(&mut pane.app, Event::Input(Input::Key(KeyCode::Char(key).into())), pane.now), None);
    }
    assert_eq!(pane.send(Event::Tick), None);
    assert_eq!(pane.app.page().search, "qwen");
}
