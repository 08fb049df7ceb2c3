//! How large a log's values are, for what is weighed and never kept.

use super::json::{Field, Raw};
use super::scan::End;

/// A value with the length of its JSON.
#[derive(Default)]
pub struct Measured<T> {
    pub value: T,
    pub bytes: usize,
}

impl<'a, T: Field<'a>> Field<'a> for Measured<T> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        self.value.read(json, at, depth).inspect(|end| self.bytes = end - at)
    }
}

/// The UTF-8 bytes of a string, without decoding it. Any other value has none.
pub fn text_bytes(text: Raw) -> usize {
    let [b'"', inner @ .., b'"'] = text.json().as_bytes() else { return 0 };
    let (mut bytes, mut next) = (inner.len(), 0);
    for at in memchr::memchr_iter(b'\\', inner) {
        if at >= next {
            let digits = inner.get(at + 1..at + 6).and_then(|escape| escape.strip_prefix(b"u"));
            let unit = digits.and_then(|digits| u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
            // Each half of a surrogate pair stands for two bytes.
            bytes -= unit.map_or(1, |unit| 6 - char::from_u32(unit).map_or(2, char::len_utf8));
            next = at + 2;
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_weighs_what_it_would_once_decoded() {
        for json in [r#""""#, r#""a\n\\u0041\"検""#, r#""\u00e9\u691c\ud83d\ude00\u001b\\""#] {
            let text = Raw::at(json, 0).unwrap();
            assert_eq!(text_bytes(text), text.text().len(), "{json}");
        }
    }
}
