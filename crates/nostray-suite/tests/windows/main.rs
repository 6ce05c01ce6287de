//! What only Windows can show, for the command and the library.

#![cfg(windows)]

/// Skips a test that Wine cannot run.
macro_rules! native_only {
    ($reason:literal) => {
        let system = std::path::PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_default());
        let is_wine = system.join(r"system32\wineboot.exe").exists();
        nostray_suite::skip_unless!(!is_wine, concat!("native only: ", $reason));
    };
}

mod batch;
mod console;
mod job;
mod lookup;
mod scopes;

nostray_test::guard_suite!();
