use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, ExitStatus};

pub const ORPHANS_ARE_ADOPTED: bool = true;
pub const MOUNTS_LOOK_LIKE_FOLDERS: bool = true;

/// Ends this process as another one ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else {
        process::exit(status.code().unwrap_or(1));
    };
    // Our core would overwrite the one that matters.
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // A core pattern that is a pipe ignores that limit.
    #[cfg(target_os = "linux")]
    // SAFETY: this option takes no pointer.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0_usize);
    }
    // SAFETY: the one pointer is to a live value, and the default disposition runs no code of ours.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    process::exit(128 + signal)
}

/// Whether stdin has lost its writer and holds nothing more. It takes no input away.
pub fn input_has_closed() -> bool {
    // macOS reports a hang-up only when some event is asked for.
    let mut stdin = libc::pollfd {
        fd: libc::STDIN_FILENO,
        events: libc::POLLIN,
        revents: 0,
    };
    let mut unread: libc::c_int = 0;
    // SAFETY: `poll` is given one live entry, and FIONREAD writes one int.
    unsafe {
        if libc::poll(&mut stdin, 1, 0) != 1 || stdin.revents & libc::POLLHUP == 0 {
            return false;
        }
        libc::ioctl(libc::STDIN_FILENO, libc::FIONREAD, &mut unread);
    }
    unread == 0
}

/// Gives the owner, and nobody else, every right to a directory. A file needs none to be removed.
pub fn make_private_and_writable(path: &Path) -> io::Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
    }
    Ok(())
}
