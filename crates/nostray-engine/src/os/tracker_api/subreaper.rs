//! What the subreaper tracker needs from Linux.

use std::io;

use super::{ChildChange, ParentApi};
use crate::model::{Details, Enforcer, EnvironmentQuery, Identity, Listing, ProcessInfo, Signal};
use crate::os::algorithms::proc_walk::OwnChildren;

/// `wait` failed with `ECHILD`.
pub struct NoChildren;

/// The result of a search for members that the init of another PID namespace has adopted.
#[derive(Default)]
pub struct NamespaceOrphans {
    pub members: Vec<Identity>,
    /// Some other process may be a member. It is never signalled, but it voids the kernel's proof.
    pub has_doubt: bool,
}

pub trait SubreaperApi: ParentApi {
    /// Only its pid is known, unless listings must start from it.
    fn root(&self) -> Option<Identity>;

    /// Consumes the pending `SIGCHLD`, so that the keeper can sleep until the next one.
    fn clear_wakeup(&self);

    /// Takes the next change of any child, and reaps the child if it has exited. It never blocks.
    fn wait(&self) -> Result<Option<ChildChange>, NoChildren>;

    fn has_children(&self) -> bool;

    fn own_descendants(&self) -> io::Result<(Listing, OwnChildren)>;

    /// Every process of the machine that has one of this tree's tags, oldest first.
    fn tagged_processes(&mut self) -> io::Result<Vec<Identity>>;

    /// Call it when the keeper has no child, so that any member is outside its subtree.
    fn namespace_orphans(&self) -> NamespaceOrphans;

    /// Sends these signals, in order, to that very process or to nobody.
    fn signal_in_turn(&self, member: Identity, signals: &[Signal]) -> io::Result<()>;

    /// Notes whether any of these processes has an io_uring. `details` notes that too.
    fn search_for_io_urings(&mut self, pids: Vec<u32>);

    /// Whether the kernel has closed the files that dead members held through an io_uring. Call it
    /// once every member has been reaped, and then until it is true.
    fn io_urings_are_closed(&mut self) -> bool;

    /// Frees the members that are still running from the tree's limits.
    fn remove_enforcer(&mut self) {}

    // The rest are the `Tracker` methods of the same names.

    fn enforcer(&self) -> Option<&dyn Enforcer> {
        None
    }

    fn command_lines(&self, members: &[&ProcessInfo], room: usize) -> Vec<Vec<String>>;

    fn in_environments(
        &self,
        members: &[&ProcessInfo],
        read: EnvironmentQuery,
    ) -> Vec<Vec<Option<String>>>;

    fn details(&mut self, members: &[&ProcessInfo]) -> Vec<Details>;

    fn tag(&mut self, member: Identity, tag: u32);

    fn tag_of(&self, member: Identity) -> Option<u32>;

    fn spawn_counter(&self) -> Option<u64>;

    fn session_of(&self, _pid: u32) -> Option<u32> {
        None
    }
}
