//! A client's connection to a keeper that it did not start.

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Storage::FileSystem::SECURITY_IDENTIFICATION;
use windows_sys::Win32::System::Pipes::GetNamedPipeServerProcessId;

use super::handle::has_code;
use crate::model::Credentials;

pub type PeerStream = File;

/// Connects and sends a request. Also returns who listens there, according to the kernel. As on
/// Unix, it waits for as long as the listener's backlog is full.
pub fn dial(address: &str, request: &[u8]) -> io::Result<(PeerStream, Credentials)> {
    let mut options = File::options();
    // The flag keeps a stranger who has taken the name from acting as this user.
    (options.read(true).write(true)).security_qos_flags(SECURITY_IDENTIFICATION);
    let mut pipe = loop {
        match options.open(address) {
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
