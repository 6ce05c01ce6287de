//! What differs between systems. Each one provides:
//!
//! - `other_writer(path, file)`: who else could have written an open file, in words
//! - `Lock::try_take(path)`: a lock between processes, whose file goes when it is dropped
//! - `private_folder(prefix)`, `private_file()`: a temporary folder, and the options for a new
//!   file, that other users cannot read
//! - `state_folder(parent)`, `create_private_folder(path)`, `check_private_folder(path)`,
//!   `state_file()`: where guards keep their records, out of other users' reach
//! - `folder_name(path)`: a folder as text that is the same however it was reached
//! - `stop_passing_on_descriptors()`, `without_terminal(command)`: for a child that outlives us
//! - `copy_access(old, new)`: gives a new file the owner and mode of the one that it will replace,
//!   or fails if replacing would lose something
//! - `try_lock_contents(file, exclusive)`: an advisory lock; false only if another process has it
//! - `duplicate_output(number)`: an inherited descriptor as a file that no child inherits
//! - `is_pipe_or_device(metadata)`, `open_pipe_or_device(path)`: a stream that has a name
//! - `END_OF_INPUT`: the keys that end a program's input
//! - `LONGEST_LINE`: a terminal drops the rest of a longer line, unless the shell has a line editor
//! - `HAS_POSIX_SHELLS`: whether shells agree on a way to quote

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// For the first line of `main`.
#[allow(unsafe_code)]
pub fn at_start() -> nostray_engine::os::SingleThreaded {
    // SAFETY: no code of ours has run yet, and `run` starts no thread before it uses the value.
    unsafe { nostray_engine::os::SingleThreaded::assume() }
}
