//! The pipes that members hold, and whether a filter is still passing its input on.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::stdio::{stderr, stdin, stdout};

use super::{inspect, parallel, procfs};
use crate::model::{Activity, PipeApi, PipeEnd, ProcessInfo, Stream};
use crate::os::unix::poll;

/// The system calls in which a process waits for its output to be taken.
const WRITING_CALLS: [libc::c_long; 9] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendfile,
    libc::SYS_splice,
    libc::SYS_tee,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
];

pub struct Pipes {
    outputs: Vec<(Stream, u64)>,
    own_input: Option<u64>,
}

impl Pipes {
    /// Call it while this process still has the command's standard streams.
    pub fn new() -> Self {
        let inode = |fd| {
            let stat = rustix::fs::fstat(fd).ok()?;
            matches!(stat.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK)
                .then_some(stat.st_ino)
        };
        let output = |(stream, fd)| Some((stream, inode(fd)?));
        let outputs = [(Stream::Stdout, stdout()), (Stream::Stderr, stderr())];
        Self {
            outputs: outputs.into_iter().filter_map(output).collect(),
            own_input: inode(stdin()),
        }
    }
}

impl PipeApi for Pipes {
    fn outputs(&self) -> &[(Stream, u64)] {
        &self.outputs
    }

    fn inputs_of(&self, members: &[&ProcessInfo]) -> Vec<Option<u64>> {
        let pids = members.iter().map(|member| member.id.pid).collect();
        let own_input = self.own_input;
        parallel::map(pids, move |&pid| {
            inspect::input_pipe(pid).filter(|&pipe| Some(pipe) != own_input)
        })
    }

    fn held_by(&self, member: &ProcessInfo) -> Vec<PipeEnd> {
        inspect::pipes(member.id.pid)
    }

    fn activity(&self, member: &ProcessInfo) -> Activity {
        let pid = member.id.pid;
        inspect::read_files(pid, move || activity(pid))
    }
}

fn activity(pid: u32) -> Activity {
    let counters = procfs::read(format_args!("{pid}/io")).unwrap_or_default();
    let counter = |label| procfs::line_after(&counters, label)?.parse::<u64>().ok();
    Activity {
        waits_to_write: is_full(pid, 1) || is_full(pid, 2) || is_blocked_writing(pid),
        progress: ["rchar:", "wchar:"].into_iter().filter_map(counter).sum(),
    }
}

/// Whether this descriptor is a full pipe. An event loop waits for room in `epoll`, not in `write`,
/// so its system call does not show that it waits to write. Nothing but an anonymous pipe is
/// opened, since opening a file or a device may block or have an effect.
pub fn is_full(pid: u32, descriptor: u32) -> bool {
    let path = format!("/proc/{pid}/fd/{descriptor}");
    let target = rustix::fs::readlink(&path, Vec::new());
    if !target.is_ok_and(|target| target.as_bytes().starts_with(b"pipe:[")) {
        return false;
    }
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::open(&path, flags, Mode::empty()).is_ok_and(|pipe| {
        let room = PollFd::new(&pipe, PollFlags::OUT);
        matches!(poll(&mut [room], Some(Duration::ZERO)), Ok(0))
    })
}

/// Unlike `is_full`, this covers sockets and terminals. `syscall` begins with the call's number.
fn is_blocked_writing(pid: u32) -> bool {
    procfs::threads(pid)
        .unwrap_or_default()
        .into_iter()
        .any(|thread| {
            let call =
                procfs::read(format_args!("{pid}/task/{thread}/syscall")).unwrap_or_default();
            let number = call
                .split(|&byte| byte == b' ')
                .next()
                .and_then(procfs::number);
            number.is_some_and(|number| WRITING_CALLS.contains(&number))
        })
}
