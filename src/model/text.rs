//! Makes text from logs safe to show.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An id, title or path from a log, after `name` has cleaned it.
pub type Name = Arc<str>;

const MAX_NAME_BYTES: usize = 1024;

pub fn name(text: &str) -> Name {
    short_and_clean(text).into()
}

/// A prompt, as far as a search looks into it.
pub fn prompt(text: &str) -> Name {
    const MAX_PROMPT_BYTES: usize = 16 << 10;
    clean(&text[..text.floor_char_boundary(MAX_PROMPT_BYTES)]).into()
}

/// The text of a name.
pub fn short_and_clean(text: &str) -> Cow<'_, str> {
    clean(&text[..text.floor_char_boundary(MAX_NAME_BYTES)])
}

/// Replaces whatever a terminal would obey rather than print: control characters and changes of writing direction.
pub fn clean(text: &str) -> Cow<'_, str> {
    let obeyed = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    // Without an early end, this loop checks many bytes at a time.
    let is_plain_ascii = text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if is_plain_ascii || !text.chars().any(obeyed) {
        return text.into();
    }
    let stand_in = |c: char| if c.is_whitespace() { ' ' } else { '\u{fffd}' };
    text.chars().map(|c| if obeyed(c) { stand_in(c) } else { c }).collect()
}

/// A path for people, with `~` for the home folder.
pub fn path(path: &Path, home: &Path) -> String {
    // Windows puts this before a resolved path. Only the path of a share needs it.
    let plain = |path: &Path| match path.to_string_lossy().strip_prefix(r"\\?\") {
        Some(rest) if !rest.starts_with("UNC") => PathBuf::from(rest),
        _ => path.into(),
    };
    let path = plain(path);
    let short = path.strip_prefix(plain(home)).map(|rest| Path::new("~").join(rest));
    clean(&short.as_deref().unwrap_or(&path).to_string_lossy()).into()
}

/// The last part of a path written on any system.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resolved_path_of_windows_is_shown_as_people_write_it() {
        assert_eq!(path(Path::new(r"\\?\D:\logs"), Path::new(r"C:\Users\dev")), r"D:\logs");
    }

    #[test]
    fn escapes_and_direction_marks_become_text() {
        assert_eq!(clean("a\x1b[2J\u{9b}b\n\u{202e}検"), "a�[2J�b �検");
    }
}
