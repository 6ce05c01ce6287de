//! What an owner holds.

mod command;
#[allow(missing_docs)]
pub mod foreground;
mod handle;
mod owned;
mod shared;
mod stdio;
mod stop;
#[cfg(feature = "pty")]
pub mod terminal;
#[cfg(feature = "tokio")]
pub mod tokio;
mod unowned;

pub use command::{Command, judge_as_tests};
pub use handle::Handle;
pub use owned::{Output, Tree};
pub use stdio::Stdio;
pub use stop::Stop;
pub use unowned::Unowned;
