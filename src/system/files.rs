//! Plumbing for files, and what differs between systems about them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{DirBuilder, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Differs when another file takes a file's name.
#[cfg(unix)]
pub fn identity(file: &Metadata) -> u64 {
    file.ino()
}

#[cfg(not(unix))]
pub fn identity(file: &Metadata) -> u64 {
    let age = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    age.unwrap_or_default().as_nanos() as u64
}

/// Moves even when a writer puts the modification time back.
#[cfg(unix)]
pub fn status_changed_ns(file: &Metadata) -> u64 {
    (file.ctime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec() as u64)
}

#[cfg(not(unix))]
pub fn status_changed_ns(_: &Metadata) -> u64 {
    0
}

/// When the file was last written to, or on Unix also renamed.
pub fn touched_at(file: &Metadata) -> SystemTime {
    let status_changed = UNIX_EPOCH + Duration::from_nanos(status_changed_ns(file));
    file.modified().map_or(status_changed, |modified| modified.max(status_changed))
}

/// What a link leads to, whether that exists or not. Any other path stays as it is.
pub fn follow_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.into()), next).take(MOST_LINKS).last().unwrap_or_default()
}

/// Whether the disk that a file is or would be on has so many bytes free. Where that is not known, it has.
#[cfg(unix)]
pub fn has_room(file: &Path, bytes: u64) -> bool {
    let disk = follow_links(file).parent().and_then(|folder| rustix::fs::statvfs(folder).ok());
    disk.is_none_or(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= bytes)
}

#[cfg(not(unix))]
pub fn has_room(_: &Path, _: u64) -> bool {
    true
}

/// Makes a folder, and any above it, for their owner alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Makes an empty file for its owner alone, unless there is one.
pub fn create_private(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_private_folder)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.append(true).create(true).open(path).map(drop)
}

/// Fills a new file for its owner alone.
pub fn write_private(path: &Path, bytes: &mut impl io::Read) -> io::Result<()> {
    create_private(path)?;
    io::copy(bytes, &mut OpenOptions::new().write(true).open(path)?).map(drop)
}

/// After a power cut, the name holds the whole file or none.
pub fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    // Windows syncs only a handle that may write. On macOS this is a full sync.
    OpenOptions::new().write(true).open(from)?.sync_all()?;
    std::fs::rename(from, to)?;
    // Not every system can sync a folder.
    let _ = to.parent().map(|folder| std::fs::File::open(folder)?.sync_all());
    Ok(())
}

/// Text as editors and spreadsheets save it: UTF-8, or UTF-16 with a byte order mark.
pub fn decoded(bytes: impl io::Read) -> impl io::Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes)
}

/// Bytes as text, without a byte order mark. Invalid bytes only ever stand in text that no count depends on.
pub fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // The strict check is many times faster than the lossy conversion.
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// The path with more letters at its end.
pub fn sidecar(file: &Path, ending: &str) -> PathBuf {
    let mut path = file.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

/// A folder and those below it, as far as they are keys of the map.
pub fn keys_below<T>(map: &BTreeMap<PathBuf, T>, folder: &Path) -> Vec<PathBuf> {
    let from_there = map.range(folder.to_owned()..).map(|(path, _)| path);
    from_there.take_while(|path| path.starts_with(folder)).cloned().collect()
}

/// A path as SQLite takes it when options follow.
pub fn uri(path: &Path) -> String {
    let encoded =
        percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), percent_encoding::NON_ALPHANUMERIC);
    format!("file:{encoded}")
}

/// Whether other hosts may use a file at the same time.
#[cfg(target_os = "linux")]
pub fn is_on_network(path: &Path) -> bool {
    // From statfs(2): NFS, SMB, SMB2, CIFS, 9P, FUSE, Ceph, AFS, kAFS, Lustre and GPFS.
    const KINDS: [u32; 11] = [
        0x6969,
        0x517b,
        0xfe53_4d42,
        0xff53_4d42,
        0x0102_1997,
        0x6573_5546,
        0x00c3_6400,
        0x5346_414f,
        0x6b41_4653,
        0x0bd0_0bd0,
        0x4750_4653,
    ];
    rustix::fs::statfs(path).is_ok_and(|system| KINDS.contains(&(system.f_type as u32)))
}

#[cfg(target_os = "macos")]
pub fn is_on_network(path: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(path).is_ok_and(|system| system.f_flags & MNT_LOCAL == 0)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn is_on_network(path: &Path) -> bool {
    // Windows resolves a mapped drive to its share.
    path.canonicalize().is_ok_and(|path| path.to_string_lossy().starts_with(r"\\?\UNC\"))
}
