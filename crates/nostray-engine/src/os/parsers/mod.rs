//! Each system's data formats. They need no system call, so their tests run on every system.

pub mod proc_records;
pub mod procargs;
pub mod quoting;
