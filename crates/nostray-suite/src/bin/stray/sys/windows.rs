//! The fixture on Windows, where the polite signal is a console event.
//!
//! | step | |
//! |---|---|
//! | `group [ STEPS ]`, `console [ STEPS ]` | start a child in a process group of its own, or with a hidden console |
//! | `break-away [ STEPS ]` | start a child that asks to break away from its job |
//! | `note-start=F` | write to `F` what this process was started with: its console, and the C runtime's block |
//! | `heed-ctrl-c` | survive Ctrl-C, but hand down no order to ignore it |
//! | `press-ctrl-c=F` | send Ctrl-C to a console made for the test, and write to `F` how many events arrive |
//! | `request=F [ WORDS ]` | send the words to the keeper as lines, and write the last answer to `F` |

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::windows::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    CTRL_C_EVENT, GenerateConsoleCtrlEvent, GetConsoleProcessList, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, DETACHED_PROCESS,
    GetCurrentProcess, GetStartupInfoW, STARTUPINFOW, TerminateProcess,
};
use windows_sys::core::BOOL;

use crate::Result;
use crate::fixture::Fixture;
use crate::syntax::Step;

static ARRIVALS: AtomicU32 = AtomicU32::new(0);

pub fn perform(fixture: &mut Fixture, Step { verb, value, block }: &Step) -> Result<bool> {
    match verb.as_str() {
        "group" => drop(fixture.spawn(block, with_flags::<CREATE_NEW_PROCESS_GROUP>)?),
        "console" => drop(fixture.spawn(block, with_flags::<CREATE_NO_WINDOW>)?),
        "break-away" => drop(fixture.spawn(block, with_flags::<CREATE_BREAKAWAY_FROM_JOB>)?),
        "heed-ctrl-c" => heed_ctrl_c(),
        "note-start" => fixture.note(value, describe_start())?,
        "press-ctrl-c" => fixture.note(value, press_ctrl_c(fixture)?.to_string())?,
        "request" => fixture.note(value, request(block)?)?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn with_flags<const FLAGS: u32>(command: &mut Command) -> &mut Command {
    command.creation_flags(FLAGS)
}

fn describe_start() -> String {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        /// The fifth word points to the process's parameters, where the console's flags are.
        fn RtlGetCurrentPeb() -> *const [*const u8; 5];
    }
    const CONSOLE_FLAGS_AT: usize = 16 + size_of::<usize>();
    let (mut startup, mut pid) = (STARTUPINFOW::default(), 0);
    // SAFETY: each pointer is to a local, and a process's parameters last as long as it does.
    let (flags, on_console) = unsafe {
        GetStartupInfoW(&mut startup);
        let flags = (*RtlGetCurrentPeb())[4].add(CONSOLE_FLAGS_AT).read();
        (flags, GetConsoleProcessList(&mut pid, 1))
    };
    let (ignores, block) = (flags & 1 != 0, startup.cbReserved2);
    format!("ignores-ctrl-c={ignores} on-console={on_console} block={block};")
}

fn heed_ctrl_c() {
    ignore_polite_signals();
    // SAFETY: the call takes no pointer. It undoes an inherited order to ignore Ctrl-C.
    unsafe { SetConsoleCtrlHandler(None, 0) };
}

fn press_ctrl_c(fixture: &Fixture) -> Result<u32> {
    /// This process, the guard, its deputy and its caller.
    const OURS: u32 = 4;
    let mut attached = [0; OURS as usize];
    // SAFETY: the buffer has room for that many.
    if !(1..=OURS).contains(&unsafe { GetConsoleProcessList(attached.as_mut_ptr(), OURS) }) {
        return Err("this console is not the test's own".into());
    }
    heed_ctrl_c();
    // SAFETY: the call takes no pointer.
    unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) };
    fixture.wait_until(|| ARRIVALS.load(Ordering::SeqCst) > 0);
    // Nothing announces that a second event will never come.
    std::thread::sleep(Duration::from_secs(1));
    Ok(ARRIVALS.load(Ordering::SeqCst))
}

/// All requests of a process go over one connection.
fn request(lines: &[OsString]) -> Result<String> {
    static CONNECTION: Mutex<Option<BufReader<File>>> = Mutex::new(None);
    let mut connection = CONNECTION.lock().map_err(|_| "a request panicked")?;
    let connection = match &mut *connection {
        Some(connection) => connection,
        none => {
            let address = std::env::var("NOSTRAY_SOCKET")?;
            none.insert(BufReader::new(
                File::options().read(true).write(true).open(address)?,
            ))
        }
    };
    let text = String::from_iter(lines.iter().map(|line| format!("{}\n", line.display())));
    connection.get_mut().write_all(text.as_bytes())?;
    Ok(connection
        .lines()
        .nth(lines.len() - 1)
        .ok_or("no answer")??)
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
        ARRIVALS.fetch_add(1, Ordering::SeqCst);
        1
    }
    // SAFETY: the handler only stores to a static.
    unsafe { SetConsoleCtrlHandler(Some(note_arrival), 1) };
}

/// Returns a function that says whether a console event has arrived since this call.
pub fn catch_polite_signal() -> impl FnMut() -> bool {
    ignore_polite_signals();
    || ARRIVALS.swap(0, Ordering::SeqCst) > 0
}

/// Ends with the status of an abort, but without the crash reporter, which would join the tree.
pub fn abort_quietly() -> ! {
    const STATUS_STACK_BUFFER_OVERRUN: u32 = 0xC000_0409;
    // SAFETY: the handle is this process's own.
    unsafe { TerminateProcess(GetCurrentProcess(), STATUS_STACK_BUFFER_OVERRUN) };
    process::abort()
}
