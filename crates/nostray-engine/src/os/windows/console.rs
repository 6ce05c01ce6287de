//! Our own console: its modes, and Ctrl-Break, the one polite signal that can be aimed at a group.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::sync::{Mutex, MutexGuard};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, GenerateConsoleCtrlEvent, GetConsoleMode,
    GetConsoleProcessList, SetConsoleCtrlHandler, SetConsoleMode,
};
use windows_sys::core::BOOL;

use super::inspect::own_console;
use crate::os::lock;

/// Returns whether the event was sent.
pub fn send_ctrl_break(group: u32) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) != 0 }
}

/// The processes on our console, or none if this process has no console.
pub fn attached_pids() -> Vec<u32> {
    let mut pids = vec![0; 64];
    loop {
        let room = pids.len();
        // SAFETY: the buffer has room for that many.
        let count = unsafe { GetConsoleProcessList(pids.as_mut_ptr(), room as u32) } as usize;
        pids.resize(count, 0);
        if count <= room {
            return pids;
        }
    }
}

/// Whether this process was started with no console at all, not even a hidden one.
pub fn is_detached() -> bool {
    attached_pids().is_empty() && own_console().is_some_and(|console| !console.has_handle)
}

/// While it lives, a new child does not inherit this process's order to ignore Ctrl-C.
///
/// A process has that order if it, or an ancestor, began a process group. The order passes even to
/// a child on another console, where a typed Ctrl-C would then do nothing.
pub struct CtrlCForChild {
    was_ignored: bool,
    /// Without it, one thread could restore the order while another is still starting its child.
    _turn: MutexGuard<'static, ()>,
}

impl CtrlCForChild {
    pub fn enable() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = lock(&TURN);
        let was_ignored = own_console().is_some_and(|console| console.ignores_ctrl_c);
        if was_ignored {
            // A handler, which no child inherits, ignores Ctrl-C for this process meanwhile.
            // SAFETY: the handler touches nothing.
            unsafe {
                SetConsoleCtrlHandler(Some(ignore_ctrl_c), 1);
                SetConsoleCtrlHandler(None, 0);
            }
        }
        Self { was_ignored, _turn }
    }
}

impl Drop for CtrlCForChild {
    fn drop(&mut self) {
        if self.was_ignored {
            // SAFETY: this undoes the two calls of `enable`.
            unsafe {
                SetConsoleCtrlHandler(None, 1);
                SetConsoleCtrlHandler(Some(ignore_ctrl_c), 0);
            }
        }
    }
}

extern "system" fn ignore_ctrl_c(event: u32) -> BOOL {
    (event == CTRL_C_EVENT).into()
}

/// The modes of the console's input and output, as they were before the command ran.
pub struct TerminalModes(Vec<(File, u32)>);

impl TerminalModes {
    pub fn save() -> Option<Self> {
        let save = |name| {
            let console = File::options().read(true).write(true).open(name).ok()?;
            let mut mode = 0;
            // SAFETY: the handle is open, and the out pointer is valid.
            let is_console = unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) } != 0;
            is_console.then_some((console, mode))
        };
        Some(Self(
            ["CONIN$", "CONOUT$"].into_iter().filter_map(save).collect(),
        ))
    }

    pub fn restore(self) {
        for (console, mode) in self.0 {
            // SAFETY: the handle is open.
            unsafe { SetConsoleMode(console.as_raw_handle(), mode) };
        }
    }
}
