//! Tells a signal of the terminal's from one that a process sent, inside a signal handler.
//!
//! macOS gives both the same `si_code`. The sender of the first is whoever wrote the key to the
//! terminal's master side, so that is what is looked for.

use rustix::io::Errno;

use super::libproc::{NO_DESCRIPTOR, about, about_descriptor, first_descriptors};
use super::records::{HAS_TERMINAL, OpenVnode, ShortStatus};

const FROM_KEYS_AND_WINDOWS: [i32; 5] = [
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTSTP,
    libc::SIGINFO,
    libc::SIGWINCH,
];

/// A device's number has its unit in these bits, and its driver above them.
const UNIT: u32 = 0xff_ffff;

/// It makes only system calls, and leaves `errno` as it was.
pub fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    // SAFETY: `__error` points to this thread's `errno`.
    let errno = unsafe { *libc::__error() };
    let answer = FROM_KEYS_AND_WINDOWS.contains(&info.si_signo)
        && foreground_terminal().is_some_and(|terminal| drives(info.si_pid as u32, terminal));
    // SAFETY: as above.
    unsafe { *libc::__error() = errno };
    answer
}

/// Our terminal's device, if our group is the one that it signals.
fn foreground_terminal() -> Option<u32> {
    let this = about::<libc::proc_bsdinfo>(std::process::id()).ok()?;
    (this.pbi_flags & HAS_TERMINAL != 0 && this.e_tpgid == this.pbi_pgid).then_some(this.e_tdev)
}

fn drives(sender: u32, terminal: u32) -> bool {
    // The kernel records no sender for a signal that was blocked when it came, so this may be
    // anybody's. Passing it on may repeat a signal, which is better than losing one.
    if sender == 0 {
        return false;
    }
    let Ok(multiplexer) = rustix::fs::stat(c"/dev/ptmx") else {
        return false;
    };
    let master = multiplexer.st_rdev as u32 & !UNIT | terminal & UNIT;
    let is_master = |open: &libc::proc_fdinfo| {
        open.proc_fdtype as i32 == libc::PROX_FDTYPE_VNODE
            && about_descriptor::<OpenVnode>(sender, open.proc_fd).is_ok_and(|open| {
                open.vnode.mode & libc::S_IFMT == libc::S_IFCHR && open.vnode.device == master
            })
    };
    match first_descriptors(sender, &mut [NO_DESCRIPTOR; 1024]) {
        Ok(descriptors) => descriptors.iter().any(is_master),
        // Of another user's processes, a server such as sshd has no terminal, and `sudo kill` has.
        Err(Errno::PERM) => {
            about::<ShortStatus>(sender).is_ok_and(|sender| sender.flags & HAS_TERMINAL == 0)
        }
        Err(_) => false,
    }
}
