//! Makes text from logs safe to show.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

/// An id, title or path from a log, after `name` has cleaned it.
pub type Name = Arc<str>;

const MAX_NAME_BYTES: usize = 1024;

pub fn name(text: &str) -> Name {
    short_and_clean(text).into()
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
    let short = path.strip_prefix(home).map(|rest| Path::new("~").join(rest));
    clean(&short.as_deref().unwrap_or(path).to_string_lossy()).into()
}

/// The last part of a path written on any system.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_become_text() {
        assert_eq!(clean("a\x1b[2J\u{9b}b\n\u{202e}検"), "a�[2J�b �検");
    }
}
