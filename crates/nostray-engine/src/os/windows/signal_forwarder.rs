//! The console events of the `nostray` command.
//!
//! The root shares the command's console and process group, so it gets every event from the
//! console itself. The command only has to survive it, and to tell the keeper.

use std::collections::VecDeque;
use std::io;
use std::os::windows::io::AsHandle;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

use super::KeeperConnection;
use super::handle::{Event, wait_any};
use super::status::NAMED_SIGNALS;
use super::streams::release_own_pipes;
use crate::model::{CaughtSignal, Signal};
use crate::os::lock;

static CAUGHT: Mutex<VecDeque<Signal>> = Mutex::new(VecDeque::new());
static HAS_CAUGHT: AtomicBool = AtomicBool::new(false);
static WAKE_EVENT: LazyLock<Option<Event>> = LazyLock::new(|| Event::new().ok());

/// Signals that never come here count too, so that one command line serves on every system.
pub fn can_catch(signal: Signal) -> bool {
    !matches!(signal, Signal::Kill | Signal::Stop)
}

/// Ctrl-Break stands for each of these but the kill.
pub fn can_send(signal: Signal) -> bool {
    NAMED_SIGNALS.iter().any(|&(named, _)| named == signal)
}

pub struct SignalForwarder(());

impl SignalForwarder {
    /// Until `listen`, an event ends this process and with it the job, so none is lost.
    pub fn begin() -> Self {
        Self(())
    }

    /// For a root that stands in for a child of its own, which is yet to get the pipes.
    pub fn for_supervisor() -> io::Result<Self> {
        // SAFETY: the handler may run on any thread, at any time.
        unsafe { SetConsoleCtrlHandler(Some(note_event), 1) };
        Ok(Self(()))
    }

    /// The root runs: gives up its pipes, and starts to catch events.
    pub fn listen(&mut self, _: &KeeperConnection) {
        stand_aside();
    }

    /// Sleeps until an event comes, and returns it; or until the keeper has sent something.
    pub fn wait(&self, connection: &KeeperConnection) -> io::Result<Option<CaughtSignal>> {
        let caught = WAKE_EVENT.as_ref().map(Event::as_handle);
        wait_any(
            &Vec::from_iter(caught.into_iter().chain([connection.readable()])),
            None,
        )?;
        Ok(take_event())
    }

    /// Sleeps until an event comes, and returns it. It may return early.
    pub fn wait_for_signal(&self, timeout: Duration) -> Option<CaughtSignal> {
        match WAKE_EVENT.as_ref() {
            Some(caught) => drop(wait_any(&[caught.as_handle()], Some(timeout))),
            None => std::thread::sleep(timeout),
        }
        take_event()
    }

    /// No keeper asks for it: a root is never reported suspended here.
    pub fn suspend(&self, _: Signal, _: &KeeperConnection) -> bool {
        true
    }
}

fn take_event() -> Option<CaughtSignal> {
    let mut caught = lock(&CAUGHT);
    let signal = caught.pop_front();
    if caught.is_empty() {
        WAKE_EVENT.iter().for_each(Event::reset);
    }
    signal.map(|signal| CaughtSignal {
        signal,
        from_terminal: true,
        was_ignored: false,
    })
}

/// Leaves the input, the output and the console's events to the child that has just started.
pub fn stand_aside() {
    // Not the null handler, which children would inherit as an order to ignore Ctrl-C.
    // SAFETY: the handler may run on any thread, at any time.
    unsafe { SetConsoleCtrlHandler(Some(note_event), 1) };
    release_own_pipes();
}

pub fn has_caught_event() -> bool {
    HAS_CAUGHT.load(Ordering::Relaxed)
}

/// The system calls it on a thread of its own.
extern "system" fn note_event(event: u32) -> BOOL {
    let signal = match event {
        CTRL_C_EVENT => Signal::Interrupt,
        CTRL_BREAK_EVENT => Signal::Quit,
        _ => Signal::Hangup,
    };
    HAS_CAUGHT.store(true, Ordering::Relaxed);
    let mut caught = lock(&CAUGHT);
    caught.push_back(signal);
    WAKE_EVENT.iter().for_each(Event::set);
    drop(caught);
    // When the console closes, the process is ended as soon as this returns, or after some seconds.
    if signal == Signal::Hangup {
        loop {
            std::thread::park();
        }
    }
    1
}
