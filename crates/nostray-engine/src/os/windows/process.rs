//! Any process, in a tree or not: its identity and its end.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::os::windows::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{io, ptr};

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, FILETIME};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::GetSystemTimePreciseAsFileTime;
use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, GetProcessId, GetProcessTimes, OpenProcess, PROCESS_ACCESS_RIGHTS,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE,
    QueryFullProcessImageNameW, TerminateProcess,
};

use super::handle::{checked, checked_status, has_code, is_signalled, owned, wait_any};
use super::keeper_process::launcher;
use super::lookup::system_folder;
use super::status::KILLED;
use crate::model::{Identity, ProcessInfo, Signal, State};
use crate::os::tracker_api::unsupported_signal;

/// An exited process stays in sight while anybody has a handle to it, but nobody has to reap it.
pub const HAS_ZOMBIES: bool = false;

/// While it is open, the pid is not given out again.
pub struct ProcessHandle {
    handle: OwnedHandle,
    pub pid: u32,
    image: OnceCell<PathBuf>,
}

/// `PROCESS_BASIC_INFORMATION`, with addresses as numbers: they are another process's.
#[repr(C)]
#[derive(Default)]
pub struct Basics {
    exit_status: i32,
    pub environment_block: usize,
    affinity: usize,
    priority: i32,
    pid: usize,
    ppid: usize,
}

impl ProcessHandle {
    pub fn new(handle: OwnedHandle) -> Self {
        Self {
            // SAFETY: the handle is open.
            pid: unsafe { GetProcessId(handle.as_raw_handle()) },
            handle,
            image: OnceCell::new(),
        }
    }

    /// `None` only if the pid is certainly free. The handle can query and wait, and has `rights`.
    pub fn open(pid: u32, rights: PROCESS_ACCESS_RIGHTS) -> io::Result<Option<Self>> {
        let rights = rights | PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE;
        // SAFETY: the call takes no pointer, and the handle is new.
        match unsafe { owned(OpenProcess(rights, 0, pid)) } {
            Err(error) if has_code(&error, ERROR_INVALID_PARAMETER) => Ok(None),
            // The system ignores a pid's two lowest bits.
            opened => Ok(Some(Self::new(opened?)).filter(|process| process.pid == pid)),
        }
    }

    /// `None` if that very process is no more.
    pub fn find(id: Identity, rights: PROCESS_ACCESS_RIGHTS) -> io::Result<Option<Self>> {
        let Some(process) = Self::open(id.pid, rights)? else {
            return Ok(None);
        };
        if id.start == Identity::UNKNOWN_START {
            let cause = format!("process {} was never identified", id.pid);
            return Err(io::Error::other(cause));
        }
        Ok(id.is(process.identity()?).then_some(process))
    }

    /// When it was created and exited, and its time in the kernel and outside, in units of 100 ns.
    fn times(&self) -> io::Result<[u64; 4]> {
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        let process = self.handle.as_raw_handle();
        // SAFETY: the handle is open, and each pointer is to a local of the right type.
        checked(unsafe {
            GetProcessTimes(process, &mut created, &mut exited, &mut kernel, &mut user)
        })?;
        Ok([created, exited, kernel, user].map(ticks))
    }

    pub fn identity(&self) -> io::Result<Identity> {
        Ok(Identity {
            pid: self.pid,
            start: self.times()?[0],
            serial: 0,
        })
    }

    pub fn basics(&self) -> io::Result<Basics> {
        let mut basics = Basics::default();
        let (process, into) = (self.handle.as_raw_handle(), (&raw mut basics).cast());
        let (class, size) = (ProcessBasicInformation, size_of::<Basics>() as u32);
        // SAFETY: the handle is open, and the call writes no more than `size` bytes of numbers.
        checked_status(unsafe {
            NtQueryInformationProcess(process, class, into, size, ptr::null_mut())
        })?;
        Ok(basics)
    }

    /// One that has exited is a zombie for as long as anybody has a handle to it.
    pub fn read_process(&self) -> io::Result<ProcessInfo> {
        let (id, mut now) = (self.identity()?, FILETIME::default());
        // SAFETY: the pointer is to a local of the right type.
        unsafe { GetSystemTimePreciseAsFileTime(&mut now) };
        let name = self.image().and_then(Path::file_name).unwrap_or_default();
        Ok(ProcessInfo {
            id,
            ppid: self.basics()?.ppid as u32,
            name: name.to_string_lossy().into_owned(),
            state: if is_signalled(self)? {
                State::Zombie
            } else {
                State::Running
            },
            age: Duration::from_micros(ticks(now).saturating_sub(id.start) / 10),
            resident_bytes: self.working_set(),
            cpu: None,
            has_run_exec: None,
            image: 0,
        })
    }

    /// The exit code is set as the process begins to exit, so only the handle can say when it has.
    pub fn exit_status(&self) -> io::Result<Option<ExitStatus>> {
        if !is_signalled(self)? {
            return Ok(None);
        }
        let mut code = 0;
        // SAFETY: the handle is open, and the pointer is to a local.
        checked(unsafe { GetExitCodeProcess(self.handle.as_raw_handle(), &mut code) })?;
        Ok(Some(ExitStatus::from_raw(code)))
    }

    /// By its whole path: any program can call itself `conhost.exe`.
    pub fn is_console_host(&self) -> bool {
        let host = system_folder().join("conhost.exe");
        self.image()
            .is_some_and(|image| image.as_os_str().eq_ignore_ascii_case(host))
    }

    /// One that is already exiting is no error.
    pub fn kill(&self) -> io::Result<()> {
        const STILL_ACTIVE: i32 = 259;
        let Some(target) = Self::open(self.pid, PROCESS_TERMINATE)? else {
            return Ok(());
        };
        // SAFETY: the handle is open.
        let killed = checked(unsafe { TerminateProcess(target.handle.as_raw_handle(), KILLED) });
        killed.or_else(|error| match self.basics() {
            Ok(basics) if basics.exit_status != STILL_ACTIVE => Ok(()),
            _ => Err(error),
        })
    }

    pub fn image(&self) -> Option<&Path> {
        if self.image.get().is_none() {
            let path = [1024, 32_768].into_iter().find_map(|mut length: u32| {
                let (process, mut units) = (self.handle.as_raw_handle(), vec![0; length as usize]);
                // SAFETY: the handle is open, and the buffer has `length` units.
                checked(unsafe {
                    QueryFullProcessImageNameW(process, 0, units.as_mut_ptr(), &mut length)
                })
                .ok()?;
                (length > 0).then(|| OsString::from_wide(&units[..length as usize]))
            })?;
            let _ = self.image.set(path.into());
        }
        self.image.get().map(PathBuf::as_path)
    }

    fn working_set(&self) -> u64 {
        let mut counters = PROCESS_MEMORY_COUNTERS::default();
        let size = size_of_val(&counters) as u32;
        // SAFETY: the handle is open, and the record has `size` bytes.
        unsafe { K32GetProcessMemoryInfo(self.handle.as_raw_handle(), &mut counters, size) };
        counters.WorkingSetSize as u64
    }
}

impl AsHandle for ProcessHandle {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

/// In units of 100 ns.
pub fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

pub fn read_process(pid: u32) -> io::Result<Option<ProcessInfo>> {
    ProcessHandle::open(pid, 0)?
        .map(|process| process.read_process())
        .transpose()
}

/// The processor time that the process has used itself.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let [_, _, kernel, user] = ProcessHandle::open(pid, 0).ok()??.times().ok()?;
    Some(Duration::from_micros((kernel + user) / 10))
}

/// Only the kill can be sent to one process.
pub fn signal(id: Identity, signal: Signal) -> io::Result<()> {
    if signal != Signal::Kill {
        return Err(unsupported_signal(signal));
    }
    ProcessHandle::find(id, 0)?.map_or(Ok(()), |process| process.kill())
}

/// Whether we lack the right to end this process.
pub fn is_protected(pid: u32) -> bool {
    let opened = ProcessHandle::open(pid, PROCESS_TERMINATE);
    opened.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// Returns whether the process ended within `timeout`.
pub fn wait_gone(id: Identity, timeout: Duration) -> io::Result<bool> {
    let Some(process) = ProcessHandle::find(id, 0)? else {
        return Ok(true);
    };
    let start = Instant::now();
    loop {
        let left = timeout.saturating_sub(start.elapsed());
        let has_ended = wait_any(&[process.as_handle()], Some(left))?;
        if has_ended || left.is_zero() {
            return Ok(has_ended);
        }
    }
}

/// `None` once the parent has exited: nobody adopts an orphan. A deputy has its principal's.
pub fn parent_pid() -> Option<u32> {
    let this =
        read_process(launcher().map_or(std::process::id(), |launcher| launcher.pid)).ok()??;
    let parent = read_process(this.ppid).ok()??;
    (parent.is_alive() && parent.is_parent_of(&this)).then_some(this.ppid)
}
