//! Exit codes, and what stands for signals.

use std::os::windows::process::ExitStatusExt;
use std::process::ExitStatus;

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;

use crate::model::Signal;

/// The exit code of a killed member, as with `std::process::Child::kill`.
pub const KILLED: u32 = 1;

/// Those that have the same number on every Unix system.
pub const NAMED_SIGNALS: [(Signal, i32); 5] = [
    (Signal::Hangup, 1),
    (Signal::Interrupt, 2),
    (Signal::Quit, 3),
    (Signal::Kill, 9),
    (Signal::Terminate, 15),
];

pub const OTHER_SIGNALS: &[(&str, i32)] = &[];

/// A number that Windows has no use for fails later, as a signal that cannot be delivered here.
pub fn is_signal_number(number: i32) -> bool {
    number > 0
}

/// No signal ends a process here. But with `as_shells_do`, the code with which a console event
/// ends one counts as an interrupt.
pub fn fatal_signal(status: ExitStatus, as_shells_do: bool) -> Option<Signal> {
    (as_shells_do && status.code() == Some(STATUS_CONTROL_C_EXIT)).then_some(Signal::Interrupt)
}

pub fn status_to_raw(status: ExitStatus) -> i64 {
    code_of(status).cast_unsigned().into()
}

pub fn status_from_raw(raw: i64) -> ExitStatus {
    ExitStatus::from_raw(raw as u32)
}

/// Exits with all 32 bits of the code.
pub fn exit_like(status: ExitStatus) -> ! {
    std::process::exit(code_of(status))
}

fn code_of(status: ExitStatus) -> i32 {
    status.code().unwrap_or(KILLED.cast_signed())
}
