use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{self, ExitStatus};
use std::ptr::null_mut;
use std::{fs, io};

use windows_sys::Win32::System::Pipes::PeekNamedPipe;

pub const ORPHANS_ARE_ADOPTED: bool = false;
/// A mounted volume is a kind of link, which no removal follows.
pub const MOUNTS_LOOK_LIKE_FOLDERS: bool = false;

/// Ends this process with the code of another.
pub fn exit_like(status: ExitStatus) -> ! {
    process::exit(status.code().unwrap_or(1))
}

/// Whether stdin has lost its writer and holds nothing more. It takes no input away, and blocks
/// while another thread is reading.
pub fn input_has_closed() -> bool {
    let stdin = io::stdin().as_raw_handle();
    // SAFETY: every output is optional, and a handle that is no pipe only makes the call fail.
    let open = unsafe { PeekNamedPipe(stdin, null_mut(), 0, null_mut(), null_mut(), null_mut()) };
    open == 0 && io::Error::last_os_error().kind() == io::ErrorKind::BrokenPipe
}

/// Clears the read-only attribute. The user's temporary directory is private already.
#[expect(clippy::permissions_set_readonly_false, reason = "it warns of Unix")]
pub fn make_private_and_writable(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let mut permissions = metadata.permissions();
    if permissions.readonly() && !metadata.is_symlink() {
        permissions.set_readonly(false);
        fs::set_permissions(path, permissions)?;
    }
    Ok(())
}
