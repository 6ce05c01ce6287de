//! A macOS to test the decisions against, which can act between any two of their calls.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::io;

use super::{Clue, Kernel, Look, Numbers, Tracker, identity};
use crate::model::{Identity, ProcessInfo, Signal, State};

pub const LAUNCHD: u32 = 1;

/// A call, with the pid that it asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Pids,
    Numbers(u32),
    Look(u32),
    Shows(u32),
    Watch(u32),
    Signal(u32),
}

#[derive(Clone)]
pub struct Process {
    pub numbers: Numbers,
    pub ppid: u32,
    pub state: State,
    pub is_exiting: bool,
    pub clues: Vec<Clue>,
    /// `None` if the query fails.
    pub shares_coalition: Option<bool>,
}

type Interference = Box<dyn FnOnce(&Mac)>;

#[derive(Default)]
pub struct Mac {
    /// Before macOS 15.4 it is some constant.
    pub reserved_field: Option<i32>,
    pub lacks_tokens: bool,
    pub refuses_every_token: bool,
    /// The serial of each process that got a signal.
    pub signalled: RefCell<Vec<u64>>,
    pub watched: RefCell<Vec<u32>>,
    pub failures: RefCell<HashMap<Call, io::ErrorKind>>,
    processes: RefCell<BTreeMap<u32, Process>>,
    births: Cell<u64>,
    versions: Cell<i32>,
    interferences: RefCell<HashMap<Call, Interference>>,
}

impl Mac {
    pub fn boot() -> Self {
        let mac = Self::default();
        let launchd = Process {
            numbers: Numbers {
                serial: mac.next_serial(),
                parent_serial: 0,
                version: mac.next_version(),
                first_parent_version: 0,
            },
            ppid: 0,
            state: State::Running,
            is_exiting: false,
            clues: Vec::new(),
            shares_coalition: Some(true),
        };
        mac.processes.borrow_mut().insert(LAUNCHD, launchd);
        mac
    }

    fn next_serial(&self) -> u64 {
        self.births.update(|count| count + 1);
        self.births.get()
    }

    fn next_version(&self) -> i32 {
        self.versions.update(|count| count + 1);
        self.versions.get()
    }

    fn get(&self, pid: u32) -> Option<Process> {
        self.processes.borrow().get(&pid).cloned()
    }

    pub fn id(&self, pid: u32) -> Identity {
        identity(pid, self.get(pid).unwrap().numbers.serial)
    }

    pub fn edit(&self, pid: u32, change: impl FnOnce(&mut Process)) {
        change(self.processes.borrow_mut().get_mut(&pid).unwrap());
    }

    pub fn fork(&self, ppid: u32, pid: u32) {
        let parent = self.get(ppid).unwrap();
        let numbers = Numbers {
            serial: self.next_serial(),
            parent_serial: parent.numbers.serial,
            version: self.next_version(),
            first_parent_version: self.reserved_field.unwrap_or(parent.numbers.version),
        };
        let child = Process {
            numbers,
            ppid,
            ..parent
        };
        assert!(self.processes.borrow_mut().insert(pid, child).is_none());
    }

    pub fn exec(&self, pid: u32) {
        let parent = self.id(self.get(pid).unwrap().ppid);
        self.edit(pid, |process| {
            process.numbers.parent_serial = parent.serial;
            process.numbers.version = self.next_version();
        });
    }

    pub fn exit(&self, pid: u32) {
        self.edit(pid, |process| {
            (process.state, process.is_exiting) = (State::Zombie, true)
        });
        let mut processes = self.processes.borrow_mut();
        for orphan in processes.values_mut().filter(|child| child.ppid == pid) {
            orphan.ppid = LAUNCHD;
        }
    }

    /// Exits and is reaped.
    pub fn vanish(&self, pid: u32) {
        self.exit(pid);
        self.processes.borrow_mut().remove(&pid);
    }

    /// Leaves an orphan whose parent is gone before anyone can look.
    pub fn fork_twice(&self, ppid: u32, pid: u32) {
        const BETWEEN: u32 = 9999;
        self.fork(ppid, BETWEEN);
        self.fork(BETWEEN, pid);
        self.vanish(BETWEEN);
    }

    /// Has something happen once, just before the next such call.
    pub fn before(&self, call: Call, act: impl FnOnce(&Self) + 'static) {
        self.interferences.borrow_mut().insert(call, Box::new(act));
    }

    fn enter(&self, call: Call) -> io::Result<()> {
        let interference = self.interferences.borrow_mut().remove(&call);
        if let Some(act) = interference {
            act(self);
        }
        self.failures
            .borrow()
            .get(&call)
            .map_or(Ok(()), |&kind| Err(kind.into()))
    }

    /// Most calls do not find a process once it has begun to exit.
    fn running(&self, pid: u32) -> Option<Process> {
        self.get(pid).filter(|process| !process.is_exiting)
    }

    fn deliver(&self, to: Option<Process>) -> bool {
        let serial = to.map(|process| process.numbers.serial);
        self.signalled.borrow_mut().extend(serial);
        serial.is_some()
    }
}

impl Kernel for Mac {
    fn pids(&self) -> io::Result<Vec<u32>> {
        self.enter(Call::Pids)?;
        Ok(self.processes.borrow().keys().copied().collect())
    }

    fn numbers(&self, pid: u32) -> io::Result<Option<Numbers>> {
        self.enter(Call::Numbers(pid))?;
        Ok(self.get(pid).map(|process| process.numbers))
    }

    fn look(&self, pid: u32) -> io::Result<Option<Look>> {
        self.enter(Call::Look(pid))?;
        Ok(self.get(pid).map(|process| Look {
            info: ProcessInfo {
                state: process.state,
                ..ProcessInfo::hidden(self.id(pid), process.ppid)
            },
            is_ending: process.is_exiting,
        }))
    }

    fn signal_version(&self, pid: u32, version: i32, _: Signal) -> Option<io::Result<bool>> {
        let matches = |to: &Process| to.numbers.version == version && !self.refuses_every_token;
        (!self.lacks_tokens).then(|| {
            self.enter(Call::Signal(pid))?;
            Ok(self.deliver(self.running(pid).filter(matches)))
        })
    }

    fn signal_pid(&self, pid: u32, _: Signal) -> io::Result<()> {
        self.enter(Call::Signal(pid))?;
        self.deliver(self.running(pid));
        Ok(())
    }
}

impl Tracker for Mac {
    fn kernel(&self) -> &impl Kernel {
        self
    }

    fn watch(&self, pid: u32) {
        self.enter(Call::Watch(pid)).unwrap();
        self.watched.borrow_mut().push(pid);
    }

    fn shares_coalition(&self, pid: u32) -> Option<bool> {
        self.running(pid)?.shares_coalition
    }

    fn shows(&self, pid: u32, clue: Clue) -> bool {
        self.enter(Call::Shows(pid)).unwrap();
        self.running(pid)
            .is_some_and(|process| process.clues.contains(&clue))
    }
}
