//! Kills the tree when this process aborts, as it does when it runs out of memory.

use std::ffi::CStr;
use std::io::Write;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Signal, WaitOptions, kill_process, wait};

use super::{facilities, procfs};
use crate::os::unix::native_pid;

/// The kill is given up after this many passes, which are a millisecond apart.
const MOST_PASSES: usize = 5000;

/// For a subreaper whose children are all members. Spared members are killed too, since telling
/// them apart takes memory.
pub fn kill_children_on_abort() {
    if facilities::has_proc() {
        // SAFETY: the handler makes only system calls, and allocates nothing.
        unsafe { libc::signal(libc::SIGABRT, kill_children as *const () as usize) };
    }
}

/// Each death hands the dead member's children to this process, and the next pass finds them.
/// Nobody else reaps our children, so a pid from the list cannot have been recycled.
extern "C" fn kill_children(_: i32) {
    let mut path = [0_u8; 48];
    let _ = write!(
        &mut path[..],
        "/proc/self/task/{}/children",
        std::process::id()
    );
    let path = CStr::from_bytes_until_nul(&path).unwrap_or_default();
    for _ in 0..MOST_PASSES {
        let mut text = [0; 4096];
        let length = rustix::fs::open(path, OFlags::RDONLY, Mode::empty())
            .and_then(|file| rustix::io::read(file, &mut text));
        let Ok(length @ 1..) = length else {
            break;
        };
        // A number that the buffer has cut short lacks its space, and would name a stranger.
        let words = text[..length].split_inclusive(|&byte| byte == b' ');
        for pid in words.filter_map(|word| procfs::number(word.strip_suffix(b" ")?)) {
            let _ = native_pid(pid).map(|pid| kill_process(pid, Signal::KILL));
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
        let any = WaitOptions::NOHANG | WaitOptions::from_bits_retain(libc::__WALL as u32);
        while matches!(wait(any), Ok(Some(_))) {}
    }
    // SAFETY: `_exit` has no preconditions. The status is the one for a failure of our own.
    unsafe { libc::_exit(125) }
}
