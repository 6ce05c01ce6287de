//! A simulated Windows with one job. A test can make it fail or race where the real one rarely does.

use std::cell::RefCell;
use std::io;
use std::process::ExitStatus;
use std::rc::Rc;

use crate::model::{Identity, ProcessInfo};
use crate::os::tracker_api::{Counts, JobApi, JobProcess};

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
    /// In order of birth. Each other reference to the `Rc` is an open handle.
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

struct Handle {
    system: Simulation,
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
}

impl JobApi for Simulation {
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

    fn parent_of(&self, pid: u32) -> Option<u32> {
        let world = self.0.borrow();
        Some(world.processes[world.place_of(pid)?].0.ppid)
    }

    fn open(&self, pid: u32) -> io::Result<Option<Box<dyn JobProcess>>> {
        self.call(Call::Open, |world| {
            let open = |place: usize| match &world.processes[place] {
                (process, _) if process.is_protected => Err(io::ErrorKind::PermissionDenied.into()),
                (_, count) => Ok(Box::new(Handle {
                    system: self.clone(),
                    place,
                    _count: Rc::clone(count),
                }) as Box<dyn JobProcess>),
            };
            world.place_of(pid).map(open).transpose()
        })?
    }

    fn kill_all(&self) -> io::Result<()> {
        self.call(Call::KillAll, |world| world.was_killed = true)
    }

    fn release(&self) -> io::Result<()> {
        Ok(())
    }

    fn console_processes(&self) -> Vec<(u32, Option<u32>)> {
        Vec::new()
    }

    fn send_ctrl_break(&self, _group: u32) -> bool {
        false
    }

    fn has_caught_console_event(&self) -> bool {
        false
    }
}

impl Handle {
    fn with<T>(&self, act: impl FnOnce(&mut Process) -> T) -> T {
        act(&mut self.system.0.borrow_mut().processes[self.place].0)
    }
}

impl JobProcess for Handle {
    fn is_in_job(&self) -> io::Result<bool> {
        self.system.call(Call::Contains, |world| {
            !world.processes[self.place].0.is_stranger
        })
    }

    fn watch(&mut self) {
        self.with(|process| process.is_watched = true);
    }

    fn exit_status(&self) -> io::Result<Option<ExitStatus>> {
        self.system.call(Call::ExitStatus, |world| {
            (world.processes[self.place].0.life == Life::Exited).then(ExitStatus::default)
        })
    }

    fn read_process(&self) -> io::Result<ProcessInfo> {
        let (pid, ppid) = self.with(|process| (process.pid, process.ppid));
        let (start, serial) = (self.place as u64, 0);
        Ok(ProcessInfo::hidden(Identity { pid, start, serial }, ppid))
    }

    fn is_console_host(&self) -> bool {
        self.with(|process| process.is_console_host)
    }

    fn kill(&self) -> io::Result<()> {
        self.with(|process| process.was_killed = true);
        Ok(())
    }
}
