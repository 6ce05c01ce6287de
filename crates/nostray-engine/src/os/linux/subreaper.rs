//! The system calls behind `tracker::subreaper`.

use std::cell::OnceCell;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::sync::Arc;

use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, wait, waitid};

use super::cgroup::Cgroup;
use super::io_uring::RingTeardown;
use super::namespace_orphans::OrphanSearch;
use super::newest_pid::NewestPid;
use super::pipes::Pipes;
use super::tag::{self, Tags};
use super::{abort_handler, facilities, inspect, parallel, pidfd, table, without_proc};
use crate::model::{
    Details, Enforcer, EnvironmentQuery, Identity, Listing, Loss, PipeApi, ProcessInfo, Proof,
    RootSpec, SOCKET_VARIABLE, Signal, shorten,
};
use crate::os::algorithms::proc_walk::OwnChildren;
use crate::os::tracker_api::{
    ChildChange, NamespaceOrphans, NoChildren, ParentApi, SubreaperApi, TrackerApi,
};
use crate::os::unix::{PreparedTracker, SignalSet, child_change, kill, native_pid, process_group};

/// Without this flag, `wait` overlooks a child that was cloned with another exit signal than `SIGCHLD`.
const ALL_CHILDREN: u32 = libc::__WALL as u32;

pub struct NativeTracker {
    proof: Proof,
    root: Option<Identity>,
    owners_group: i32,
    /// Readable while `SIGCHLD` is pending, or the `SIGCONT` that announces the owner's death.
    wake_fd: Arc<OwnedFd>,
    tags: Option<Tags>,
    /// A test runner's worker is tagged twice for each test, so its pidfd is kept.
    last_tagged: pidfd::CachedPidfd,
    pipes: Pipes,
    newest_pid: OnceCell<Option<NewestPid>>,
    orphan_search: Option<OrphanSearch>,
    io_urings: RingTeardown,
    cgroup: Option<Cgroup>,
}

impl PreparedTracker for NativeTracker {
    fn prepare(spec: &mut RootSpec) -> io::Result<Self> {
        let proof = if facilities::become_subreaper() {
            Proof::Kernel
        } else if facilities::has_proc() && tag::is_possible() {
            Proof::Listing
        } else {
            Proof::None
        };
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        let signals = SignalSet::of([libc::SIGCHLD, libc::SIGCONT]);
        // SAFETY: the set is initialised and outlives the call.
        let wake_fd = unsafe { libc::signalfd(-1, signals.raw(), flags) };
        if wake_fd < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            proof,
            root: None,
            owners_group: process_group(0),
            // SAFETY: `signalfd` has just made this descriptor, and nothing else owns it.
            wake_fd: Arc::new(unsafe { OwnedFd::from_raw_fd(wake_fd) }),
            tags: None,
            last_tagged: Default::default(),
            pipes: Pipes::new(),
            newest_pid: OnceCell::new(),
            orphan_search: None,
            io_urings: RingTeardown::default(),
            // A library's host would have to be moved too, so only the command uses a cgroup.
            cgroup: (spec.stands_in_for.filter(|_| spec.limits.bounds_size()))
                .and_then(|launcher| Cgroup::create(&spec.limits, launcher)),
        })
    }

    fn marker_fd(&self) -> Option<RawFd> {
        None
    }

    fn admit(&mut self, root: Pid, spec: &RootSpec) -> io::Result<()> {
        let pid = root.as_raw_pid().unsigned_abs();
        self.root = Some(Identity::hidden(pid));
        self.cgroup.take_if(|cgroup| cgroup.admit(pid).is_err());
        if self.proof == Proof::Listing {
            self.tags().set_by_pid(root, 0)?;
        }
        if self.proof != Proof::Kernel && facilities::has_proc() {
            self.root = super::read_process(pid)?.map(|root| root.id).or(self.root);
        } else {
            let socket = spec
                .env
                .iter()
                .rfind(|(name, _)| spec.scopes && name == SOCKET_VARIABLE);
            let socket = socket.and_then(|(_, address)| address.clone()?.into_string().ok());
            self.orphan_search = Some(OrphanSearch::of(pid, socket));
        }
        Ok(())
    }

    fn wake_fd(&self) -> Arc<OwnedFd> {
        Arc::clone(&self.wake_fd)
    }

    fn into_api(self) -> TrackerApi {
        TrackerApi::Subreaper(Box::new(self))
    }
}

impl NativeTracker {
    fn tags(&mut self) -> Tags {
        *self.tags.get_or_insert_with(Tags::new)
    }
}

fn owned(members: &[&ProcessInfo]) -> Vec<ProcessInfo> {
    members.iter().copied().cloned().collect()
}

/// Whether a child, or any child, has exited; `ECHILD` if there is none. It reaps nobody.
pub fn peek(child: Option<Pid>) -> rustix::io::Result<bool> {
    let options = WaitIdOptions::EXITED
        | WaitIdOptions::NOHANG
        | WaitIdOptions::NOWAIT
        | WaitIdOptions::from_bits_retain(ALL_CHILDREN);
    Ok(waitid(child.map_or(WaitId::All, WaitId::Pid), options)?.is_some())
}

impl ParentApi for NativeTracker {
    fn proof(&self) -> Proof {
        self.proof
    }

    fn lost(&self) -> Vec<Loss> {
        let has_proc = facilities::has_proc();
        let checks = [
            (Loss::Pidfd, facilities::has_pidfd()),
            (
                Loss::ChildrenFile,
                !has_proc || facilities::has_children_file(),
            ),
            (Loss::Subreaper, self.proof == Proof::Kernel),
            (Loss::Proc, has_proc),
            (Loss::Tag, !has_proc || tag::is_possible()),
        ];
        checks
            .into_iter()
            .filter(|(_, present)| !present)
            .map(|(loss, _)| loss)
            .collect()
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

impl SubreaperApi for NativeTracker {
    fn root(&self) -> Option<Identity> {
        self.root
    }

    fn clear_wakeup(&self) {
        let mut signals = [0; 4 * size_of::<libc::signalfd_siginfo>()];
        let _ = rustix::io::read(&self.wake_fd, &mut signals);
    }

    fn wait(&self) -> Result<Option<ChildChange>, NoChildren> {
        let options = WaitOptions::NOHANG
            | WaitOptions::UNTRACED
            | WaitOptions::CONTINUED
            | WaitOptions::from_bits_retain(ALL_CHILDREN);
        match wait(options) {
            Err(Errno::CHILD) => Err(NoChildren),
            waited => Ok(waited.unwrap_or(None).map(child_change)),
        }
    }

    fn has_children(&self) -> bool {
        peek(None) != Err(Errno::CHILD)
    }

    fn own_descendants(&self) -> io::Result<(Listing, OwnChildren)> {
        if facilities::has_proc() {
            table::own_descendants()
        } else {
            Ok(without_proc::own_children())
        }
    }

    fn tagged_processes(&mut self) -> io::Result<Vec<Identity>> {
        self.tags().tagged_processes()
    }

    fn namespace_orphans(&self) -> NamespaceOrphans {
        self.orphan_search
            .as_ref()
            .map(OrphanSearch::search)
            .unwrap_or_default()
    }

    fn signal_in_turn(&self, member: Identity, signals: &[Signal]) -> io::Result<()> {
        pidfd::signal_in_turn(member, signals)
    }

    fn search_for_io_urings(&mut self, pids: Vec<u32>) {
        if parallel::map(pids, |&pid| inspect::has_io_uring(pid)).contains(&true) {
            self.io_urings.expect();
        }
    }

    fn io_urings_are_closed(&mut self) -> bool {
        self.io_urings.is_over()
    }

    fn enforcer(&self) -> Option<&dyn Enforcer> {
        Some(self.cgroup.as_ref()?)
    }

    fn remove_enforcer(&mut self) {
        self.cgroup = None;
    }

    fn command_lines(&self, members: &[&ProcessInfo], room: usize) -> Vec<Vec<String>> {
        parallel::map(owned(members), move |member| {
            shorten(inspect::command_line(member), room)
        })
    }

    fn in_environments(
        &self,
        members: &[&ProcessInfo],
        read: EnvironmentQuery,
    ) -> Vec<Vec<Option<String>>> {
        parallel::map(owned(members), move |member| {
            read(&inspect::variable_reader(member))
        })
    }

    fn details(&mut self, members: &[&ProcessInfo]) -> Vec<Details> {
        let details = parallel::in_parts(owned(members), |part| {
            inspect::details(&Vec::from_iter(part))
        });
        if details.iter().any(|details| details.has_io_uring) {
            self.io_urings.expect();
        }
        details
    }

    fn tag(&mut self, member: Identity, tag: u32) {
        // Without the tag, a scope still has ancestry and the environment to go by.
        let can_be_tagged = tag::is_possible() && self.last_tagged.is_there(member);
        if let Some(pid) = native_pid(member.pid).filter(|_| can_be_tagged) {
            let _ = self.tags().set_by_pid(pid, tag);
        }
    }

    fn tag_of(&self, member: Identity) -> Option<u32> {
        self.tags?.number_of(member.pid)
    }

    fn session_of(&self, pid: u32) -> Option<u32> {
        // SAFETY: `getsid` has no preconditions. It gives 0 for a session of another PID namespace,
        // which rustix's wrapper does not expect.
        let session = unsafe { libc::getsid(native_pid(pid)?.as_raw_pid()) };
        u32::try_from(session).ok()
    }

    fn spawn_counter(&self) -> Option<u64> {
        self.newest_pid
            .get_or_init(NewestPid::open)
            .as_ref()?
            .read()
    }
}

/// Lets the `nostray` command inherit the tree if its keeper is killed.
pub struct FallbackReaper(());

impl FallbackReaper {
    /// `None` if this process has children already: their orphans would come to it too, and
    /// could not be told from members.
    pub fn arm() -> Option<Self> {
        (peek(None) == Err(Errno::CHILD) && facilities::become_subreaper()).then_some(Self(()))
    }

    /// The keeper must have been reaped.
    pub fn take_over(self, root: u32) -> io::Result<TrackerApi> {
        abort_handler::kill_children_on_abort();
        let root = native_pid(root)
            .is_some_and(|pid| peek(Some(pid)).is_ok())
            .then_some(Identity::hidden(root));
        Ok(NativeTracker {
            root,
            ..NativeTracker::prepare(&mut RootSpec::default())?
        }
        .into_api())
    }
}
