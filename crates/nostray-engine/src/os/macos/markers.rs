//! The markers that the root's descendants inherit, by which an orphan can be recognised.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::io::fcntl_dupfd_cloexec;

use super::inspect::arguments;
use super::kernel::Xnu;
use super::kqueue::Kqueue;
use super::libproc::{about, about_descriptor};
use super::records::{Coalitions, OpenPipe};
use super::responsibility;
use crate::model::RootSpec;
use crate::os::algorithms::xnu::XnuApi;
use crate::os::tracker_api::{Marker, MembershipApi};
use crate::os::unix::random;

/// Above what shell scripts redirect, and below the default limit of 256.
const LOWEST_DESCRIPTOR: i32 = 100;

pub struct Markers {
    pub queue: Kqueue,
    /// The keeper does not sleep on this one.
    strangers: Kqueue,
    /// A variable's name. Each tree has its own, so that nested trees carry them all.
    variable: String,
    /// The reading end of a pipe without a writer, and its handle. While we hold it too, no
    /// other pipe can get that handle.
    pipe: Option<(OwnedFd, u64)>,
    coalition: Option<u64>,
}

impl Markers {
    pub fn add_to(spec: &mut RootSpec) -> io::Result<Self> {
        let variable = format!("NOSTRAY_TREE_{:016X}", random());
        // A caller that clears the environment wants nothing in it but its own variables.
        if !spec.clear_env {
            spec.env.push((variable.clone().into(), Some("1".into())));
        }
        spec.env
            .push((responsibility::ATTEMPT_VARIABLE.into(), None));
        Ok(Self {
            queue: Kqueue::new()?,
            strangers: Kqueue::new()?,
            variable,
            pipe: idle_pipe().ok(),
            coalition: coalition_of(std::process::id()),
        })
    }

    pub fn descriptor(&self) -> Option<&OwnedFd> {
        self.pipe.as_ref().map(|(pipe, _)| pipe)
    }

    /// Without a coalition to compare, no marker is believed.
    pub fn are_usable(&self) -> bool {
        self.coalition.is_some()
    }
}

fn idle_pipe() -> io::Result<(OwnedFd, u64)> {
    let (reader, _) = io::pipe()?;
    let pipe = fcntl_dupfd_cloexec(&reader, LOWEST_DESCRIPTOR)?;
    match about_descriptor::<OpenPipe>(std::process::id(), pipe.as_raw_fd())?.handle {
        0 => Err(io::ErrorKind::Unsupported.into()),
        handle => Ok((pipe, handle)),
    }
}

fn coalition_of(pid: u32) -> Option<u64> {
    Some(about::<Coalitions>(pid).ok()?.resource).filter(|&id| id != 0)
}

impl MembershipApi for Markers {
    fn kernel(&self) -> &dyn XnuApi {
        &Xnu
    }

    fn watch(&self, pid: u32) {
        // It fails for a process that is exiting, which forks no more.
        let _ =
            (self.queue).watch_process(pid, libc::NOTE_FORK | libc::NOTE_EXEC | libc::NOTE_EXIT);
    }

    fn watch_stranger(&self, pid: u32) -> bool {
        self.strangers.watch_process(pid, libc::NOTE_EXIT).is_ok()
    }

    fn exited_strangers(&self) -> Option<Vec<u32>> {
        self.strangers.take_all_exits().ok()
    }

    fn session_of(&self, pid: u32) -> Option<u32> {
        crate::os::session_of(pid)
    }

    fn shares_coalition(&self, pid: u32) -> Option<bool> {
        Some(self.coalition? == coalition_of(pid)?)
    }

    fn has_marker(&self, pid: u32, marker: Marker) -> bool {
        match marker {
            // A descendant inherits the pipe under our descriptor number. A stranger that is sent it
            // over a socket gets its own lowest free number instead.
            Marker::Descriptor => self.pipe.as_ref().is_some_and(|(pipe, handle)| {
                about_descriptor::<OpenPipe>(pid, pipe.as_raw_fd())
                    .is_ok_and(|theirs| theirs.handle == *handle)
            }),
            Marker::Responsibility => responsibility::is_ours(pid),
            Marker::Variable => arguments(pid).variable(&self.variable).is_some(),
        }
    }
}
