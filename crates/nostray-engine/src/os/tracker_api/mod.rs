//! The system calls behind each tracker, as traits. The decisions are in the `tracker` module.

mod ancestry;
mod job;
mod subreaper;

use std::io;

pub use ancestry::*;
pub use job::*;
pub use subreaper::*;

use crate::model::{Change, Loss, PipeApi, Proof, Signal};

/// What this system offers for the tree of a root that has just started.
pub enum TrackerApi {
    /// Linux.
    Subreaper(Box<dyn SubreaperApi>),
    /// Windows. It comes with the root's pid and handle.
    Job(Box<dyn JobApi>, u32, Box<dyn JobProcess>),
    /// macOS.
    Ancestry(Box<dyn AncestryApi>),
}

/// What the keeper can do on any Unix system, as the root's parent.
pub trait ParentApi {
    /// The best proof that the system's facilities allow.
    fn proof(&self) -> Proof;

    fn lost(&self) -> Vec<Loss>;

    /// Signals a child that we have not reaped. Nobody else can reap it, so its pid is its own.
    fn signal_child(&self, pid: u32, signal: Signal) -> io::Result<()>;

    fn is_in_owners_group(&self, pid: u32) -> bool;

    fn pipes(&self) -> &dyn PipeApi;
}

/// A child that `wait` reported, and what that would mean if the child were the root.
pub type ChildChange = (u32, Change);
