//! What the keeper needs to know about one tree, and to do to it.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;

use super::{
    Activity, Details, Enforcer, Freezing, Identity, Listing, Loss, PipeEnd, ProcessApi,
    ProcessInfo, Signal, StatusExt, Stream, shorten,
};

/// How a tree can be known to be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The kernel says so, through [`Tracker::is_empty`]. Orphans stay in the tree.
    Kernel,
    /// A complete listing shows nobody. An orphan may escape, so members are frozen before a kill.
    Listing,
    /// As `Listing`, but nothing leads to an orphan, so members are frozen before every signal.
    FrozenListing,
    /// It cannot: only the root is known.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    RootExited(ExitStatus),
    RootSuspended(Signal),
    RootResumed,
    /// Another member is gone. A hint: some members leave without one.
    Departed(u32),
}

/// Looks up variables in the environment of one process.
pub type VariableReader = Box<dyn Fn(&str) -> Option<String>>;

/// Picks values out of one environment. It may run on another thread, and outlive its caller.
pub type EnvironmentQuery = Arc<dyn Fn(&VariableReader) -> Vec<Option<String>> + Send + Sync>;

/// One tree, as the system sees it. No method blocks.
pub trait Tracker {
    /// The default methods below ask this about each member.
    fn system(&self) -> &dyn ProcessApi;

    fn proof(&self) -> Proof;

    fn lost(&self) -> Vec<Loss> {
        Vec::new()
    }

    /// The root's pid, until its exit has been reported.
    fn root_pid(&self) -> Option<u32>;

    /// Some of what has happened; call it until it returns nothing. The root's exit ends a batch,
    /// so that a listing made next still shows the zombies that it left.
    fn changes(&mut self) -> Vec<Change>;

    /// True only on the kernel's proof that no member is left, and after the root's exit has been
    /// reported. A failed query is false.
    fn is_empty(&mut self) -> bool;

    /// The members that can be seen, zombies included, and never a stranger.
    fn list(&mut self) -> io::Result<Listing>;

    /// `None` only if the pid is certainly free.
    fn read_process(&mut self, pid: u32) -> io::Result<Option<ProcessInfo>> {
        self.system().read_process(pid)
    }

    /// Signals that very process, or nobody. One that is gone is no error.
    fn signal(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        self.system().send(member, signal)
    }

    /// These members are about to be stopped. What the verdict needs to know of them is read now,
    /// since a member may be gone before its own signal is due.
    fn prepare_to_stop(&mut self, _members: &[Identity]) {}

    /// Gives each member these signals, in this order. False if the system has no way to bring
    /// them to anybody, so that no answer need be waited for.
    fn signal_each(&mut self, members: &[Identity], signals: &[Signal]) -> bool {
        let mut has_way = false;
        for &member in members {
            for &signal in signals {
                // A member that cannot be signalled stays in the listings, and ends up a survivor.
                let failure = self.signal(member, signal).err().map(|error| error.kind());
                has_way |= failure != Some(io::ErrorKind::Unsupported);
            }
        }
        has_way
    }

    /// Kills every member in one call, if the system can. Returns whether it did.
    fn kill_all(&mut self) -> bool {
        false
    }

    /// The kernel's container for the tree, if the tree has limits and is in one.
    fn enforcer(&self) -> Option<&dyn Enforcer> {
        None
    }

    /// How far a member that was sent [`Signal::Stop`] had got when the last listing began.
    fn freezing(&self, _member: Identity) -> Freezing {
        Freezing::No
    }

    /// Whether there may be members that no listing will ever show.
    fn may_have_lost_members(&self) -> bool {
        false
    }

    /// The signal that ended the root, by its status or by the code that shells give for it.
    fn fatal_signal(&self, status: ExitStatus) -> Option<Signal> {
        status.fatal_signal(true)
    }

    /// Does nothing once the root has exited.
    fn signal_root(&mut self, signal: Signal) -> io::Result<()>;

    /// Lets the members outlive the keeper, which is about to leave.
    fn release(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Whether a signal that the terminal gave the owner has reached the root too.
    fn root_shares_terminal_signals(&self) -> bool {
        true
    }

    /// Each is [shortened](shorten) to `room` bytes as soon as it has been read.
    fn command_lines(&mut self, members: &[&ProcessInfo], room: usize) -> Vec<Vec<String>> {
        members
            .iter()
            .map(|member| shorten(self.system().command_line(member), room))
            .collect()
    }

    /// What `read` finds in each member's environment.
    fn in_environments(
        &mut self,
        members: &[&ProcessInfo],
        read: EnvironmentQuery,
    ) -> Vec<Vec<Option<String>>> {
        members
            .iter()
            .map(|member| read(&self.system().variable_reader(member)))
            .collect()
    }

    fn details(&mut self, members: &[&ProcessInfo]) -> Vec<Details> {
        self.system().details(members)
    }

    fn pipes(&self) -> &dyn PipeApi {
        &UnknownPipes
    }

    /// Whether the system refuses our signals to this member.
    fn is_protected(&mut self, member: Identity) -> bool {
        self.system().is_protected(member.pid)
    }

    /// Whether the keeper has adopted this member, in the place of process 1.
    fn is_orphan(&mut self, _member: &ProcessInfo) -> bool {
        false
    }

    /// Marks a member with a number that its future descendants inherit, if the system can.
    fn tag(&mut self, _member: Identity, _tag: u32) {}

    fn tag_of(&mut self, _member: Identity) -> Option<u32> {
        None
    }

    /// A cheap number that changes whenever a process is born, if the system has one. It may change
    /// before a listing can show that process, but does so before the fork returns.
    fn spawn_counter(&mut self) -> Option<u64> {
        None
    }

    /// The spawn counter, if it is certain without a listing that no member which was born since
    /// the counter stood at `since` is still alive.
    fn counter_if_nobody_is_new(&mut self, since: u64) -> Option<u64> {
        self.spawn_counter().filter(|&now| now == since)
    }

    /// The pid of the process that made this member's session.
    fn session_of(&mut self, _member: Identity) -> Option<u32> {
        None
    }
}

/// What the system tells about the pipes between members, and to the command's caller.
pub trait PipeApi {
    /// The command's output streams that are pipes, each with its [`PipeEnd::pipe`].
    fn outputs(&self) -> &[(Stream, u64)] {
        &[]
    }

    /// The pipe that is each member's standard input, unless it is the command's own input.
    fn inputs_of(&self, members: &[&ProcessInfo]) -> Vec<Option<u64>> {
        vec![None; members.len()]
    }

    fn held_by(&self, _member: &ProcessInfo) -> Vec<PipeEnd> {
        Vec::new()
    }

    fn activity(&self, _member: &ProcessInfo) -> Activity {
        Activity::default()
    }
}

struct UnknownPipes;

impl PipeApi for UnknownPipes {}
