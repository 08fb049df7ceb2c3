//! Finds ids in a log without parsing it.

use std::io;
use std::path::Path;

use super::lines::finder;
use super::stream::Stream;

const BLOCK_BYTES: usize = 256 << 10;
/// Room for a key and its id. Blocks overlap by this much, so that no id is lost to a cut.
const MEMBER_BYTES: usize = 256;

/// Visits the short strings that stand under a key at any depth. One near the edge of a block can come twice.
pub fn ids_under(path: &Path, quoted_key: &'static str, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let key = finder(quoted_key);
    let mut stream = Stream::open(path, path.metadata()?.len())?;
    let mut buffer = vec![0; BLOCK_BYTES];
    let mut kept = 0;
    loop {
        let length = kept + stream.fill(&mut buffer[kept..])?;
        for start in key.find_iter(&buffer[..length]) {
            string_value(&buffer[start + quoted_key.len()..length.min(start + MEMBER_BYTES)]).map(&mut visit);
        }
        if length < BLOCK_BYTES {
            return Ok(());
        }
        buffer.copy_within(length - MEMBER_BYTES.., 0);
        kept = MEMBER_BYTES;
    }
}

fn string_value(after_key: &[u8]) -> Option<&[u8]> {
    let value = after_key.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start().strip_prefix(b"\"")?;
    Some(&value[..memchr::memchr(b'"', value)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_found_wherever_a_block_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for padding in BLOCK_BYTES - 20..BLOCK_BYTES {
            std::fs::write(&file, " ".repeat(padding) + r#"{"uuid" : "abc","leafUuid":"no"}"#).unwrap();
            let mut ids = Vec::new();
            ids_under(file.path(), "\"uuid\"", |id| ids.push(id.to_vec())).unwrap();
            ids.dedup();
            assert_eq!(ids, [b"abc"]);
        }
    }
}
