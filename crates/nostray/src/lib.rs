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
//! If `NOSTRAY_KEEPER` names a `nostray` binary of the same version, that is the keeper instead.
//! Without it, a shared object uses the one on `PATH`. A setuid program can start no keeper.
//!
//! # Features
//!
//! - `pty`: trees on a pseudo-terminal, in `terminal`.
//! - `tokio`: the same operations for async code.
//!
//! The `serde` implementations of this crate's types serve the keeper. Their format may change.
#![warn(missing_docs)]

mod command;
mod handle;
mod origin;
mod ready;
mod stdio;
mod stop;
#[cfg(feature = "pty")]
pub mod terminal;
#[cfg(feature = "tokio")]
pub mod tokio;
mod tree;
mod unowned;

pub use command::Command;
pub use handle::Handle;
#[doc(inline)]
pub use nostray_engine::{
    inspect::{descendants, holding, unreaped},
    model::{
        Description, EndedBy, Ending, Fate, Judgement, Loss, Member, Outcome, Process, Signal,
        Stream, Verdict,
    },
    text::{ParseDurationError, parse_duration},
};
pub use ready::Ready;
pub use stdio::Stdio;
pub use stop::Stop;
pub use tree::{Output, Tree};
pub use unowned::Unowned;
