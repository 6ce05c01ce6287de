//! What the kernel says about a process, for rules and reports. What cannot be read is left out:
//! all of it for another user's process, and the environment for one of Apple's programs.

use std::ffi::OsStr;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use super::libproc;
use super::libproc::{about, about_descriptor};
use super::records::{Folders, OpenPipe, OpenSocket, terminated};
use crate::model::{Activity, Details, Listeners, PipeEnd, ProcessInfo, Transport, VariableReader};
use crate::os::parsers::procargs::Arguments;

pub fn arguments(pid: u32) -> Arguments {
    Arguments(libproc::argument_block(pid).unwrap_or_default())
}

pub fn command_line(process: &ProcessInfo) -> Vec<String> {
    arguments(process.id.pid).command_line()
}

pub fn variable_reader(process: &ProcessInfo) -> VariableReader {
    let arguments = arguments(process.id.pid);
    Box::new(move |name| arguments.variable(name))
}

pub fn details(processes: &[&ProcessInfo]) -> Vec<Details> {
    processes
        .iter()
        .map(|process| details_of(process.id.pid))
        .collect()
}

pub fn details_of(pid: u32) -> Details {
    let mut details = Details::default();
    if let Ok(folders) = about::<Folders>(pid) {
        let path = terminated(&folders.current.path);
        details.cwd = (!path.is_empty()).then(|| OsStr::from_bytes(path).into());
    }
    for open in libproc::descriptors(pid).unwrap_or_default() {
        let kind = open.proc_fdtype as i32;
        if kind == libc::PROX_FDTYPE_PIPE || kind == libc::PROX_FDTYPE_SOCKET {
            details.pipes.extend(pipe_end(pid, open.proc_fd));
        }
        if kind == libc::PROX_FDTYPE_SOCKET
            && let Ok(socket) = about_descriptor::<OpenSocket>(pid, open.proc_fd)
        {
            details.ports.extend(socket.listening_port());
        }
    }
    details.ports.sort_unstable();
    details.ports.dedup();
    details
}

/// Another user's sockets cannot be read, so they are left out.
pub fn listeners(port: u16, transport: Transport) -> std::io::Result<Listeners> {
    let mut pids = libproc::all_pids()?;
    pids.retain(|&pid| {
        let open = libproc::descriptors(pid).unwrap_or_default().into_iter();
        open.filter(|open| open.proc_fdtype as i32 == libc::PROX_FDTYPE_SOCKET)
            .filter_map(|open| about_descriptor::<OpenSocket>(pid, open.proc_fd).ok())
            .any(|socket| {
                socket.listening_port() == Some(port)
                    && socket.is_udp() == (transport == Transport::Udp)
            })
    });
    let has_hidden = false;
    Ok(Listeners { pids, has_hidden })
}

/// `None` for anything but a pipe or a socket. A pipe goes by the handle of its writing end.
pub fn pipe_end(pid: u32, fd: RawFd) -> Option<PipeEnd> {
    let (pipe, writes) = match about_descriptor::<OpenPipe>(pid, fd) {
        Ok(end) if end.file.is_writable() => (end.handle, true),
        Ok(end) => (end.peer_handle, false),
        Err(_) => (about_descriptor::<OpenSocket>(pid, fd).ok()?.handle, true),
    };
    (pipe != 0).then_some(PipeEnd {
        pipe,
        writes,
        descriptor: fd.unsigned_abs(),
    })
}

/// A process's standard input, if that is the reading end of a pipe. Its `peer_handle` is 0 once
/// the writers have gone.
pub fn input_pipe(pid: u32) -> Option<OpenPipe> {
    let end = about_descriptor::<OpenPipe>(pid, 0).ok();
    end.filter(|end| !end.file.is_writable())
}

/// Only pipes tell: a filter that waits for a terminal or a socket seems idle.
pub fn activity(pid: u32) -> Activity {
    // A write of up to `PIPE_BUF` bytes waits until all of it fits.
    let is_full = |end: OpenPipe| {
        end.stat.vst_size > 0
            && end.stat.vst_size + libc::PIPE_BUF as i64 > end.stat.vst_blksize.into()
    };
    Activity {
        waits_to_write: [1, 2]
            .into_iter()
            .any(|fd| about_descriptor(pid, fd).is_ok_and(is_full)),
        progress: input_pipe(pid).map_or(0, |end| end.stat.vst_size.unsigned_abs()),
    }
}
