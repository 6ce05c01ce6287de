//! Which of the kernel's facilities can be used. Each is probed once, when first needed.

use std::sync::{LazyLock, OnceLock};

use rustix::io::Errno;
use rustix::process::{PidfdFlags, getpid, pidfd_open, set_child_subreaper};

use super::procfs;

/// Whether `NOSTRAY_WITHOUT` forces the fallback for a facility.
pub fn is_refused(name: &str) -> bool {
    static REFUSED: LazyLock<String> =
        LazyLock::new(|| std::env::var("NOSTRAY_WITHOUT").unwrap_or_default());
    REFUSED.split(',').any(|refused| refused.trim() == name)
}

/// Remembers the probe's answer, unless it only ran out of descriptors or memory.
fn remembered(answer: &OnceLock<bool>, probe: impl FnOnce() -> Result<bool, Errno>) -> bool {
    if let Some(&known) = answer.get() {
        return known;
    }
    match probe() {
        Err(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => false,
        found => *answer.get_or_init(|| found.unwrap_or(false)),
    }
}

pub fn has_pidfd() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    remembered(&ANSWER, || {
        Ok(!is_refused("pidfd") && pidfd_open(getpid(), PidfdFlags::empty()).map(|_| true)?)
    })
}

/// Whether a pidfd's inode number alone names a process: since Linux 6.9, with 64 bits.
pub fn has_serials() -> bool {
    const PIDFS_MAGIC: u32 = 0x5049_4446;
    static ANSWER: OnceLock<bool> = OnceLock::new();
    let is_pidfs = || {
        Ok(
            rustix::fs::fstatfs(pidfd_open(getpid(), PidfdFlags::empty())?)?.f_type as u32
                == PIDFS_MAGIC,
        )
    };
    usize::BITS == 64 && has_pidfd() && remembered(&ANSWER, is_pidfs)
}

/// The `/proc` of an outer PID namespace counts as none: its pids would name strangers here.
pub fn has_proc() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    remembered(&ANSWER, || {
        if is_refused("proc") {
            return Ok(false);
        }
        let status = procfs::read(format_args!("self/status"))?;
        let pids = procfs::line_after(&status, "NSpid:").or(procfs::line_after(&status, "Pid:"));
        Ok(pids.and_then(|pids| pids.parse().ok()) == Some(std::process::id()))
    })
}

pub fn has_children_file() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    remembered(&ANSWER, || {
        let pid = std::process::id();
        Ok(!is_refused("children")
            && procfs::open(format_args!("{pid}/task/{pid}/children")).map(|_| true)?)
    })
}

/// Makes this process adopt the orphans among its descendants.
pub fn become_subreaper() -> bool {
    !is_refused("subreaper")
        && !crate::os::unix::behaves_as_macos()
        && set_child_subreaper(Some(getpid())).is_ok()
}
