//! The internals of nostray: the keeper, the stop machine and the operating system layer.
//!
//! **Nothing here is stable.** Any release may change any item, so the crates that use this one pin
//! its exact version. Programs should depend on the `nostray` crate.
//!
//! The modules are listed below from the bottom up. `docs/architecture.md` says which may import
//! which, and `scripts/lint` checks that.

pub mod model;

pub mod text;

pub mod known;

mod stop;

pub mod protocol;

pub mod keeper;

pub mod os;

mod tracker;

pub mod inspect;

pub mod runtime;

#[cfg(any(test, fuzzing))]
pub mod properties;
