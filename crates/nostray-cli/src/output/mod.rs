//! What the command prints on standard output and standard error.

pub mod console;
pub mod json;
pub mod mask;
pub mod quote;
pub mod table;
pub mod tree_view;
pub mod usage;
