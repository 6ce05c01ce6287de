//! A Windows with one job in it, which does at will what the real one does rarely.

use std::cell::RefCell;
use std::io;
use std::process::ExitStatus;
use std::rc::Rc;

use super::{Counts, JobObject};
use crate::model::{Identity, ProcessInfo};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Life {
    #[default]
    Running,
    /// The job has dropped it, but its files are open and its handle is not signalled.
    Exiting,
    Exited,
}

#[derive(Default)]
pub struct Process {
    pub pid: u32,
    pub ppid: u32,
    pub life: Life,
    pub is_stranger: bool,
    pub is_console_host: bool,
    /// It cannot be opened.
    pub is_protected: bool,
    pub is_watched: bool,
    pub was_killed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Counts,
    ActivePids,
    AllPids,
    Open,
    Contains,
    ExitStatus,
    KillAll,
}

type Interruption = Box<dyn FnOnce(&mut World)>;

#[derive(Default)]
pub struct World {
    /// In order of birth. Each count but this one is an open handle.
    pub processes: Vec<(Process, Rc<()>)>,
    pub announced: Vec<u32>,
    pub failing: Option<Call>,
    /// Happens just before a call: the first of its kind, or the one after so many.
    pub before: Option<(Call, usize, Interruption)>,
    pub was_killed: bool,
    pub sweeps: usize,
}

impl World {
    /// The process that has this pid: it keeps it until it has exited and has no handle.
    fn place_of(&self, pid: u32) -> Option<usize> {
        self.processes.iter().position(|(process, handles)| {
            process.pid == pid && (process.life != Life::Exited || Rc::strong_count(handles) > 1)
        })
    }

    pub fn get(&mut self, pid: u32) -> &mut Process {
        let place = self.place_of(pid).expect("a process with this pid");
        &mut self.processes[place].0
    }

    /// A member whose announcement is lost, unless it is changed to a stranger.
    pub fn start_unannounced(&mut self, pid: u32, ppid: u32) -> &mut Process {
        assert_eq!(self.place_of(pid), None, "pid {pid} is in use");
        let process = Process {
            pid,
            ppid,
            ..Process::default()
        };
        self.processes.push((process, Rc::default()));
        self.get(pid)
    }

    pub fn start(&mut self, pid: u32, ppid: u32) -> &mut Process {
        self.announced.push(pid);
        self.start_unannounced(pid, ppid)
    }

    pub fn exit(&mut self, pid: u32) {
        self.get(pid).life = Life::Exited;
    }

    fn members(&self) -> impl Iterator<Item = &Process> {
        let processes = self.processes.iter().map(|(process, _)| process);
        processes.filter(|process| !process.is_stranger)
    }

    fn active_pids(&self) -> Vec<u32> {
        let active = self.members().filter(|member| member.life == Life::Running);
        active.map(|member| member.pid).collect()
    }
}

pub struct Handle {
    place: usize,
    _count: Rc<()>,
}

#[derive(Clone, Default)]
pub struct Simulation(pub Rc<RefCell<World>>);

impl Simulation {
    fn call<T>(&self, call: Call, answer: impl FnOnce(&mut World) -> T) -> io::Result<T> {
        let mut world = self.0.borrow_mut();
        match world.before.take_if(|(before, ..)| *before == call) {
            Some((_, 0, interruption)) => interruption(&mut world),
            Some((_, left, interruption)) => world.before = Some((call, left - 1, interruption)),
            None => {}
        }
        if world.failing == Some(call) {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        Ok(answer(&mut world))
    }

    fn with<T>(&self, handle: &Handle, act: impl FnOnce(&mut Process) -> T) -> T {
        act(&mut self.0.borrow_mut().processes[handle.place].0)
    }
}

impl JobObject for Simulation {
    type Handle = Handle;

    fn counts(&self) -> io::Result<Counts> {
        self.call(Call::Counts, |world| Counts {
            active: world.active_pids().len() as u32,
            total: world.members().count() as u32,
        })
    }

    fn active_pids(&self) -> io::Result<Vec<u32>> {
        self.call(Call::ActivePids, |world| world.active_pids())
    }

    fn announced_pids(&self) -> Vec<u32> {
        std::mem::take(&mut self.0.borrow_mut().announced)
    }

    fn all_pids(&self) -> io::Result<Vec<u32>> {
        self.call(Call::AllPids, |world| {
            world.sweeps += 1;
            let processes = world.processes.iter().map(|(process, _)| process);
            let present = processes.filter(|process| process.life != Life::Exited);
            present.map(|process| process.pid).collect()
        })
    }

    fn open(&self, pid: u32) -> io::Result<Option<Handle>> {
        self.call(Call::Open, |world| {
            let open = |place: usize| match &world.processes[place] {
                (process, _) if process.is_protected => Err(io::ErrorKind::PermissionDenied.into()),
                (_, count) => Ok(Handle {
                    place,
                    _count: Rc::clone(count),
                }),
            };
            world.place_of(pid).map(open).transpose()
        })?
    }

    fn contains(&self, handle: &Handle) -> io::Result<bool> {
        self.call(Call::Contains, |world| {
            !world.processes[handle.place].0.is_stranger
        })
    }

    fn watch(&self, handle: &mut Handle) {
        self.with(handle, |process| process.is_watched = true);
    }

    fn exit_status(&self, handle: &Handle) -> io::Result<Option<ExitStatus>> {
        self.call(Call::ExitStatus, |world| {
            (world.processes[handle.place].0.life == Life::Exited).then(ExitStatus::default)
        })
    }

    fn read_process(&self, handle: &Handle) -> io::Result<ProcessInfo> {
        let (pid, ppid) = self.with(handle, |process| (process.pid, process.ppid));
        let (start, serial) = (handle.place as u64, 0);
        Ok(ProcessInfo::hidden(Identity { pid, start, serial }, ppid))
    }

    fn is_console_host(&self, handle: &Handle) -> bool {
        self.with(handle, |process| process.is_console_host)
    }

    fn kill(&self, handle: &Handle) -> io::Result<()> {
        self.with(handle, |process| process.was_killed = true);
        Ok(())
    }

    fn kill_all(&self) -> io::Result<()> {
        self.call(Call::KillAll, |world| world.was_killed = true)
    }
}
