//! This machine's name. macOS changes its host name with the network, and a container with each start, so the first one
//! is kept beside history.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::files;

/// It can be empty.
pub fn name(history: &Path) -> String {
    kept_name(history).unwrap_or_else(host_name)
}

pub fn kept_name(history: &Path) -> Option<String> {
    Some(files::as_text(&fs::read(file_beside(history)).ok()?).trim().to_owned()).filter(|name| !name.is_empty())
}

/// Where it cannot be kept, the host name goes on serving.
pub fn keep_name(history: &Path) {
    let file = file_beside(history);
    if !file.exists() {
        let _ = file.parent().map(files::create_private_folder);
        let _ = File::create_new(file).and_then(|mut file| file.write_all(format!("{}\n", host_name()).as_bytes()));
    }
}

fn file_beside(history: &Path) -> PathBuf {
    history.with_file_name("machine")
}

fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into()
}
