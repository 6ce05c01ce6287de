//! The decisions of the other systems' back ends. They make no system call, so their tests run
//! everywhere, against simulated systems.

#[cfg(any(target_os = "macos", test))]
pub mod family;
#[cfg(any(windows, test))]
pub mod job;
#[cfg(any(windows, test))]
pub mod job_kinship;
#[cfg(any(windows, test))]
pub mod quoting;
