pub const ORPHANS_ARE_ADOPTED: bool = true;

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
