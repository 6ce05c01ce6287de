//! Looks at any process or tree, and never signals.

mod capture;
mod census;
pub mod hang;
mod process;
mod snapshot;
#[cfg(test)]
mod tests;

pub use capture::*;
pub use census::*;
pub use process::*;
pub use snapshot::*;
