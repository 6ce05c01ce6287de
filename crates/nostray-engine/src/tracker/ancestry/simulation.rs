//! A simulated macOS. A test can make its processes act between any two of the tracker's calls.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use crate::model::{Identity, ProcessInfo, Signal, State};
use crate::os::algorithms::xnu::{KernelIds, ProcessStatus, XnuApi, identity};
use crate::os::tracker_api::{LAUNCHD, Marker, MembershipApi};

/// A call, with the pid that it asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Pids,
    Ids(u32),
    ReadProcess(u32),
    HasMarker(u32),
    Watch(u32),
    WatchStranger(u32),
    ExitedStrangers,
    Session(u32),
    Signal(u32),
}

#[derive(Clone)]
pub struct Process {
    pub ids: KernelIds,
    pub ppid: u32,
    pub session: u32,
    pub state: State,
    pub is_exiting: bool,
    pub markers: Vec<Marker>,
    /// `None` if the query fails.
    pub shares_coalition: Option<bool>,
}

type Interference = Box<dyn FnOnce(&Mac)>;

/// It runs before every call, and may make that call fail.
type Schedule = Box<dyn FnMut(&Mac, Call) -> io::Result<()>>;

/// No pid is given out twice within this many births.
pub const BIRTHS_WITHOUT_REUSE: u64 = 8;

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
    /// The serials of the root and of all its descendants, which the tracker cannot ask for.
    pub members: RefCell<HashSet<u64>>,
    pub schedule: RefCell<Option<Schedule>>,
    pub processes: RefCell<BTreeMap<u32, Process>>,
    watched_strangers: RefCell<HashSet<u32>>,
    exited_strangers: RefCell<Vec<u32>>,
    births: Cell<u64>,
    versions: Cell<i32>,
    interferences: RefCell<HashMap<Call, Interference>>,
}

impl Mac {
    pub fn boot() -> Self {
        let mac = Self::default();
        let launchd = Process {
            ids: KernelIds {
                serial: mac.next_serial(),
                parent_serial: 0,
                version: mac.next_version(),
                first_parent_version: 0,
            },
            ppid: 0,
            session: LAUNCHD,
            state: State::Running,
            is_exiting: false,
            markers: Vec::new(),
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

    pub fn get(&self, pid: u32) -> Option<Process> {
        self.processes.borrow().get(&pid).cloned()
    }

    pub fn id(&self, pid: u32) -> Identity {
        identity(pid, self.get(pid).unwrap().ids.serial)
    }

    pub fn edit(&self, pid: u32, change: impl FnOnce(&mut Process)) {
        change(self.processes.borrow_mut().get_mut(&pid).unwrap());
    }

    pub fn fork(&self, ppid: u32, pid: u32) {
        let parent = self.get(ppid).unwrap();
        let ids = KernelIds {
            serial: self.next_serial(),
            parent_serial: parent.ids.serial,
            version: self.next_version(),
            first_parent_version: self.reserved_field.unwrap_or(parent.ids.version),
        };
        if self.members.borrow().contains(&parent.ids.serial) {
            self.members.borrow_mut().insert(ids.serial);
        }
        let child = Process {
            ids,
            ppid,
            ..parent
        };
        assert!(self.processes.borrow_mut().insert(pid, child).is_none());
    }

    pub fn exec(&self, pid: u32) {
        let parent = self.id(self.get(pid).unwrap().ppid);
        self.edit(pid, |process| {
            process.ids.parent_serial = parent.serial;
            process.ids.version = self.next_version();
        });
    }

    pub fn exit(&self, pid: u32) {
        self.edit(pid, |process| {
            (process.state, process.is_exiting) = (State::Zombie, true)
        });
        if self.watched_strangers.borrow_mut().remove(&pid) {
            self.exited_strangers.borrow_mut().push(pid);
        }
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

    /// Leaves an orphan whose parent is gone before the keeper can see it.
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
        if let Some(schedule) = &mut *self.schedule.borrow_mut() {
            schedule(self, call)?;
        }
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
        let serial = to.map(|process| process.ids.serial);
        self.signalled.borrow_mut().extend(serial);
        serial.is_some()
    }
}

impl XnuApi for Mac {
    fn pids(&self) -> io::Result<Vec<u32>> {
        self.enter(Call::Pids)?;
        Ok(self.processes.borrow().keys().copied().collect())
    }

    fn ids(&self, pid: u32) -> io::Result<Option<KernelIds>> {
        self.enter(Call::Ids(pid))?;
        Ok(self.get(pid).map(|process| process.ids))
    }

    fn read_process(&self, pid: u32) -> io::Result<Option<ProcessStatus>> {
        self.enter(Call::ReadProcess(pid))?;
        Ok(self.get(pid).map(|process| ProcessStatus {
            info: ProcessInfo {
                state: process.state,
                ..ProcessInfo::hidden(self.id(pid), process.ppid)
            },
            is_exiting: process.is_exiting,
        }))
    }

    fn signal_version(&self, pid: u32, version: i32, _: Signal) -> Option<io::Result<bool>> {
        let matches = |to: &Process| to.ids.version == version && !self.refuses_every_token;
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

impl MembershipApi for Mac {
    fn kernel(&self) -> &dyn XnuApi {
        self
    }

    fn watch(&self, pid: u32) {
        self.enter(Call::Watch(pid)).unwrap();
        self.watched.borrow_mut().push(pid);
    }

    fn watch_stranger(&self, pid: u32) -> bool {
        let is_watched =
            self.enter(Call::WatchStranger(pid)).is_ok() && self.running(pid).is_some();
        self.watched_strangers
            .borrow_mut()
            .extend(is_watched.then_some(pid));
        is_watched
    }

    fn exited_strangers(&self) -> Option<Vec<u32>> {
        let result = self.enter(Call::ExitedStrangers);
        let exited = self.exited_strangers.take();
        result.ok().map(|()| exited)
    }

    fn session_of(&self, pid: u32) -> Option<u32> {
        self.enter(Call::Session(pid)).ok()?;
        Some(self.running(pid)?.session)
    }

    fn may_have_reused_pids(&self, older: u64, younger: u64) -> bool {
        younger - older > BIRTHS_WITHOUT_REUSE
    }

    fn shares_coalition(&self, pid: u32) -> Option<bool> {
        self.running(pid)?.shares_coalition
    }

    fn has_marker(&self, pid: u32, marker: Marker) -> bool {
        self.enter(Call::HasMarker(pid)).unwrap();
        self.running(pid)
            .is_some_and(|process| process.markers.contains(&marker))
    }
}
