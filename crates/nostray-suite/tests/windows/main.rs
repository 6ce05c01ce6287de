//! What only Windows can show, for the command and the library.

#![cfg(windows)]

/// Skips a test that Wine cannot run.
macro_rules! native_only {
    ($reason:literal) => {
        nostray_suite::skip_unless!(
            !nostray_suite::sys::is_wine(),
            concat!("native only: ", $reason)
        );
    };
}

mod batch;
mod console;
mod contain;
mod job;
mod lookup;
mod scopes;
mod startup;

nostray_test::guard_suite!();
