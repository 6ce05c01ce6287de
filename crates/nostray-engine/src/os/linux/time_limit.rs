//! Stub.
pub fn limit_blocking_reads() {}
