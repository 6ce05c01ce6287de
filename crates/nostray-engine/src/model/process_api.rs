//! What a system can tell about any process, and do to it. The simulated kernel has this API too.

use std::io;
use std::time::Duration;

use super::{Details, Identity, Listing, ProcessInfo, Signal, VariableReader};

pub trait ProcessApi {
    /// Whether a stranger can be sent anything but the kill.
    fn can_freeze(&self) -> bool;

    /// Those of `tops` that are still there, and their descendants.
    fn subtrees(&self, tops: &[Identity]) -> io::Result<Listing>;

    /// `None` only if the pid is certainly free.
    fn read_process(&self, pid: u32) -> io::Result<Option<ProcessInfo>>;

    /// `None` only if that very process has certainly given up its pid.
    fn reread_process(&self, process: Identity) -> io::Result<Option<ProcessInfo>> {
        let holder = self.read_process(process.pid)?;
        Ok(holder.filter(|seen| process.may_be(seen.id)))
    }

    /// True only once that very process has certainly exited.
    fn has_exited(&self, process: Identity) -> bool {
        let seen = self.reread_process(process);
        seen.is_ok_and(|seen| seen.is_none_or(|seen| !seen.is_alive()))
    }

    /// Signals that very process, or nobody. One that is gone is no error.
    fn send(&self, process: Identity, signal: Signal) -> io::Result<()>;

    /// Empty where it cannot be read.
    fn command_line(&self, _process: &ProcessInfo) -> Vec<String> {
        Vec::new()
    }

    fn variable_reader(&self, _process: &ProcessInfo) -> VariableReader {
        Box::new(|_| None)
    }

    fn details(&self, processes: &[&ProcessInfo]) -> Vec<Details> {
        vec![Details::default(); processes.len()]
    }

    /// For each process, a number that changes whenever it uses the processor or does I/O. `None`
    /// if it may be working without that showing.
    fn work_done(&self, processes: &[&ProcessInfo]) -> Vec<Option<u64>> {
        vec![None; processes.len()]
    }

    /// The bytes of memory that each process has, such that their sum counts no page twice.
    fn memory_used(&self, processes: &[&ProcessInfo]) -> Vec<u64> {
        processes.iter().map(|it| it.resident_bytes).collect()
    }

    /// The processor time that the keeper has used.
    fn own_cpu_time(&self) -> Option<Duration> {
        None
    }

    /// Whether the system refuses our signals to this process.
    fn is_protected(&self, _pid: u32) -> bool {
        false
    }

    /// Reads `15`, `TERM` or `SIGTERM`, in any case. `None` if this system has no such signal.
    fn signal_named(&self, name: &str) -> Option<Signal> {
        Signal::from_name(name)
    }
}

/// The parts of an exit status that differ between systems.
pub trait StatusExt {
    fn to_number(self) -> i64;

    fn from_number(number: i64) -> Self;

    /// The exit code, or the number of the signal that ended the process. Windows's codes are unsigned.
    fn code_and_signal(self) -> (Option<u32>, Option<i32>);

    /// The signal that ended the process; with `as_shells_do`, also the one in a code of 128 + n.
    fn fatal_signal(self, as_shells_do: bool) -> Option<Signal>;
}
