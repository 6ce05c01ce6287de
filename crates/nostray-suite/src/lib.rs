//! Support for nostray's tests on real processes.
//!
//! A test makes a [`Stage`], describes a process tree as a [`Script`] for the `stray` fixture (its steps are listed in
//! `src/bin/stray/main.rs`), runs it through the command or the library, and asks the stage who is left:
//!
//! ```ignore
//! let stage = stage!();
//! let run = stage.guard(QUICK, stage.stray("spawn [ name=leak hang ]")).run();
//! stage.assert_gone();
//! assert_eq!(run.code(), LEAKED);
//! ```
//!
//! No test measures time. To show that a wait is only a ceiling, a test sets it to [`FOREVER`]: a product that sat it out
//! would see the fixture reach the end of its life, which fails the test.

pub mod endings;
mod guard;
pub mod roll;
mod saying;
mod script;
mod shapes;
mod stage;
pub mod sys;
mod tools;
mod waiting;

pub use guard::{FAILED, Guard, LEAKED, QUICK, Run, Running, TIMED_OUT, UNCONFIRMED};
pub use nostray_test::{budget, wait_until};
pub use roll::Witness;
pub use saying::says;
pub use script::{Script, patient_stop, quick_stop};
pub use stage::Stage;
pub use tools::{is_available, say_skipped, works};
pub use waiting::{FOREVER, with_growing_timeout};

/// Makes a [`Stage`]. It is a macro because only a test binary is told where the fixture programs are.
#[macro_export]
macro_rules! stage {
    () => {
        $crate::Stage::new(env!("CARGO_BIN_EXE_stray"), env!("CARGO_BIN_EXE_guard"))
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
