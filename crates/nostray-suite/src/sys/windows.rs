//! The probe on Windows: sharing modes for the lock, and process handles.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nostray::Verdict;
use windows_sys::Win32::Foundation::{ERROR_SHARING_VIOLATION, FILETIME, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    WaitForSingleObject,
};

use crate::liveness::ProcessState;

pub const BEST_VERDICT: Verdict = Verdict::Confirmed;
pub const HAS_SIGNALS: bool = false;
/// Long, because Wine's server can crash if a job is killed while a member is starting.
pub const FIRST_TIMEOUT: Duration = Duration::from_secs(5);

/// Left as it is: the canonical form has a `\\?\` prefix, which a working directory cannot have.
pub fn real_path(path: &Path) -> PathBuf {
    path.to_owned()
}

/// An open handle is the lock. Unlike a byte-range lock, it is sure to be gone when its process is signalled.
pub fn hold_lock(path: &Path) -> io::Result<File> {
    loop {
        match File::open(path) {
            Err(error) if is_in_use(&error) => std::thread::sleep(Duration::from_millis(1)),
            result => return result,
        }
    }
}

pub fn lock_is_free(path: &Path) -> bool {
    // A probe holds the lock for a moment, and another would take that for a member.
    static PROBING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = PROBING.lock();
    match OpenOptions::new().read(true).share_mode(0).open(path) {
        Ok(_) => true,
        Err(error) if is_in_use(&error) => false,
        Err(error) => panic!("cannot probe the lock: {error}"),
    }
}

fn is_in_use(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32)
}

pub fn read_state(pid: u32) -> Option<ProcessState> {
    // SAFETY: takes no pointer, and a handle that it returns is ours to close.
    let process = unsafe {
        let handle = OpenProcess(
            PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE,
            0,
            pid,
        );
        (!handle.is_null()).then(|| OwnedHandle::from_raw_handle(handle))
    }?;
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and each pointer is to a local of the right type.
    let (known, wait) = unsafe {
        let known = GetProcessTimes(
            process.as_raw_handle(),
            &mut created,
            &mut exited,
            &mut kernel,
            &mut user,
        );
        (known != 0, WaitForSingleObject(process.as_raw_handle(), 0))
    };
    let birth = u64::from(created.dwHighDateTime) << 32 | u64::from(created.dwLowDateTime);
    known.then_some(ProcessState {
        birth,
        running: wait != WAIT_OBJECT_0,
    })
}
