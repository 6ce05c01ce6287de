//! The `nostray` library, on every system.

mod asynchronous;
mod census;
mod handle;
mod output;
mod ownership;
mod process;
mod ready;
mod spawn;
mod stop;
mod wait;

nostray_test::guard_suite!();
