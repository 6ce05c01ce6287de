//! Test helpers end with their test, and a test that leaks a process fails.
//!
//! | to | use |
//! |---|---|
//! | fail a test binary that leaks | [`guard_suite!`] |
//! | fail exactly the test that leaks | [`#[nostray_test::test]`](test) |
//! | release processes, servers and directories, in that order | [`Cleanup`] |
//! | wait without choosing a deadline | [`wait_until`] |
//! | keep a command away from the user's files | [`Home`], [`GitRepository`] |
//! | make a helper program end itself | [`exit_with_owner`] |
//! | check that something was cleaned up | [`assert_gone`], [`assert_none_holding`], [`assert_no_zombies`] |
//!
//! ```no_run
//! use nostray_test::{Cleanup, nostray::Command, wait_until};
//!
//! nostray_test::guard_suite!();
//!
//! #[nostray_test::test]
//! fn server_boots() -> std::io::Result<()> {
//!     let cleanup = Cleanup::new();
//!     let data = cleanup.temp_dir()?;
//!     cleanup.tree("server", Command::new("my-server").arg(&data).spawn()?);
//!     wait_until("the server is ready", || data.join("ready").exists());
//!     Ok(())
//! }
//! # fn main() {}
//! ```

#![warn(missing_docs)]

mod assertions;
mod budget;
mod cleanup;
mod fixtures;
#[allow(missing_docs, reason = "only the macros use it")]
mod guard;
mod os;
mod text;

pub use nostray;

pub use assertions::{assert_gone, assert_no_zombies, assert_none_holding};
#[cfg(feature = "tokio")]
pub use budget::wait_until_async;
pub use budget::{budget, wait_until};
pub use cleanup::{Cleanup, CleanupError, Failure, Stage, StepResult};
pub use fixtures::{GitRepository, Home, exit_with_owner};

/// Runs one test in a process tree of its own, and fails it if it leaks.
///
/// Write it in place of `#[test]`, or beside `#[tokio::test]`. It takes the options of
/// [`guard_suite!`], and works with `#[ignore]`, `#[should_panic]` and a `Result`.
///
/// ```no_run
/// use std::time::Duration;
///
/// #[nostray_test::test(allow = "gpg-agent", timeout = Duration::from_secs(60))]
/// fn signs_a_commit() {
///     // …
/// }
/// # fn main() {}
/// ```
///
/// The body runs in a new copy of the test binary, so it shares no `static` with other tests.
pub use nostray_macros::test;

/// What the macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::guard::{Options, guard_suite, guard_test, should_panic};
}
