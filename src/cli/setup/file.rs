//! Reads and replaces a settings file so that all else about it stays: its mode, its owner and any link to it.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file's new text, and the difference for people.
pub struct Edit {
    pub text: String,
    pub removed: String,
    pub added: String,
}

/// A file that is not there has no text.
pub fn read(path: &Path) -> Result<String> {
    let file = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        found => found?,
    };
    ensure!(file.is_file(), "it is not a file");
    ensure!(file.len() <= MAX_FILE_BYTES, "it is larger than {} MiB", MAX_FILE_BYTES >> 20);
    Ok(fs::read_to_string(path)?)
}

/// Anyone who reads the file meanwhile sees all of the old text or all of the new.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let target = target_of(path)?;
    let folder = target.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = target.metadata() {
        ensure!(!old.permissions().readonly(), "it is read-only, so make this change by hand");
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            ensure!(old.nlink() == 1, "replacing it would break its hard link, so make this change by hand");
            fchown(new.as_file(), Some(old.uid()), Some(old.gid())).context("it belongs to someone else")?;
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&target)?;
    Ok(())
}

/// Where a path's links lead, also if no file is there yet.
fn target_of(path: &Path) -> Result<PathBuf> {
    match (path.canonicalize(), path.read_link()) {
        (Ok(target), _) => Ok(target),
        (Err(error), _) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        (Err(_), Ok(link)) => target_of(&path.with_file_name("").join(link)),
        (Err(_), Err(_)) => Ok(path.into()),
    }
}

/// The line ending that a text already uses.
pub fn line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
