//! A kqueue. `poll` finds it readable while it has events, and a forked child does not inherit it.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr};

use crate::os::tracker_api::ProcessEvents;

const BATCH: usize = 256;

/// The limit keeps a storm of forks from making the keeper deaf to its owner.
const MAX_BATCHES: usize = 64;

const NO_EVENT: libc::kevent = libc::kevent {
    ident: 0,
    filter: 0,
    flags: 0,
    fflags: 0,
    data: 0,
    udata: ptr::null_mut(),
};

pub struct Kqueue(pub Arc<OwnedFd>);

impl Kqueue {
    pub fn new() -> io::Result<Self> {
        // SAFETY: `kqueue` has no preconditions.
        match unsafe { libc::kqueue() } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, and nothing else owns it.
            fd => Ok(Self(Arc::new(unsafe { OwnedFd::from_raw_fd(fd) }))),
        }
    }

    /// It fails with `ESRCH` from the start of the process's exit, while its files are still open.
    /// `NOTE_EXIT` comes after they are closed, but before the process can be reaped.
    pub fn watch_process(&self, pid: u32, notes: u32) -> io::Result<()> {
        self.add(libc::kevent {
            ident: pid as usize,
            filter: libc::EVFILT_PROC,
            fflags: notes,
            ..NO_EVENT
        })
    }

    /// The event comes even if the signal is blocked or ignored.
    pub fn watch_signal(&self, number: i32) -> io::Result<()> {
        self.add(libc::kevent {
            ident: number as usize,
            filter: libc::EVFILT_SIGNAL,
            ..NO_EVENT
        })
    }

    /// An event comes when bytes arrive, and when the other end is closed.
    pub fn watch_input(&self, fd: RawFd) -> io::Result<()> {
        self.add(libc::kevent {
            ident: fd as usize,
            filter: libc::EVFILT_READ,
            ..NO_EVENT
        })
    }

    /// Takes the event of [`Self::watch_input`], and returns whether the other end is closed.
    pub fn take_end_of_input(&self) -> bool {
        let mut room = [NO_EVENT];
        self.exchange(&[], &mut room).is_ok() && room[0].flags & libc::EV_EOF != 0
    }

    /// Replaces a timer that has not expired.
    pub fn set_timer(&self, after: Duration) -> io::Result<()> {
        self.add(libc::kevent {
            filter: libc::EVFILT_TIMER,
            flags: libc::EV_ONESHOT,
            data: after.as_millis() as isize,
            ..NO_EVENT
        })
    }

    fn add(&self, mut change: libc::kevent) -> io::Result<()> {
        change.flags |= libc::EV_ADD | libc::EV_CLEAR;
        self.exchange(&[change], &mut []).map(drop)
    }

    pub fn take_events(&self) -> ProcessEvents {
        let mut events = ProcessEvents::default();
        let mut room = [NO_EVENT; BATCH];
        for _ in 0..MAX_BATCHES {
            let count = self.exchange(&[], &mut room).unwrap_or(0);
            for &libc::kevent {
                ident,
                filter,
                fflags,
                ..
            } in &room[..count]
            {
                let notes = if filter == libc::EVFILT_PROC {
                    fflags
                } else {
                    0
                };
                events.needs_listing |= filter == libc::EVFILT_TIMER
                    || notes & (libc::NOTE_FORK | libc::NOTE_EXEC) != 0;
                events
                    .exited
                    .extend((notes & libc::NOTE_EXIT != 0).then_some(ident as u32));
            }
            if count < BATCH {
                break;
            }
        }
        events
    }

    /// For a queue that watches nothing but exits, of which each process has only one.
    pub fn take_all_exits(&self) -> io::Result<Vec<u32>> {
        let (mut exited, mut room) = (Vec::new(), [NO_EVENT; BATCH]);
        loop {
            let count = self.exchange(&[], &mut room)?;
            exited.extend(room[..count].iter().map(|event| event.ident as u32));
            if count < BATCH {
                return Ok(exited);
            }
        }
    }

    /// It never blocks.
    fn exchange(&self, changes: &[libc::kevent], room: &mut [libc::kevent]) -> io::Result<usize> {
        let at_once = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: both lists have the lengths that are given.
        let count = unsafe {
            libc::kevent(
                self.0.as_raw_fd(),
                changes.as_ptr(),
                changes.len() as i32,
                room.as_mut_ptr(),
                room.len() as i32,
                &at_once,
            )
        };
        usize::try_from(count).map_err(|_| io::Error::last_os_error())
    }
}
