//! One end of a pipe, with one operation at a time that goes on in the background.

use std::hash::{BuildHasher, RandomState};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::sync::Arc;
use std::{io, mem, ptr};

use windows_sys::Win32::Foundation::{
    ERROR_IO_INCOMPLETE, ERROR_IO_PENDING, ERROR_PIPE_CONNECTED, HANDLE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_OVERLAPPED, FILE_FLAGS_AND_ATTRIBUTES, ReadFile, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_TYPE_BYTE,
};
use windows_sys::core::BOOL;

use super::completion::{Alarm, Port};
use super::handle::{Event, checked, has_code, owned, terminated};

/// What a pipe holds, and so the most that one read can bring.
const CAPACITY: u32 = 64 * 1024;

/// A name that nobody can guess.
pub fn new_pipe_name() -> String {
    let random = || RandomState::new().hash_one(std::process::id());
    format!(r"\\.\pipe\nostray-{:016x}{:016x}", random(), random())
}

/// The server's end of a pipe in byte mode, for overlapped use.
pub fn create_pipe(
    name: &str,
    mode: FILE_FLAGS_AND_ATTRIBUTES,
    instances: u32,
) -> io::Result<OwnedHandle> {
    let (name, mode) = (terminated(name)?, mode | FILE_FLAG_OVERLAPPED);
    let kind = PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS;
    // SAFETY: the name is terminated, the last pointer may be null, and the handle is new.
    unsafe {
        owned(CreateNamedPipeW(
            name.as_ptr(),
            mode,
            kind,
            instances,
            CAPACITY,
            CAPACITY,
            0,
            ptr::null(),
        ))
    }
}

pub struct Pipe {
    handle: OwnedHandle,
    done: Event,
    /// The system writes to this record and to the buffer until the operation is over.
    record: *mut OVERLAPPED,
    buffer: Vec<u8>,
    stage: Stage,
    alarm: Option<Alarm>,
}

// SAFETY: the record is this pipe's own, and any thread may finish or cancel an operation.
unsafe impl Send for Pipe {}

enum Stage {
    Idle,
    Begun,
    /// It was over before it began, and the record has no result.
    Settled(io::Result<()>),
}

impl Pipe {
    /// The handle must be open for overlapped use.
    pub fn new(handle: OwnedHandle) -> io::Result<Self> {
        Ok(Self {
            handle,
            done: Event::new()?,
            record: Box::into_raw(Box::default()),
            buffer: Vec::new(),
            stage: Stage::Idle,
            alarm: None,
        })
    }

    pub fn begin_connect(&mut self) {
        // SAFETY: `begin` keeps the record until the operation is over.
        self.begin(Vec::new(), |pipe, _, _, record| unsafe {
            ConnectNamedPipe(pipe, record)
        });
    }

    pub fn begin_read(&mut self) {
        // SAFETY: `begin` keeps the buffer and the record until the operation is over.
        self.begin(
            vec![0; CAPACITY as usize],
            |pipe, bytes, length, record| unsafe {
                ReadFile(pipe, bytes, length, ptr::null_mut(), record)
            },
        );
    }

    /// It is over when the last byte is in the pipe.
    pub fn begin_write(&mut self, bytes: Vec<u8>) {
        // SAFETY: `begin` keeps the buffer and the record until the operation is over.
        self.begin(bytes, |pipe, bytes, length, record| unsafe {
            WriteFile(pipe, bytes, length, ptr::null_mut(), record)
        });
    }

    fn begin(
        &mut self,
        buffer: Vec<u8>,
        call: impl FnOnce(HANDLE, *mut u8, u32, *mut OVERLAPPED) -> BOOL,
    ) {
        self.cancel();
        (self.alarm, self.buffer) = (None, buffer);
        let record = OVERLAPPED {
            hEvent: self.done().as_raw_handle(),
            ..Default::default()
        };
        // SAFETY: no operation is using the record.
        unsafe { self.record.write(record) };
        let length = u32::try_from(self.buffer.len()).unwrap_or(u32::MAX);
        let pipe = self.handle.as_raw_handle();
        self.stage = match checked(call(pipe, self.buffer.as_mut_ptr(), length, self.record)) {
            Err(error) if has_code(&error, ERROR_PIPE_CONNECTED) => Stage::Settled(Ok(())),
            Err(error) if !has_code(&error, ERROR_IO_PENDING) => Stage::Settled(Err(error)),
            _ => Stage::Begun,
        };
        if matches!(self.stage, Stage::Settled(_)) {
            self.done.set();
        }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.stage, Stage::Idle)
    }

    /// Signalled when the operation is over.
    pub fn done(&self) -> BorrowedHandle<'_> {
        self.done.as_handle()
    }

    pub fn ring_when_done(&mut self, port: &Arc<Port>) {
        self.alarm = port.alarm(self.done());
    }

    /// The bytes that were moved, once, when the operation is over.
    pub fn finish(&mut self) -> Option<io::Result<&[u8]>> {
        let moved = match mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Idle => return None,
            Stage::Settled(result) => result.map(|()| 0),
            Stage::Begun => self.result(false),
        };
        if moved
            .as_ref()
            .is_err_and(|error| has_code(error, ERROR_IO_INCOMPLETE))
        {
            self.stage = Stage::Begun;
            return None;
        }
        Some(moved.map(|count| &self.buffer[..count.min(self.buffer.len())]))
    }

    /// Ends the operation. `finish` then says how far it had come.
    pub fn cancel(&mut self) {
        if matches!(self.stage, Stage::Begun) {
            // SAFETY: the handle is open, and the record is that of its operation.
            unsafe { CancelIoEx(self.handle.as_raw_handle(), self.record) };
            let _ = self.result(true);
        }
    }

    fn result(&self, wait: bool) -> io::Result<usize> {
        let (pipe, mut count) = (self.handle.as_raw_handle(), 0);
        // SAFETY: the handle is open, and the record is that of its operation.
        checked(unsafe { GetOverlappedResult(pipe, self.record, &mut count, wait.into()) })?;
        Ok(count as usize)
    }
}

impl AsHandle for Pipe {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.cancel();
        // SAFETY: the record came from a box, and no operation is using it.
        drop(unsafe { Box::from_raw(self.record) });
    }
}
