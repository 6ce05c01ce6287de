//! The command's standard streams.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::process::{ChildStderr, ChildStdout};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::{KeeperConnection, poll};
use crate::os::native;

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

pub fn open_null() -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(
        c"/dev/null",
        OFlags::RDWR | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

/// Gives up the command's descriptors, so that its readers see the end of file when it closes them.
///
/// # Safety
/// Nothing may use a descriptor above 2 afterwards, but those in `keep`.
pub unsafe fn release_descriptors(keep: &[RawFd], keep_stderr: bool) {
    // SAFETY: passed on to the caller.
    unsafe { native::close_descriptors(keep) };
    // Any harmless descriptor will do where there is no `/dev/null`.
    let Ok(filler) = open_null().or_else(|_| Ok::<_, io::Error>(io::pipe()?.0.into())) else {
        return;
    };
    for fd in (0..if keep_stderr { 2 } else { 3 }).filter(|fd| !keep.contains(fd)) {
        // SAFETY: this replaces a standard descriptor, which no Rust value owns.
        unsafe { libc::dup2(filler.as_raw_fd(), fd) };
    }
    if filler.as_raw_fd() <= 2 {
        std::mem::forget(filler);
    }
}

/// Reads both pipes to their ends. Once `has_finished`, which is asked whenever the keeper has
/// news, it takes what they hold for no longer than `drain`.
pub fn read_to_end_or_quiet(
    pipes: (Option<ChildStdout>, Option<ChildStderr>),
    link: &KeeperConnection,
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
            .map(AsFd::as_fd)
            .chain(left.is_none().then(|| link.news()));
        let mut fds: Vec<_> = watched
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        poll(&mut fds, left)?;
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
        if ready.next() == Some(true) && has_finished() {
            finished_at = Some(Instant::now());
        }
    }
    Ok(output)
}

#[cfg(feature = "tokio")]
pub fn async_input_channel(input: tokio::process::ChildStdin) -> io::Result<Channel> {
    input.into_owned_fd()
}
