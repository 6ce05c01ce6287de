//! The exit statuses that the command and the test kit use for their own results.

pub const UNCONFIRMED: i32 = 122;
pub const LEAKED: i32 = 123;
pub const TIMED_OUT: i32 = 124;
/// Bad usage, or a failure of nostray itself.
pub const OWN_FAILURE: i32 = 125;
pub const NOT_RUNNABLE: i32 = 126;
pub const NOT_FOUND: i32 = 127;
