//! Our own console: its modes, and Ctrl-Break, the one polite signal that can be aimed at a group.

use std::fs::File;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent, GetConsoleMode, GetConsoleProcessList,
    SetConsoleMode,
};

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
