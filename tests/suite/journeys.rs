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
        let limits = tallytop::tally::limits::Limits::of_agent("claude", &limits, &"".into(), self.now);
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
fn the_first_screen_and_a_session_are_designed_for_each_size() {
    for (width, height) in [(200, 60), (120, 35), (80, 24), (60, 12), (40, 8)] {
        let mut pane = Pane::demo(width, height);
        assert_snapshot!(format!("sessions_{width}x{height}"), pane.screen());
        assert_snapshot!(format!("session_{width}x{height}"), pane.keys("\nd").screen());
    }
}

#[test]
fn each_view_has_its_key_and_tab_goes_round() {
    let mut pane = Pane::demo(100, 20);
    let first = pane.screen();
    for (key, name) in [("2", "models"), ("3", "projects"), ("4", "days")] {
        assert_snapshot!(name, pane.keys(key).screen());
    }
    assert_eq!(pane.keys("\t\t\t").screen(), first);
    assert_snapshot!("audit", Pane::demo(120, 40).keys("5").screen());
    assert_snapshot!("audit_messages", pane.keys("5\n").screen());
    assert_snapshot!("audit_end_60x12", Pane::demo(60, 12).keys("5G").screen());
}

#[test]
fn three_keys_reach_the_costliest_message_and_esc_leads_back_without_quitting() {
    let mut pane = Pane::demo(80, 24);
    let first = pane.screen();
    assert_snapshot!("costliest", pane.keys("\nd\n").screen());
    assert_eq!([(); 4].map(|()| pane.press(KeyCode::Esc)), [None, None, None, None]);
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
fn z_and_the_filter_narrow_the_rows_and_the_totals() {
    let mut pane = Pane::demo(100, 16);
    let first = pane.screen();
    assert_snapshot!("zero_cost", pane.keys("z").screen());
    assert_snapshot!("filter", pane.keys("z/Opus-5.5 billing").screen());
    assert_shows(&pane.keys("q").screen(), "Nothing matches");
    pane.press(KeyCode::Backspace);
    assert_shows(&pane.keys("\n2").screen(), "/Opus-5.5 billing");
    assert_eq!(pane.keys("\x1b1g").screen(), first);
}

#[test]
fn with_z_every_figure_is_of_the_usage_that_cost_nothing() {
    let home = Sandbox::new();
    home.log([Reply { output: 1_000_000, ..reply("a", 150) }, Reply { model: "qwen3:8b", ..reply("a", 151) }]);
    let mut pane = Pane::on(home, 120, 16);
    for keys in ["z", "\n"] {
        let screen = pane.keys(keys).screen();
        assert_shows(&screen, "today LOCAL   now $0.00/h   1 idle   total LOCAL   would cost <$0.01   200 tokens");
        assert!(!screen.lines().any(|line| line.contains("$20") && !line.contains("block")), "{screen}");
    }
}

#[test]
fn sorting_periods_and_moving() {
    let mut pane = Pane::demo(100, 16);
    assert_snapshot!("sorted_by_cost", pane.keys("sg").screen());
    assert_shows(&pane.keys("rg").selected(), "?");
    assert_shows(&pane.keys("d").selected(), "Fix invoice");
    let mut pane = Pane::demo(100, 16);
    for (key, period) in [
        ("p", "today"),
        ("[", "yesterday"),
        ("p", "this week"),
        ("[", "week of 2026-10-12"),
        ("]]", "this week"),
        ("p[", "September 2026"),
        ("p", "all time"),
    ] {
        assert_shows(pane.keys(key).screen().lines().next().unwrap(), period);
    }
    assert_snapshot!("yesterday", pane.keys("[").screen());
    let mut pane = Pane::demo(100, 16);
    let moves = [
        (KeyCode::Down, 1),
        (KeyCode::Char('j'), 2),
        (KeyCode::Up, 1),
        (KeyCode::PageDown, 5),
        (KeyCode::Char('G'), 23),
        (KeyCode::PageUp, 19),
    ];
    for (key, row) in moves {
        pane.press(key);
        assert_shows(&pane.screen(), &row.to_string());
    }
}

#[test]
fn the_mouse_scrolls_selects_opens_and_switches_views() {
    let (mut pane, click) = (Pane::demo(100, 16), MouseEventKind::Down(MouseButton::Left));
    pane.point(MouseEventKind::ScrollDown, 0, 0);
    assert_shows(&pane.selected(), "Translate the docs");
    pane.point(click, 9, 7);
    assert_shows(&pane.selected(), "Port the sync worker");
    pane.point(click, 9, 7);
    assert_shows(&pane.screen(), "Sessions › Port the sync worker");
    pane.point(click, 26, 0);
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
    after(0, "", "today $2.20   now $132.00/h");
    after(0, "", "Oct $2.20 for $20.00 (0.1×)");
    after(2 * MINUTE_MS, "\n", "cache warm for 3m");
    after(20 * MINUTE_MS, "", "cache cold: next message ≥$0.700");
    after(0, "h", "today $2.20   now $0.00/h");
    after(0, "", " 22m ");
    after(10 * HOUR_MS, "", "today $0.00");
    after(-30 * HOUR_MS, "", "future");
}

#[test]
fn help_comes_from_the_keymap_and_control_keys_work_everywhere() {
    assert_snapshot!("help", Pane::demo(80, 24).keys("?").screen());
    let mut pane = Pane::demo(40, 8);
    assert_shows(&pane.keys(&format!("?{}", "j".repeat(47))).screen(), "WHY");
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
    let ends: Vec<usize> =
        screen.lines().skip(2).take(3).map(|line| line[..line.find("<$").unwrap()].width()).collect();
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
    assert!(!pane.screen().contains("2025"));
    assert_shows(&pane.keys("G").selected(), "━▶");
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
    for wanted in ["WAITING", "REPEATING", "3 working", "74%  full at 1", "41%"] {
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
