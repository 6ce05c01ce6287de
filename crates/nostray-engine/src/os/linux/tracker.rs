//! The tree below a keeper.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, wait, waitid};

use super::births::NewestPid;
use super::escapees::{Escapees, Search};
use super::io_uring::RingTeardown;
use super::table::{ProcTable, subtrees};
use super::tag::Tags;
use super::{activity, facilities, inspect, last_resort, parallel, pidfd, without_proc};
use crate::model::{
    Activity, Change, Details, EnvironmentQuery, Identity, Listing, Loss, PipeEnd, ProcessInfo,
    Proof, RootSpec, SOCKET_VARIABLE, Signal, Stream, Tracker, shorten,
};
use crate::os::portable::walk::{OwnChildren, own_descendants};
use crate::os::signal_from_number;
use crate::os::unix::{SignalSet, kill, native_pid, process_group};

/// Without it, `wait` overlooks a child that was cloned with another exit signal than `SIGCHLD`.
const ALL_CHILDREN: u32 = libc::__WALL as u32;

/// So that a stream of dying orphans cannot keep the keeper from its owner.
const REAPS_PER_BATCH: usize = 1024;

pub struct NativeTracker {
    proof: Proof,
    root: Option<u32>,
    owners_group: i32,
    /// Readable while `SIGCHLD` is pending, or the `SIGCONT` that announces the owner's death.
    wake_fd: Arc<OwnedFd>,
    children: OwnChildren,
    /// What the last `wait` said, unless the batch was cut short.
    has_children: Option<bool>,
    /// The last listing, where orphans leave the tree.
    remembered: Vec<Identity>,
    tags: Option<Tags>,
    /// A worker is tagged twice for each test.
    last_tagged: pidfd::CachedPidfd,
    output_pipes: Vec<(Stream, u64)>,
    newest_pid: OnceCell<Option<NewestPid>>,
    own_input: Option<u64>,
    escapees: Option<Escapees>,
    /// The subreaper flag is set, but a member may be beyond its reach.
    has_escapees: bool,
    rings: RingTeardown,
    /// The members whose descriptors have been searched for an io_uring.
    searched_for_rings: HashSet<Identity>,
}

impl NativeTracker {
    /// Comes before the root is forked. `SIGCHLD` must be blocked.
    pub fn prepare(_spec: &mut RootSpec) -> io::Result<Self> {
        let proof = if facilities::become_subreaper() {
            Proof::Kernel
        } else if facilities::has_proc() {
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
        let pipe_inode = |fd| {
            let stat = rustix::fs::fstat(fd).ok()?;
            matches!(stat.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK)
                .then_some(stat.st_ino)
        };
        let output_pipe = |(stream, fd)| Some((stream, pipe_inode(fd)?));
        let outputs = [
            (Stream::Stdout, rustix::stdio::stdout()),
            (Stream::Stderr, rustix::stdio::stderr()),
        ];
        Ok(Self {
            proof,
            root: None,
            owners_group: process_group(0),
            // SAFETY: `signalfd` has just made this descriptor, and nothing else owns it.
            wake_fd: Arc::new(unsafe { OwnedFd::from_raw_fd(wake_fd) }),
            children: OwnChildren::default(),
            has_children: None,
            remembered: Vec::new(),
            tags: None,
            last_tagged: Default::default(),
            newest_pid: OnceCell::new(),
            output_pipes: outputs.into_iter().filter_map(output_pipe).collect(),
            own_input: pipe_inode(rustix::stdio::stdin()),
            escapees: None,
            has_escapees: false,
            rings: RingTeardown::default(),
            searched_for_rings: HashSet::new(),
        })
    }

    /// A descriptor of ours that the root is to inherit.
    pub fn marker_fd(&self) -> Option<RawFd> {
        None
    }

    /// The root has been forked, and waits for this call before it runs any code.
    pub fn admit(&mut self, root: Pid, spec: &RootSpec) -> io::Result<()> {
        let pid = root.as_raw_pid().unsigned_abs();
        self.root = Some(pid);
        if self.proof == Proof::Listing {
            // Under a finite hard limit there is no tag, and members are found by ancestry alone.
            let _ = self.tags().set_by_pid(root, 0);
            self.remembered
                .extend(super::read_process(pid)?.map(|root| root.id));
        } else {
            let socket = spec
                .env
                .iter()
                .rfind(|(name, _)| spec.scopes && name == SOCKET_VARIABLE);
            let socket = socket.and_then(|(_, address)| address.clone()?.into_string().ok());
            self.escapees = Some(Escapees::of(pid, socket));
        }
        Ok(())
    }

    /// Readable when `changes` may have something to say.
    pub fn wake_fd(&self) -> Arc<OwnedFd> {
        Arc::clone(&self.wake_fd)
    }

    fn signal_in_turn(&self, member: Identity, signals: &[Signal]) -> io::Result<()> {
        if self.root == Some(member.pid) || self.children.contains(member) {
            signals
                .iter()
                .try_for_each(|&signal| kill(member.pid, signal))
        } else {
            pidfd::signal_in_turn(member, signals)
        }
    }

    fn find_escapees(&self) -> Search {
        self.escapees
            .as_ref()
            .map(Escapees::search)
            .unwrap_or_default()
    }

    /// A member's descriptors can be read only while it lives, so this comes before its signal.
    fn search_for_rings(&mut self, members: &[Identity]) {
        let unsearched = members
            .iter()
            .filter(|&&member| self.searched_for_rings.insert(member));
        let pids = Vec::from_iter(unsearched.map(|member| member.pid));
        if parallel::map(&pids, |&pid| inspect::has_io_uring(pid)).contains(&true) {
            self.rings.expect();
        }
    }

    fn tags(&mut self) -> Tags {
        *self.tags.get_or_insert_with(Tags::new)
    }
}

/// Whether a child, or any child, has exited; `ECHILD` if there is none. It reaps nobody.
pub fn peek(child: Option<Pid>) -> rustix::io::Result<bool> {
    let options = WaitIdOptions::EXITED
        | WaitIdOptions::NOHANG
        | WaitIdOptions::NOWAIT
        | WaitIdOptions::from_bits_retain(ALL_CHILDREN);
    Ok(waitid(child.map_or(WaitId::All, WaitId::Pid), options)?.is_some())
}

impl Tracker for NativeTracker {
    fn system(&self) -> &dyn crate::model::ProcessApi {
        &crate::os::System
    }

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
            (
                Loss::Subreaper,
                self.proof == Proof::Kernel || self.has_escapees,
            ),
            (Loss::Proc, has_proc),
        ];
        checks
            .into_iter()
            .filter(|(_, present)| !present)
            .map(|(loss, _)| loss)
            .collect()
    }

    fn root_pid(&self) -> Option<u32> {
        self.root
    }

    fn changes(&mut self) -> Vec<Change> {
        // The bell is silenced first: a child that exits after the last `wait` rings it again.
        let _ = rustix::io::read(
            &self.wake_fd,
            &mut [0; 4 * size_of::<libc::signalfd_siginfo>()],
        );
        let options = WaitOptions::NOHANG
            | WaitOptions::UNTRACED
            | WaitOptions::CONTINUED
            | WaitOptions::from_bits_retain(ALL_CHILDREN);
        let mut changes = Vec::new();
        self.has_children = None;
        while changes.len() < REAPS_PER_BATCH {
            let (pid, status) = match wait(options) {
                Ok(Some((pid, status))) => (pid.as_raw_pid().unsigned_abs(), status),
                nothing => {
                    self.has_children = Some(!matches!(nothing, Err(Errno::CHILD)));
                    break;
                }
            };
            let is_root = self.root == Some(pid);
            if let Some(number) = status.stopping_signal() {
                changes.extend(is_root.then(|| Change::RootSuspended(signal_from_number(number))));
            } else if status.continued() {
                changes.extend(is_root.then_some(Change::RootResumed));
            } else {
                self.children.note_reaped(pid);
                if is_root {
                    self.root = None;
                    changes.push(Change::RootExited(ExitStatus::from_raw(status.as_raw())));
                    break;
                }
                changes.push(Change::Departed(pid));
            }
        }
        changes
    }

    /// A subreaper with no child has no descendant: an orphan becomes its child before the
    /// orphan's parent can be reaped. The exception is an orphan in another's PID namespace. Once
    /// one of those has been found, only listings can tell when the tree is gone.
    fn is_empty(&mut self) -> bool {
        let has_children = || peek(None) != Err(Errno::CHILD);
        if self.proof != Proof::Kernel
            || self.has_children.unwrap_or_else(has_children)
            || !self.rings.is_over()
        {
            return false;
        }
        let search = self.find_escapees();
        if search.has_doubt || !search.members.is_empty() {
            self.remembered = search.members;
            (self.proof, self.has_escapees) = (Proof::Listing, true);
        }
        !self.has_escapees
    }

    fn list(&mut self) -> io::Result<Listing> {
        match self.proof {
            Proof::Kernel if facilities::has_proc() => {
                let (listing, children) =
                    own_descendants(ProcTable::of_keeper(), std::process::id())?;
                self.children = children;
                Ok(listing)
            }
            Proof::Kernel => {
                let listing = without_proc::own_children();
                listing
                    .processes
                    .iter()
                    .for_each(|child| self.children.insert(child.id));
                Ok(listing)
            }
            Proof::Listing | Proof::FrozenListing => {
                let bearers = match self.has_escapees {
                    true => self.find_escapees().members,
                    false => self.tags().bearers()?,
                };
                let listing = subtrees(&[&self.remembered[..], &bearers].concat())?;
                self.remembered = listing.processes.iter().map(|member| member.id).collect();
                Ok(listing)
            }
            Proof::None => {
                let root = self
                    .root
                    .map(|pid| ProcessInfo::hidden(Identity::hidden(pid), std::process::id()));
                Ok(Listing {
                    processes: Vec::from_iter(root),
                    complete: true,
                })
            }
        }
    }

    /// One pidfd serves all of a member's signals.
    fn signal_each(&mut self, members: &[Identity], signals: &[Signal]) -> bool {
        self.search_for_rings(members);
        for &member in members {
            // A member that cannot be signalled stays in the listings, and ends up a survivor.
            let _ = self.signal_in_turn(member, signals);
        }
        !members.is_empty()
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        self.root.map_or(Ok(()), |root| kill(root, signal))
    }

    fn root_shares_terminal_signals(&self) -> bool {
        self.root
            .is_none_or(|root| process_group(root) == self.owners_group)
    }

    fn command_lines(&mut self, members: &[&ProcessInfo], room: usize) -> Vec<Vec<String>> {
        parallel::map(members, |member| {
            shorten(inspect::command_line(member), room)
        })
    }

    fn in_environments(
        &mut self,
        members: &[&ProcessInfo],
        read: EnvironmentQuery<'_>,
    ) -> Vec<Option<String>> {
        parallel::map(members, |member| read(&inspect::variable_reader(member)))
    }

    fn details(&mut self, members: &[&ProcessInfo]) -> Vec<Details> {
        let details = parallel::in_parts(members, inspect::details);
        self.searched_for_rings
            .extend(members.iter().map(|member| member.id));
        if details.iter().any(|details| details.has_io_uring) {
            self.rings.expect();
        }
        details
    }

    fn input_pipe(&mut self, member: &ProcessInfo) -> Option<u64> {
        let pipe = facilities::has_proc().then(|| inspect::input_pipe(member.id.pid))?;
        pipe.filter(|&pipe| Some(pipe) != self.own_input)
    }

    fn pipes(&mut self, member: &ProcessInfo) -> Vec<PipeEnd> {
        inspect::pipes(member)
    }

    fn activity(&mut self, member: &ProcessInfo) -> Activity {
        activity::of(member.id.pid)
    }

    fn is_orphan(&mut self, member: &ProcessInfo) -> bool {
        member.ppid == std::process::id() && self.root != Some(member.id.pid)
    }

    fn output_pipes(&self) -> &[(Stream, u64)] {
        &self.output_pipes
    }

    fn tag(&mut self, member: Identity, tag: u32) {
        if let Some(pid) = native_pid(member.pid).filter(|_| self.last_tagged.is_there(member)) {
            // Without the tag, a scope still has ancestry and the environment to go by.
            let _ = self.tags().set_by_pid(pid, tag);
        }
    }

    fn tag_of(&mut self, member: Identity) -> Option<u32> {
        self.tags?.number_of(member.pid)
    }

    fn spawn_counter(&mut self) -> Option<u64> {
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
    pub fn take_over(self, root: u32) -> io::Result<impl Tracker> {
        last_resort::kill_children_on_abort();
        let root = native_pid(root)
            .is_some_and(|pid| peek(Some(pid)).is_ok())
            .then_some(root);
        Ok(NativeTracker {
            root,
            ..NativeTracker::prepare(&mut RootSpec::default())?
        })
    }
}
