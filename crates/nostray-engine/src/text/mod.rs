//! Command lines, durations, sizes and test names as text: parsing, escaping and masking secrets.

mod display;
mod duration;
mod escape;
pub mod mask;
mod size;
mod test_name;

pub use duration::*;
pub use escape::*;
pub use size::*;
pub use test_name::*;
