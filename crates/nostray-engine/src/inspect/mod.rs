//! Looks at any process or tree, and never signals.

mod capture;
mod census;
pub mod hang;
mod port;
mod process;
mod snapshot;
#[cfg(test)]
mod tests;

pub use capture::*;
pub use census::*;
pub use port::*;
pub use process::*;
pub use snapshot::*;
