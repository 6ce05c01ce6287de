//! Identifies processes and signals them.

use std::ffi::c_void;
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};
use std::{io, mem};

use rustix::io::Errno;

use super::libproc;
use super::libproc::about;
use super::records::{HAS_RUN_EXEC, IS_EXITING, ShortStatus, StatusWithIds, UniqueIds, terminated};
use crate::model::{Identity, Listing, ProcessApi, ProcessInfo, Signal, State};
use crate::os::System;
use crate::os::algorithms::xnu::{self, KernelIds, ProcessStatus, XnuApi, identity};
use crate::os::unix::{kill, native_signal};

pub fn read_process(pid: u32) -> io::Result<Option<ProcessInfo>> {
    Ok(Xnu.read_process(pid)?.map(|status| status.info))
}

/// True only if that very process has certainly given up its pid.
pub fn is_reaped(id: Identity) -> bool {
    matches!(System.reread_process(id), Ok(None))
}

/// Whether that very process has begun to exit.
#[cfg(feature = "pty")]
pub fn is_exiting(id: Identity) -> bool {
    matches!(Xnu.read_process(id.pid), Ok(Some(status)) if status.is_exiting && id.is(status.info.id))
}

/// The processor time that the process has used itself.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    unsafe extern "C" {
        fn mach_timebase_info(numerator_and_denominator: *mut [u32; 2]) -> i32;
    }
    let task = about::<libc::proc_taskinfo>(pid).ok()?;
    // The times are in the clock's own unit, which is a nanosecond only on Intel processors.
    let mut unit = [0; 2];
    // SAFETY: the record that the call fills is two 32-bit numbers.
    unsafe { mach_timebase_info(&mut unit) };
    let ticks = task.pti_total_user.saturating_add(task.pti_total_system);
    let nanoseconds = ticks
        .checked_mul(unit[0].into())?
        .checked_div(unit[1].into());
    nanoseconds.map(Duration::from_nanos)
}

pub fn signal(id: Identity, signal: Signal) -> io::Result<()> {
    xnu::signal(&Xnu, id, signal)
}

pub fn subtrees(tops: &[Identity]) -> io::Result<Listing> {
    xnu::subtrees(&Xnu, tops)
}

pub struct Xnu;

impl XnuApi for Xnu {
    fn pids(&self) -> io::Result<Vec<u32>> {
        Ok(libproc::all_pids()?)
    }

    fn ids(&self, pid: u32) -> io::Result<Option<KernelIds>> {
        Ok(unless_free(about::<UniqueIds>(pid))?.map(|ids| KernelIds {
            serial: ids.serial,
            parent_serial: ids.parent_serial,
            version: ids.version,
            first_parent_version: ids.first_parent_version,
        }))
    }

    fn read_process(&self, pid: u32) -> io::Result<Option<ProcessStatus>> {
        unless_free(match about(pid) {
            Ok(record) => Ok(own_users(pid, &record)),
            Err(Errno::SRCH) => Err(Errno::SRCH),
            Err(_) => other_users(pid),
        })
    }

    fn signal_version(&self, pid: u32, version: i32, signal: Signal) -> Option<io::Result<bool>> {
        let send = (*SIGNAL_BY_TOKEN)?;
        Some(native_signal(signal).and_then(|signal| {
            match send_by_token(send, pid, version, signal.as_raw()) {
                0 => Ok(true),
                libc::ESRCH => Ok(false),
                error => Err(io::Error::from_raw_os_error(error)),
            }
        }))
    }

    fn signal_pid(&self, pid: u32, signal: Signal) -> io::Result<()> {
        kill(pid, signal)
    }
}

fn unless_free<T>(answer: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match answer {
        Err(Errno::SRCH) => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

fn own_users(pid: u32, StatusWithIds { status, ids }: &StatusWithIds) -> ProcessStatus {
    let started = Duration::from_secs(status.pbi_start_tvsec)
        .saturating_add(Duration::from_micros(status.pbi_start_tvusec));
    let name = if status.pbi_name[0] == 0 {
        &status.pbi_comm[..]
    } else {
        &status.pbi_name[..]
    };
    let name: Vec<u8> = name.iter().map(|&byte| byte as u8).collect();
    let task = about::<libc::proc_taskinfo>(pid).ok();
    let info = ProcessInfo {
        state: match task {
            Some(task) if task.pti_numrunning == 0 => State::Sleeping,
            _ => State::Running,
        },
        age: UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .saturating_sub(started),
        has_run_exec: Some(status.pbi_flags & HAS_RUN_EXEC != 0),
        image: ids.version.unsigned_abs().into(),
        resident_bytes: task.map_or(0, |task| task.pti_resident_size),
        ..ProcessInfo::hidden(identity(pid, ids.serial), status.pbi_ppid)
    };
    described(info, &name, status.pbi_status, status.pbi_flags)
}

/// It takes two records, which are of one process if its serial is the same before and after.
fn other_users(pid: u32) -> rustix::io::Result<ProcessStatus> {
    let serial = about::<UniqueIds>(pid)?.serial;
    let status = about::<ShortStatus>(pid)?;
    if about::<UniqueIds>(pid)?.serial != serial {
        return Err(Errno::AGAIN);
    }
    let info = ProcessInfo::hidden(identity(pid, serial), status.ppid);
    Ok(described(info, &status.name, status.state, status.flags))
}

fn described(info: ProcessInfo, name: &[u8], state: u32, flags: u32) -> ProcessStatus {
    // A process becomes `SZOMB` only after its files are closed. Whether it sleeps is known
    // only to its threads.
    let state = match state {
        libc::SZOMB => State::Zombie,
        libc::SSTOP => State::Suspended,
        _ => info.state,
    };
    let name = String::from_utf8_lossy(terminated(name)).into_owned();
    ProcessStatus {
        info: ProcessInfo {
            name,
            state,
            ..info
        },
        is_exiting: state == State::Zombie || flags & IS_EXITING != 0,
    }
}

/// `proc_signal_with_audittoken`, which returns its error number.
type SignalByToken = unsafe extern "C" fn(*mut [u32; 8], i32) -> i32;

/// It came with macOS 14.2, and is used only if it refuses a version that is not the process's.
static SIGNAL_BY_TOKEN: LazyLock<Option<SignalByToken>> = LazyLock::new(|| {
    let address = libproc::optional_function(c"proc_signal_with_audittoken")?;
    // SAFETY: this is the function's signature in `libproc.c`.
    let send = unsafe { mem::transmute::<*mut c_void, SignalByToken>(address.as_ptr()) };
    let this = std::process::id();
    let wrong_version = !about::<UniqueIds>(this).ok()?.version;
    // Should this signal arrive after all, it is ignored by default.
    (send_by_token(send, this, wrong_version, libc::SIGURG) == libc::ESRCH).then_some(send)
});

pub fn can_signal_by_token() -> bool {
    SIGNAL_BY_TOKEN.is_some()
}

fn send_by_token(send: SignalByToken, pid: u32, version: i32, number: i32) -> i32 {
    // The kernel reads only these two words of an audit token.
    let mut token = [0, 0, 0, 0, 0, pid, 0, version as u32];
    // SAFETY: the token has the size of an `audit_token_t`, and outlives the call.
    unsafe { send(&mut token, number) }
}
