//! The processes, and what they do as time passes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;

use super::Socket;
use crate::model::{ConnectionId, Identity, Proof, Signal, Wakeup};

pub const KEEPER: u32 = 2;
const INIT: u32 = 1;

/// What a process does on a signal that it may catch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnSignal {
    #[default]
    Dies,
    Ignores,
    ExitsAfter(Duration),
    ForksAndDies,
}

/// How a process behaves. A child that it forks has the same nature, and the same command line.
#[derive(Clone, Debug, Default)]
pub struct Nature {
    pub argv: &'static str,
    pub test: Option<&'static str>,
    pub lifetime: Option<Duration>,
    pub on_signal: OnSignal,
    pub forks_every: Option<Duration>,
    /// It exits after each fork.
    pub hops: bool,
    /// How long it holds its files once it is dying.
    pub exit_takes: Duration,
    pub reaps: bool,
    /// Its first thread has exited.
    pub is_headless: bool,
    /// Signals to it fail with `EPERM`.
    pub is_foreign: bool,
    /// How long it runs on after `SIGSTOP`, so that a fork may still complete.
    pub freeze_takes: Duration,
    /// After each fork it is blocked, as by `vfork`, until the child has run for this long.
    pub awaits_exec: Option<Duration>,
    /// Each child runs an exec after this long, and then has this command line.
    pub children_exec: Option<(Duration, &'static str)>,
    /// How long a fork has its pid before the child is in the parent's list of children.
    pub link_takes: Duration,
    /// It has dropped the tag by which a tracker without a subreaper finds orphans.
    pub is_untagged: bool,
}

/// The truth about a process, which is kept after it has been reaped.
#[derive(Debug)]
pub struct History {
    pub parent: Option<Identity>,
    /// Its command line once its exec is over, if it has one to run.
    pub program: &'static str,
    pub runs_exec: bool,
    pub born: Duration,
    pub exited: Option<Duration>,
    pub was_listed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Alive,
    Dying,
    Zombie,
}

#[derive(Debug)]
pub struct Process {
    pub id: Identity,
    pub ppid: u32,
    pub nature: Nature,
    pub is_member: bool,
    pub born: Duration,
    pub life: Life,
    pub is_suspended: bool,
    pub tag: u32,
    pub raw_status: i64,
    pub is_blocked: bool,
    pub has_run_exec: bool,
    /// The command line that its exec is about to give it.
    pub next_argv: Option<&'static str>,
    pub(super) is_freezing: bool,
    pending: Option<Signal>,
}

#[derive(Debug)]
pub enum Happening {
    Exit(Identity),
    Fork(Identity),
    Wakeup(Wakeup),
    BecomeZombie(Identity),
    Reap(Identity),
    Freeze(Identity),
    FinishFork { parent: Identity, child: Identity },
    Exec(Identity),
    Unblock { child: Identity, parent: Identity },
    Read(ConnectionId),
}

#[derive(Debug)]
pub struct Delivery {
    pub at: Duration,
    pub to: Identity,
    pub signal: Signal,
    pub nature: Nature,
    pub is_member: bool,
    pub life: Life,
}

pub struct Kernel {
    pub rng: Rng,
    pub now: Duration,
    pub proof: Proof,
    /// One query in this many fails, if it is not 0.
    pub failure_odds: u32,
    /// As on macOS, a signal that is not handled kills a suspended process at once.
    pub kills_suspended: bool,
    pub forks_left: u32,
    pub highest_pid: u32,
    pub processes: BTreeMap<u32, Process>,
    pub root: Option<Identity>,
    /// A peer that has no socket here reads every line at once.
    pub sockets: BTreeMap<ConnectionId, Socket>,

    pub(super) wake_fd: bool,
    pub(super) inbox: Vec<Wakeup>,
    pub(super) births: u64,
    /// The pids of forks that are under way.
    pub(super) unlinked: HashSet<u32>,
    timeline: BTreeMap<(Duration, u64), Happening>,
    scheduled: u64,
    calls: u32,
    last_pid: u32,

    // What happened, for the invariants.
    pub deliveries: Vec<Delivery>,
    pub members: Vec<Identity>,
    pub histories: HashMap<Identity, History>,
    /// When the root became a zombie, and the other members then.
    pub at_root_exit: Option<(Duration, Vec<Identity>)>,
    /// How many were suspended when their parent began to die: a kernel may thaw those and hang them up.
    pub orphaned_frozen: usize,
    pub first_listing_began: Option<Duration>,
    pub last_listing_began: Duration,
    pub listings: usize,
    pub to_launcher: Vec<Vec<u8>>,
    pub owner_resumptions: usize,
    pub input: Vec<u8>,
    pub input_is_closed: bool,
    pub is_released: bool,
    pub answers: Vec<(ConnectionId, Vec<u8>)>,
    pub closed: Vec<ConnectionId>,
}

impl Kernel {
    pub fn new(seed: u64, proof: Proof) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            now: Duration::ZERO,
            proof,
            failure_odds: 0,
            kills_suspended: false,
            forks_left: 0,
            highest_pid: 100_000,
            processes: BTreeMap::new(),
            root: None,
            sockets: BTreeMap::new(),
            wake_fd: false,
            inbox: Vec::new(),
            births: 0,
            unlinked: HashSet::new(),
            timeline: BTreeMap::new(),
            scheduled: 0,
            calls: 0,
            last_pid: KEEPER,
            deliveries: Vec::new(),
            members: Vec::new(),
            histories: HashMap::new(),
            at_root_exit: None,
            orphaned_frozen: 0,
            first_listing_began: None,
            last_listing_began: Duration::ZERO,
            listings: 0,
            to_launcher: Vec::new(),
            owner_resumptions: 0,
            input: Vec::new(),
            input_is_closed: false,
            is_released: false,
            answers: Vec::new(),
            closed: Vec::new(),
        }
    }

    pub fn get(&self, id: Identity) -> Option<&Process> {
        self.processes
            .get(&id.pid)
            .filter(|process| process.id == id)
    }

    /// Whether it still holds its files.
    pub fn is_running(&self, id: Identity) -> bool {
        self.get(id)
            .is_some_and(|process| process.life != Life::Zombie)
    }

    pub fn start_root(&mut self, nature: Nature) -> Identity {
        let root = self.spawn(KEEPER, nature).expect("a free pid");
        *self.root.insert(root)
    }

    pub fn start_stranger(&mut self, nature: Nature) -> Option<Identity> {
        self.spawn(INIT, nature)
    }

    /// A fork and an exec in one instant. `None` if no pid is free.
    pub fn spawn(&mut self, ppid: u32, nature: Nature) -> Option<Identity> {
        let id = self.take_pid()?;
        Some(self.link(id, ppid, nature).id)
    }

    pub(super) fn take_pid(&mut self) -> Option<Identity> {
        let mut ring = (self.last_pid + 1..=self.highest_pid).chain(KEEPER + 1..=self.last_pid);
        self.last_pid =
            ring.find(|pid| !self.processes.contains_key(pid) && !self.unlinked.contains(pid))?;
        self.unlinked.insert(self.last_pid);
        self.births += 1;
        Some(Identity {
            pid: self.last_pid,
            start: self.now.as_millis() as u64 / 10,
            serial: self.births,
        })
    }

    pub(super) fn link(&mut self, id: Identity, ppid: u32, nature: Nature) -> &mut Process {
        self.unlinked.remove(&id.pid);
        let parent = self.processes.get(&ppid);
        let history = History {
            parent: parent.map(|parent| parent.id),
            program: nature.argv,
            runs_exec: true,
            born: self.now,
            exited: None,
            was_listed: false,
        };
        self.histories.insert(id, history);
        let (is_member, tag) =
            parent.map_or((ppid == KEEPER, 0), |parent| (parent.is_member, parent.tag));
        self.members.extend(is_member.then_some(id));
        if let Some(lifetime) = nature.lifetime {
            self.schedule(lifetime, Happening::Exit(id));
        }
        if let Some(interval) = nature.forks_every {
            self.schedule(interval, Happening::Fork(id));
        }
        let (born, life) = (self.now, Life::Alive);
        let process = Process {
            id,
            ppid,
            nature,
            is_member,
            born,
            life,
            is_suspended: false,
            tag,
            raw_status: 0,
            is_blocked: false,
            has_run_exec: true,
            next_argv: None,
            is_freezing: false,
            pending: None,
        };
        self.processes.entry(id.pid).or_insert(process)
    }

    pub fn schedule(&mut self, after: Duration, happening: Happening) {
        self.scheduled += 1;
        self.timeline
            .insert((self.now + after, self.scheduled), happening);
    }

    pub(super) fn next_happening(&self) -> Option<Duration> {
        self.timeline.first_key_value().map(|(&(at, _), _)| at)
    }

    /// A system call takes microseconds, unless the keeper loses the processor in it.
    pub(super) fn enter_call(&mut self) {
        self.calls += 1;
        assert!(self.calls < 100_000, "the keeper spins");
        let micros = if self.rng.u32(..50) == 0 {
            self.rng.u64(..3000)
        } else {
            self.rng.u64(1..40)
        };
        self.advance(self.now + Duration::from_micros(micros));
    }

    pub(super) fn query_fails(&mut self) -> bool {
        self.failure_odds > 0 && self.rng.u32(..self.failure_odds) == 0
    }

    pub fn advance(&mut self, to: Duration) {
        while let Some(entry) = self
            .timeline
            .first_entry()
            .filter(|entry| entry.key().0 <= to)
        {
            let ((at, _), happening) = entry.remove_entry();
            self.now = self.now.max(at);
            self.happen(happening);
        }
        self.now = self.now.max(to);
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Wakeup(wakeup) => self.inbox.push(wakeup),
            Happening::Exit(id) if self.can_run(id) => self.die(id),
            Happening::Fork(id) if self.can_run(id) => self.begin_fork(id),
            Happening::Exit(_) | Happening::Fork(_) => {}
            Happening::BecomeZombie(id) => self.become_zombie(id),
            Happening::Reap(id) if self.get(id).is_some_and(|zombie| zombie.ppid != KEEPER) => {
                self.processes.remove(&id.pid);
            }
            Happening::Reap(_) => {}
            Happening::Freeze(id) => self.come_to_rest(id),
            Happening::FinishFork { parent, child } => self.finish_fork(parent, child),
            Happening::Exec(id) => self.exec(id),
            Happening::Unblock { child, parent } => self.unblock(child, parent),
            Happening::Read(peer) => {
                self.read_socket(peer);
                // The peer may have more to say now.
                self.wake_fd = true;
            }
        }
    }

    fn come_to_rest(&mut self, id: Identity) {
        let process = self.processes.get_mut(&id.pid);
        if let Some(process) = process.filter(|process| process.id == id && !process.is_blocked) {
            process.is_suspended |= std::mem::take(&mut process.is_freezing);
        }
    }

    fn unblock(&mut self, child: Identity, parent: Identity) {
        if self
            .get(child)
            .is_some_and(|child| child.is_suspended && child.life == Life::Alive)
        {
            return self.schedule(
                Duration::from_millis(3),
                Happening::Unblock { child, parent },
            );
        }
        let process = self.processes.get_mut(&parent.pid);
        if let Some(process) = process.filter(|process| process.id == parent) {
            process.is_blocked = false;
            self.come_to_rest(parent);
        }
    }

    pub(super) fn can_run(&self, id: Identity) -> bool {
        self.get(id)
            .is_some_and(|process| process.life == Life::Alive && !process.is_suspended)
    }

    pub fn die(&mut self, id: Identity) {
        if let Some(process) = self
            .processes
            .get_mut(&id.pid)
            .filter(|process| process.life == Life::Alive)
        {
            process.life = Life::Dying;
            let exit_takes = process.nature.exit_takes;
            self.schedule(exit_takes, Happening::BecomeZombie(id));
            let children = self.processes.values().filter(|child| child.ppid == id.pid);
            let frozen = children.filter(|child| child.is_suspended && child.life == Life::Alive);
            self.orphaned_frozen += frozen.count();
        }
    }

    fn become_zombie(&mut self, id: Identity) {
        let is_member = self.processes[&id.pid].is_member;
        self.histories
            .entry(id)
            .and_modify(|history| history.exited = Some(self.now));
        let adopter = if is_member && self.proof == Proof::Kernel {
            KEEPER
        } else {
            INIT
        };
        let mut zombies = vec![id];
        for process in self.processes.values_mut() {
            if process.id == id {
                process.life = Life::Zombie;
            } else if process.ppid == id.pid {
                process.ppid = adopter;
                zombies.extend((process.life == Life::Zombie).then_some(process.id));
            }
        }
        if self.root == Some(id) {
            let others = self
                .processes
                .values()
                .filter(|other| other.is_member && other.id != id);
            self.at_root_exit = Some((self.now, others.map(|other| other.id).collect()));
        }
        for zombie in zombies {
            let ppid = self.processes[&zombie.pid].ppid;
            self.wake_fd |= ppid == KEEPER;
            if self
                .processes
                .get(&ppid)
                .map_or(ppid == INIT, |parent| parent.nature.reaps)
            {
                let delay = Duration::from_micros(self.rng.u64(..100));
                self.schedule(delay, Happening::Reap(zombie));
            }
        }
    }

    /// Signals whoever has the pid. Returns whether that was permitted.
    pub(super) fn kill(&mut self, pid: u32, signal: Signal) -> bool {
        let Some(process) = self.processes.get_mut(&pid) else {
            return true;
        };
        let (to, nature, is_member) = (process.id, process.nature.clone(), process.is_member);
        self.deliveries.push(Delivery {
            at: self.now,
            to,
            signal,
            nature: nature.clone(),
            life: process.life,
            is_member,
        });
        if nature.is_foreign || process.life != Life::Alive {
            return !nature.is_foreign;
        }
        match signal {
            Signal::Stop if process.is_blocked || !nature.freeze_takes.is_zero() => {
                process.is_freezing = true;
                self.schedule(nature.freeze_takes, Happening::Freeze(to));
                return true;
            }
            Signal::Stop | Signal::Continue => {
                (process.is_suspended, process.is_freezing) = (signal == Signal::Stop, false)
            }
            _ => process.pending = Some(signal),
        }
        let is_fatal = self.kills_suspended && nature.on_signal == OnSignal::Dies;
        match (
            process.pending.take_if(|&mut pending| {
                pending == Signal::Kill || is_fatal || !process.is_suspended
            }),
            nature.on_signal,
        ) {
            (Some(fatal @ Signal::Kill), _) | (Some(fatal), OnSignal::Dies) => {
                process.raw_status = if fatal == Signal::Kill { 9 } else { 15 };
                self.die(to);
            }
            (Some(_), OnSignal::ExitsAfter(delay)) => self.schedule(delay, Happening::Exit(to)),
            (Some(_), OnSignal::ForksAndDies) => {
                self.fork(to);
                self.die(to);
            }
            _ => {}
        }
        true
    }
}
