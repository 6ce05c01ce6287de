//! Avoids a fault of gVisor's that cannot be probed for, because it hangs the whole sandbox.

use std::ffi::CStr;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, setpgid, waitid, waitpid};

/// Every build of gVisor gives this as its kernel's version.
const VERSION: &CStr = c"#1 SMP Sun Jan 10 15:06:54 PST 2016";

fn is_gvisor() -> bool {
    // SAFETY: all zeroes is a valid `utsname`, and the kernel ends each of its texts with a zero.
    unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names) == 0 && CStr::from_ptr(names.version.as_ptr()) == VERSION
    }
}

/// Call it before `setsid` in a process that has a child.
///
/// Older builds deadlock if the caller shares an orphaned process group with its child, as a keeper
/// does whenever its owner was started in a new session. So the caller first moves to another
/// group. It must not lead that group, or `setsid` would fail, so a child founds it and exits.
pub fn prepare_for_setsid() {
    if !is_gvisor() {
        return;
    }
    // SAFETY: the child makes two system calls, and never returns.
    let founder = unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::setpgid(0, 0);
            libc::_exit(0);
        }
        Pid::from_raw(pid.max(0))
    };
    let Some(founder) = founder else { return };
    // The group lasts until its founder is reaped.
    let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let _ = retry_on_intr(|| waitid(WaitId::Pid(founder), exited));
    let _ = setpgid(None, Some(founder));
    let _ = retry_on_intr(|| waitpid(Some(founder), WaitOptions::empty()));
}
