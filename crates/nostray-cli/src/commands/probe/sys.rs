//! What a probe does differently from one system to the next.

use std::fs::{self, Permissions};
use std::io;
use std::path::Path;

/// The keys that end a program's input.
pub const END_OF_INPUT: &str = if cfg!(windows) { "\x1a\r" } else { "\x04" };

/// A terminal drops the rest of a longer line, unless the shell has a line editor.
pub const LONGEST_LINE: usize = if cfg!(target_os = "macos") {
    1000
} else {
    4000
};

/// Windows's shells agree on no way to quote, and take a backslash as it is.
pub const HAS_POSIX_SHELLS: bool = cfg!(unix);

/// Gives the owner every right to a folder, and on Unix nobody else any.
pub fn make_ours(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    let permissions: Permissions = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    #[cfg(windows)]
    let permissions = {
        let mut permissions: Permissions = fs::metadata(folder)?.permissions();
        #[allow(clippy::permissions_set_readonly_false)]
        permissions.set_readonly(false);
        permissions
    };
    fs::set_permissions(folder, permissions)
}
