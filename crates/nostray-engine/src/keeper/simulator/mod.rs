//! A small Linux on a virtual clock, for the real keeper to run on.
//!
//! Time passes in every system call, and processes act meanwhile, so a seed decides each race.
//! Pids are few and soon recycled, also by strangers.

mod calls;
mod forks;
mod kernel;
mod socket;

pub use calls::Simulated;
pub use kernel::{Happening, KEEPER, Kernel, Life, Nature, OnSignal};
pub use socket::Socket;
