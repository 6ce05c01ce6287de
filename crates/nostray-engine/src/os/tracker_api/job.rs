//! What the job tracker needs from Windows, or from a simulation of it. No method blocks.

use std::io;
use std::process::ExitStatus;

use crate::model::{Enforcer, ProcessInfo, Signal};

#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// The members that have not begun to exit.
    pub active: u32,
    /// All the members that the job ever had.
    pub total: u32,
}

/// A job object, and the system around it.
pub trait JobApi {
    fn counts(&self) -> io::Result<Counts>;

    /// The members that have not begun to exit.
    fn active_pids(&self) -> io::Result<Vec<u32>>;

    /// The pids that joined since the last call. Some may be missing, and some recycled by now.
    fn announced_pids(&self) -> Vec<u32>;

    /// Every process of the system.
    fn all_pids(&self) -> io::Result<Vec<u32>>;

    /// Who started this process, which the system tells even of one that cannot be opened.
    fn parent_of(&self, pid: u32) -> Option<u32>;

    /// `None` if no process has this pid.
    fn open(&self, pid: u32) -> io::Result<Option<Box<dyn JobProcess>>>;

    fn kill_all(&self) -> io::Result<()>;

    /// The job itself, if it has limits on memory or processes.
    fn enforcer(&self) -> Option<&dyn Enforcer> {
        None
    }

    /// Lets the members outlive the job's handle.
    fn release(&self) -> io::Result<()>;

    /// The pid of each process on our console, and its process group if that can be read.
    fn console_processes(&self) -> Vec<(u32, Option<u32>)>;

    /// Returns whether the event was sent.
    fn send_ctrl_break(&self, group: u32) -> bool;

    /// Whether the console has sent this process an event such as Ctrl-C.
    fn has_caught_console_event(&self) -> bool;
}

/// An open handle to a process, which keeps its pid from being given out again.
pub trait JobProcess {
    fn is_in_job(&self) -> io::Result<bool>;

    /// Has the keeper woken when the process exits.
    fn watch(&mut self);

    /// `None` until the handle is signalled.
    fn exit_status(&self) -> io::Result<Option<ExitStatus>>;

    fn read_process(&self) -> io::Result<ProcessInfo>;

    /// Whether it is the system's `conhost.exe`, which joins the job with a member's new console.
    fn is_console_host(&self) -> bool;

    fn kill(&self) -> io::Result<()>;
}

pub fn unsupported_signal(signal: Signal) -> io::Error {
    let cause = format!("Windows has no way to send {signal:?} to this process");
    io::Error::new(io::ErrorKind::Unsupported, cause)
}
