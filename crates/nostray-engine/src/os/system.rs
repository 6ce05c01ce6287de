//! The model's traits, implemented with the back end that this build has.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use super::Channel;
use super::family::{NAMED_SIGNALS, OTHER_SIGNALS, is_signal_number};
use crate::model::{
    Details, Identity, Listing, ProcessApi, ProcessInfo, Signal, StatusExt, VariableReader,
};

pub struct System;

impl ProcessApi for System {
    fn can_freeze(&self) -> bool {
        super::CAN_FREEZE
    }

    fn subtrees(&self, tops: &[Identity]) -> io::Result<Listing> {
        super::subtrees(tops)
    }

    fn read_process(&self, pid: u32) -> io::Result<Option<ProcessInfo>> {
        super::read_process(pid)
    }

    fn send(&self, process: Identity, signal: Signal) -> io::Result<()> {
        super::signal(process, signal)
    }

    fn command_line(&self, process: &ProcessInfo) -> Vec<String> {
        super::command_line(process)
    }

    fn variable_reader(&self, process: &ProcessInfo) -> VariableReader {
        super::variable_reader(process)
    }

    fn details(&self, processes: &[&ProcessInfo]) -> Vec<Details> {
        super::details(processes)
    }

    fn work_done(&self, processes: &[&ProcessInfo]) -> Vec<Option<u64>> {
        super::native::usage::work_done(processes)
    }

    fn memory_used(&self, processes: &[&ProcessInfo]) -> Vec<u64> {
        super::native::usage::memory_used(processes)
    }

    fn own_cpu_time(&self) -> Option<Duration> {
        super::family::own_cpu_time()
    }

    fn is_protected(&self, pid: u32) -> bool {
        super::is_protected(pid)
    }

    fn signal_named(&self, name: &str) -> Option<Signal> {
        if let Ok(number) = name.parse() {
            return is_signal_number(number).then(|| signal_from_number(number));
        }
        let name = name.to_ascii_uppercase();
        let bare = name.strip_prefix("SIG").unwrap_or(&name);
        let other = OTHER_SIGNALS.iter().find(|(known, _)| *known == bare);
        (other.map(|&(_, number)| Signal::Other(number))).or_else(|| Signal::from_name(&name))
    }
}

impl StatusExt for ExitStatus {
    fn to_number(self) -> i64 {
        super::family::status_to_raw(self)
    }

    fn from_number(number: i64) -> Self {
        super::family::status_from_raw(number)
    }

    fn code_and_signal(self) -> (Option<u32>, Option<i32>) {
        (
            self.code().map(i32::cast_unsigned),
            self.fatal_signal(false).map(signal_number),
        )
    }

    fn fatal_signal(self, as_shells_do: bool) -> Option<Signal> {
        super::fatal_signal(self, as_shells_do)
    }
}

/// What one of the root's standard streams is connected to.
#[derive(Debug)]
pub enum StreamSource {
    Inherit,
    Null,
    Channel(Channel),
}

/// Its number on this system, or 0 if it has none.
pub fn signal_number(signal: Signal) -> i32 {
    match signal {
        Signal::Other(number) => number,
        _ => NAMED_SIGNALS
            .iter()
            .find(|(named, _)| *named == signal)
            .map_or(0, |&(_, number)| number),
    }
}

pub fn signal_from_number(number: i32) -> Signal {
    NAMED_SIGNALS
        .iter()
        .find(|(_, named)| *named == number)
        .map_or(Signal::Other(number), |&(signal, _)| signal)
}

/// Stands for the promise that this process may fork, and run any code in the child.
pub struct SingleThreaded(());

impl SingleThreaded {
    /// # Safety
    /// The program must have started no thread, and must start none until this value has been used.
    pub unsafe fn assume() -> Self {
        Self(())
    }
}

/// How often a library's host that waits for its keeper checks that nobody has suspended it.
pub const KEEPER_CHECK_INTERVAL: Duration = Duration::from_secs(1);
