//! Keys and what they do. One table feeds the dispatch, the footer and the help.

use crossterm::event::KeyCode::{
    self, BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};
use crossterm::event::{KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(isize),
    MovePages(isize),
    First,
    Last,
    Open,
    Back,
    Costliest,
    Messages,
    Profile,
    NextProfile,
    Prompts,
    View(usize),
    NextView(isize),
    Undercount,
    NextUndercount(isize),
    ZeroCost,
    Search,
    Sort,
    Reverse,
    Period,
    StepPeriod(i32),
    Pause,
    Kinds,
    CopyId,
    CopyResume,
    GoToPane,
    Help,
    Quit,
    Suspend,
    Repaint,
}

impl Action {
    /// Whether what it does depends on the rows.
    pub fn needs_rows(self) -> bool {
        use Action::*;
        matches!(
            self,
            Move(_)
                | MovePages(_)
                | First
                | Last
                | Open
                | Costliest
                | NextUndercount(_)
                | CopyId
                | CopyResume
                | GoToPane
        )
    }
}

pub struct Binding {
    pub label: &'static str,
    pub help: &'static str,
    /// Its rank and words in the footer.
    pub hint: Option<(u8, &'static str, &'static str)>,
    pub keys: &'static [(KeyCode, Action)],
}

const fn binding(label: &'static str, help: &'static str, keys: &'static [(KeyCode, Action)]) -> Binding {
    Binding { label, help, hint: None, keys }
}

impl Binding {
    const fn hinted(self, rank: u8, key: &'static str, word: &'static str) -> Self {
        Self { hint: Some((rank, key, word)), ..self }
    }
}

pub const BINDINGS: &[Binding] = &[
    binding(
        "↑ ↓ j k",
        "move (or wheel, or click)",
        &[(Up, Action::Move(-1)), (Char('k'), Action::Move(-1)), (Down, Action::Move(1)), (Char('j'), Action::Move(1))],
    ),
    binding("PgUp PgDn", "a page up, down", &[(PageUp, Action::MovePages(-1)), (PageDown, Action::MovePages(1))]),
    binding(
        "g G",
        "first, last row",
        &[(Char('g'), Action::First), (Home, Action::First), (Char('G'), Action::Last), (End, Action::Last)],
    ),
    binding("Enter l", "open the row", &[(Enter, Action::Open), (Char('l'), Action::Open), (Right, Action::Open)])
        .hinted(1, "enter", "open"),
    binding(
        "Esc h",
        "back, or clear the filter",
        &[(Esc, Action::Back), (Char('h'), Action::Back), (Left, Action::Back), (Backspace, Action::Back)],
    )
    .hinted(1, "esc", "back"),
    binding("o", "go to its tmux pane", &[(Char('o'), Action::GoToPane)]).hinted(2, "o", "pane"),
    binding("d", "go to the costliest row", &[(Char('d'), Action::Costliest)]).hinted(2, "d", "costliest"),
    binding("w", "where its money went", &[(Char('w'), Action::Profile)]).hinted(2, "w", "why"),
    binding("v", "by server, skill, subagent", &[(Char('v'), Action::NextProfile)]).hinted(2, "v", "group"),
    binding("t", "its prompts, with costs", &[(Char('t'), Action::Prompts)]).hinted(3, "t", "prompts"),
    binding("m", "the costliest messages", &[(Char('m'), Action::Messages)]).hinted(10, "m", "top msgs"),
    binding(
        "1-6 Tab",
        "switch views",
        &[
            (Char('1'), Action::View(0)),
            (Char('2'), Action::View(1)),
            (Char('3'), Action::View(2)),
            (Char('4'), Action::View(3)),
            (Char('5'), Action::View(4)),
            (Char('6'), Action::View(5)),
            (Tab, Action::NextView(1)),
            (BackTab, Action::NextView(-1)),
        ],
    ),
    binding("u", "what other counts miss", &[(Char('u'), Action::Undercount)]).hinted(7, "u", "undercount"),
    binding(
        "n N",
        "next, previous undercount",
        &[(Char('n'), Action::NextUndercount(1)), (Char('N'), Action::NextUndercount(-1))],
    )
    .hinted(1, "n", "next"),
    binding("b", "tokens by kind", &[(Char('b'), Action::Kinds)]).hinted(9, "b", "by kind"),
    binding("z", "only free and local usage", &[(Char('z'), Action::ZeroCost)]).hinted(8, "z", "zero-cost"),
    binding("/", "filter as you type", &[(Char('/'), Action::Search)]).hinted(5, "/", "filter"),
    binding("s r", "sort column, reverse", &[(Char('s'), Action::Sort), (Char('r'), Action::Reverse)])
        .hinted(6, "s", "sort"),
    binding("p", "all, today, week, month", &[(Char('p'), Action::Period)]).hinted(4, "p", "period"),
    binding("[ ]", "previous, next period", &[(Char('['), Action::StepPeriod(-1)), (Char(']'), Action::StepPeriod(1))])
        .hinted(4, "[ ]", "earlier, later"),
    binding("Space", "pause the screen", &[(Char(' '), Action::Pause)]),
    binding("y", "copy the session's id", &[(Char('y'), Action::CopyId)]),
    binding("c", "copy its resume command", &[(Char('c'), Action::CopyResume)]).hinted(12, "c", "resume"),
    binding("?", "help", &[(Char('?'), Action::Help)]).hinted(0, "?", "help"),
    binding("q", "quit (Ctrl-Z suspends)", &[(Char('q'), Action::Quit)]).hinted(11, "q", "quit"),
];

/// AltGr, which some keyboards need for `[` and `]`, arrives as Control with Alt.
pub fn is_control(key: KeyEvent) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL) && !key.modifiers.contains(KeyModifiers::ALT)
}

pub fn action(key: KeyEvent) -> Option<Action> {
    match key.code {
        // Raw mode turns the terminal's own keys into ordinary ones.
        Char('c') if is_control(key) => Some(Action::Quit),
        Char('z') if is_control(key) => Some(Action::Suspend),
        Char('l') if is_control(key) => Some(Action::Repaint),
        _ if is_control(key) => None,
        code => BINDINGS.iter().flat_map(|binding| binding.keys).find(|bound| bound.0 == code).map(|bound| bound.1),
    }
}
