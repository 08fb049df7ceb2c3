//! Finds out whether another process has locked a file. Taking the lock to test it could shut its owner out.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    Held {
        /// The holder's process id, where the system tells it.
        by: Option<u32>,
    },
    Free,
    Unknown,
}

/// The system's locks at one moment.
#[derive(Default)]
pub struct Locks {
    /// The kernel takes about 10 ms over this list, so it is read once and only if needed.
    #[cfg(target_os = "linux")]
    list: std::cell::OnceCell<Option<String>>,
}

impl Locks {
    pub fn on(&self, file: &Path) -> Lock {
        // Another machine's locks do not show here.
        if super::files::is_on_network(file) { Lock::Unknown } else { self.ask(file).unwrap_or(Lock::Unknown) }
    }

    /// A line reads `1: FLOCK ADVISORY WRITE 4242 08:01:1234 0 EOF`, with the holder, the device and the inode. On btrfs
    /// and overlays that device is not the one that `stat` gives, so only the inode is compared.
    #[cfg(target_os = "linux")]
    fn ask(&self, file: &Path) -> Option<Lock> {
        let inode = format!(":{}", std::os::unix::fs::MetadataExt::ino(&file.metadata().ok()?));
        let list = self.list.get_or_init(|| std::fs::read_to_string("/proc/locks").ok()).as_ref()?;
        let held = list.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, "WRITE", holder, place, ..] if place.ends_with(&inode) => {
                Some(Lock::Held { by: holder.parse().ok().filter(|&id| id > 0) })
            }
            _ => None,
        });
        Some(held.unwrap_or(Lock::Free))
    }

    /// On macOS and the BSDs, `F_GETLK` also reports a lock that was taken with `flock`.
    #[cfg(all(unix, not(target_os = "linux")))]
    fn ask(&self, file: &Path) -> Option<Lock> {
        use rustix::process::{Flock, FlockType, fcntl_getlk};
        let blocker = fcntl_getlk(std::fs::File::open(file).ok()?, &Flock::from(FlockType::WriteLock)).ok()?;
        Some(if blocker.is_some() { Lock::Held { by: None } } else { Lock::Free })
    }

    #[cfg(not(unix))]
    fn ask(&self, _: &Path) -> Option<Lock> {
        None
    }
}
