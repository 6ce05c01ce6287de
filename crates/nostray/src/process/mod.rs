//! Identity, liveness, description and census. This module looks, and never signals.

mod census;
mod description;
mod identity;
pub mod mask;
#[allow(missing_docs)]
pub mod survey;
mod test_name;
#[cfg(test)]
mod tests;
mod text;

pub use census::{descendants, holding, unreaped};
pub use description::Description;
pub use identity::{Process, not_running};
pub use test_name::{TEST_VARIABLE, test_in_environment};
pub use text::{command_line, escape, human_duration, program_name};
