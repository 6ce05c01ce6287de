//! Steps for Linux alone.
//!
//! | step | |
//! |---|---|
//! | `headless [ STEPS ]` | end the main thread, so that `/proc` shows a zombie, and go on in another |
//! | `sibling [ STEPS ]` | fork a child of this process's parent |
//! | `vfork [ STEPS ]` | fork, and block in the kernel until the child has exited |
//! | `await-thaw=F` | write `F`, then wait for `SIGCONT` |
//! | `subreaper`, `trace-me` | adopt orphans; be traced by the parent |
//! | `odd-name` | take a name that makes a careless reader of `/proc/PID/stat` see a zombie |
//! | `register-files=F` | give every descriptor to an io_uring too, and write to `F` whether that worked |
//! | `hold-memory-lock=F` | write `F`, and block every reader of this process's memory from then on |
//! | `next-pid=F` | as process 1 of a namespace, give the next child the pid in `F` |

use std::{fs, io, process, thread};

use nostray_suite::ProcessId;
use nostray_suite::sys::{check, is_in_state, stat};

use super::{memory_lock, unix};
use crate::Result;
use crate::fixture::{Fixture, lifetime};
use crate::syntax::Step;

pub fn perform(fixture: &mut Fixture, step: &Step) -> Result<bool> {
    match step.verb.as_str() {
        "headless" => {
            let mut heir = Fixture::join(fixture.dir.clone())?;
            heir.cue = fixture.cue.take();
            let steps = step.block.to_vec();
            thread::spawn(move || {
                heir.wait_until(|| is_in_state(process::id(), 'Z'));
                heir.perform_and_exit(&steps)
            });
            // SAFETY: ends this thread alone, and the other one borrows nothing from it.
            unsafe { libc::syscall(libc::SYS_exit, 0) };
        }
        "sibling" => unix::split(fixture, step.block, || fork_with(libc::CLONE_PARENT))?,
        "vfork" => unix::split(fixture, step.block, || fork_with(libc::CLONE_VFORK))?,
        "await-thaw" => {
            let is_thawed = unix::catch(libc::SIGCONT);
            fixture.note(&step.value, "")?;
            fixture.rest_until(is_thawed)?;
        }
        // SAFETY: takes no pointer.
        "subreaper" => drop(check(unsafe {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_usize)
        })?),
        // SAFETY: this request ignores its other arguments.
        "trace-me" => drop(check(
            unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize) } as _,
        )?),
        // SAFETY: the name is a C string.
        "odd-name" => drop(check(unsafe {
            libc::prctl(libc::PR_SET_NAME, c"a) Z 0 0 (\n\xfe".as_ptr())
        })?),
        "register-files" => fixture.note(&step.value, register_files().is_ok().to_string())?,
        "hold-memory-lock" => {
            // SAFETY: takes no pointer. The alarm ends a wait that nothing else would.
            unsafe { libc::alarm(lifetime().as_secs().try_into()?) };
            let note = fixture.dir.join(&step.value);
            memory_lock::hold(&note.with_extension("fuse"), || fs::write(&note, ""))?;
        }
        "next-pid" if process::id() == 1 => {
            let pid: u32 = fs::read_to_string(fixture.dir.join(&step.value))?.parse()?;
            // The probe tells two holders of a pid apart by their start, in this clock's ticks.
            let uptime = || {
                Some(
                    fs::read_to_string("/proc/uptime")
                        .ok()?
                        .split_once(' ')?
                        .0
                        .to_owned(),
                )
            };
            let earlier = uptime();
            fixture.wait_until(|| uptime() != earlier);
            fs::write("/proc/sys/kernel/ns_last_pid", (pid - 1).to_string())?;
        }
        _ => return unix::perform(fixture, step),
    }
    Ok(true)
}

fn register_files() -> io::Result<()> {
    const IORING_REGISTER_FILES: u32 = 2;
    // SAFETY: `F_GETFD` only reads. The parameters have the size of an `io_uring_params`, and the
    // list has the length that is given.
    unsafe {
        let files = Vec::from_iter((3..64).filter(|&fd| libc::fcntl(fd, libc::F_GETFD) != -1));
        let ring = check(libc::syscall(libc::SYS_io_uring_setup, 1, &mut [0_u64; 15]) as _)?;
        let (list, length) = (files.as_ptr(), files.len());
        check(libc::syscall(
            libc::SYS_io_uring_register,
            ring,
            IORING_REGISTER_FILES,
            list,
            length,
        ) as _)
        .map(drop)
    }
}

fn fork_with(flag: i32) -> io::Result<bool> {
    let flags = (flag | libc::SIGCHLD) as usize;
    // SAFETY: with no new stack this is a fork, and the process has one thread.
    check(unsafe { libc::syscall(libc::SYS_clone, flags, 0_usize, 0_usize, 0_usize, 0_usize) } as _)
        .map(|pid| pid == 0)
}

/// A keeper that has reaped a process and gone back to sleep has done all that it does about that exit.
pub fn exit_was_noticed(other: ProcessId) -> impl FnMut() -> bool {
    let parent = stat(other.pid).map(|stat| stat.parent);
    move || !other.is_listed() && parent.is_none_or(is_asleep)
}

/// The state S is not enough. A keeper has it while it waits on a futex for the thread that makes
/// its listing, and when it is preempted inside `wait`. Where Yama hides `syscall`, `wchan` still
/// shows the first of these.
fn is_asleep(pid: u32) -> bool {
    let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}"));
    let futex = format!("{} ", libc::SYS_futex);
    let is_busy = match read("syscall") {
        Ok(call) => call.starts_with("running") || call.starts_with(&futex),
        Err(_) => read("wchan").is_ok_and(|it| it.contains("futex")),
    };
    !is_busy && is_in_state(pid, 'S')
}
