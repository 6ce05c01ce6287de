//! What the fixture needs from each system, and the steps that only some have.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod memory_lock;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::{exit_was_noticed, perform};
#[cfg(all(unix, not(target_os = "linux")))]
pub use unix::perform;
#[cfg(unix)]
pub use unix::{abort_quietly, catch_polite_signal, detached, ignore_polite_signals};
#[cfg(windows)]
pub use windows::{abort_quietly, catch_polite_signal, detached, ignore_polite_signals, perform};

/// These systems do not show what a keeper has seen, so it is given a second after the exit.
#[cfg(not(target_os = "linux"))]
pub fn exit_was_noticed(other: nostray_suite::ProcessId) -> impl FnMut() -> bool {
    let mut exited = None;
    move || {
        !other.is_running()
            && exited
                .get_or_insert_with(std::time::Instant::now)
                .elapsed()
                .as_secs()
                >= 1
    }
}
