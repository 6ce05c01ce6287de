//! Our own console: its modes, and Ctrl-Break, the one polite signal that can be aimed at a group.

use std::fs::File;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent, GetConsoleMode, GetConsoleProcessList,
    SetConsoleMode,
};

use super::inspect::process_group;
use crate::os::portable::job_kinship::{Attached, groups_to_interrupt};

/// Sends Ctrl-Break to each group that has only targets in it, and that `is_wanted`. Returns
/// whether there was one.
pub fn interrupt(mut is_target: impl FnMut(u32) -> bool, is_wanted: impl Fn(u32) -> bool) -> bool {
    let describe = |pid| Attached {
        group: process_group(pid),
        is_target: is_target(pid),
    };
    let console = Vec::from_iter(attached_pids().into_iter().map(describe));
    let mut was_sent = false;
    for group in groups_to_interrupt(&console) {
        // SAFETY: the call takes no pointer.
        was_sent |=
            is_wanted(group) && unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) } != 0;
    }
    was_sent
}

/// Nobody, if this process has no console.
fn attached_pids() -> Vec<u32> {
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
