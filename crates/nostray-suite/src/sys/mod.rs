//! What differs between systems. Each one provides:
//!
//! - `read_state(pid)`: the system's own view of a process
//! - `hold_lock(path)` and `lock_is_free(path)`: the two ends of the test directory's lock
//! - `real_path(path)`: a folder's path as a process inside it reports it
//! - `BEST_VERDICT`: the verdict of a stop that went well
//! - `HAS_SIGNALS`: whether the polite step reaches every member, and zombies exist
//! - `FIRST_TIMEOUT`: the first guess of `with_growing_timeout`

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "linux")]
pub mod sandbox;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;
#[cfg(unix)]
pub use terminal::Terminal;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// [`BEST_VERDICT`] as the JSON report spells it.
pub fn best_verdict_name() -> String {
    format!("{BEST_VERDICT:?}").to_lowercase()
}

/// Whether Wine stands in for Windows. It does not say whose a port is, among other things.
pub fn is_wine() -> bool {
    let system = std::path::PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_default());
    cfg!(windows) && system.join(r"system32\wineboot.exe").exists()
}
