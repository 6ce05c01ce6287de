//! Handles, events and waits, and the conventions of the system's calls.

use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    HANDLE, INVALID_HANDLE_VALUE, NTSTATUS, RtlNtStatusToDosError, WAIT_FAILED, WAIT_TIMEOUT,
};
use windows_sys::Win32::System::Threading::{
    CreateEventW, INFINITE, ResetEvent, SetEvent, WaitForMultipleObjects,
};
use windows_sys::core::BOOL;

pub fn checked(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

pub fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

/// Takes the result of a call that makes a handle.
///
/// # Safety
/// Nothing else may own the handle.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    checked((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().collect()
}

pub fn terminated(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let mut units = wide(text);
    if units.contains(&0) {
        let cause = "a path or a variable has a NUL character";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    }
    units.push(0);
    Ok(units)
}

/// For the native calls, which return their error.
pub fn checked_status(status: NTSTATUS) -> io::Result<()> {
    if status >= 0 {
        return Ok(());
    }
    // SAFETY: the call only looks a number up.
    let code = unsafe { RtlNtStatusToDosError(status) };
    Err(io::Error::from_raw_os_error(code.cast_signed()))
}

/// Rounded up, so that no wait is a busy one. A wait of more than 49 days ends early.
pub fn milliseconds(timeout: Option<Duration>) -> u32 {
    timeout.map_or(INFINITE, |timeout| {
        let rounded = timeout.as_nanos().div_ceil(1_000_000);
        rounded.min((INFINITE - 1).into()) as u32
    })
}

/// Returns whether any of these, which are 64 at most, was signalled in time.
pub fn wait_any(handles: &[BorrowedHandle<'_>], timeout: Option<Duration>) -> io::Result<bool> {
    let (count, first) = (handles.len() as u32, handles.as_ptr().cast());
    // SAFETY: a borrowed handle is an open `HANDLE`, and has its layout.
    match unsafe { WaitForMultipleObjects(count, first, 0, milliseconds(timeout)) } {
        WAIT_FAILED => Err(io::Error::last_os_error()),
        result => Ok(result != WAIT_TIMEOUT),
    }
}

pub fn is_signalled(handle: impl AsHandle) -> io::Result<bool> {
    wait_any(&[handle.as_handle()], Some(Duration::ZERO))
}

/// Stays set until it is reset.
pub struct Event(OwnedHandle);

impl Event {
    pub fn new() -> io::Result<Self> {
        // SAFETY: both pointers may be null, and the handle is new.
        unsafe { owned(CreateEventW(ptr::null(), 1, 0, ptr::null())) }.map(Self)
    }

    pub fn set(&self) {
        // SAFETY: the handle is an open event.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }

    pub fn reset(&self) {
        // SAFETY: the handle is an open event.
        unsafe { ResetEvent(self.0.as_raw_handle()) };
    }
}

impl AsHandle for Event {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}
