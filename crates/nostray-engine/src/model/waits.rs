//! What the threads of a process are blocked in, as far as the system tells.

use std::path::PathBuf;

/// One look at a process.
#[derive(Clone, Debug, Default)]
pub struct Waits {
    /// The main thread is the first. Empty where the system does not show threads.
    pub threads: Vec<Thread>,
    /// The pipes that it has open.
    pub ends: Vec<OpenEnd>,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub counts: ThreadCounts,
    /// An event loop waits for several things at once.
    pub blocked_on: Vec<Blocked>,
}

/// Two of these, taken a moment apart, show whether a thread has moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThreadCounts {
    pub id: u32,
    /// It is on a processor, or waits only for one.
    pub is_runnable: bool,
    /// How often it has gone to sleep.
    pub sleeps: u64,
}

/// One end of a pipe. A pair of sockets counts as two pipes, one in each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenEnd {
    /// The same number for every holder of this pipe.
    pub pipe: u64,
    pub writes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocked {
    /// On the exit of this child, or with `None` of any.
    Child(Option<u32>),
    Read {
        pipe: u64,
        descriptor: u32,
        /// False if the system shows only that it waits, and has this pipe open for reading.
        is_certain: bool,
    },
    /// On room in this pipe, if the system shows which.
    Write(Option<u64>),
    Lock {
        file: Option<PathBuf>,
        holder: Option<u32>,
    },
    Terminal,
    /// On a socket that is not one of a pair.
    Socket,
    /// In an event loop, or in `accept`.
    Events,
    Timer,
    /// On a mutex, a condition or the like.
    Thread,
    Signal,
    /// In a sleep that no signal can interrupt, which mostly means a disk or a network file system.
    Kernel,
}
