//! Spawn a process tree, stop it, and know that it is gone.
//!
//! A [`Tree`] is a command with all its descendants, however they detach. It ends when you stop
//! it, when you drop it, and when your program dies, even of `SIGKILL`. It needs no privileges, no
//! installed binary and no line in `main`.
//!
//! ```no_run
//! use nostray::{Command, Stdio, Stop};
//!
//! let mut tree = Command::new("node").arg("sidecar.js").stdin(Stdio::piped()).spawn()?;
//! let members = tree.members()?;
//! let outcome = tree.stop(Stop::default())?; // close stdin, wait; terminate, wait; kill; confirm
//! assert!(outcome.verdict.is_gone());
//! assert!(members.iter().all(|member| !member.is_running()));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # The keeper
//!
//! On Unix each tree has a *keeper*: a small process between your program and the command, which
//! adopts the tree's orphans. It is your own executable, which a start-up hook turns into the
//! keeper before `main`. Your process is left as it was: no signal handler, no subreaper flag, and
//! nobody else's children reaped.
//!
//! From a shared object the keeper is the `nostray` binary of the same version: the one that
//! `NOSTRAY_KEEPER` names, else the one on `PATH`. A setuid program can start no keeper.
//!
//! # Features
//!
//! - `pty`: trees on a pseudo-terminal, in `terminal`.
//! - `tokio`: the same operations for async code.
//!
//! The `serde` implementations of this crate's types serve the keeper. Their format may change.
#![warn(missing_docs)]

#[allow(missing_docs)]
mod keeper;
#[allow(missing_docs)]
mod known;
mod policy;
mod process;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod properties;
#[allow(missing_docs)]
mod protocol;
mod sys;
mod tree;

pub use policy::{
    EndedBy, Ending, Fate, Judgement, Member, Outcome, ParseDurationError, Verdict, parse_duration,
};
pub use process::{Description, Process, descendants, holding, unreaped};
pub use sys::{Loss, Signal, Stream};
#[cfg(feature = "pty")]
pub use tree::terminal;
#[cfg(feature = "tokio")]
pub use tree::tokio;
pub use tree::{Command, Handle, Output, Stdio, Stop, Tree, Unowned};

/// What the `nostray` command is built on. It is no part of the public API, and may change in
/// any release.
#[doc(hidden)]
pub mod engine {
    pub use crate::keeper::{Overseer, ScopeEnd};
    pub use crate::known::{DOCKER, Known, KnownRules, TABLE};
    pub use crate::policy::{
        Check, Class, Finding, Judge, Lookup, NamedBy, Obstacle, Patterns, Question, Ruling, Wait,
        Windows, forgiven_in, interrupt_of,
    };
    pub use crate::process::survey::{Row, Survey, survey};
    pub use crate::process::{command_line, escape, human_duration, mask, program_name};
    pub use crate::protocol::{Conclusion, Waiting};
    pub use crate::sys::{HeldSignals, State};
    pub use crate::tree::foreground::{Foreground, Job, RunError, exit, exit_code, run};
    pub use crate::tree::judge_as_tests;
    #[cfg(feature = "pty")]
    pub use crate::tree::terminal::blocking::hang_up_only;
}
