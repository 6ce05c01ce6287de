//! Steps for Linux and macOS. Those that fork need a process with one thread.
//!
//! | step | |
//! |---|---|
//! | `own-group`, `own-session` | leave the group, or the session |
//! | `mute`, `close=N` | point the standard streams at `/dev/null`; close a descriptor |
//! | `fork [ STEPS ]`, `become [ PROGRAM ARGS ]` | fork without exec; exec without fork |
//! | `raise=N`, `suspend`, `await-stop` | die of a signal; stop itself; wait until a child has stopped |
//! | `log-signals=F` | append the number of each common signal to `F`, as a byte, and carry on |
//! | `read-tty=F`, `read-fifo` | write a line from `/dev/tty` to `F`; block in opening a FIFO |
//! | `disguised` | start a child whose name, directory and environment say nothing |
//! | `respawn=N`, `hop` | replace each of `N` children as it dies; keep moving to a new pid and session |
//! | `user=N` | become another user |

use std::ffi::{CString, OsString};
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use nostray_suite::ProcessId;
use nostray_suite::sys::{check, in_new_session};

use crate::fixture::{Fixture, lifetime};
use crate::syntax::{Step, words};
use crate::{Result, fail, shapes};

pub fn perform(fixture: &mut Fixture, Step { verb, value, block }: &Step) -> Result<bool> {
    match verb.as_str() {
        // SAFETY: takes no pointer.
        "own-group" => drop(check(unsafe { libc::setpgid(0, 0) })?),
        // SAFETY: takes no pointer.
        "own-session" => drop(check(unsafe { libc::setsid() })?),
        // SAFETY: takes no pointer.
        "user" => drop(check(unsafe { libc::setuid(value.parse()?) })?),
        // SAFETY: scripts close only standard streams, which std allows to be closed.
        "close" => drop(check(unsafe { libc::close(value.parse()?) })?),
        "mute" => {
            let null = OpenOptions::new()
                .read(true)
                .write(true)
                .open("/dev/null")?;
            for stream in 0..3 {
                // SAFETY: replaces a standard stream, which no object here owns.
                check(unsafe { libc::dup2(null.as_raw_fd(), stream) })?;
            }
        }
        "fork" => split(fixture, block, fork)?,
        "become" => {
            let (program, arguments) = block.split_first().ok_or("expected a program")?;
            return Err(fixture.command(program).args(arguments).exec().into());
        }
        "raise" => {
            forbid_cores();
            set_action(value.parse()?, libc::SIG_DFL);
            raise(fixture, value.parse()?)?;
        }
        "suspend" => raise(fixture, libc::SIGSTOP)?,
        "await-stop" => wait_for_a_child(libc::WUNTRACED)?,
        "log-signals" => log_signals(
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(fixture.dir.join(value))?,
        ),
        "read-tty" => {
            let mut line = String::new();
            BufReader::new(File::open("/dev/tty")?).read_line(&mut line)?;
            fixture.note(value, line)?;
        }
        "read-fifo" => read_fifo(fixture)?,
        "disguised" => {
            let mut command = Command::new(std::env::current_exe()?);
            let child =
                detached(command.arg0(shapes::DISGUISE).env_clear().current_dir("/")).spawn()?;
            ProcessId::of(child.id()).register(&fixture.dir)?;
            fixture.children.push(child);
        }
        "respawn" => respawn(fixture, value.parse()?)?,
        "hop" => hop(fixture)?,
        _ => return Ok(false),
    }
    Ok(true)
}

pub fn detached(command: &mut Command) -> &mut Command {
    in_new_session(command)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
}

pub fn ignore_polite_signals() {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        set_action(signal, libc::SIG_IGN);
    }
}

pub fn catch_polite_signal() -> impl FnMut() -> bool {
    catch(SIGTERM)
}

/// Returns a function that says whether a standard signal has arrived since this call.
pub fn catch(signal: c_int) -> impl FnMut() -> bool {
    static ARRIVED: [AtomicBool; 32] = [const { AtomicBool::new(false) }; 32];
    extern "C" fn note_arrival(signal: c_int) {
        ARRIVED[signal as usize].store(true, Ordering::SeqCst);
    }
    set_handler(signal, note_arrival);
    move || ARRIVED[signal as usize].swap(false, Ordering::SeqCst)
}

pub fn abort_quietly() -> ! {
    forbid_cores();
    process::abort()
}

fn forbid_cores() {
    // SAFETY: reads a value that outlives the call.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        )
    };
}

fn log_signals(log: File) {
    static LOG: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn append(signal: c_int) {
        // SAFETY: `write` is async-signal-safe, and the log is never closed.
        unsafe {
            libc::write(
                LOG.load(Ordering::SeqCst),
                [signal as u8].as_ptr().cast(),
                1,
            )
        };
    }
    LOG.store(log.into_raw_fd(), Ordering::SeqCst);
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM] {
        set_handler(signal, append);
    }
}

fn set_handler(signal: c_int, handler: extern "C" fn(c_int)) {
    set_action(signal, handler as libc::sighandler_t);
}

fn set_action(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: zeroes are a valid `sigaction`, and every handler in this file is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_RESTART;
        // Handlers do not nest, so the log keeps the order of delivery.
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

fn raise(fixture: &mut Fixture, signal: c_int) -> Result {
    fixture.announce_started()?;
    // SAFETY: takes no pointer.
    check(unsafe { libc::raise(signal) })?;
    Ok(())
}

fn wait_for_a_child(flags: c_int) -> io::Result<()> {
    // SAFETY: the status may be null.
    check(unsafe { libc::waitpid(-1, ptr::null_mut(), flags) }).map(drop)
}

/// Returns whether this is the child.
fn fork() -> io::Result<bool> {
    // SAFETY: scripts fork only while the process has one thread.
    check(unsafe { libc::fork() }).map(|pid| pid == 0)
}

/// Runs steps in the copy of this process that `divide` makes, and waits until it has started.
pub fn split(
    fixture: &mut Fixture,
    steps: &[OsString],
    divide: fn() -> io::Result<bool>,
) -> Result {
    fixture.start_child(steps, |fixture, arguments| {
        if divide()? {
            carry_on_as_child(fixture, &arguments[1..])
        } else {
            Ok(())
        }
    })
}

fn carry_on_as_child(parent: &Fixture, steps: &[OsString]) -> ! {
    Fixture::join(parent.dir.clone())
        .unwrap_or_else(|error| fail(&*error))
        .perform_and_exit(steps)
}

fn read_fifo(fixture: &mut Fixture) -> Result {
    let path = fixture.dir.join("fifo");
    let c_path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string. The alarm ends an `open` that nothing else would.
    unsafe {
        check(libc::mkfifo(c_path.as_ptr(), 0o600))?;
        libc::alarm(lifetime().as_secs().try_into()?);
    }
    fixture.announce_started()?;
    File::open(path)?;
    Ok(())
}

fn respawn(fixture: &mut Fixture, at_once: usize) -> Result {
    const MOST_CHILDREN: usize = 2000;
    let start = Instant::now();
    for started in 1..=MOST_CHILDREN {
        if fork()? {
            set_action(SIGTERM, libc::SIG_DFL);
            carry_on_as_child(fixture, &words("own-session hang"));
        }
        if started >= at_once {
            fixture.announce_started()?;
            wait_for_a_child(0)?;
            fixture.leave_if_over(start);
        }
    }
    fixture.rest_until(|| false)
}

/// Keeps moving to a new pid. Only the first is on the member list; the lock shows whether a later
/// one is running.
fn hop(fixture: &mut Fixture) -> Result {
    let start = Instant::now();
    fixture.announce_started()?;
    loop {
        fixture.leave_if_over(start);
        if !fork()? {
            process::exit(0);
        }
        // SAFETY: takes no pointer.
        check(unsafe { libc::setsid() })?;
        thread::sleep(Duration::from_micros(300));
    }
}
