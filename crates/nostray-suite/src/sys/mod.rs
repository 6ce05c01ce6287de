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

/// A debug build for Linux takes the ways of macOS if this variable is `macos`.
pub const IMITATE: &str = "NOSTRAY_IMITATE";

/// Whether the guards of this test run behave as they do on macOS.
pub fn behaves_as_macos() -> bool {
    cfg!(target_os = "macos") || std::env::var_os(IMITATE).is_some_and(|it| it == "macos")
}

/// Whether a report's `lost` is empty, but for what an older macOS does not have.
pub fn lacks_nothing(lost: &serde_json::Value) -> bool {
    let comes_with_age =
        |loss| behaves_as_macos() && ["first_parent", "audit_token"].contains(&loss);
    let mut losses = lost.as_array().expect("a list of losses").iter();
    losses.all(|loss| loss.as_str().is_some_and(comes_with_age))
}

/// The verdict of a stop that went well in this test run.
pub fn best_verdict() -> nostray::Verdict {
    match behaves_as_macos() {
        true => nostray::Verdict::Observed,
        false => BEST_VERDICT,
    }
}

/// [`best_verdict`] as the JSON report spells it.
pub fn best_verdict_name() -> String {
    format!("{:?}", best_verdict()).to_lowercase()
}

/// Whether Wine stands in for Windows. It does not say whose a port is, among other things.
pub fn is_wine() -> bool {
    let system = std::path::PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_default());
    cfg!(windows) && system.join(r"system32\wineboot.exe").exists()
}
