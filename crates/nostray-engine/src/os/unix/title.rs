//! Replaces the command line that `ps` shows for this process.

use std::ffi::CStr;
use std::os::unix::ffi::OsStrExt;

use crate::os::native;

/// Writes `title` over the arguments, and cuts it if they are shorter. A forked keeper would
/// otherwise show the user's command, and die along with it in a `pkill -9 -f COMMAND`.
///
/// # Safety
/// The process must have one thread, and must not read its arguments afterwards.
pub unsafe fn set_title(title: &str) {
    let start = native::first_argument();
    if start.is_null() {
        return;
    }
    // The kernel puts the arguments one after another, but an emulator need not. So only the
    // bytes that are seen to hold them are overwritten.
    let mut length = 0;
    for argument in std::env::args_os() {
        // SAFETY: a terminated string begins here, since the ones before it matched, and the
        // environment's strings follow the arguments.
        if unsafe { CStr::from_ptr(start.add(length)) }.to_bytes() != argument.as_bytes() {
            break;
        }
        length += argument.len() + 1;
    }
    // SAFETY: these bytes are the arguments, which are writable, and the caller gives them up.
    let area = unsafe { std::slice::from_raw_parts_mut(start.cast::<u8>(), length) };
    let shown = title.len().min(length.saturating_sub(1));
    area.fill(0);
    area[..shown].copy_from_slice(&title.as_bytes()[..shown]);
}
