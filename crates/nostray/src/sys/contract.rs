//! What the keeper needs from a system. A simulated kernel implements the same two traits.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Activity, Channel, Details, Identity, Listing, Loss, PipeEnd, Sighting, Signal, Stream,
};

/// How a tree can be known to be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The kernel says so, through [`Enclosure::is_empty`]. Orphans stay in the tree.
    Kernel,
    /// A complete listing shows nobody. An orphan may escape, so members are frozen before a kill.
    Sight,
    /// It cannot: only the root is known.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(windows, allow(dead_code))]
pub enum Change {
    RootExited(ExitStatus),
    RootSuspended(Signal),
    RootResumed,
    /// Another member is gone. A hint: some members leave without one.
    Departed(u32),
}

/// Looks up variables in the environment of one process.
pub type VariableReader = Box<dyn Fn(&str) -> Option<String>>;

pub type EnvironmentQuery<'a> = &'a (dyn Fn(&VariableReader) -> Option<String> + Sync);

/// One tree, as the system sees it. No method blocks.
pub trait Enclosure {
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
    fn sight(&mut self, pid: u32) -> io::Result<Option<Sighting>> {
        super::sight(pid)
    }

    /// Signals that very process, or nobody. One that is gone is no error.
    fn signal(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        super::signal(member, signal)
    }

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

    /// The signal that ended the root, by its status or by the code that shells give for it.
    fn fatal_signal(&self, status: ExitStatus) -> Option<Signal> {
        super::fatal_signal(status, true)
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

    /// Each is [shortened](super::shorten) to `room` bytes as soon as it has been read.
    fn command_lines(&mut self, members: &[&Sighting], room: usize) -> Vec<Vec<String>> {
        members
            .iter()
            .map(|member| super::shorten(super::command_line(member), room))
            .collect()
    }

    /// What `read` finds in each member's environment.
    fn in_environments(
        &mut self,
        members: &[&Sighting],
        read: EnvironmentQuery<'_>,
    ) -> Vec<Option<String>> {
        members
            .iter()
            .map(|member| read(&super::variable_reader(member)))
            .collect()
    }

    fn details(&mut self, members: &[&Sighting]) -> Vec<Details> {
        super::details(members)
    }

    /// The command's output streams that are pipes, each with its [`PipeEnd::pipe`].
    fn output_pipes(&self) -> &[(Stream, u64)] {
        &[]
    }

    /// The pipe that is this member's standard input, unless it is the command's own input.
    fn input_pipe(&mut self, _member: &Sighting) -> Option<u64> {
        None
    }

    fn pipes(&mut self, _member: &Sighting) -> Vec<PipeEnd> {
        Vec::new()
    }

    fn activity(&mut self, _member: &Sighting) -> Activity {
        Activity::default()
    }

    /// Whether the system refuses our signals to this member.
    fn is_protected(&mut self, member: Identity) -> bool {
        super::is_protected(member.pid)
    }

    /// Whether the keeper has adopted this member, in the place of process 1.
    fn is_orphan(&mut self, _member: &Sighting) -> bool {
        false
    }

    /// Marks a member with a number that its future descendants inherit, if the system can.
    fn tag(&mut self, _member: Identity, _tag: u32) {}

    fn tag_of(&mut self, _member: Identity) -> Option<u32> {
        None
    }

    /// A cheap number that changes whenever a process is born, if the system has one. It may change
    /// before a listing can show that process, but does so before the fork returns.
    fn birth_mark(&mut self) -> Option<u64> {
        None
    }
}

pub type ClientId = u64;

/// The longest request that a client may send, and how many clients may be connected.
pub const MAX_REQUEST_BYTES: usize = 64 * 1024;
pub const MAX_CLIENTS: usize = 512;

#[derive(Debug, PartialEq, Eq)]
pub enum Incoming {
    /// A line from the owner. The command's input, if it came along, is now the switchboard's.
    Order(Vec<u8>),
    /// The owner has ended, or the process named by [`RootSpec::second_owner`] has.
    OwnerGone,
    /// [`Switchboard::write_input`] has finished or failed.
    InputWritten,
    Connected {
        client: ClientId,
        pid: Option<u32>,
    },
    /// A client's next line comes only after this one has been answered.
    Request {
        client: ClientId,
        line: Vec<u8>,
    },
    Oversized(ClientId),
    Disconnected(ClientId),
}

/// The keeper's clock and its lines to the owner and to scope clients. Only `wait` blocks.
/// Lines are passed without their line feed.
pub trait Switchboard {
    /// Monotonic, from an arbitrary start.
    fn now(&self) -> Duration;

    /// Sleeps until something comes in, the enclosure may have changed, or `until`.
    fn wait(&mut self, until: Option<Duration>) -> Vec<Incoming>;

    /// Answers the owner's question: read by [`Link::read_reply`](super::Link::read_reply).
    fn reply(&mut self, _line: &[u8]) {}

    /// Tells the owner something unasked: read by [`Link::read_news`](super::Link::read_news).
    fn notify(&mut self, _line: &[u8]) {}

    /// Continues an owner that has suspended itself along with the root.
    fn resume_owner(&mut self) {}

    fn write_input(&mut self, _bytes: Vec<u8>) {}

    fn close_input(&mut self) {}

    fn answer(&mut self, _client: ClientId, _line: &[u8]) {}

    /// Closes a connection. No `Disconnected` follows.
    fn hang_up(&mut self, _client: ClientId) {}
}

/// How to start the root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RootSpec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub clear_env: bool,
    /// Applied in order to the owner's environment; `None` removes.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub cwd: Option<OsString>,
    /// The root leads a new session, with its input as the controlling terminal.
    pub own_terminal: bool,
    /// On Windows, that terminal. The owner keeps it open until the root has started.
    pub pseudoconsole: Option<isize>,
    /// Open the socket for scopes, and give the root its address in [`SOCKET_VARIABLE`].
    pub scopes: bool,
    /// A further process that the tree must not outlive.
    pub second_owner: Option<Identity>,
    /// Fail with [`StartError::Guard`] where the proof would be [`Proof::None`].
    pub require_guard: bool,
    /// Descriptors that a forked keeper leaves open once the root has started. Unix only.
    pub keep_open: Vec<i32>,
    /// The root takes the place of the process with this pid in variables such as `LISTEN_PID`.
    pub stands_in_for: Option<u32>,
}

pub const KEEPER_NAME: &str = "nostray-keeper";

pub const SOCKET_VARIABLE: &str = "NOSTRAY_SOCKET";

/// Why the root did not start. In both cases nothing has run.
#[derive(Debug)]
pub enum StartError {
    /// It would not have started unguarded either.
    Command(io::Error),
    Guard(io::Error),
}

/// What one of the root's standard streams is connected to.
#[derive(Debug)]
pub enum StreamSource {
    Inherit,
    Null,
    Channel(Channel),
}

/// What the `nostray` command wakes up for.
#[derive(Debug, PartialEq, Eq)]
pub enum Wake {
    Signal(CaughtSignal),
    News,
}

/// A signal that the `nostray` command was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaughtSignal {
    pub signal: Signal,
    /// The terminal sent it to the whole foreground group.
    pub from_terminal: bool,
    /// The command was started with this signal ignored, as `nohup` does with HUP. The root still
    /// gets it, since the root may have installed a handler, but it interrupts nothing.
    pub was_ignored: bool,
}
