//! What a session is doing. `tally::now::states` works it out.

use serde::{Deserialize, Serialize};

use super::calendar::Timestamp;
use super::client::{Aside, Need};
use super::message::Key;
use super::text::Name;
use super::timeline::ToolCall;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Waiting,
    Repeating,
    Limited,
    Working,
    /// Its turn has not ended, but nothing shows whether it works, waits or has died.
    Quiet,
    Idle,
}

impl Kind {
    pub const ALL: [Self; 6] = [Self::Waiting, Self::Repeating, Self::Limited, Self::Working, Self::Quiet, Self::Idle];

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Repeating => "repeating",
            Self::Limited => "limited",
            Self::Working => "working",
            Self::Quiet => "quiet",
            Self::Idle => "idle",
        }
    }

    pub fn needs_user(self) -> bool {
        matches!(self, Self::Waiting | Self::Repeating | Self::Limited)
    }

    pub fn is_spending(self) -> bool {
        matches!(self, Self::Working | Self::Repeating)
    }
}

/// It can hold the words of a command or a question. Only `without_words` may leave the user's screen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub kind: Kind,
    /// For a quiet session, the time of its last line.
    pub since: Timestamp,
    pub doing: Option<Doing>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doing {
    /// For a quiet session, the call that has had no result.
    Running {
        call: Call,
        since: Timestamp,
    },
    Repeating {
        call: Call,
        arguments: Key,
        count: usize,
    },
    /// With the call that asks, or that is to be approved, where the log has it.
    Waiting {
        need: Need,
        call: Option<Call>,
    },
    Aside(Aside),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub tool: Name,
    /// The command, the question or the file. It can be empty.
    pub subject: Name,
    pub is_command: bool,
}

impl From<&ToolCall> for Call {
    fn from(call: &ToolCall) -> Self {
        Self { tool: call.name.clone(), subject: call.subject.clone(), is_command: call.is_command() }
    }
}

impl State {
    /// Sorts the most urgent first: by kind, and then whoever has been in it longest.
    pub fn urgency(&self) -> (Kind, Timestamp) {
        (self.kind, self.since)
    }

    /// With the names of tools, but no command, question or file name.
    pub fn without_words(mut self) -> Self {
        match &mut self.doing {
            Some(
                Doing::Running { call, .. } | Doing::Repeating { call, .. } | Doing::Waiting { call: Some(call), .. },
            ) => call.subject = Name::default(),
            Some(Doing::Waiting { call: None, .. } | Doing::Aside(_)) | None => {}
        }
        self
    }
}

impl Doing {
    /// The `doing` of reports, which holds none of the user's words.
    pub fn name(&self) -> &str {
        match self {
            Self::Running { call, .. } | Self::Repeating { call, .. } => &call.tool,
            Self::Waiting { need: Need::Permission, .. } => "permission",
            Self::Waiting { need: Need::Answer | Need::Plan, .. } => "question",
            Self::Waiting { need: Need::Input, .. } => "input",
            Self::Aside(Aside::BackgroundCommand) => "background",
            Self::Aside(Aside::Parked) => "parked",
            Self::Aside(Aside::Menu) => "menu",
        }
    }
}
