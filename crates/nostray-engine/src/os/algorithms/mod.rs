//! Operations that take several system calls, and must be right whatever happens between two of
//! them. The calls are behind traits, so that tests on any system can simulate those races.

pub mod proc_walk;
pub mod xnu;
