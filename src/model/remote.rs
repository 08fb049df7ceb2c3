//! What linked machines say of themselves and of their sessions, apart from counts. It is only shown, and never stored.

use serde::{Deserialize, Serialize};

use super::calendar::Timestamp;
use super::state::{Doing, State};
use super::text::{self, Name};

/// How the link to another machine is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub machine: Name,
    pub reach: Reach,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Connecting,
    Connected,
    Lost { since: Timestamp, reason: Name },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteSession {
    pub agent: Name,
    pub id: Name,
    pub activity: Option<Activity>,
    /// This and the next are sent only under `--text`.
    pub first_prompt: Option<Name>,
    /// The starts of its latest prompts, with their times.
    pub prompts: Vec<(Timestamp, Name)>,
}

/// What a session is doing, as its own machine has judged it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub state: State,
    pub work_began: Option<Timestamp>,
    /// The folder that it was started in.
    pub folder: Option<Name>,
}

impl RemoteSession {
    /// Text from another machine is trusted no more than text from a log.
    pub fn cleaned(mut self) -> Self {
        let mut names = vec![&mut self.agent, &mut self.id];
        names.extend(&mut self.first_prompt);
        let mut times = Vec::new();
        for (at, prompt) in &mut self.prompts {
            times.push(at);
            names.push(prompt);
        }
        if let Some(Activity { state, work_began, folder }) = &mut self.activity {
            names.extend(folder);
            times.extend(work_began);
            times.push(&mut state.since);
            match &mut state.doing {
                Some(Doing::Running { call, since }) => {
                    times.push(since);
                    names.extend([&mut call.tool, &mut call.subject]);
                }
                Some(Doing::Repeating { call, .. } | Doing::Waiting { call: Some(call), .. }) => {
                    names.extend([&mut call.tool, &mut call.subject]);
                }
                Some(Doing::Waiting { call: None, .. } | Doing::Aside(_)) | None => {}
            }
        }
        for name in names {
            *name = text::name(name);
        }
        for time in times {
            *time = (*time).clamp(Timestamp::MIN, Timestamp::MAX);
        }
        self
    }
}
