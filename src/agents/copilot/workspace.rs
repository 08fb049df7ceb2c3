//! A session's title, in `workspace.yaml`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use yaml_rust2::parser::{Event as Yaml, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::ingest::{folder_name, read_note};
use crate::model::calendar::Timestamp;
use crate::model::log::Cursor;
use crate::model::sink::Sink;
use crate::model::thread::Trust;

pub fn read_title(path: &Path, _: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    let workspace = top_level_values(&read_note(path).context("not a small text file")?)?;
    let value = |key: &str| workspace.get(key).map(String::as_str);
    if workspace.is_empty() {
        return Ok(());
    }
    let (id, name) =
        (value("id").unwrap_or(folder_name(path, 1)), value("name").or(value("summary")).unwrap_or_default());
    let thread = sink.thread(id);
    if value("user_named") == Some("true") {
        thread.set_title(Trust::Strong, name);
    } else {
        // Until someone names a session, the client calls it by its first prompt. One with a real time comes first.
        sink.notice_prompt(id, Timestamp::MAX, || name.to_string());
    }
    Ok(())
}

/// Loading a YAML document whole would expand its aliases and recurse as deep as it nests.
fn top_level_values(yaml: &str) -> Result<BTreeMap<String, String>> {
    let (mut parser, mut depth, mut items) = (Parser::new_from_str(yaml), 0, Vec::new());
    loop {
        let (event, is_top) = (parser.next_token()?.0, depth == 1);
        match event {
            Yaml::Scalar(text, style, ..) if is_top => items
                .push(Some(text).filter(|text| style != TScalarStyle::Plain || !matches!(&**text, "" | "~" | "null"))),
            Yaml::Alias(_) if is_top => items.push(None),
            Yaml::MappingStart(..) | Yaml::SequenceStart(..) => {
                items.extend(is_top.then_some(None));
                depth += 1;
            }
            Yaml::MappingEnd | Yaml::SequenceEnd => depth -= 1,
            Yaml::DocumentEnd | Yaml::StreamEnd => break,
            _ => {}
        }
    }
    Ok(items.as_chunks().0.iter().filter_map(|[key, value]| key.clone().zip(value.clone())).collect())
}
