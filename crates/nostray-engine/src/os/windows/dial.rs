//! Connections to another process's named pipe: a client's to a keeper, and a keeper's to its host.

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAGS_AND_ATTRIBUTES, SECURITY_IDENTIFICATION};
use windows_sys::Win32::System::Pipes::GetNamedPipeServerProcessId;

use super::handle::has_code;
use super::streams::is_pipe;
use crate::model::Credentials;

pub type PeerStream = File;

/// Connects and sends a request. Also returns who listens there, according to the kernel. As on
/// Unix, it waits for as long as the listener's backlog is full.
pub fn dial(address: &str, request: &[u8]) -> io::Result<(PeerStream, Credentials)> {
    let mut pipe = loop {
        match open_pipe(address, 0) {
            Err(error) if has_code(&error, ERROR_PIPE_BUSY) => {
                std::thread::sleep(Duration::from_millis(10))
            }
            opened => break opened?,
        }
    };
    pipe.write_all(request)?;
    let mut pid = 0;
    // SAFETY: the handle is open, and the pointer is to a local.
    let is_known = unsafe { GetNamedPipeServerProcessId(pipe.as_raw_handle(), &mut pid) } != 0;
    // A keeper's pipe can be opened for writing only by its own user and by administrators.
    let credentials = Credentials {
        pid: is_known.then_some(pid),
        is_same_user: true,
    };
    Ok((pipe, credentials))
}

pub(super) fn open_pipe(address: &str, flags: FILE_FLAGS_AND_ATTRIBUTES) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).custom_flags(flags);
    // This keeps a stranger who has taken the name from acting as this user.
    options.security_qos_flags(SECURITY_IDENTIFICATION);
    let pipe = options.open(address)?;
    // The same call opens an ordinary file, which the first message would overwrite.
    match is_pipe(pipe.as_handle()) {
        true => Ok(pipe),
        false => Err(io::Error::other("it is not a named pipe")),
    }
}
