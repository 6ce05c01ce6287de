//! The console events of the `nostray` command.
//!
//! The root shares the command's console and process group, so it gets every event from the
//! console itself. The command only has to survive it, and to tell the keeper.

use std::collections::VecDeque;
use std::io;
use std::os::windows::io::AsHandle;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

use super::KeeperConnection;
use super::handle::{Event, wait_any};
use super::streams::release_own_pipes;
use crate::model::{CaughtSignal, Signal, Wake};
use crate::os::lock;

static CAUGHT: Mutex<VecDeque<Signal>> = Mutex::new(VecDeque::new());
static HAS_CAUGHT: AtomicBool = AtomicBool::new(false);
static WAKE_EVENT: LazyLock<Option<Event>> = LazyLock::new(|| Event::new().ok());

pub struct SignalForwarder(());

impl SignalForwarder {
    /// Until `listen`, an event ends this process and with it the job, so none is lost.
    pub fn begin() -> Self {
        Self(())
    }

    /// The root runs: gives up its pipes, and starts to catch events.
    pub fn listen(&mut self, _: &KeeperConnection, _keep_open: &[i32]) {
        stand_aside();
    }

    pub fn wait(&mut self, link: &KeeperConnection) -> io::Result<Wake> {
        let wake_fd = WAKE_EVENT.as_ref().map(Event::as_handle);
        wait_any(
            &Vec::from_iter(wake_fd.into_iter().chain([link.news()])),
            None,
        )?;
        let mut caught = lock(&CAUGHT);
        let Some(signal) = caught.pop_front() else {
            WAKE_EVENT.iter().for_each(Event::reset);
            return Ok(Wake::News);
        };
        Ok(Wake::Signal(CaughtSignal {
            signal,
            from_terminal: true,
            was_ignored: false,
        }))
    }

    /// No keeper asks for it: a root is never reported suspended here.
    pub fn suspend(&self, _: Signal, _: &KeeperConnection) {}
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
