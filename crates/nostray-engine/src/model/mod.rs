//! Plain data about processes, rules, plans and outcomes, and the traits that a system implements.

mod arguments;
mod attribution;
mod description;
pub mod exit_code;
mod identity;
mod keeper_io;
mod loss;
mod origin;
mod outcome;
mod plan;
mod process_api;
mod process_info;
mod root_spec;
mod rules;
mod signal;
mod tracker;
mod view;
mod waits;

pub use arguments::*;
pub use attribution::*;
pub use description::*;
pub use identity::*;
pub use keeper_io::*;
pub use loss::*;
pub use origin::*;
pub use outcome::*;
pub use plan::*;
pub use process_api::*;
pub use process_info::*;
pub use root_spec::*;
pub use rules::*;
pub use signal::*;
pub use tracker::*;
pub use view::*;
pub use waits::*;
