//! Describes a tool call for a timeline. Agents name their tools differently, but their arguments much alike.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::json::{self, Raw};
use crate::model::message::Key;
use crate::model::text;
use crate::model::timeline::{Happening, Purpose, ToolCall};

/// The arguments that say what a call works on, the most telling first. They are spelled as `plain_key` gives them.
const SUBJECTS: &[(&str, Subject)] = &[
    ("command", Subject::Command),
    ("cmd", Subject::Command),
    ("commandline", Subject::Command),
    ("questions", Subject::Questions),
    ("question", Subject::Words),
    ("pattern", Subject::Words),
    ("filepath", Subject::Path),
    ("absolutepath", Subject::Path),
    ("notebookpath", Subject::Path),
    ("targetfile", Subject::Path),
    ("url", Subject::Words),
    ("query", Subject::Words),
    ("path", Subject::Path),
    ("dirpath", Subject::Path),
    ("directorypath", Subject::Path),
    ("patch", Subject::Words),
    ("patchtext", Subject::Words),
    ("skill", Subject::Words),
    ("description", Subject::Words),
    ("subject", Subject::Words),
    ("title", Subject::Words),
    ("name", Subject::Words),
    ("objective", Subject::Words),
    ("prompt", Subject::Words),
    ("message", Subject::Words),
    ("input", Subject::Words),
];

#[derive(Clone, Copy)]
enum Subject {
    /// Shown by its last part, since the folders before it are much the same for every call.
    Path,
    Command,
    /// A list of objects, each with a `question`.
    Questions,
    Words,
}

/// The tools that wait for a command or a subagent that already runs, or ask how far it is.
const POLLING_TOOLS: &[&str] = &[
    "BashOutput",
    "TaskOutput",
    "command_status",
    "read_agent",
    "read_background_output",
    "read_bash",
    "read_powershell",
    "wait",
    "wait_agent",
];
const DELEGATING_TOOLS: &[&str] = &["Agent", "Task", "task"];

/// The id by which a call and its result name each other.
pub fn call_id(id: Raw) -> Key {
    id.get().map_or(Key::NONE, |id| Key::of(&*id))
}

pub fn tool_result(id: Raw) -> Happening {
    Happening::ToolResult(call_id(id))
}

/// `arguments` is an object, a string that holds one, or a string of free text such as a patch.
pub fn tool_call(id: Key, name: &str, arguments: Raw) -> Happening {
    tool_call_from_text(id, name, &arguments.get().unwrap_or(arguments.json().into()))
}

/// `arguments` is the text of a JSON object, or free text.
pub fn tool_call_from_text(id: Key, name: &str, arguments: &str) -> Happening {
    Happening::ToolCall(describe(id, name, arguments))
}

pub fn describe(id: Key, name: &str, arguments: &str) -> ToolCall {
    let members = json::parse::<Members>(arguments).ok();
    let is_free_text = members.is_none() && arguments != "null";
    let members: Members = members.into_iter().flatten().map(|(key, value)| (plain_key(&key), value)).collect();
    let (subject, kind) = subject_among(&members)
        .unwrap_or_else(|| (if is_free_text { subject_of_words(arguments) } else { "" }.into(), Subject::Words));
    let purpose = match (name, kind) {
        _ if POLLING_TOOLS.contains(&name) => Purpose::Poll,
        _ if DELEGATING_TOOLS.contains(&name) => Purpose::Delegation,
        ("write_stdin", _) if members.get("chars").is_none_or(|chars| chars.is("")) => Purpose::Poll,
        ("process", _) if members.get("action").is_some_and(|action| action.is("poll") || action.is("wait")) => {
            Purpose::Poll
        }
        (_, Subject::Command) if subject.starts_with("sleep ") => Purpose::Sleep,
        (_, Subject::Command) => Purpose::Command,
        _ => Purpose::Other,
    };
    let (name, subject) = (text::name(name), text::name(&subject));
    ToolCall { id, name, purpose, subject, arguments: Key::of(arguments), message: None }
}

type Members<'a> = BTreeMap<String, Raw<'a>>;

fn subject_among(members: &Members) -> Option<(String, Subject)> {
    SUBJECTS.iter().find_map(|&(key, kind)| {
        let value = *members.get(key)?;
        let subject = match kind {
            Subject::Path => text::base_name(&value.get()?).into(),
            Subject::Words => subject_of_words(&value.get()?).into(),
            Subject::Command => subject_of_words(&value.get().or_else(|| command_line(value).map(Cow::Owned))?).into(),
            Subject::Questions => value.items().first()?.record::<Members>().ok()?.get("question")?.get()?.into(),
        };
        Some((subject, kind))
    })
}

/// Makes one key of `file_path`, `filePath` and `FilePath`.
fn plain_key(key: &str) -> String {
    key.replace('_', "").to_lowercase()
}

/// A command given as a list of words. Of `bash -lc SCRIPT`, only the script says anything.
fn command_line(words: Raw) -> Option<String> {
    let words: Vec<String> = words.parse()?;
    Some(match words.as_slice() {
        [_shell, flag, script] if matches!(flag.as_str(), "-c" | "-lc" | "-Command") => script.clone(),
        _ => words.join(" "),
    })
}

/// The first file of a patch, or else the words themselves.
fn subject_of_words(words: &str) -> &str {
    let words = words.trim();
    let patch = words.strip_prefix("*** Begin Patch").unwrap_or_default();
    let file = patch.lines().find_map(|line| line.strip_prefix("*** ")?.split_once(" File: "));
    file.map_or(words, |(_action, path)| text::base_name(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(arguments: &str) -> ToolCall {
        let members: BTreeMap<String, Raw> = json::parse(arguments).unwrap();
        match tool_call(Key::NONE, "tool", members["arguments"]) {
            Happening::ToolCall(call) => call,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_subject_is_the_most_telling_argument() {
        for (arguments, subject) in [
            (r#"{"file_path":"/shop/cart.py","old_string":"a"}"#, "cart.py"),
            (r#"{"AbsolutePath":"C:\\shop\\cart.py"}"#, "cart.py"),
            (r#"{"description":"Run the tests","command":"npm test"}"#, "npm test"),
            (r#"{"path":"src","pattern":"fn main"}"#, "fn main"),
            (r#""{\"command\":[\"bash\",\"-lc\",\"ls -l\"]}""#, "ls -l"),
            (r#""*** Begin Patch\n*** Update File: src/a.rs\n@@""#, "a.rs"),
            (r#"{"questions":[{"header":"Tax","question":"Which tax?"}]}"#, "Which tax?"),
            (r#"{"todos":[]}"#, ""),
            ("null", ""),
        ] {
            assert_eq!(&*call(&format!(r#"{{"arguments":{arguments}}}"#)).subject, subject);
        }
    }

    #[test]
    fn waiting_for_what_already_runs_is_a_poll() {
        for (name, arguments, is_poll) in [
            ("wait", r#"{"cell_id":"1"}"#, true),
            ("write_stdin", r#"{"session_id":1,"chars":""}"#, true),
            ("write_stdin", r#"{"session_id":1}"#, true),
            ("write_stdin", r#"{"session_id":1,"chars":"y\n"}"#, false),
            ("process", r#"{"action":"poll"}"#, true),
            ("Bash", r#"{"command":"sleep 30; tail build.log"}"#, true),
            ("Bash", r#"{"command":"npm test"}"#, false),
        ] {
            let Happening::ToolCall(call) = tool_call_from_text(Key::NONE, name, arguments) else { panic!("no call") };
            assert_eq!(matches!(call.purpose, Purpose::Poll | Purpose::Sleep), is_poll, "{name} {arguments}");
        }
    }

    #[test]
    fn calls_differ_by_any_argument() {
        let read = |offset: u32| call(&format!(r#"{{"arguments":{{"path":"a","offset":{offset}}}}}"#)).arguments;
        assert_eq!(read(1), read(1));
        assert_ne!(read(1), read(2));
    }
}
