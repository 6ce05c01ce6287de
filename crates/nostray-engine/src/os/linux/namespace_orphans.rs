//! Looks for orphans that the kernel gave to the init of another PID namespace.
//!
//! A member may start a child in an existing namespace, as `nsenter --pid` does. When that child's
//! descendants are orphaned they go to that namespace's init, not to the keeper, so `ECHILD` says
//! nothing about them. No record says who forked a process, so the search goes by what it inherited.

use std::time::{Duration, Instant};

use super::newest_pid::NewestPid;
use super::stat::Stat;
use super::{facilities, inspect, pidfd, procfs};
use crate::model::{ProcessInfo, SOCKET_VARIABLE};
use crate::os::tracker_api::NamespaceOrphans;
use crate::os::unix::session::session_of;

/// Pids cannot wrap all the way around in this time, so those of a shorter run lie in one range.
const BEFORE_PIDS_WRAP: Duration = Duration::from_secs(1);

/// A process's start is known only to a tick of the kernel's clock.
const TICK: Duration = Duration::from_millis(10);

/// An orphan may fork and exit during a search, so the pids given out meanwhile are searched too.
const PASSES: usize = 3;

pub struct OrphanSearch {
    root: u32,
    started: Instant,
    /// The root's session, when it started.
    session: Option<u32>,
    /// The address of this keeper's socket, which only its members have in their environment.
    socket: Option<String>,
}

impl OrphanSearch {
    /// For a root that has been forked, and has not run yet.
    pub fn of(root: u32, socket: Option<String>) -> Self {
        Self {
            root,
            started: Instant::now(),
            session: session_of(root),
            socket,
        }
    }

    pub fn search(&self) -> NamespaceOrphans {
        let file = NewestPid::on_procfs();
        let newest = || u32::try_from(file.as_ref()?.read()?).ok();
        let mut searched = Some(self.root).filter(|_| self.started.elapsed() < BEFORE_PIDS_WRAP);
        let mut search = NamespaceOrphans::default();
        for _ in 0..PASSES {
            let last = newest();
            let pids = match (searched, last) {
                (Some(searched), Some(last)) if searched <= last => (searched + 1..=last).collect(),
                _ => procfs::all_pids().unwrap_or_default(),
            };
            for orphan in pids
                .iter()
                .filter_map(|&pid| self.young_child_of_an_init(pid))
            {
                // If the pid is recycled after the identity was taken, the environment is a
                // stranger's, but then the identity matches nobody.
                let socket = inspect::variable_reader(&orphan)(SOCKET_VARIABLE);
                if socket.is_some() && socket == self.socket {
                    search.members.push(orphan.id);
                } else {
                    search.has_doubt |= self.is_more_like_us_than_its_parent(&orphan);
                }
            }
            if pids.is_empty() || last.is_none() {
                break;
            }
            searched = last;
        }
        search
    }

    /// The process with this pid, if it was born during the run and its parent is process 1 of a
    /// namespace inside ours.
    fn young_child_of_an_init(&self, pid: u32) -> Option<ProcessInfo> {
        // Most of these processes are strangers. Their `status` can be read without blocking, so a
        // run that leaks nothing usually needs no worker thread.
        let status = procfs::read(format_args!("{pid}/status")).ok()?;
        let is_nested = procfs::line_after(&status, "NSpid:")?.contains('\t');
        let ppid: u32 = procfs::line_after(&status, "PPid:")
            .filter(|_| is_nested)?
            .parse()
            .ok()?;
        let parents_status = procfs::read(format_args!("{ppid}/status")).ok()?;
        let is_init = procfs::line_after(&parents_status, "NSpid:")?.ends_with("\t1");
        let child =
            (is_init && facilities::has_proc()).then(|| pidfd::read_process(pid).ok()?)??;
        // The parent is compared again, because the pid may have been recycled since the first read.
        let is_young = child.age <= self.started.elapsed() + 2 * TICK;
        (is_young && child.is_alive() && child.ppid == ppid).then_some(child)
    }

    /// A true child of that init would have inherited the init's session and cgroup.
    fn is_more_like_us_than_its_parent(&self, orphan: &ProcessInfo) -> bool {
        let (pid, init) = (orphan.id.pid, orphan.ppid);
        let cgroup_of = |pid: u32| procfs::read(format_args!("{pid}/cgroup")).ok();
        let our_cgroup = cgroup_of(std::process::id());
        let by_session = session_of(pid) == self.session && session_of(init) != self.session;
        let by_cgroup = cgroup_of(pid) == our_cgroup && cgroup_of(init) != our_cgroup;
        // A stranger's namespace may end between these reads. Its init then has no session, and
        // cgroup v1 shows it in the root cgroup from the start of its exit. So it is read again.
        (by_session || by_cgroup)
            && Stat::read(init).map_or_else(
                |error| !procfs::is_absent(error),
                |it| by_session || !it.is_exiting,
            )
    }
}
