//! The completion port on which the keeper sleeps. The job announces its members there, and
//! everything else that concerns the keeper rings it.

use std::ffi::c_void;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, mem, ptr};

use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::IO::{
    CreateIoCompletionPort, GetQueuedCompletionStatus, PostQueuedCompletionStatus,
};
use windows_sys::Win32::System::Threading::{
    RegisterWaitForSingleObject, UnregisterWaitEx, WT_EXECUTEINWAITTHREAD, WT_EXECUTEONLYONCE,
};

use super::handle::{Event, checked, has_code, milliseconds, owned, wait_any};
use crate::model::EndedBy;
use crate::os::lock;

/// The `JOB_OBJECT_MSG_` messages that are kept. The job's others only wake the keeper.
const ACTIVE_PROCESS_LIMIT: u32 = 3;
const NEW_PROCESS: u32 = 6;
const JOB_MEMORY_LIMIT: u32 = 10;

/// The longest sleep once a ring has been lost.
const POLLING_PAUSE: Duration = Duration::from_millis(20);

pub struct Port {
    handle: OwnedHandle,
    announced: Mutex<Vec<u32>>,
    refusal: Mutex<Option<EndedBy>>,
    /// A message was taken while the keeper was awake, perhaps after it had looked at the cause.
    has_rung: AtomicBool,
    is_unreliable: AtomicBool,
}

impl Port {
    pub fn new() -> io::Result<Arc<Self>> {
        // SAFETY: these arguments make a port of its own, whose handle is new.
        let handle = unsafe {
            owned(CreateIoCompletionPort(
                INVALID_HANDLE_VALUE,
                ptr::null_mut(),
                0,
                u32::MAX,
            ))
        }?;
        Ok(Arc::new(Self {
            handle,
            announced: Mutex::default(),
            refusal: Mutex::default(),
            has_rung: false.into(),
            is_unreliable: false.into(),
        }))
    }

    pub fn ring(&self) {
        // SAFETY: the handle is an open port, and the message points to nothing.
        if unsafe { PostQueuedCompletionStatus(self.handle.as_raw_handle(), 0, 0, ptr::null()) }
            == 0
        {
            self.is_unreliable.store(true, Ordering::Relaxed);
        }
    }

    /// Returns when anything has come in since the last sleep, or after `timeout`.
    pub fn sleep(&self, timeout: Option<Duration>) {
        if !self.has_rung.swap(false, Ordering::Relaxed) {
            let is_unreliable = self.is_unreliable.load(Ordering::Relaxed);
            let pause = is_unreliable.then_some(POLLING_PAUSE);
            self.take_message(timeout.into_iter().chain(pause).min());
        }
    }

    /// The pids that the job has announced since the last call.
    pub fn take_announced(&self) -> Vec<u32> {
        self.take_waiting_messages();
        mem::take(&mut lock(&self.announced))
    }

    /// The limit on account of which the job has refused a member something.
    pub fn refusal(&self) -> Option<EndedBy> {
        self.take_waiting_messages();
        *lock(&self.refusal)
    }

    fn take_waiting_messages(&self) {
        while self.take_message(Some(Duration::ZERO)) {
            self.has_rung.store(true, Ordering::Relaxed);
        }
    }

    fn take_message(&self, timeout: Option<Duration>) -> bool {
        let (mut kind, mut key, mut subject) = (0, 0, ptr::null_mut());
        let (port, timeout) = (self.handle.as_raw_handle(), milliseconds(timeout));
        // SAFETY: the port is open, and each pointer is to a local of the right type.
        let has_come =
            unsafe { GetQueuedCompletionStatus(port, &mut kind, &mut key, &mut subject, timeout) }
                != 0;
        match kind {
            _ if !has_come => {}
            NEW_PROCESS => lock(&self.announced).push(subject.addr() as u32),
            ACTIVE_PROCESS_LIMIT => *lock(&self.refusal) = Some(EndedBy::Processes),
            JOB_MEMORY_LIMIT => *lock(&self.refusal) = Some(EndedBy::Memory),
            _ => {}
        }
        has_come
    }

    /// Rings once, when `object` is signalled. If that cannot be arranged, the keeper polls.
    pub fn alarm(self: &Arc<Self>, object: BorrowedHandle<'_>) -> Option<Alarm> {
        Alarm::set(self, object)
            .inspect_err(|_| self.is_unreliable.store(true, Ordering::Relaxed))
            .ok()
    }
}

impl AsHandle for Port {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

/// A wait in the system's thread pool, which has no limit of 64 handles.
pub struct Alarm {
    registration: HANDLE,
    /// Set once the registration has ended and no callback can run.
    is_over: Event,
    _object: OwnedHandle,
    port: Arc<Port>,
}

// SAFETY: any thread may end a registration, and nothing else is done with it.
unsafe impl Send for Alarm {}

impl Alarm {
    fn set(port: &Arc<Port>, object: BorrowedHandle<'_>) -> io::Result<Self> {
        unsafe extern "system" fn ring(port: *mut c_void, _timed_out: bool) {
            // SAFETY: the alarm keeps the port until no callback can run.
            unsafe { &*port.cast::<Port>() }.ring();
        }
        let (object, is_over) = (object.try_clone_to_owned()?, Event::new()?);
        let mut registration = ptr::null_mut();
        // SAFETY: the alarm keeps the object and the port until the registration has ended.
        checked(unsafe {
            RegisterWaitForSingleObject(
                &mut registration,
                object.as_raw_handle(),
                Some(ring),
                Arc::as_ptr(port).cast(),
                milliseconds(None),
                WT_EXECUTEONLYONCE | WT_EXECUTEINWAITTHREAD,
            )
        })?;
        Ok(Self {
            registration,
            is_over,
            _object: object,
            port: Arc::clone(port),
        })
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // Not the blocking form of this call: if the object has just been signalled, Wine 8 cancels
        // a callback that it has counted but not queued, and crashes. This form cancels nothing.
        let is_over = self.is_over.as_handle();
        // SAFETY: it is ended once, and the event is open.
        let ended =
            checked(unsafe { UnregisterWaitEx(self.registration, is_over.as_raw_handle()) });
        let will_end = ended.map_or_else(|error| has_code(&error, ERROR_IO_PENDING), |()| true);
        if !(will_end && wait_any(&[is_over], None).unwrap_or(false)) {
            // A callback may still run, so the port must stay.
            mem::forget(Arc::clone(&self.port));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alarm_can_be_dropped_as_it_rings() {
        let ring_and_drop = || {
            let port = Port::new().unwrap();
            for _ in 0..2_000 {
                let event = Event::new().unwrap();
                let alarm = port.alarm(event.as_handle()).unwrap();
                event.set();
                drop(alarm);
                port.take_announced();
                assert_eq!(Arc::strong_count(&port), 1);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(ring_and_drop);
            }
        });
    }
}
