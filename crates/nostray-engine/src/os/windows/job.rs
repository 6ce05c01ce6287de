//! The job object's system calls. The decisions are in `tracker::job`.

use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::process::ExitStatus;
use std::sync::Arc;
use std::{io, ptr};

use windows_sys::Win32::Foundation::ERROR_MORE_DATA;
use windows_sys::Win32::System::JobObjects::{
    CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_BREAKAWAY_OK, JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_ASSOCIATE_COMPLETION_PORT, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_BASIC_PROCESS_ID_LIST, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS,
    JobObjectAssociateCompletionPortInformation, JobObjectBasicAccountingInformation,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::PROCESS_QUERY_INFORMATION;

use super::completion::{Alarm, Port};
use super::handle::{checked, has_code, owned};
use super::process::ProcessHandle;
use super::status::KILLED;
use super::table::table;
use super::{console, inspect, signal_forwarder};
use crate::model::{EndedBy, Enforcer, LimitMethod, ProcessInfo, UsageLimits};
use crate::os::tracker_api::{Counts, JobApi, JobProcess};

/// Its handle is the only one and is not inherited, so the owner's end kills the members.
#[derive(Clone)]
pub struct Job {
    handle: Arc<OwnedHandle>,
    /// A job inside this one, from which members may break away. Windows refuses to start a child
    /// that asks to break away unless its parent's innermost job allows that. The child then
    /// leaves each job up to the first that forbids it, so it stays in the outer one.
    inner: Arc<OwnedHandle>,
    port: Arc<Port>,
    is_bounded: bool,
}

/// A process that may be in the job.
struct Member {
    process: ProcessHandle,
    job: Job,
    alarm: Option<Alarm>,
}

impl Job {
    pub fn new(port: &Arc<Port>) -> io::Result<Self> {
        let job = Self {
            // Without either flag that allows it, no member can break away from this one.
            handle: Arc::new(create_job(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?),
            inner: Arc::new(create_job(JOB_OBJECT_LIMIT_BREAKAWAY_OK)?),
            port: Arc::clone(port),
            is_bounded: false,
        };
        // The port is attached while the job is empty, so that it hears of every member.
        let association = JOBOBJECT_ASSOCIATE_COMPLETION_PORT {
            CompletionKey: ptr::null_mut(),
            CompletionPort: port.as_handle().as_raw_handle(),
        };
        set(
            &job.handle,
            JobObjectAssociateCompletionPortInformation,
            &association,
        )?;
        Ok(job)
    }

    /// Sets ceilings above the tree's limits. If the system refuses, the keeper only polls.
    pub fn bound(&mut self, limits: &UsageLimits) {
        let mut ceilings = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        let basic = &mut ceilings.BasicLimitInformation;
        basic.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        if let Some(limit) = limits.processes {
            // Each member may bring a console host into the job.
            let ceiling = limit.saturating_add(1).saturating_mul(2);
            basic.ActiveProcessLimit = ceiling.try_into().unwrap_or(u32::MAX);
            basic.LimitFlags |= JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
        }
        if let Some(ceiling) = limits.memory_ceiling() {
            ceilings.JobMemoryLimit = ceiling.try_into().unwrap_or(usize::MAX);
            basic.LimitFlags |= JOB_OBJECT_LIMIT_JOB_MEMORY;
        }
        self.is_bounded = limits.bounds_size()
            && set(&self.handle, JobObjectExtendedLimitInformation, &ceilings).is_ok();
    }

    pub fn member(&self, process: ProcessHandle) -> Box<dyn JobProcess> {
        Box::new(Member {
            process,
            job: self.clone(),
            alarm: None,
        })
    }

    /// The jobs to start the root in, from the outside in.
    pub fn handles(&self) -> [BorrowedHandle<'_>; 2] {
        [self.handle.as_handle(), self.inner.as_handle()]
    }

    /// # Safety
    /// Any bytes must be a valid `T`.
    unsafe fn query<T: ?Sized>(&self, class: JOBOBJECTINFOCLASS, into: &mut T) -> io::Result<()> {
        let (job, size) = (self.handle.as_raw_handle(), size_of_val(into) as u32);
        let into = ptr::from_mut(into).cast();
        // SAFETY: the job is open, and the call writes no more than `size` bytes.
        checked(unsafe { QueryInformationJobObject(job, class, into, size, ptr::null_mut()) })
    }
}

fn create_job(flags: JOB_OBJECT_LIMIT) -> io::Result<OwnedHandle> {
    // SAFETY: both pointers may be null, and the handle is new.
    let job = unsafe { owned(CreateJobObjectW(ptr::null(), ptr::null())) }?;
    set_limits(&job, flags)?;
    Ok(job)
}

fn set_limits(job: &OwnedHandle, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    set(job, JobObjectExtendedLimitInformation, &limits)
}

fn set<T>(job: &OwnedHandle, class: JOBOBJECTINFOCLASS, value: &T) -> io::Result<()> {
    let (job, size) = (job.as_raw_handle(), size_of::<T>() as u32);
    // SAFETY: the job is open, and the call reads no more than `size` bytes.
    checked(unsafe { SetInformationJobObject(job, class, ptr::from_ref(value).cast(), size) })
}

impl Enforcer for Job {
    fn method(&self) -> LimitMethod {
        LimitMethod::Job
    }

    /// The job tells only its peak, which no look can miss. Wine leaves that at 0.
    fn memory(&self) -> Option<u64> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // SAFETY: the record has only numbers.
        unsafe { self.query(JobObjectExtendedLimitInformation, &mut limits) }.ok()?;
        Some(limits.PeakJobMemoryUsed as u64).filter(|&peak| peak > 0)
    }

    fn refusal(&self) -> Option<EndedBy> {
        self.port.refusal()
    }
}

impl JobApi for Job {
    fn counts(&self) -> io::Result<Counts> {
        let mut accounts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the record has only numbers.
        unsafe { self.query(JobObjectBasicAccountingInformation, &mut accounts) }?;
        Ok(Counts {
            active: accounts.ActiveProcesses,
            total: accounts.TotalProcesses,
        })
    }

    fn active_pids(&self) -> io::Result<Vec<u32>> {
        type Header = JOBOBJECT_BASIC_PROCESS_ID_LIST;
        const FIRST: usize = std::mem::offset_of!(Header, ProcessIdList) / size_of::<usize>();
        let mut words = vec![0_usize; 256];
        loop {
            // SAFETY: the buffer has only numbers, and is larger than the header and aligned for it.
            let (result, header) = unsafe {
                let result = self.query(JobObjectBasicProcessIdList, &mut words[..]);
                (result, words.as_ptr().cast::<Header>().read())
            };
            let listed = header.NumberOfProcessIdsInList as usize;
            match result {
                Ok(()) if FIRST + listed < words.len() => {
                    return Ok(words[FIRST..][..listed]
                        .iter()
                        .map(|&pid| pid as u32)
                        .collect());
                }
                Err(error) if !has_code(&error, ERROR_MORE_DATA) => return Err(error),
                _ => words.resize(words.len() * 4, 0),
            }
        }
    }

    fn announced_pids(&self) -> Vec<u32> {
        self.port.take_announced()
    }

    fn all_pids(&self) -> io::Result<Vec<u32>> {
        Ok(table()?.iter().map(|entry| entry.pid).collect())
    }

    fn parent_of(&self, pid: u32) -> Option<u32> {
        let row = table().ok()?.into_iter().find(|row| row.pid == pid)?;
        Some(row.ppid)
    }

    fn open(&self, pid: u32) -> io::Result<Option<Box<dyn JobProcess>>> {
        // Wine's `IsProcessInJob` needs the wider right, which an elevated member would refuse.
        let opened = ProcessHandle::open(pid, PROCESS_QUERY_INFORMATION);
        Ok(opened
            .or_else(|_| ProcessHandle::open(pid, 0))?
            .map(|process| self.member(process)))
    }

    fn kill_all(&self) -> io::Result<()> {
        // SAFETY: the job is open.
        checked(unsafe { TerminateJobObject(self.handle.as_raw_handle(), KILLED) })
    }

    fn enforcer(&self) -> Option<&dyn Enforcer> {
        self.is_bounded.then_some(self)
    }

    fn release(&self) -> io::Result<()> {
        set_limits(&self.handle, 0)
    }

    fn console_processes(&self) -> Vec<(u32, Option<u32>)> {
        let pids = console::attached_pids().into_iter();
        pids.map(|pid| (pid, inspect::process_group(pid))).collect()
    }

    fn send_ctrl_break(&self, group: u32) -> bool {
        console::send_ctrl_break(group)
    }

    fn has_caught_console_event(&self) -> bool {
        signal_forwarder::has_caught_event()
    }
}

impl JobProcess for Member {
    fn is_in_job(&self) -> io::Result<bool> {
        let (process, mut is_inside) = (self.process.as_handle().as_raw_handle(), 0);
        // SAFETY: both handles are open, and the pointer is to a local.
        checked(unsafe {
            IsProcessInJob(process, self.job.handle.as_raw_handle(), &mut is_inside)
        })?;
        Ok(is_inside != 0)
    }

    fn watch(&mut self) {
        self.alarm = self.job.port.alarm(self.process.as_handle());
    }

    fn exit_status(&self) -> io::Result<Option<ExitStatus>> {
        self.process.exit_status()
    }

    fn read_process(&self) -> io::Result<ProcessInfo> {
        self.process.read_process()
    }

    fn is_console_host(&self) -> bool {
        self.process.is_console_host()
    }

    fn kill(&self) -> io::Result<()> {
        self.process.kill()
    }
}
