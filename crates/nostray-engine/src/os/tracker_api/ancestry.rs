//! What the ancestry tracker needs from macOS, or from a simulation of it.

use std::io;
use std::time::Duration;

use super::{ChildChange, ParentApi};
use crate::os::algorithms::xnu::{KernelIds, XnuApi};

pub const LAUNCHD: u32 = 1;

/// Something that descendants inherit from the root, and that an orphan can be recognised by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Descriptor,
    Responsibility,
    Variable,
}

/// The queries that decide whether a process is a member.
pub trait MembershipApi {
    fn kernel(&self) -> &dyn XnuApi;

    /// Has the keeper woken when this process forks, runs an exec or exits.
    fn watch(&self, pid: u32);

    /// Has this process's exit noted, without waking the keeper. Returns whether it will be.
    fn watch_stranger(&self, pid: u32) -> bool;

    /// The watched strangers that have exited since the last call, or `None` if that is not known.
    /// An exit is noted before its pid can be given out again.
    fn exited_strangers(&self) -> Option<Vec<u32>>;

    /// The pid of the process that made its session.
    fn session_of(&self, pid: u32) -> Option<u32>;

    /// Whether the pid of the process with the older serial can have been given out again by the
    /// birth of the younger. macOS hands out nearly 100,000 pids in turn, and skips those in use.
    fn may_have_reused_pids(&self, older: u64, younger: u64) -> bool {
        younger - older > 5000
    }

    /// Whether it is in the keeper's coalition, which no unprivileged descendant can leave.
    fn shares_coalition(&self, pid: u32) -> Option<bool>;

    fn has_marker(&self, pid: u32, marker: Marker) -> bool;
}

#[derive(Default)]
pub struct ProcessEvents {
    /// A watched process forked or ran an exec, or the timer expired.
    pub needs_listing: bool,
    pub exited: Vec<u32>,
}

pub trait AncestryApi: ParentApi {
    fn membership(&self) -> &dyn MembershipApi;

    /// The root's pid, and its ids unless the system shows none.
    fn root(&self) -> (u32, Option<RootIds>);

    /// Consumes the events that woke the keeper.
    fn take_events(&self) -> ProcessEvents;

    /// Wakes the keeper after this long. It replaces a timer that has not expired.
    fn set_timer(&self, after: Duration);

    /// Takes the child's next change, and reaps the child if it has exited. It never blocks.
    fn wait(&self, child: u32) -> Option<ChildChange>;
}

/// The ids from which ancestry is traced. An exec changes some, so they are read before the root runs.
#[derive(Clone, Copy)]
pub struct RootIds {
    pub root: KernelIds,
    pub keeper: KernelIds,
    pub launchd_serial: u64,
}

impl RootIds {
    /// For a root that `keeper` has forked and that has not run yet. It also starts to watch the root.
    pub fn read(keeper: u32, root: u32, os: &dyn MembershipApi) -> io::Result<Self> {
        let ids_of = |pid| {
            os.kernel()
                .ids(pid)?
                .ok_or(io::Error::from(io::ErrorKind::NotFound))
        };
        let ids = Self {
            keeper: ids_of(keeper)?,
            root: ids_of(root)?,
            launchd_serial: ids_of(LAUNCHD).map_or(1, |launchd| launchd.serial),
        };
        if ids.root.parent_serial != ids.keeper.serial || ids.root.serial <= ids.keeper.serial {
            return Err(io::Error::other(
                "the system's unique ids do not show ancestry",
            ));
        }
        os.watch(root);
        Ok(ids)
    }
}
