//! The contract, over the simulated kernel. It lists with the walk that Linux uses.

use std::cell::{RefCell, RefMut};
use std::io;
use std::rc::Rc;

use super::{KEEPER, Kernel, Life};
use crate::model::{
    Change, Details, EnvironmentQuery, Identity, Listing, Loss, PipeApi, PipeEnd, ProcessApi,
    ProcessInfo, Proof, Signal, Stream, Tracker, VariableReader,
};
use crate::os::algorithms::proc_walk::{self, Node, OwnChildren, ProcessTable, state_from_letter};

#[derive(Clone)]
pub struct Simulated {
    kernel: Rc<RefCell<Kernel>>,
    root: Option<u32>,
    root_is_suspended: bool,
    children: OwnChildren,
    /// The last listing, where orphans leave the tree.
    remembered: Vec<Identity>,
}

impl Simulated {
    pub fn new(kernel: Kernel) -> Self {
        let root = kernel.root.map(|root| root.pid);
        Self {
            remembered: Vec::from_iter(kernel.root),
            kernel: Rc::new(RefCell::new(kernel)),
            root,
            root_is_suspended: false,
            children: OwnChildren::default(),
        }
    }

    pub fn kernel(&self) -> RefMut<'_, Kernel> {
        self.kernel.borrow_mut()
    }

    pub(super) fn call(&self) -> RefMut<'_, Kernel> {
        let mut kernel = self.kernel();
        kernel.enter_call();
        kernel
    }

    fn query(&self) -> io::Result<RefMut<'_, Kernel>> {
        let mut kernel = self.call();
        if kernel.query_fails() {
            Err(io::ErrorKind::OutOfMemory.into())
        } else {
            Ok(kernel)
        }
    }
}

fn children_of(kernel: &Kernel, pid: u32) -> Vec<Identity> {
    let mut children: Vec<_> = kernel
        .processes
        .values()
        .filter(|child| child.ppid == pid)
        .map(|child| child.id)
        .collect();
    children.sort_by_key(|child| child.serial);
    children
}

fn permitted(was_permitted: bool) -> io::Result<()> {
    was_permitted
        .then_some(())
        .ok_or_else(|| io::ErrorKind::PermissionDenied.into())
}

impl ProcessTable for &Simulated {
    fn read_node(&mut self, pid: u32) -> io::Result<Option<Node>> {
        let kernel = self.query()?;
        Ok(kernel.processes.get(&pid).map(|process| {
            let (letter, threads) = match process.life {
                Life::Zombie => (b'Z', 1),
                _ if process.next_argv.is_some() && !process.is_suspended => (b'R', 1),
                _ if process.nature.is_headless => (b'Z', 2),
                _ if process.is_blocked => (b'D', 1),
                _ if process.is_suspended => (b'T', 1),
                _ => (if process.is_freezing { b'R' } else { b'S' }, 1),
            };
            let info = ProcessInfo {
                state: state_from_letter(letter, threads),
                age: kernel.now - process.born,
                name: process.nature.argv.into(),
                has_run_exec: Some(process.has_run_exec),
                image: process.next_argv.is_none().into(),
                ..ProcessInfo::hidden(process.id, process.ppid)
            };
            Node { info, threads }
        }))
    }

    fn children(&mut self, pid: u32, _threads: u64) -> io::Result<Option<Vec<u32>>> {
        let before = children_of(&*self.query()?, pid);
        let kernel = self.call();
        let is_skipped = |place: usize| {
            place > 0
                && kernel.get(before[place - 1]).is_none()
                && before[place].serial.is_multiple_of(2)
        };
        Ok(Some(
            (0..before.len())
                .filter(|&place| !is_skipped(place))
                .map(|place| before[place].pid)
                .collect(),
        ))
    }
}

impl Tracker for Simulated {
    fn system(&self) -> &dyn crate::model::ProcessApi {
        self
    }

    fn proof(&self) -> Proof {
        self.kernel().proof
    }

    fn lost(&self) -> Vec<Loss> {
        vec![Loss::Pidfd]
    }

    fn root_pid(&self) -> Option<u32> {
        self.root
    }

    fn changes(&mut self) -> Vec<Change> {
        self.call().wake_fd = false;
        let is_suspended = self
            .root
            .is_some_and(|root| self.kernel().processes[&root].is_suspended);
        if std::mem::replace(&mut self.root_is_suspended, is_suspended) != is_suspended
            && self.root.is_some()
        {
            return vec![if is_suspended {
                Change::RootSuspended(Signal::Stop)
            } else {
                Change::RootResumed
            }];
        }
        let mut changes = Vec::new();
        loop {
            let mut kernel = self.call();
            let zombie = children_of(&kernel, KEEPER)
                .into_iter()
                .find(|&child| !kernel.is_running(child));
            let Some(zombie) = zombie.and_then(|zombie| kernel.processes.remove(&zombie.pid))
            else {
                return changes;
            };
            drop(kernel);
            self.children.note_reaped(zombie.id.pid);
            if self.root.take_if(|root| *root == zombie.id.pid).is_some() {
                changes.push(Change::RootExited(
                    <std::process::ExitStatus as crate::model::StatusExt>::from_number(
                        zombie.raw_status,
                    ),
                ));
                return changes;
            }
            changes.push(Change::Departed(zombie.id.pid));
        }
    }

    fn is_empty(&mut self) -> bool {
        let kernel = self.call();
        kernel.proof == Proof::Kernel && children_of(&kernel, KEEPER).is_empty()
    }

    fn list(&mut self) -> io::Result<Listing> {
        let mut kernel = self.kernel();
        (kernel.last_listing_began, kernel.listings) = (kernel.now, kernel.listings + 1);
        kernel.first_listing_began = kernel.first_listing_began.or(Some(kernel.now));
        let has_tag =
            |&member: &Identity| kernel.get(member).is_some_and(|it| !it.nature.is_untagged);
        let tagged = Vec::from_iter(kernel.members.iter().copied().filter(has_tag));
        let proof = kernel.proof;
        drop(kernel);
        let listing = if proof == Proof::Kernel {
            let (listing, children) = proc_walk::own_descendants(&*self, KEEPER)?;
            self.children = children;
            listing
        } else {
            proc_walk::subtrees(&*self, &[&self.remembered[..], &tagged].concat())?
        };
        self.remembered = listing.processes.iter().map(|member| member.id).collect();
        for &member in &self.remembered {
            self.kernel()
                .histories
                .entry(member)
                .and_modify(|history| history.was_listed = true);
        }
        Ok(listing)
    }

    fn signal(&mut self, member: Identity, signal: Signal) -> io::Result<()> {
        if self.root == Some(member.pid) || self.children.contains(member) {
            return permitted(self.call().kill(member.pid, signal));
        }
        self.send(member, signal)
    }

    fn release(&mut self) -> io::Result<()> {
        self.kernel().is_released = true;
        Ok(())
    }

    fn signal_root(&mut self, signal: Signal) -> io::Result<()> {
        permitted(self.root.is_none_or(|root| self.call().kill(root, signal)))
    }

    fn command_lines(&mut self, members: &[&ProcessInfo], _room: usize) -> Vec<Vec<String>> {
        let read = |member: &&ProcessInfo| {
            let kernel = self.call();
            let process = kernel
                .processes
                .get(&member.id.pid)
                .filter(|process| process.life == Life::Alive);
            Some(
                process?
                    .nature
                    .argv
                    .split_whitespace()
                    .map(String::from)
                    .collect(),
            )
        };
        members
            .iter()
            .map(|member| read(member).unwrap_or_default())
            .collect()
    }

    fn in_environments(
        &mut self,
        members: &[&ProcessInfo],
        read: EnvironmentQuery,
    ) -> Vec<Vec<Option<String>>> {
        let reader = |member: &ProcessInfo| -> VariableReader {
            let test = self
                .call()
                .get(member.id)
                .and_then(|process| process.nature.test);
            Box::new(move |name| test.filter(|_| name == "NOSTRAY_TEST").map(String::from))
        };
        members.iter().map(|member| read(&reader(member))).collect()
    }

    /// Everybody writes to the command's output, and only reads its error output.
    fn details(&mut self, members: &[&ProcessInfo]) -> Vec<Details> {
        let pipes = vec![
            PipeEnd {
                pipe: 1,
                writes: true,
                descriptor: 3,
            },
            PipeEnd {
                pipe: 2,
                writes: false,
                descriptor: 3,
            },
        ];
        vec![
            Details {
                pipes,
                ..Details::default()
            };
            members.len()
        ]
    }

    fn pipes(&self) -> &dyn PipeApi {
        self
    }

    fn tag(&mut self, member: Identity, tag: u32) {
        self.call()
            .processes
            .entry(member.pid)
            .and_modify(|process| process.tag = tag);
    }

    fn tag_of(&mut self, member: Identity) -> Option<u32> {
        self.call().get(member).map(|process| process.tag)
    }

    fn spawn_counter(&mut self) -> Option<u64> {
        Some(self.call().births)
    }
}

impl PipeApi for Simulated {
    fn outputs(&self) -> &[(Stream, u64)] {
        &[(Stream::Stdout, 1), (Stream::Stderr, 2)]
    }
}

impl ProcessApi for Simulated {
    fn can_freeze(&self) -> bool {
        true
    }

    fn subtrees(&self, tops: &[Identity]) -> io::Result<Listing> {
        proc_walk::subtrees(self, tops)
    }

    fn read_process(mut self: &Self, pid: u32) -> io::Result<Option<ProcessInfo>> {
        Ok(self.read_node(pid)?.map(|node| node.info))
    }

    /// Only births and exits count as work here.
    fn work_done(&self, processes: &[&ProcessInfo]) -> Vec<Option<u64>> {
        vec![self.query().ok().map(|_| 0); processes.len()]
    }

    /// Each process has one byte.
    fn memory_used(&self, processes: &[&ProcessInfo]) -> Vec<u64> {
        vec![1; processes.len()]
    }

    /// Looks cost nothing, so that they are as frequent as they can be.
    fn own_cpu_time(&self) -> Option<std::time::Duration> {
        Some(std::time::Duration::ZERO)
    }

    fn send(&self, process: Identity, signal: Signal) -> io::Result<()> {
        let mut kernel = self.query()?;
        permitted(kernel.get(process).is_none() || kernel.kill(process.pid, signal))
    }
}
