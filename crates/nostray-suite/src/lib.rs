//! Support for nostray's tests on real processes.
//!
//! A test makes a [`TestDir`], describes a process tree as a [`Script`] for the `stray` fixture (its steps are listed in
//! `src/bin/stray/main.rs`), runs it through the command or the library, and asks the test directory who is left:
//!
//! ```ignore
//! let dir = test_dir!();
//! let run = dir.guard(QUICK, dir.stray("spawn [ name=leak hang ]")).run();
//! dir.assert_gone();
//! assert_eq!(run.code(), LEAKED);
//! ```
//!
//! No test measures time. To show that a wait ends early, a test sets it to [`FOREVER`]. If nostray
//! waited it out, the fixture would reach the end of its lifetime, which fails the test.

pub mod endings;
mod guard;
pub mod liveness;
mod saying;
mod script;
mod shapes;
pub mod sys;
mod test_dir;
mod tools;
mod waiting;

pub use guard::{FAILED, Guard, LEAKED, QUICK, Run, Running, TIMED_OUT, UNCONFIRMED};
pub use liveness::ProcessId;
pub use nostray_test::{budget, wait_until};
pub use saying::says;
pub use script::{Script, patient_stop, quick_stop};
pub use test_dir::TestDir;
pub use tools::{is_available, say_skipped, works};
pub use waiting::{FOREVER, with_growing_timeout};

/// A TCP port that was free a moment ago, for a server whose port must be known before it starts.
pub fn free_port() -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("loopback works");
    listener.local_addr().expect("it is bound").port()
}

/// Makes a [`TestDir`]. It is a macro because only a test binary is told where the fixture programs are.
#[macro_export]
macro_rules! test_dir {
    () => {
        $crate::TestDir::new(env!("CARGO_BIN_EXE_stray"), env!("CARGO_BIN_EXE_guard"))
    };
}

/// Returns from a test that does not apply to this system. For what a machine could be given, use
/// [`needs!`] or [`requires!`].
#[macro_export]
macro_rules! skip_unless {
    ($condition:expr, $reason:expr) => {
        if !$condition {
            return $crate::say_skipped(&$reason);
        }
    };
}

/// Returns from the test on a system that does not say which process holds a port.
#[macro_export]
macro_rules! needs_port_owners {
    () => {
        $crate::skip_unless!(
            !$crate::sys::is_wine(),
            "native only: Wine does not say whose a port is"
        )
    };
}

/// Returns from the test unless this command works. With `CI=true` it must.
#[macro_export]
macro_rules! needs {
    ($($word:expr),+) => {
        if !$crate::works(&[$($word),+]) {
            return;
        }
    };
}

/// Returns from the test unless the machine has what is named, such as a privilege. With `CI=true` it must.
#[macro_export]
macro_rules! requires {
    ($is_there:expr, $what:expr) => {
        if !$crate::is_available($is_there, $what) {
            return;
        }
    };
}
