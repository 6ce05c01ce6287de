//! Harsher surroundings for a command on Linux: refused system calls, fewer rights, namespaces of its own.

use std::ffi::CStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{panic, ptr, thread};

use libc::{c_long, c_ulong};

use super::{check, status_lines};

pub const CAP_KILL: u32 = 5;
pub const CAP_SETUID: u32 = 7;
pub const CAP_SETPCAP: u32 = 8;
pub const CAP_SYS_ADMIN: u32 = 21;

/// Whether the suite is root with all of these capabilities.
pub fn is_root_with(capabilities: &[u32]) -> bool {
    let line = status_lines(std::process::id(), &["CapEff:"]).concat();
    let held = u64::from_str_radix(line["CapEff:".len()..].trim(), 16).expect("a mask");
    // SAFETY: `geteuid` has no preconditions.
    let root = unsafe { libc::geteuid() } == 0;
    root && capabilities
        .iter()
        .all(|capability| held >> capability & 1 == 1)
}

/// The command, though root, cannot signal another user's processes.
pub fn without_kill_capability(command: &mut Command) -> &mut Command {
    // SAFETY: this `prctl` takes no pointer and is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            check(libc::prctl(libc::PR_CAPBSET_DROP, c_ulong::from(CAP_KILL))).map(drop)
        })
    }
}

/// The command starts as a program of root's that is setuid does, when another user runs it.
pub fn as_if_setuid(command: &mut Command) -> &mut Command {
    // SAFETY: the call takes no pointer, and the forked child has one thread.
    unsafe { command.pre_exec(|| check(libc::setreuid(65533, 0)).map(drop)) }
}

/// The kernel answers these system calls with this error, for the command and all that it starts.
pub fn refusing<'a>(command: &'a mut Command, calls: &[c_long], error: i32) -> &'a mut Command {
    let instruction = |code: u32, skip_if_false, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut filter = vec![instruction(
        libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
        0,
        0,
    )];
    for &call in calls {
        filter.push(instruction(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            1,
            call as u32,
        ));
        filter.push(instruction(
            libc::BPF_RET,
            0,
            libc::SECCOMP_RET_ERRNO | error as u32,
        ));
    }
    filter.push(instruction(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW));
    // SAFETY: `prctl` is async-signal-safe, and the program points into a vector that the closure owns.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog {
                len: filter.len() as u16,
                filter: filter.as_mut_ptr(),
            };
            check(libc::prctl(
                libc::PR_SET_NO_NEW_PRIVS,
                1_usize,
                0_usize,
                0_usize,
                0_usize,
            ))?;
            check(libc::prctl(
                libc::PR_SET_SECCOMP,
                c_ulong::from(libc::SECCOMP_MODE_FILTER),
                &program,
            ))
            .map(drop)
        })
    }
}

/// Runs `body` on a thread with mounts of its own, whose children are born in a new PID namespace. The first child is
/// process 1 there. The thread cannot start other threads.
pub fn in_new_namespaces(body: impl FnOnce() + Send) {
    let isolated = || {
        // SAFETY: both namespaces are attributes of this thread alone, and the path is a C string.
        unsafe {
            check(libc::unshare(libc::CLONE_NEWPID | libc::CLONE_NEWNS)).expect("new namespaces");
            let private = libc::MS_REC | libc::MS_PRIVATE;
            check(libc::mount(
                ptr::null(),
                c"/".as_ptr(),
                ptr::null(),
                private,
                ptr::null(),
            ))
            .expect("private mounts");
        }
        body();
    };
    if let Err(failure) = thread::scope(|scope| scope.spawn(isolated).join()) {
        panic::resume_unwind(failure);
    }
}

/// The command first mounts this kind of file system on `/proc`. Only for use inside [`in_new_namespaces`].
#[track_caller]
pub fn mounting_on_proc<'a>(command: &'a mut Command, kind: &'static CStr) -> &'a mut Command {
    let mounts =
        |of: &str| std::fs::read_link(format!("/proc/{of}/ns/mnt")).expect("a mount namespace");
    assert_ne!(
        mounts("thread-self"),
        mounts("self"),
        "this would change the machine's /proc"
    );
    let mount = move || -> io::Result<()> {
        // SAFETY: the arguments are C strings or null.
        check(unsafe {
            libc::mount(
                kind.as_ptr(),
                c"/proc".as_ptr(),
                kind.as_ptr(),
                0,
                ptr::null(),
            )
        })
        .map(drop)
    };
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(mount) }
}

/// From now on the process gets no memory beyond this much address space.
pub fn limit_address_space(pid: u32, bytes: u64) {
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    // SAFETY: the limit outlives the call.
    check(unsafe { libc::prlimit(pid as i32, libc::RLIMIT_AS, &limit, ptr::null_mut()) })
        .expect("the process is ours");
}
