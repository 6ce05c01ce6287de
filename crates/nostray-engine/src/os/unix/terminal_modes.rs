//! Gives the terminal back as it was, after we have ended a command that had changed it.
//!
//! A shell does this when its job dies of a signal. But `nostray` exits in the ordinary way after a
//! timeout, so the shell takes the raw mode of a full-screen program for one that the user wants.

use std::os::fd::OwnedFd;

use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process_group};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};

use super::process_group;

pub struct TerminalModes {
    modes: Termios,
    our_group: Pid,
}

impl TerminalModes {
    /// `None` unless this process is in the foreground of a terminal. Also `None` if its output is
    /// a pipe, as in `nostray run make | less`, where the modes belong to the pager.
    pub fn save() -> Option<Self> {
        let terminal = open_terminal()?;
        let output = rustix::fs::fstat(rustix::stdio::stdout()).ok()?;
        let our_group = tcgetpgrp(&terminal).ok()?;
        let is_ours = our_group.as_raw_pid() == process_group(0)
            && FileType::from_raw_mode(output.st_mode) != FileType::Fifo;
        let modes = tcgetattr(&terminal).ok().filter(|_| is_ours)?;
        Some(Self { modes, our_group })
    }

    /// `SIGTTOU` must be blocked. Does nothing if the user has moved this job to the background.
    pub fn restore(self) {
        let Some(terminal) = open_terminal() else {
            return;
        };
        // An interactive shell among the members takes the foreground for a group of its own, and
        // cannot give it back once it has been killed.
        let is_ours =
            |group| group == self.our_group || test_kill_process_group(group) == Err(Errno::SRCH);
        if tcgetpgrp(&terminal).is_ok_and(is_ours) {
            let _ = tcsetpgrp(&terminal, self.our_group);
            let _ = tcsetattr(&terminal, OptionalActions::Now, &self.modes);
        }
    }
}

fn open_terminal() -> Option<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(c"/dev/tty", flags, Mode::empty()).ok()
}
