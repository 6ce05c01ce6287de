//! The fixture on Windows, where the polite signal is a console event.

use std::os::windows::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS, GetCurrentProcess, TerminateProcess,
};
use windows_sys::core::BOOL;

use crate::Result;
use crate::actor::Actor;
use crate::syntax::Step;

static ARRIVED: AtomicBool = AtomicBool::new(false);

/// Windows has no steps of its own.
pub fn perform(_: &mut Actor, _: &Step) -> Result<bool> {
    Ok(false)
}

pub fn detached(command: &mut Command) -> &mut Command {
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
}

pub fn ignore_polite_signals() {
    extern "system" fn note_arrival(_event: u32) -> BOOL {
        ARRIVED.store(true, Ordering::SeqCst);
        1
    }
    // SAFETY: the handler only stores to a static.
    unsafe { SetConsoleCtrlHandler(Some(note_arrival), 1) };
}

/// Returns a function that says whether a console event has arrived since this call.
pub fn catch_polite_signal() -> impl FnMut() -> bool {
    ignore_polite_signals();
    || ARRIVED.swap(false, Ordering::SeqCst)
}

/// Ends with the status of an abort, but without the crash reporter, which would join the tree.
pub fn abort_quietly() -> ! {
    const STATUS_STACK_BUFFER_OVERRUN: u32 = 0xC000_0409;
    // SAFETY: the handle is this process's own.
    unsafe { TerminateProcess(GetCurrentProcess(), STATUS_STACK_BUFFER_OVERRUN) };
    process::abort()
}
