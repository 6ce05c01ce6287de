//! The command's standard streams.

use std::fs::{File, OpenOptions};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::process::{ChildStderr, ChildStdout};
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_SYNCHRONOUS_IO_ALERT, FILE_SYNCHRONOUS_IO_NONALERT, FileModeInformation,
    NtQueryInformationFile,
};
use windows_sys::Win32::Foundation::{
    CloseHandle, GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_READ_ATTRIBUTES, FILE_TYPE_PIPE, FILE_WRITE_ATTRIBUTES,
    GetFileType, PIPE_ACCESS_INBOUND, PIPE_ACCESS_OUTBOUND,
};
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

use super::KeeperConnection;
use super::handle::{is_signalled, wait_any};
use super::overlapped::{Pipe, create_pipe, new_pipe_name};
use crate::os::StreamSource;

/// An open file, pipe or console.
pub type Channel = OwnedHandle;

pub const STANDARD: [STD_HANDLE; 3] = [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE];

/// A pipe for one standard stream: the owner's end, and the root's.
///
/// The owner's is overlapped, which `ChildStdin` and `ChildStdout` require and no anonymous pipe
/// is. The root's is not, since programs expect that.
pub fn stream_pipe(root_reads: bool) -> io::Result<(Channel, Channel)> {
    let (owners, roots) = if root_reads {
        (PIPE_ACCESS_OUTBOUND, GENERIC_READ | FILE_WRITE_ATTRIBUTES)
    } else {
        (PIPE_ACCESS_INBOUND, GENERIC_WRITE | FILE_READ_ATTRIBUTES)
    };
    // With one instance, and that the first, the open below reaches this pipe or fails.
    let name = new_pipe_name();
    let owners = create_pipe(&name, owners | FILE_FLAG_FIRST_PIPE_INSTANCE, 1)?;
    Ok((
        owners,
        OpenOptions::new().access_mode(roots).open(name)?.into(),
    ))
}

/// One of this process's standard streams, if it has that.
pub fn own_stream(which: STD_HANDLE) -> Option<BorrowedHandle<'static>> {
    // SAFETY: the call takes no pointer.
    let handle = unsafe { GetStdHandle(which) };
    // SAFETY: a standard handle stays open, as the standard library assumes too.
    (!handle.is_null() && handle != INVALID_HANDLE_VALUE)
        .then(|| unsafe { BorrowedHandle::borrow_raw(handle) })
}

/// The handles that a root gets for these sources.
pub fn open_streams(sources: [StreamSource; 3]) -> io::Result<Vec<Option<Channel>>> {
    let open = |(source, which)| {
        Ok(match source {
            StreamSource::Inherit => {
                own_stream(which).and_then(|own| own.try_clone_to_owned().ok())
            }
            StreamSource::Null => Some(
                File::options()
                    .read(true)
                    .write(true)
                    .open(r"\\.\NUL")?
                    .into(),
            ),
            StreamSource::Channel(channel) if is_overlapped_pipe(channel.as_handle()) => {
                Some(bridge(channel.into(), which == STD_INPUT_HANDLE)?)
            }
            StreamSource::Channel(channel) => Some(channel),
        })
    };
    sources.into_iter().zip(STANDARD).map(open).collect()
}

pub fn is_pipe(handle: BorrowedHandle<'_>) -> bool {
    // SAFETY: the handle is open.
    unsafe { GetFileType(handle.as_raw_handle()) == FILE_TYPE_PIPE }
}

fn is_overlapped_pipe(handle: BorrowedHandle<'_>) -> bool {
    let (mut status, mut mode) = (IO_STATUS_BLOCK::default(), 0_u32);
    let (raw, into) = (handle.as_raw_handle(), (&raw mut mode).cast());
    is_pipe(handle)
        // SAFETY: the handle is open, and the call writes the status and four bytes.
        && unsafe { NtQueryInformationFile(raw, &mut status, into, 4, FileModeInformation) } >= 0
        && mode & (FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT) == 0
}

/// Few programs can use an overlapped stream, such as another child's pipe. So the root gets an
/// ordinary pipe, and a thread copies until either side ends.
fn bridge(mut far: File, root_reads: bool) -> io::Result<Channel> {
    let (mut reader, mut writer) = io::pipe()?;
    let builder = thread::Builder::new().name("nostray-bridge".into());
    if root_reads {
        builder.spawn(move || io::copy(&mut far, &mut writer))?;
        Ok(reader.into())
    } else {
        builder.spawn(move || io::copy(&mut reader, &mut far))?;
        Ok(writer.into())
    }
}

/// Gives up the command's input and output, so that the other ends see it when the root closes them.
pub fn release_own_pipes() {
    for which in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE] {
        let Some(pipe) = own_stream(which).filter(|&stream| is_pipe(stream)) else {
            continue;
        };
        // SAFETY: the standard library looks the handle up at each use, and takes null for a sink.
        unsafe { SetStdHandle(which, ptr::null_mut()) };
        let mut others = STANDARD.into_iter().filter_map(own_stream);
        if others.all(|other| other.as_raw_handle() != pipe.as_raw_handle()) {
            // SAFETY: no stream has this handle any more, and the command has not kept it.
            unsafe { CloseHandle(pipe.as_raw_handle()) };
        }
    }
}

/// Reads both pipes to their ends. Once `has_finished`, which is asked whenever the keeper has
/// sent something, it takes what they hold for no longer than `drain`.
pub fn read_to_end_or_quiet(
    pipes: (Option<ChildStdout>, Option<ChildStderr>),
    connection: &KeeperConnection,
    mut has_finished: impl FnMut() -> bool,
    drain: Duration,
) -> io::Result<[Vec<u8>; 2]> {
    let open = |end: Option<Channel>| end.map(Pipe::new).transpose();
    let mut pipes = [
        open(pipes.0.map(Into::into))?,
        open(pipes.1.map(Into::into))?,
    ];
    pipes.iter_mut().flatten().for_each(Pipe::begin_read);
    let mut output = [Vec::new(), Vec::new()];
    let mut finished_at = None;
    while pipes.iter().any(Option::is_some) {
        let left = finished_at.map(|at: Instant| drain.saturating_sub(at.elapsed()));
        let readable = left.is_none().then(|| connection.readable());
        wait_any(
            &Vec::from_iter(pipes.iter().flatten().map(Pipe::done).chain(readable)),
            left,
        )?;
        for (slot, bytes) in pipes.iter_mut().zip(&mut output) {
            if let Some(pipe) = slot
                && !take_output(pipe, bytes)?
            {
                *slot = None;
            }
        }
        if left == Some(Duration::ZERO) {
            // The last read has all that the pipe held when it began.
            for (pipe, bytes) in pipes.iter_mut().zip(&mut output) {
                pipe.iter_mut().for_each(Pipe::cancel);
                let last = pipe.as_mut().and_then(Pipe::finish);
                bytes.extend(last.and_then(Result::ok).unwrap_or_default());
            }
            break;
        }
        if left.is_none() && is_signalled(connection.readable())? && has_finished() {
            finished_at = Some(Instant::now());
        }
    }
    Ok(output)
}

/// Returns whether more may come.
fn take_output(pipe: &mut Pipe, output: &mut Vec<u8>) -> io::Result<bool> {
    match pipe.finish() {
        None => return Ok(true),
        Some(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(false),
        Some(bytes) => output.extend(bytes?),
    }
    pipe.begin_read();
    Ok(true)
}

#[cfg(feature = "tokio")]
pub fn async_input_channel(input: tokio::process::ChildStdin) -> io::Result<Channel> {
    input.into_owned_handle()
}
