//! An export of any size, which is checked whole and then read in parts.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::export::{Import, MAX_LINE_BYTES};
use crate::model::text::Name;
use crate::system::files;

/// Bounds the memory of an import. Smaller parts cost time, since each has the index of keys and its sums written.
const PART_LINES: u64 = 20_000;

pub struct ExportFile {
    file: File,
    pub messages: u64,
    pub machines: BTreeSet<Name>,
}

impl ExportFile {
    pub fn open(file: File) -> Result<Self> {
        let mut export = Self { file, messages: 0, machines: BTreeSet::new() };
        let input = BufReader::new(files::decoded(export.file.try_clone()?));
        export.check(input, &mut std::io::sink())?;
        Ok(export)
    }

    /// For input that can be read only once. It is kept in a nameless file in `folder`, so that a slow sender holds
    /// up no other writer of history.
    pub fn receive(input: impl Read, folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        let mut copy = BufWriter::new(file.try_clone()?);
        let mut export = Self { file, messages: 0, machines: BTreeSet::new() };
        export.check(BufReader::new(files::decoded(input)), &mut copy)?;
        copy.flush()?;
        Ok(export)
    }

    pub fn each_part(&self, take: impl FnMut(Import) -> Result<()>) -> Result<()> {
        (&self.file).rewind()?;
        read_parts(BufReader::new(files::decoded(&self.file)), &mut std::io::sink(), take)
    }

    fn check(&mut self, input: impl BufRead, copy: &mut impl Write) -> Result<()> {
        read_parts(input, copy, |part| {
            self.messages += part.messages;
            self.machines.extend(part.machines().into_iter().map(Name::from));
            Ok(())
        })
    }
}

fn read_parts(
    mut input: impl BufRead,
    copy: &mut impl Write,
    mut take: impl FnMut(Import) -> Result<()>,
) -> Result<()> {
    let (mut part, mut line) = (Import::default(), Vec::new());
    for number in 1u64.. {
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        part.take_line(&line).with_context(|| format!("line {number}"))?;
        copy.write_all(&line)?;
        if number.is_multiple_of(PART_LINES) {
            take(std::mem::take(&mut part))?;
        }
    }
    take(part)
}
