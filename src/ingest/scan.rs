//! Finds where JSON values begin and end, without decoding them.
//!
//! Nearly all of a log is text that no count depends on. A general parser checks all of it, which takes twice as long,
//! and gives up on a record over half an emoji or a deeply nested tool call. This checks only that brackets and quotes
//! pair up, which is what tells a whole record from a torn one.

use memchr::memchr;

use crate::model::message::Damaged;

/// The place after some JSON.
pub type End = Result<usize, Damaged>;

/// The first byte from `at` on that is not white space, and its place.
#[inline(always)]
pub fn token(json: &[u8], mut at: usize) -> Result<(u8, usize), Damaged> {
    loop {
        match *json.get(at).ok_or(Damaged)? {
            ..=b' ' => at += 1,
            byte => return Ok((byte, at)),
        }
    }
}

/// The end of the value that starts at `at`.
#[inline(always)]
pub fn value(json: &[u8], at: usize) -> End {
    match json.get(at) {
        Some(b'"') => string(json, at),
        Some(b'{' | b'[') => container(json, at),
        Some(b'0'..=b'9' | b'a'..=b'z' | b'-' | b'N' | b'I') => Ok(word(json, at)),
        _ => Err(Damaged),
    }
}

/// The start of a member's value, if the member at `at` begins with this key, quotes and colon included.
#[inline(always)]
pub fn value_of_key(json: &[u8], at: usize, key: &str) -> Option<usize> {
    let colon_end = at + key.len();
    if json.get(at..colon_end)? != key.as_bytes() {
        return None;
    }
    Some(token(json, colon_end).ok()?.1)
}

/// What follows a member of an object.
pub enum Next {
    Comma(usize),
    /// The place after the object.
    End(usize),
}

#[inline(always)]
pub fn next_member(json: &[u8], after_value: usize) -> Result<Next, Damaged> {
    match token(json, after_value)? {
        (b',', comma) => Ok(Next::Comma(comma)),
        (b'}', bracket) => Ok(Next::End(bracket + 1)),
        _ => Err(Damaged),
    }
}

/// Visits an object's members after the bracket or comma at `at`. `member` gets a key and the start of its value, and
/// finds that value's end.
#[inline(always)]
pub fn object(json: &[u8], at: usize, mut member: impl FnMut(&[u8], usize) -> End) -> End {
    items(json, at, b'}', |key| {
        let key_end = if json[key] == b'"' { string(json, key)? } else { return Err(Damaged) };
        let (b':', colon) = token(json, key_end)? else { return Err(Damaged) };
        member(&json[key + 1..key_end - 1], token(json, colon + 1)?.1)
    })
}

/// Visits the comma-separated items between the bracket at `at` and `closing`.
#[inline(always)]
pub fn items(json: &[u8], at: usize, closing: u8, mut item: impl FnMut(usize) -> End) -> End {
    let (first, mut start) = token(json, at + 1)?;
    if first == closing {
        return Ok(start + 1);
    }
    loop {
        match token(json, item(start)?)? {
            (b',', comma) => start = token(json, comma + 1)?.1,
            (byte, end) if byte == closing => return Ok(end + 1),
            _ => return Err(Damaged),
        }
    }
}

/// The end of a number, or of a word such as `null`.
fn word(json: &[u8], at: usize) -> usize {
    let length = json[at..].iter().position(|&byte| ends_a_value(byte) || matches!(byte, b'{' | b'"'));
    length.map_or(json.len(), |length| at + length)
}

fn ends_a_value(byte: u8) -> bool {
    matches!(byte, b',' | b':' | b'}' | b']' | ..=b' ')
}

/// Counts brackets instead of recursing, so depth has no limit.
fn container(json: &[u8], mut at: usize) -> End {
    let mut depth = 0usize;
    loop {
        match *json.get(at).ok_or(Damaged)? {
            b'"' => {
                at = string(json, at)? - 1;
                // Where a string was torn, the next record's first quote seems to close it.
                json.get(at + 1).filter(|&&next| ends_a_value(next)).ok_or(Damaged)?;
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Ok(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

#[inline(always)]
fn string(json: &[u8], at: usize) -> End {
    let mut quote = at;
    loop {
        quote = next_quote(json, quote + 1).ok_or(Damaged)?;
        if !is_escaped(json, quote) {
            return Ok(quote + 1);
        }
    }
}

/// Keys and ids end within a few words, sooner than a call to `memchr` pays for itself.
#[inline(always)]
fn next_quote(json: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    for word in json[at..].as_chunks().0.iter().take(6) {
        // A quote becomes a zero byte, and the first of those gets its top bit set.
        let zeroed = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'"'));
        let found = zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7);
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    Some(at + memchr(b'"', &json[at..])?)
}

#[inline(always)]
pub fn is_escaped(json: &[u8], at: usize) -> bool {
    json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        let text = || r#"["\\{}\[\],: a\n検]{0,50}"#;
        let leaf = prop_oneof![
            text().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<Option<bool>>().prop_map(Value::from)
        ];
        leaf.prop_recursive(4, 30, 4, move |inner| {
            let object = prop::collection::vec((text(), inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_finds_what_serde_json_finds_and_takes_no_torn_record_for_whole(one in any_json(), other in any_json(), is_spaced: bool) {
            let record = json!({"one": one, "other": other});
            let text = if is_spaced { format!("{record:#}") } else { record.to_string() };
            let members = |text: &[u8]| {
                let mut found = Vec::new();
                let end = object(text, 0, |_, start| value(text, start).inspect(|&end| found.push(serde_json::from_slice::<Value>(&text[start..end]).ok())));
                (end == Ok(text.len())).then_some(found)
            };
            prop_assert_eq!(members(text.as_bytes()), Some(vec![Some(one), Some(other)]));
            for cut in 1..text.len() {
                let torn = &text.as_bytes()[..cut];
                prop_assert_eq!((members(torn), members(&[torn, text.as_bytes()].concat())), (None, None));
            }
        }
    }
}
