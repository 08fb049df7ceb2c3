//! Finds the whole records on a line that a crash damaged.

use super::scan;

/// The whole JSON objects on a line in order, and how many broken stretches lie between them.
pub fn records(line: &str) -> (Vec<&str>, u64) {
    let (mut whole, mut broken) = (Vec::new(), 0);
    for mut rest in line.split(['\0', '\u{feff}']).map(str::trim).filter(|part| !part.is_empty()) {
        while let Some(length) = leading_object(rest) {
            whole.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        // A torn record can be followed by whole ones, which only their ends give away.
        let before_trailing = whole.len();
        while let Some(start) = trailing_object(rest) {
            whole.push(&rest[start..]);
            rest = rest[..start].trim_end();
        }
        whole[before_trailing..].reverse();
        broken += u64::from(!rest.is_empty());
    }
    (whole, broken)
}

fn leading_object(text: &str) -> Option<usize> {
    text.starts_with('{').then(|| scan::value(text.as_bytes(), 0).ok())?
}

fn trailing_object(text: &str) -> Option<usize> {
    let bytes = text.strip_suffix('}')?.as_bytes();
    let (mut depth, mut in_string) = (1usize, false);
    for (index, byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'"' if !scan::is_escaped(bytes, index) => in_string ^= true,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return (leading_object(&text[index..]) == Some(text.len() - index)).then_some(index);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::records;

    #[test]
    fn whole_records_survive_their_torn_neighbours() {
        let (one, two) = (r#"{"a":"}\"{"}"#, r#"{"b":{"c":[1]}}"#);
        assert_eq!(records(&format!("{one}{two}")), (vec![one, two], 0));
        assert_eq!(records(&format!("\0\0{one}\0")), (vec![one], 0));
        assert_eq!(records(&format!(r#"{{"torn":"mid-str{one}{two}"#)), (vec![one, two], 1));
        assert_eq!(records(&format!(r#"{one}{{"torn":1"#)), (vec![one], 1));
    }
}
