//! Keys and what they do. One table feeds both the dispatch and the help.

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
    /// A click on the row with this index.
    Select(usize),
    Open,
    Back,
    Costliest,
    CostliestCalls,
    Why,
    Prompts,
    Tab(usize),
    NextTab(isize),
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
    /// A key without a meaning everywhere, which a view can give one.
    Letter(char),
}

impl Action {
    /// Whether what it does depends on the rows.
    pub fn needs_rows(self) -> bool {
        use Action::*;
        matches!(self, Move(_) | MovePages(_) | First | Last | Open | Costliest | NextUndercount(_))
            || matches!(self, Why | Prompts | CopyId | CopyResume | GoToPane)
    }
}

pub struct Binding {
    pub label: &'static str,
    pub help: &'static str,
    pub keys: &'static [(KeyCode, Action)],
}

const fn binding(label: &'static str, help: &'static str, keys: &'static [(KeyCode, Action)]) -> Binding {
    Binding { label, help, keys }
}

/// By what the user wants to do.
pub const TASKS: &[(&str, &[Binding])] = &[
    (
        "Get around",
        &[
            binding(
                "↑ ↓ j k",
                "move; or wheel and click",
                &[
                    (Up, Action::Move(-1)),
                    (Char('k'), Action::Move(-1)),
                    (Down, Action::Move(1)),
                    (Char('j'), Action::Move(1)),
                    (PageUp, Action::MovePages(-1)),
                    (PageDown, Action::MovePages(1)),
                ],
            ),
            binding(
                "g G",
                "first row, last row",
                &[(Char('g'), Action::First), (Home, Action::First), (Char('G'), Action::Last), (End, Action::Last)],
            ),
            binding(
                "Enter",
                "open the row",
                &[(Enter, Action::Open), (Char('l'), Action::Open), (Right, Action::Open)],
            ),
            binding(
                "Esc",
                "go back",
                &[(Esc, Action::Back), (Char('h'), Action::Back), (Left, Action::Back), (Backspace, Action::Back)],
            ),
            binding("Tab", "next view; or its number", &[(Tab, Action::NextTab(1)), (BackTab, Action::NextTab(-1))]),
            binding("Space", "pause the screen", &[(Char(' '), Action::Pause)]),
            binding("q ?", "quit; this help", &[(Char('q'), Action::Quit), (Char('?'), Action::Help)]),
        ],
    ),
    (
        "Return to a session",
        &[
            binding("o", "go to its tmux pane", &[(Char('o'), Action::GoToPane)]),
            binding("c", "copy the command to resume it", &[(Char('c'), Action::CopyResume)]),
            binding("y", "copy its id", &[(Char('y'), Action::CopyId)]),
        ],
    ),
    (
        "Find something",
        &[
            binding("/", "search rows and your prompts", &[(Char('/'), Action::Search)]),
            binding("p", "today, week, month, all time", &[(Char('p'), Action::Period)]),
            binding(
                "[ ]",
                "an earlier or later period",
                &[(Char('['), Action::StepPeriod(-1)), (Char(']'), Action::StepPeriod(1))],
            ),
            binding("s r", "sort; reverse", &[(Char('s'), Action::Sort), (Char('r'), Action::Reverse)]),
            binding("z", "only free and local models", &[(Char('z'), Action::ZeroCost)]),
        ],
    ),
    (
        "See what was expensive",
        &[
            binding("d", "jump to the costliest row", &[(Char('d'), Action::Costliest)]),
            binding("w", "why the row cost so much", &[(Char('w'), Action::Why)]),
            binding("t", "what each prompt cost", &[(Char('t'), Action::Prompts)]),
            binding("m", "the costliest single calls", &[(Char('m'), Action::CostliestCalls)]),
            binding("b", "tokens: output, cache, other", &[(Char('b'), Action::Kinds)]),
        ],
    ),
    (
        "Check the count",
        &[
            binding("u", "mark what other tools miss", &[(Char('u'), Action::Undercount)]),
            binding(
                "n N",
                "next, previous such row",
                &[(Char('n'), Action::NextUndercount(1)), (Char('N'), Action::NextUndercount(-1))],
            ),
        ],
    ),
];

pub fn bound_keys() -> impl Iterator<Item = (KeyCode, Action)> {
    TASKS.iter().flat_map(|(_, bindings)| *bindings).flat_map(|binding| binding.keys).copied()
}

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
        Char(digit @ '1'..='9') => Some(Action::Tab(digit as usize - '1' as usize)),
        code => bound_keys().find(|bound| bound.0 == code).map(|bound| bound.1).or(code.as_char().map(Action::Letter)),
    }
}
