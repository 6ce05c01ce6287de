//! Feeds the macOS tracker from real Linux processes, so that the test suite exercises it.
//!
//! It is only in debug builds, where `NOSTRAY_IMITATE=macos` selects it. It shows no more than the
//! weakest macOS does: nobody adopts the orphans, an orphan does not tell who made it, and the
//! system's own programs hide their environment. Linux has no event for a fork, so it polls.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fs, io, ptr};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, waitpid};

use super::newest_pid::NewestPid;
use super::pipes::Pipes;
use super::stat::Stat;
use super::{procfs, read_process, variable_reader};
use crate::model::{Identity, Loss, PipeApi, Proof, RootSpec, Signal};
use crate::os::algorithms::xnu::{KernelIds, ProcessStatus, XnuApi};
use crate::os::tracker_api::{
    AncestryApi, ChildChange, LAUNCHD, Marker, MembershipApi, ParentApi, ProcessEvents, RootIds,
    TrackerApi,
};
use crate::os::unix::session::session_of;
use crate::os::unix::{
    PreparedTracker, child_change, kill, native_pid, parent_pid, poll, process_group, random,
};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A serial is a start time in clock ticks, followed by this many bits of pid.
const PID_BITS: u32 = 22;

pub fn is_selected() -> bool {
    static ANSWER: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("NOSTRAY_IMITATE").is_some_and(|it| it == "macos"));
    *ANSWER
}

fn serial(pid: u32, start_ticks: u64) -> u64 {
    start_ticks << PID_BITS | u64::from(pid)
}

pub struct ImitatedTracker {
    root: (u32, Option<RootIds>),
    owners_group: i32,
    /// The keeper's ancestors. Any of them may adopt an orphan, so they all stand for launchd.
    adopters: HashSet<u32>,
    variable: String,
    marker: OwnedFd,
    pipes: Pipes,
    ticks: Arc<OwnedFd>,
    births: Option<NewestPid>,
    newest_pid: Cell<Option<u64>>,
    timer: Cell<Option<Instant>>,
    watched: RefCell<Vec<(u32, OwnedFd)>>,
}

/// A descriptor that becomes readable after each [`POLL_INTERVAL`].
fn start_ticks() -> io::Result<OwnedFd> {
    let interval = libc::timespec {
        tv_sec: 0,
        tv_nsec: POLL_INTERVAL.subsec_nanos() as _,
    };
    let schedule = libc::itimerspec {
        it_interval: interval,
        it_value: interval,
    };
    let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
    // SAFETY: the schedule outlives the call, and nothing else owns the new descriptor.
    unsafe {
        let fd = libc::timerfd_create(libc::CLOCK_MONOTONIC, flags);
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        libc::timerfd_settime(fd, 0, &schedule, ptr::null_mut());
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

impl PreparedTracker for ImitatedTracker {
    fn prepare(spec: &mut RootSpec) -> io::Result<Self> {
        let variable = format!("NOSTRAY_TREE_{:016X}", random());
        if !spec.clear_env {
            spec.env.push((variable.clone().into(), Some("1".into())));
        }
        let parent_of = |&pid: &u32| Some(Stat::read(pid).ok()?.ppid);
        Ok(Self {
            root: (0, None),
            owners_group: process_group(0),
            adopters: std::iter::successors(parent_pid(), parent_of).collect(),
            variable,
            marker: rustix::io::fcntl_dupfd_cloexec(io::pipe()?.0, 100)?,
            pipes: Pipes::new(),
            ticks: Arc::new(start_ticks()?),
            births: NewestPid::on_procfs(),
            newest_pid: Cell::default(),
            timer: Cell::default(),
            watched: RefCell::default(),
        })
    }

    fn marker_fd(&self) -> Option<RawFd> {
        Some(self.marker.as_raw_fd())
    }

    fn admit(&mut self, root: Pid, _spec: &RootSpec) -> io::Result<()> {
        let root = root.as_raw_pid().unsigned_abs();
        self.root = (root, Some(RootIds::read(std::process::id(), root, self)?));
        Ok(())
    }

    fn wake_fd(&self) -> Arc<OwnedFd> {
        Arc::clone(&self.ticks)
    }

    fn into_api(self) -> TrackerApi {
        TrackerApi::Ancestry(Box::new(self))
    }
}

impl ParentApi for ImitatedTracker {
    fn proof(&self) -> Proof {
        Proof::Listing
    }

    fn lost(&self) -> Vec<Loss> {
        Vec::new()
    }

    fn signal_child(&self, pid: u32, signal: Signal) -> io::Result<()> {
        kill(pid, signal)
    }

    fn is_in_owners_group(&self, pid: u32) -> bool {
        process_group(pid) == self.owners_group
    }

    fn pipes(&self) -> &dyn PipeApi {
        &self.pipes
    }
}

impl AncestryApi for ImitatedTracker {
    fn membership(&self) -> &dyn MembershipApi {
        self
    }

    fn root(&self) -> (u32, Option<RootIds>) {
        self.root
    }

    fn take_events(&self) -> ProcessEvents {
        let _ = rustix::io::read(&self.ticks, &mut [0; 8]);
        let newest = self.births.as_ref().and_then(NewestPid::read);
        let may_have_forked = self.newest_pid.replace(newest) != newest || newest.is_none();
        let has_expired = self.timer.get().is_some_and(|at| at <= Instant::now());
        if has_expired {
            self.timer.set(None);
        }
        let has_exited = |(_, pidfd): &mut (u32, OwnedFd)| {
            let exit = PollFd::new(pidfd, PollFlags::IN);
            matches!(poll(&mut [exit], Some(Duration::ZERO)), Ok(1))
        };
        let mut watched = self.watched.borrow_mut();
        ProcessEvents {
            needs_listing: may_have_forked || has_expired,
            exited: Vec::from_iter(watched.extract_if(.., has_exited).map(|(pid, _)| pid)),
        }
    }

    fn set_timer(&self, after: Duration) {
        self.timer.set(Some(Instant::now() + after));
    }

    fn wait(&self, child: u32) -> Option<ChildChange> {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        let waited = waitpid(Some(native_pid(child)?), options);
        waited.ok()?.map(child_change)
    }
}

impl MembershipApi for ImitatedTracker {
    fn kernel(&self) -> &dyn XnuApi {
        self
    }

    fn watch(&self, pid: u32) {
        let pidfd = native_pid(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        self.watched.borrow_mut().extend(pidfd.map(|fd| (pid, fd)));
    }

    fn watch_stranger(&self, _pid: u32) -> bool {
        false
    }

    fn exited_strangers(&self) -> Option<Vec<u32>> {
        None
    }

    fn session_of(&self, pid: u32) -> Option<u32> {
        session_of(pid)
    }

    /// No machine goes through all its pids in a tenth of a second.
    fn may_have_reused_pids(&self, older: u64, younger: u64) -> bool {
        (younger - older) >> PID_BITS > 10
    }

    fn shares_coalition(&self, _pid: u32) -> Option<bool> {
        Some(true)
    }

    fn has_marker(&self, pid: u32, marker: Marker) -> bool {
        let link = |pid: u32, name: &str| fs::read_link(format!("/proc/{pid}/{name}")).ok();
        match marker {
            Marker::Descriptor => {
                let name = format!("fd/{}", self.marker.as_raw_fd());
                link(pid, &name).is_some_and(|pipe| Some(pipe) == link(std::process::id(), &name))
            }
            Marker::Responsibility => false,
            Marker::Variable => {
                let is_hidden = link(pid, "exe")
                    .is_none_or(|path| path.starts_with("/bin") || path.starts_with("/usr/bin"));
                let process = read_process(pid).ok().flatten().filter(|_| !is_hidden);
                process.is_some_and(|process| variable_reader(&process)(&self.variable).is_some())
            }
        }
    }
}

impl XnuApi for ImitatedTracker {
    fn pids(&self) -> io::Result<Vec<u32>> {
        Ok(procfs::all_pids()?)
    }

    fn ids(&self, pid: u32) -> io::Result<Option<KernelIds>> {
        let stat = match Stat::read(pid) {
            Err(error) if procfs::is_absent(error) => return Ok(None),
            stat => stat?,
        };
        // A parent that is younger than its child is a later holder of the parent's pid.
        let parent = (Stat::read(stat.ppid).ok()).filter(|parent| {
            !self.adopters.contains(&stat.ppid) && parent.start_ticks <= stat.start_ticks
        });
        let launchd_serial = 1;
        Ok(Some(KernelIds {
            serial: match pid {
                LAUNCHD if pid != std::process::id() => launchd_serial,
                _ => serial(pid, stat.start_ticks),
            },
            parent_serial: parent.map_or(launchd_serial, |it| serial(stat.ppid, it.start_ticks)),
            version: pid.cast_signed(),
            first_parent_version: 0,
        }))
    }

    fn serial_of(&self, id: Identity) -> u64 {
        serial(id.pid, id.start)
    }

    fn read_process(&self, pid: u32) -> io::Result<Option<ProcessStatus>> {
        Ok(read_process(pid)?.map(|info| ProcessStatus {
            is_exiting: !info.is_alive(),
            info,
        }))
    }

    fn signal_version(&self, _pid: u32, _version: i32, _: Signal) -> Option<io::Result<bool>> {
        None
    }

    fn signal_pid(&self, pid: u32, signal: Signal) -> io::Result<()> {
        kill(pid, signal)
    }
}
