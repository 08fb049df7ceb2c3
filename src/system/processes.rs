//! Looks at other processes, without ever sending one a signal.

#[cfg(target_os = "linux")]
pub use self::linux::{is_still_running, liveness, parent};
#[cfg(not(target_os = "linux"))]
pub use self::other::{is_still_running, liveness, parent};

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::io::Read;
    use std::sync::LazyLock;

    use crate::model::client::{Liveness, Process};

    struct Stat {
        is_zombie: bool,
        parent: u32,
        start_ticks: u64,
    }

    fn stat(id: u32) -> Option<Stat> {
        let mut bytes = [0; 1024];
        let length = fs::File::open(format!("/proc/{id}/stat")).ok()?.read(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        // The second field is the program's name, which can hold spaces and brackets.
        let from_third: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
        let field = |number: usize| from_third.get(number - 3);
        Some(Stat {
            is_zombie: matches!(*field(3)?, "Z" | "X"),
            parent: field(4)?.parse().ok()?,
            start_ticks: field(22)?.parse().ok()?,
        })
    }

    fn is_own_domain(domain: &str) -> bool {
        static MACHINE: LazyLock<String> = LazyLock::new(|| fs::read_to_string("/etc/machine-id").unwrap_or_default());
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        domain.starts_with(&format!("linux:{}", MACHINE.trim())) && domain.ends_with(&*namespace.to_string_lossy())
    }

    pub fn liveness(process: &Process) -> Liveness {
        if process.domain.as_deref().is_some_and(|domain| !is_own_domain(domain)) {
            Liveness::Unknown
        } else if is_still_running(process) {
            Liveness::Alive
        } else {
            Liveness::Ended
        }
    }

    /// For a process that was found alive. It is cheap enough to ask every second.
    pub fn is_still_running(process: &Process) -> bool {
        stat(process.id)
            .is_some_and(|stat| !stat.is_zombie && process.start_ticks.is_none_or(|ticks| ticks == stat.start_ticks))
    }

    pub fn parent(id: u32) -> Option<u32> {
        stat(id).map(|stat| stat.parent)
    }
}

/// Tests build it on Linux too.
#[cfg(any(not(target_os = "linux"), test))]
mod other {
    use crate::model::calendar::{SECOND_MS, Timestamp};
    use crate::model::client::{Liveness, Process};

    /// When a process started, and its parent.
    #[cfg(target_os = "macos")]
    fn describe(id: u32) -> Option<(Timestamp, u32)> {
        let info = proc_pidinfo::proc_pidinfo::<proc_pidinfo::ProcBSDInfo>(proc_pidinfo::Pid(id)).ok()??;
        Some((Timestamp::from_seconds(info.pbi_start_tvsec.try_into().ok()?)?, info.pbi_ppid.0))
    }

    #[cfg(not(target_os = "macos"))]
    fn describe(_: u32) -> Option<(Timestamp, u32)> {
        None
    }

    pub fn liveness(process: &Process) -> Liveness {
        liveness_if_started(process, describe(process.id).map(|(started, _)| started))
    }

    fn liveness_if_started(process: &Process, started: Option<Timestamp>) -> Liveness {
        let is_later = started.zip(process.seen_at).is_some_and(|(started, seen)| started > seen.plus(5 * SECOND_MS));
        if !cfg!(unix) || process.domain.as_deref().is_some_and(|domain| domain.starts_with("linux:")) {
            Liveness::Unknown
        } else if is_later || !is_still_running(process) {
            Liveness::Ended
        } else {
            Liveness::Alive
        }
    }

    /// For a process that was found alive. It is cheap enough to ask every second.
    #[cfg(unix)]
    pub fn is_still_running(process: &Process) -> bool {
        let id = i32::try_from(process.id).ok().and_then(rustix::process::Pid::from_raw);
        id.is_some() && rustix::process::getpgid(id) != Err(rustix::io::Errno::SRCH)
    }

    #[cfg(not(unix))]
    pub fn is_still_running(_: &Process) -> bool {
        false
    }

    pub fn parent(id: u32) -> Option<u32> {
        describe(id).map(|(_, parent)| parent)
    }

    #[cfg(unix)]
    #[test]
    fn a_process_is_told_from_an_earlier_one_with_its_id() {
        let (now, id) = (Timestamp::now(), std::process::id());
        let seen = |at| Process { id, seen_at: Some(at), ..Process::default() };
        assert_eq!(liveness(&seen(now)), Liveness::Alive);
        assert_eq!(liveness_if_started(&seen(Timestamp::default()), Some(now)), Liveness::Ended);
        assert_eq!(parent(id), cfg!(target_os = "macos").then(std::os::unix::process::parent_id));
    }
}
