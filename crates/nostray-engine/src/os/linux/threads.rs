//! Tells threads from processes. They take their ids from one range, `/proc/ID` answers for both,
//! and gVisor gives a thread's id in places where Linux gives its process's.

use rustix::io::Errno;

use super::{facilities, procfs};

/// The process of a thread that is not its process's first. `None` for any other id, or in doubt.
pub fn process_of(id: u32) -> Option<u32> {
    // This call is far quicker than a read of `/proc`, and it finds only a process's first thread.
    // SAFETY: `tgkill` takes no pointer, and sends nothing when the signal is 0.
    let failed = unsafe { libc::syscall(libc::SYS_tgkill, id, id, 0) } != 0;
    let error = Errno::from_io_error(&std::io::Error::last_os_error());
    if !failed || error != Some(Errno::SRCH) || !facilities::has_proc() {
        return None;
    }
    let status = procfs::read(format_args!("{id}/status")).ok()?;
    let process = procfs::line_after(&status, "Tgid:")?.parse().ok()?;
    (process != id && process != 0).then_some(process)
}

#[cfg(test)]
mod tests {
    use super::process_of;

    #[test]
    fn only_a_later_thread_has_another_process() {
        let this = std::process::id();
        let own_process = || process_of(rustix::thread::gettid().as_raw_pid().unsigned_abs());
        assert_eq!(std::thread::spawn(own_process).join().unwrap(), Some(this));
        assert_eq!(process_of(this), None);
    }
}
