//! Tells the guard of a test which line has made a command.

use std::env;
use std::panic::Location;

use nostray_engine::model::{SOCKET_VARIABLE, TEST_BINARY_VARIABLE};

/// The caller as `FILE:LINE`. It is `None` unless a guard that checks for leaks is around this
/// process, so that a program's children get no extra variable in ordinary use.
#[track_caller]
pub(crate) fn of_caller() -> Option<String> {
    let caller = Location::caller();
    [SOCKET_VARIABLE, TEST_BINARY_VARIABLE]
        .into_iter()
        .find_map(env::var_os)?;
    // The compiler names a file from the root of the workspace, and Cargo runs a test in the folder
    // of its package. The file may also be on another machine, and then keeps that name.
    let package = env::var_os("CARGO_MANIFEST_DIR").map(std::path::PathBuf::from);
    let folders = package.iter().flat_map(|package| package.ancestors());
    let mut paths = folders.map(|folder| folder.join(caller.file()));
    let file = paths.find(|path| path.is_file());
    let file = file.unwrap_or_else(|| caller.file().into());
    Some(format!("{}:{}", file.display(), caller.line()))
}
