//! Describes a tool call for a timeline. Agents name their tools differently, but their arguments much alike.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::json::{self, Raw};
use crate::model::message::Key;
use crate::model::text;
use crate::model::timeline::{Happening, ToolCall};

/// The arguments that say what a call works on, the most telling first. They are spelled as `plain_key` gives them.
const SUBJECTS: &[(&str, Subject)] = &[
    ("command", Subject::Words),
    ("cmd", Subject::Words),
    ("commandline", Subject::Words),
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
    ("question", Subject::Words),
    ("objective", Subject::Words),
    ("prompt", Subject::Words),
    ("message", Subject::Words),
    ("input", Subject::Words),
];

#[derive(Clone, Copy)]
enum Subject {
    /// Shown by its last part, since the folders before it are much the same for every call.
    Path,
    Words,
}

/// `arguments` is an object, a string that holds one, or a string of free text such as a patch.
pub fn tool_call(name: &str, arguments: Raw) -> Happening {
    tool_call_from_text(name, &arguments.get().unwrap_or(arguments.json().into()))
}

/// `arguments` is the text of a JSON object, or free text.
pub fn tool_call_from_text(name: &str, arguments: &str) -> Happening {
    let subject = match json::parse::<BTreeMap<String, Raw>>(arguments) {
        Ok(members) => subject_among(&members).unwrap_or_default(),
        Err(_) if arguments == "null" => String::new(),
        Err(_) => subject_of_words(arguments).into(),
    };
    Happening::ToolCall(ToolCall {
        name: text::name(name),
        subject: text::name(&subject),
        arguments: Key::of(arguments),
        message: None,
    })
}

fn subject_among(members: &BTreeMap<String, Raw>) -> Option<String> {
    let members: BTreeMap<String, Raw> = members.iter().map(|(key, value)| (plain_key(key), *value)).collect();
    SUBJECTS.iter().find_map(|(key, subject)| {
        let value = members.get(*key)?;
        let value = value.get().or_else(|| command_line(*value).map(Cow::Owned))?;
        Some(match subject {
            Subject::Path => text::base_name(&value).into(),
            Subject::Words => subject_of_words(&value).into(),
        })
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
        match tool_call("tool", members["arguments"]) {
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
            (r#"{"todos":[]}"#, ""),
            ("null", ""),
        ] {
            assert_eq!(&*call(&format!(r#"{{"arguments":{arguments}}}"#)).subject, subject);
        }
    }

    #[test]
    fn calls_differ_by_any_argument() {
        let read = |offset: u32| call(&format!(r#"{{"arguments":{{"path":"a","offset":{offset}}}}}"#)).arguments;
        assert_eq!(read(1), read(1));
        assert_ne!(read(1), read(2));
    }
}
