//! What the start of a file shows of its format, in the form that signatures ask about.

use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;

use super::stream::Stream;
use super::{Medium, salvage, scan, sqlite};
use crate::system::files;

/// Deep enough for `message.usage.input_tokens`, and short of the arguments of tools, which can hold anything.
const DEPTH: usize = 3;
/// Longer strings are data, and never name a kind of record.
const LONGEST_WORD_BYTES: usize = 40;

/// The marks that one record has, such as `message.usage` and `type=session`. Those of a database are its tables.
pub type Marks = HashSet<String>;

#[derive(Default)]
pub struct Sample {
    /// Empty if the file holds nothing whole yet, so that it is too early to tell.
    pub records: Vec<Marks>,
    /// Whether a longer sample would show more.
    pub is_cut: bool,
}

impl Sample {
    pub fn of(path: &Path, medium: Medium, length_bytes: usize) -> Result<Self> {
        if medium == Medium::Database {
            let tables: Marks = sqlite::table_names(path)?.into_iter().collect();
            return Ok(Self { records: Vec::from_iter((!tables.is_empty()).then_some(tables)), is_cut: false });
        }
        let mut start = vec![0; length_bytes];
        let filled = Stream::open(path, u64::MAX)?.fill(&mut start)?;
        let text = files::as_text(&start[..filled]);
        let is_cut = filled == length_bytes;
        let records = match medium {
            Medium::Lines => marks_of_lines(&text, is_cut),
            _ => vec![marks_of(&text)],
        };
        Ok(Self { records, is_cut })
    }
}

fn marks_of_lines(text: &str, is_cut: bool) -> Vec<Marks> {
    let mut records = Vec::new();
    for line in text.split_inclusive('\n').filter(|line| !line.trim().is_empty()) {
        let is_ended = line.ends_with('\n');
        if is_cut && !is_ended {
            records.push(marks_of(line));
            continue;
        }
        let (whole, _) = salvage::records(line);
        // A line that is still being written could be any agent's, but one that has ended without a record is noise.
        if whole.is_empty() && is_ended {
            records.push(Marks::default());
        }
        records.extend(whole.into_iter().map(marks_of));
    }
    records
}

/// Of a record that is cut short, the marks before the cut.
fn marks_of(record: &str) -> Marks {
    let mut marks = Marks::default();
    if let Ok((b'{', start)) = scan::token(record.as_bytes(), 0) {
        let _ = collect(record.as_bytes(), start, "", 1, &mut marks);
    }
    marks
}

fn collect(json: &[u8], object: usize, prefix: &str, depth: usize, marks: &mut Marks) -> scan::End {
    scan::object(json, object, |key, start| {
        let name = format!("{prefix}{}", files::as_text(key));
        marks.insert(name.clone());
        if json[start] == b'{' && depth < DEPTH {
            return collect(json, start, &format!("{name}."), depth + 1, marks);
        }
        let end = scan::value(json, start)?;
        if let [b'"', word @ .., b'"'] = &json[start..end]
            && word.len() <= LONGEST_WORD_BYTES
        {
            marks.insert(format!("{name}={}", files::as_text(word)));
        }
        Ok(end)
    })
}
