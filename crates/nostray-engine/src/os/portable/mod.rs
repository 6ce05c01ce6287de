//! The decisions and parsers of the back ends. They make no system call, so their tests run
//! everywhere, against simulated systems.

#[cfg(any(target_os = "macos", test))]
pub mod family;
#[cfg(any(windows, test))]
pub mod job;
#[cfg(any(windows, test))]
pub mod job_kinship;
#[cfg(any(target_os = "linux", test))]
pub mod proc_records;
#[cfg(any(windows, test, fuzzing))]
pub mod quoting;
#[cfg(any(target_os = "linux", test))]
pub mod walk;
