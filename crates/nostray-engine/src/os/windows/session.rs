//! What stands for sessions, and for holding signals back.

use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

use super::console::attached_pids;

pub const CAN_FREEZE: bool = false;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Sessions tell an adopted orphan from a child. Here nobody adopts one.
pub fn session_of(_pid: u32) -> Option<u32> {
    None
}

/// The oldest process on this console. Programs give their children hidden consoles that last for
/// one command, so a console counts only if a standard stream is connected to it.
pub fn terminal_leader() -> Option<u32> {
    use std::io::{IsTerminal, stderr, stdin};
    let attached = (stdin().is_terminal() || stderr().is_terminal()).then(attached_pids)?;
    let seen = (attached.into_iter()).filter_map(|pid| super::read_process(pid).ok()?);
    seen.min_by_key(|it| it.id.start).map(|it| it.id.pid)
}

/// The keeper is a thread, and the console is its owner's.
pub fn leave_session() {}

/// Holds Ctrl-C and Ctrl-Break back. They end the process at the drop.
pub struct HeldSignals(());

impl HeldSignals {
    /// Begins to hold them.
    pub fn hold() -> Self {
        // SAFETY: the handler only stores to a static.
        unsafe { SetConsoleCtrlHandler(Some(hold_event), 1) };
        Self(())
    }

    /// Whether one of them asks this process to end.
    pub fn is_interrupted(&self) -> bool {
        IS_INTERRUPTED.load(Ordering::Relaxed)
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // SAFETY: this removes the handler that `hold` added.
        unsafe { SetConsoleCtrlHandler(Some(hold_event), 0) };
        if self.is_interrupted() {
            std::process::exit(STATUS_CONTROL_C_EXIT);
        }
    }
}

extern "system" fn hold_event(event: u32) -> BOOL {
    let is_held = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
    IS_INTERRUPTED.fetch_or(is_held, Ordering::Relaxed);
    is_held.into()
}
