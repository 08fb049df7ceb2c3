//! What a running agent says of itself, apart from its log. None of it is stored.

use serde::{Deserialize, Serialize};

use super::calendar::Timestamp;
use super::text::Name;

/// An agent's process, and the session that it has open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Client {
    pub session: Name,
    /// `None` for a client that is known only by a lock. Its holder can be a server that runs in no terminal.
    pub process: Option<Process>,
    /// The folder that it was started in.
    pub folder: Option<Name>,
    /// `None` where the client does not say, which leaves it to the log.
    pub status: Option<Status>,
    pub status_since: Timestamp,
    /// When the user last sent it a prompt.
    pub prompted_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Busy,
    Idle(Option<Aside>),
    Waiting(Need),
}

/// What a waiting session needs of the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Permission,
    Answer,
    /// The approval of a plan.
    Plan,
    /// The client does not say what.
    Input,
}

/// What goes on in a session that has no turn under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aside {
    BackgroundCommand,
    /// Its turn was sent to the background, where it goes on as another session.
    Parked,
    /// The user has opened one of the client's menus.
    Menu,
}

/// Enough to tell a process from a later one that was given the same id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub id: u32,
    /// When it started, in Linux's clock ticks since boot.
    pub start_ticks: Option<u64>,
    /// A moment at which it was running.
    pub seen_at: Option<Timestamp>,
    /// Where the id means something: `linux:<machine id>:pid:[<namespace>]`.
    pub domain: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Ended,
    /// It belongs to another machine or container, or this system cannot be asked.
    Unknown,
}

/// How to tell the terminal that a session is open in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminal {
    Running(Process),
    Titled(Caption),
}

/// What a client calls a session in its terminal's title, as in `Fix the cart | shop`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caption {
    /// `None` until the client has named the session.
    pub name: Option<Name>,
    pub folder: Option<Name>,
}

impl Caption {
    /// The one terminal whose title fits. Where several do, a guess could send the user to the wrong agent.
    pub fn find<'a, T>(&self, terminals: &'a [T], title_of: impl Fn(&T) -> &str) -> Option<&'a T> {
        let shows = |terminal: &T, wanted: &Option<Name>| {
            wanted.as_ref().is_some_and(|wanted| title_has(title_of(terminal), wanted))
        };
        let fits = |terminal: &&T| match self.name {
            Some(_) => shows(terminal, &self.name),
            None => shows(terminal, &self.folder) && !title_of(terminal).contains(" | "),
        };
        let mut fitting: Vec<&T> = terminals.iter().filter(fits).collect();
        if fitting.len() > 1 {
            fitting.retain(|terminal| shows(terminal, &self.folder));
        }
        fitting.pop().filter(|_| fitting.is_empty())
    }
}

/// A part of a title can follow a spinner, and can be cut short.
fn title_has(title: &str, wanted: &str) -> bool {
    let plain = |text: &str| text.trim_start_matches(|c: char| !c.is_alphanumeric()).trim_end().to_owned();
    let wanted = plain(wanted);
    title.split(" | ").map(plain).filter(|part| !part.is_empty()).any(|part| {
        let start = part.strip_suffix("...").or(part.strip_suffix('…'));
        part == wanted || start.is_some_and(|start| wanted.starts_with(start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caption_finds_a_terminal_only_where_one_alone_fits() {
        let titles = ["⠹ Fix tax | shop", "Fix tax | blog", "Fix taxes | shop", "Move the whole... | shop", "docs"];
        let find = |name: Option<&str>, folder: &str| {
            let caption = Caption { name: name.map(Into::into), folder: Some(folder.into()) };
            caption.find(&titles, |title| title).copied()
        };
        assert_eq!(find(Some("Fix tax"), "shop"), Some(titles[0]));
        assert_eq!(find(Some("Fix tax"), "elsewhere"), None);
        assert_eq!(find(Some("Fix taxes"), "web"), Some(titles[2]));
        assert_eq!(find(Some("Move the whole cart"), "shop"), Some(titles[3]));
        assert_eq!(find(None, "docs"), Some(titles[4]));
        assert_eq!(find(None, "blog"), None);
    }
}
