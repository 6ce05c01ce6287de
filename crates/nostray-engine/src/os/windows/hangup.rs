//! Notices that the other end of standard input has been closed, without reading from it.
//!
//! Windows has no event for that, so a thread asks at intervals. It cannot be the keeper's thread,
//! since a question about a pipe waits for any read that the root has under way on it.

use std::io::{self, IsTerminal};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_PIPE_CLOSING_STATE, FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation,
    NtQueryInformationFile,
};
use windows_sys::Win32::Foundation::{ERROR_BROKEN_PIPE, ERROR_PIPE_NOT_CONNECTED};
use windows_sys::Win32::System::Console::STD_INPUT_HANDLE;
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use super::completion::Port;
use super::handle::{checked, has_code};
use super::streams::{is_pipe, own_stream};

const PAUSE: Duration = Duration::from_millis(50);

/// Whether standard input is a pipe or a console.
pub fn stdin_has_other_end() -> bool {
    own_stream(STD_INPUT_HANDLE).is_some_and(is_pipe) || io::stdin().is_terminal()
}

pub struct HangupWatch(Arc<AtomicBool>);

impl HangupWatch {
    /// `None` for a console, whose closing ends this process and with it the job.
    pub fn of_stdin(port: &Arc<Port>) -> io::Result<Option<Self>> {
        let Some(pipe) = own_stream(STD_INPUT_HANDLE).filter(|&stream| is_pipe(stream)) else {
            return Ok(None);
        };
        let (pipe, port) = (pipe.try_clone_to_owned()?, Arc::clone(port));
        let has_hung_up = Arc::new(AtomicBool::new(false));
        let watch = Self(Arc::clone(&has_hung_up));
        let builder = thread::Builder::new().name("nostray-stdin".into());
        builder.spawn(move || {
            while !is_closing(pipe.as_handle()) && !is_broken(pipe.as_handle()) {
                thread::sleep(PAUSE);
            }
            has_hung_up.store(true, Ordering::Release);
            port.ring();
        })?;
        Ok(Some(watch))
    }

    pub fn has_hung_up(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// This holds even while there are unread bytes, but needs a right that the handle may lack.
fn is_closing(pipe: BorrowedHandle<'_>) -> bool {
    let mut status = IO_STATUS_BLOCK::default();
    let mut info = FILE_PIPE_LOCAL_INFORMATION::default();
    let (into, size) = ((&raw mut info).cast(), size_of_val(&info) as u32);
    let raw = pipe.as_raw_handle();
    // SAFETY: the handle is open, and the call writes the status and at most `size` bytes.
    let result =
        unsafe { NtQueryInformationFile(raw, &mut status, into, size, FilePipeLocalInformation) };
    result >= 0 && info.NamedPipeState == FILE_PIPE_CLOSING_STATE
}

/// This holds only once every byte has been read.
fn is_broken(pipe: BorrowedHandle<'_>) -> bool {
    let (raw, none) = (pipe.as_raw_handle(), ptr::null_mut());
    // SAFETY: the handle is open, and each of the pointers may be null.
    let peeked = checked(unsafe { PeekNamedPipe(raw, ptr::null_mut(), 0, none, none, none) });
    peeked.is_err_and(|error| {
        has_code(&error, ERROR_BROKEN_PIPE) || has_code(&error, ERROR_PIPE_NOT_CONNECTED)
    })
}
