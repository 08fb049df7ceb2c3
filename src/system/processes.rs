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

/// Tests build it on Linux too, where `ps` answers alike.
#[cfg(any(not(target_os = "linux"), test))]
mod other {
    use std::process::{Command, Stdio};

    use crate::model::calendar::{SECOND_MS, Timestamp};
    use crate::model::client::{Liveness, Process};

    fn ps(field: &str, id: u32) -> Option<String> {
        let arguments = ["-o", field, "-p", &id.to_string()];
        let output = Command::new("/bin/ps").args(arguments).stdin(Stdio::null()).output().ok()?;
        Some(String::from_utf8(output.stdout).ok()?.trim().into())
    }

    /// From `ps`'s `[[days-]hours:]minutes:seconds`.
    fn seconds(elapsed: &str) -> Option<i64> {
        let parts = elapsed.rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
        parts.map(|(part, unit)| Some(part.parse::<i64>().ok()? * unit)).sum()
    }

    pub fn liveness(process: &Process) -> Liveness {
        if !cfg!(unix) || process.domain.as_deref().is_some_and(|domain| domain.starts_with("linux:")) {
            return Liveness::Unknown;
        }
        if !is_still_running(process) {
            return Liveness::Ended;
        }
        let age_seconds = ps("etime=", process.id).and_then(|elapsed| seconds(&elapsed));
        let started = age_seconds.map(|age| Timestamp::now().plus(-age * SECOND_MS));
        match started.zip(process.seen_at) {
            Some((started, seen_at)) if started > seen_at.plus(5 * SECOND_MS) => Liveness::Ended,
            _ => Liveness::Alive,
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
        ps("ppid=", id)?.parse().ok()
    }

    #[cfg(unix)]
    #[test]
    fn ps_tells_a_process_from_an_earlier_one_with_its_id() {
        assert_eq!(["00:07", "02:00:00", "1-00:01:01", ""].map(seconds), [Some(7), Some(7200), Some(86_461), None]);
        if std::path::Path::new("/bin/ps").exists() {
            let seen = |at| Process { id: std::process::id(), start_ticks: None, seen_at: Some(at), domain: None };
            assert_eq!(liveness(&seen(Timestamp::now())), Liveness::Alive);
            assert_eq!(liveness(&seen(Timestamp::default())), Liveness::Ended);
            assert_eq!(parent(std::process::id()), Some(std::os::unix::process::parent_id()));
        }
    }
}
