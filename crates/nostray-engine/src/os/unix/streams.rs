//! The command's standard streams.

use std::io::{self, IsTerminal};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::{ChildStderr, ChildStdout};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::net::SocketType;
use rustix::net::sockopt::socket_type;
use rustix::process::{Resource, getrlimit};

use super::{KeeperConnection, poll};
use crate::os::{KEEPER_CHECK_INTERVAL, native};

/// An open file, pipe or terminal.
pub type Channel = OwnedFd;

/// A pipe for one standard stream: the owner's end, and the root's.
pub fn stream_pipe(root_reads: bool) -> io::Result<(Channel, Channel)> {
    let (reader, writer) = io::pipe()?;
    Ok(if root_reads {
        (writer.into(), reader.into())
    } else {
        (reader.into(), writer.into())
    })
}

/// Whether standard input is a pipe, a socket or a terminal.
pub fn stdin_has_other_end() -> bool {
    let kind = rustix::fs::fstat(io::stdin()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket)) || io::stdin().is_terminal()
}

pub fn open_null() -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(
        c"/dev/null",
        OFlags::RDWR | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

/// Takes over the connected socket that was inherited under this number, so that the root does not
/// inherit it in turn. The launcher's copy goes with its other descriptors, in [`release_descriptors`].
pub fn adopt_socket(number: &str) -> io::Result<UnixStream> {
    let invalid = |cause| io::Error::new(io::ErrorKind::InvalidInput, cause);
    let fd = (number.parse().ok().filter(|&fd: &RawFd| fd > 2))
        .ok_or_else(|| invalid("the descriptor must be a number from 3 up"))?;
    // SAFETY: `F_GETFD` only reads, and may be given a closed descriptor.
    if unsafe { libc::fcntl(fd, libc::F_GETFD) } != 0 {
        return Err(invalid("no such descriptor was inherited"));
    }
    // SAFETY: the descriptor is open and lacks the close-on-exec flag, so no Rust value owns it.
    let socket = unsafe { UnixStream::from_raw_fd(fd) };
    rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    if socket_type(&socket) != Ok(SocketType::STREAM) {
        return Err(invalid("the descriptor is not a stream socket"));
    }
    rustix::net::getpeername(&socket)?;
    #[cfg(target_os = "macos")]
    native::prepare_socket(&socket)?;
    Ok(socket)
}

/// Gives up the command's descriptors, so that its readers see the end of file when it closes them.
///
/// Only inherited descriptors are closed. They are told from this program's own by the lack of the
/// close-on-exec flag, which the standard library and this crate set on all that they open.
pub fn release_descriptors(keep_stderr: bool) {
    const MOST_PROBED: u64 = 1 << 16;
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(MOST_PROBED);
    let open =
        native::own_descriptors().unwrap_or_else(|| (3..limit.min(MOST_PROBED) as RawFd).collect());
    // SAFETY: `F_GETFD` only reads, and may be given a closed descriptor.
    let is_inherited = |fd: &RawFd| unsafe { libc::fcntl(*fd, libc::F_GETFD) } == 0;
    for fd in open.into_iter().filter(|&fd| fd > 2).filter(is_inherited) {
        // SAFETY: no Rust value owns a descriptor that lacks the flag.
        unsafe { libc::close(fd) };
    }
    // Any harmless descriptor will do where there is no `/dev/null`.
    let Ok(filler) = open_null().or_else(|_| Ok::<_, io::Error>(io::pipe()?.0.into())) else {
        return;
    };
    for fd in (0..if keep_stderr { 2 } else { 3 }).filter(is_inherited) {
        // SAFETY: this replaces a standard descriptor, which no Rust value owns.
        unsafe { libc::dup2(filler.as_raw_fd(), fd) };
    }
    if filler.as_raw_fd() <= 2 {
        std::mem::forget(filler);
    }
}

/// Reads both pipes to their ends. Once `has_finished`, which is asked whenever the keeper has
/// sent something and after each idle interval, it takes what they hold for no longer than `drain`.
pub fn read_to_end_or_quiet(
    pipes: (Option<ChildStdout>, Option<ChildStderr>),
    connection: &KeeperConnection,
    mut has_finished: impl FnMut() -> bool,
    drain: Duration,
) -> io::Result<[Vec<u8>; 2]> {
    let mut pipes = [pipes.0.map(OwnedFd::from), pipes.1.map(OwnedFd::from)];
    let mut output = [Vec::new(), Vec::new()];
    let mut finished_at = None;
    while pipes.iter().any(Option::is_some) {
        let left = finished_at.map(|at: Instant| drain.saturating_sub(at.elapsed()));
        let watched = pipes
            .iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut fds = Vec::from_iter(watched.chain(left.is_none().then(|| connection.interest())));
        let is_idle = poll(&mut fds, Some(left.unwrap_or(KEEPER_CHECK_INTERVAL)))? == 0;
        let mut ready = Vec::from_iter(fds.iter().map(|fd| !fd.revents().is_empty())).into_iter();
        for (slot, bytes) in pipes.iter_mut().zip(&mut output) {
            if let Some(pipe) = slot
                && ready.next() == Some(true)
            {
                // Room for all that a pipe can hold, since this read may be the last.
                bytes.reserve(rustix::io::ioctl_fionread(&pipe)?.max(1) as usize);
                match rustix::io::read(&pipe, spare_capacity(bytes)) {
                    Ok(0) => *slot = None,
                    Ok(_) | Err(Errno::INTR | Errno::AGAIN) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        if left == Some(Duration::ZERO) {
            break;
        }
        if left.is_none() && (is_idle || ready.next() == Some(true)) && has_finished() {
            finished_at = Some(Instant::now());
        }
    }
    Ok(output)
}

#[cfg(feature = "tokio")]
pub fn async_input_channel(input: tokio::process::ChildStdin) -> io::Result<Channel> {
    input.into_owned_fd()
}
