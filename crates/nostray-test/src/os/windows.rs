use std::io;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;

use windows_sys::Win32::System::Pipes::PeekNamedPipe;

pub const ORPHANS_ARE_ADOPTED: bool = false;

/// Whether stdin has lost its writer and holds nothing more. It takes no input away, and blocks
/// while another thread is reading.
pub fn input_has_closed() -> bool {
    let stdin = io::stdin().as_raw_handle();
    // SAFETY: every output is optional, and a handle that is no pipe only makes the call fail.
    let open = unsafe { PeekNamedPipe(stdin, null_mut(), 0, null_mut(), null_mut(), null_mut()) };
    open == 0 && io::Error::last_os_error().kind() == io::ErrorKind::BrokenPipe
}
