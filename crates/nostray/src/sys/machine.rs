//! What the stop of a tree without a keeper needs from a system. The simulated kernel has it too.

use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::{Identity, Listing, Sighting, Signal};

pub trait Machine {
    /// Whether a stranger can be sent anything but the kill.
    fn can_freeze(&self) -> bool;

    /// Those of `tops` that are still there, and their descendants.
    fn lineage(&self, tops: &[Identity]) -> io::Result<Listing>;

    /// `None` only if the pid is certainly free.
    fn look(&self, pid: u32) -> io::Result<Option<Sighting>>;

    /// `None` only if that very process has certainly given up its pid.
    fn look_for(&self, process: Identity) -> io::Result<Option<Sighting>> {
        let holder = self.look(process.pid)?;
        Ok(holder.filter(|seen| process.may_be(seen.id)))
    }

    /// True only once that very process has certainly exited.
    fn has_exited(&self, process: Identity) -> bool {
        let seen = self.look_for(process);
        seen.is_ok_and(|seen| seen.is_none_or(|seen| !seen.is_alive()))
    }

    /// Signals that very process, or nobody. One that is gone is no error.
    fn send(&self, process: Identity, signal: Signal) -> io::Result<()>;

    /// Monotonic, from an arbitrary start.
    fn clock(&self) -> Duration;

    fn pause(&self, time: Duration);
}

pub struct ThisMachine;

impl Machine for ThisMachine {
    fn can_freeze(&self) -> bool {
        super::CAN_FREEZE
    }

    fn lineage(&self, tops: &[Identity]) -> io::Result<Listing> {
        super::lineage(tops)
    }

    fn look(&self, pid: u32) -> io::Result<Option<Sighting>> {
        super::sight(pid)
    }

    fn send(&self, process: Identity, signal: Signal) -> io::Result<()> {
        super::signal(process, signal)
    }

    fn clock(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    }

    fn pause(&self, time: Duration) {
        std::thread::sleep(time);
    }
}
