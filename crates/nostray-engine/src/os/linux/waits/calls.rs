//! The system call that a thread sleeps in.
//!
//! `syscall` has the call's arguments, but is shown only to a process that could attach a debugger:
//! under Yama, to an ancestor. Anyone of the same user may read `wchan`, the name of the kernel
//! function that sleeps, so that is the fallback.

use libc::{c_long, c_ulong};

use super::read_limited;
use crate::model::Blocked;
use crate::os::linux::procfs;
use crate::os::linux::time_limit::{self, Part};

const MOST_WATCHED: u64 = 1024;

/// `None` in a variant means that the system did not show the argument.
#[derive(Debug, PartialEq)]
pub enum Call {
    Plain(Blocked),
    Read(u32),
    Write(u32),
    ReadSomePipe,
    ReadSomeSocket,
    WriteSomePipe,
    Lock(Option<u32>),
    Poll(Option<Vec<Watched>>),
    Epoll(Option<u32>),
}

/// A descriptor in the set of `poll`, `select` or `epoll`.
#[derive(Debug, PartialEq)]
pub struct Watched {
    pub descriptor: u32,
    pub for_input: bool,
    pub for_room: bool,
    /// Go and Tokio keep every descriptor in an edge-triggered set, whether they wait for it or not.
    pub is_certain: bool,
}

pub fn of(pid: u32, thread: u32) -> Option<Call> {
    let read = |file| read_limited(pid, format!("task/{thread}/{file}"));
    let memory = |address, length| read_memory(pid, address, length);
    from_arguments(str::from_utf8(&read("syscall")).ok()?, memory)
        .or_else(|| from_function(str::from_utf8(&read("wchan")).ok()?))
}

/// `line` has the call's number, six arguments, the stack pointer and the program counter.
fn from_arguments(line: &str, memory: impl Fn(u64, usize) -> Option<Vec<u8>>) -> Option<Call> {
    let mut words = line.split_ascii_whitespace();
    let number: c_long = words.next()?.parse().ok()?;
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let [first, second, third, _, _, _, stack, _] = words.map(hex).collect::<Option<Vec<_>>>()?[..]
    else {
        return None;
    };
    // A 32-bit program on a 64-bit system numbers its calls differently.
    if (stack > u32::MAX.into()) != cfg!(target_pointer_width = "64") {
        return None;
    }
    let child = |pid: u64| Blocked::Child(Some(pid as u32).filter(|&pid| pid as i32 > 0));
    let descriptor = first as u32;
    Some(match modern_equivalent(number) {
        libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg => {
            Call::Read(descriptor)
        }
        libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg => {
            Call::Write(descriptor)
        }
        libc::SYS_wait4 => Call::Plain(child(first)),
        libc::SYS_waitid if first == u64::from(libc::P_PID) => Call::Plain(child(second)),
        libc::SYS_flock | libc::SYS_fcntl => Call::Lock(Some(descriptor)),
        libc::SYS_epoll_pwait => Call::Epoll(Some(descriptor)),
        libc::SYS_ppoll if second == 0 => Call::Plain(Blocked::Timer),
        libc::SYS_ppoll => {
            let length = second.min(MOST_WATCHED) as usize * size_of::<libc::pollfd>();
            Call::Poll(memory(first, length).map(|records| in_poll(&records)))
        }
        libc::SYS_pselect6 if descriptor == 0 => Call::Plain(Blocked::Timer),
        libc::SYS_pselect6 => {
            let count = u64::from(descriptor).min(MOST_WATCHED) as u32;
            let length = count.div_ceil(c_ulong::BITS) as usize * size_of::<c_ulong>();
            let set = |address| match address {
                0 => Some(vec![0; length]),
                _ => memory(address, length),
            };
            let sets = set(second).zip(set(third));
            Call::Poll(sets.map(|(input, room)| in_select(count, &input, &room)))
        }
        libc::SYS_waitid => Call::Plain(Blocked::Child(None)),
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Call::Plain(Blocked::Timer),
        libc::SYS_futex => Call::Plain(Blocked::Thread),
        libc::SYS_rt_sigsuspend | libc::SYS_rt_sigtimedwait => Call::Plain(Blocked::Signal),
        libc::SYS_accept | libc::SYS_accept4 => Call::Plain(Blocked::Events),
        libc::SYS_connect => Call::Plain(Blocked::Socket),
        _ => return None,
    })
}

/// x86-64 has older forms of some calls, whose first arguments are the same.
fn modern_equivalent(number: c_long) -> c_long {
    match number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => libc::SYS_ppoll,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => libc::SYS_pselect6,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => libc::SYS_epoll_pwait,
        other => other,
    }
}

/// The names vary with the kernel's version and with what its compiler has inlined.
fn from_function(name: &str) -> Option<Call> {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    Some(match name {
        "do_wait" => Call::Plain(Blocked::Child(None)),
        _ if has(&["pipe_read"]) => Call::ReadSomePipe,
        _ if has(&["pipe_write"]) => Call::WriteSomePipe,
        _ if has(&["unix_stream_read", "unix_stream_data_wait"]) => Call::ReadSomeSocket,
        _ if has(&["lock_inode_wait", "fcntl_setlk", "do_lock_file_wait"]) => Call::Lock(None),
        _ if has(&["ep_poll", "epoll_wait"]) => Call::Epoll(None),
        _ if has(&["do_sys_poll", "do_poll", "do_select", "poll_schedule"]) => Call::Poll(None),
        _ if has(&["n_tty_read"]) => Call::Plain(Blocked::Terminal),
        _ if has(&["nanosleep"]) => Call::Plain(Blocked::Timer),
        _ if has(&["futex"]) => Call::Plain(Blocked::Thread),
        _ if has(&["sigsuspend", "sigtimedwait", "sys_pause"]) => Call::Plain(Blocked::Signal),
        _ if has(&["inet_csk_accept"]) => Call::Plain(Blocked::Events),
        _ => return None,
    })
}

fn read_memory(pid: u32, address: u64, length: usize) -> Option<Vec<u8>> {
    let read = move || {
        let mut bytes = vec![0; length];
        let file = procfs::open(format_args!("{pid}/mem"))?;
        let length = rustix::io::pread(file, &mut bytes, address)?;
        Ok((length == bytes.len()).then_some(bytes))
    };
    time_limit::read(pid, Part::Memory, read).ok()?
}

/// `records` is an array of `struct pollfd`.
fn in_poll(records: &[u8]) -> Vec<Watched> {
    let watched = |record: &[u8]| {
        let events = i16::from_ne_bytes([record[4], record[5]]);
        Watched {
            descriptor: u32::from_ne_bytes([record[0], record[1], record[2], record[3]]),
            for_input: events & libc::POLLIN != 0,
            for_room: events & libc::POLLOUT != 0,
            is_certain: true,
        }
    };
    (records.chunks_exact(size_of::<libc::pollfd>()).map(watched)).collect()
}

fn in_select(count: u32, input: &[u8], room: &[u8]) -> Vec<Watched> {
    let has = |set: &[u8], descriptor: u32| {
        let mut words = set.chunks_exact(size_of::<c_ulong>());
        let word = words.nth((descriptor / c_ulong::BITS) as usize);
        let word = word.and_then(|bytes| bytes.try_into().ok());
        word.map_or(0, c_ulong::from_ne_bytes) >> (descriptor % c_ulong::BITS) & 1 == 1
    };
    Vec::from_iter((0..count).map(|descriptor| Watched {
        descriptor,
        for_input: has(input, descriptor),
        for_room: has(room, descriptor),
        is_certain: true,
    }))
}

pub fn in_epoll(pid: u32, descriptor: u32) -> Vec<Watched> {
    let info = read_limited(pid, format!("fdinfo/{descriptor}"));
    let watched = |line: &str| {
        let ["tfd:", descriptor, "events:", events, ..] =
            Vec::from_iter(line.split_ascii_whitespace())[..]
        else {
            return None;
        };
        let events = u32::from_str_radix(events, 16).ok()? as i32;
        Some(Watched {
            descriptor: descriptor.parse().ok()?,
            for_input: events & libc::EPOLLIN != 0,
            for_room: events & libc::EPOLLOUT != 0,
            is_certain: events & libc::EPOLLET == 0,
        })
    };
    (String::from_utf8_lossy(&info).lines().filter_map(watched)).collect()
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_sleeping_call_of_this_architecture_is_read() {
        let call = |stack| {
            let line = format!("{} 0x5 0x0 0x0 0x0 0x0 0x0 {stack} 0x1\n", libc::SYS_read);
            from_arguments(&line, |_, _| None)
        };
        assert_eq!(call("0x7ffeccb0393c"), Some(Call::Read(5)));
        assert_eq!(call("0xffb0393c"), None);
        for line in ["running\n", "-1 0x7ffeccb0393c 0x1\n", ""] {
            assert_eq!(from_arguments(line, |_, _| None), None);
        }
    }
}
