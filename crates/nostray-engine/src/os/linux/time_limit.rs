//! Puts a time limit on the keeper's reads of `/proc`.
//!
//! `cmdline` and `environ` wait for the process's memory lock, and `stat` and the links in `fd`
//! wait for its exec to finish. A process that is stuck on a hung file system holds either lock for
//! good, and only a fatal signal interrupts the reader. So the keeper reads on a worker thread. If
//! a read stays blocked, the keeper abandons that worker and repeats the work on a new one. The
//! blocked part of that process counts as unreadable until the abandoned read has returned.

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::procfs;
use crate::os::lock;

/// A blocked read is examined at this interval.
const TICK: Duration = Duration::from_millis(10);

/// A read is abandoned once it has been found asleep this many times. A worker that only waits for
/// a processor is not asleep, so a busy machine costs no member its name.
const TICKS: u32 = 50;

/// The limit while another read is stuck, since one hung file system may hold many members.
const TICKS_AFTER_THE_FIRST: u32 = 5;

/// What is read of a process. One part may be readable while another is blocked.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Stat,
    Memory,
    Files,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Workers read directly, and so does a library's host, which must not be given a thread.
    Direct,
    OnWorker,
    /// No worker could be started, as when the tree has used up the process limit.
    WithoutWorker,
}

struct Read {
    subject: (u32, Part),
    /// The thread that makes the read, until it has returned.
    thread: Option<u32>,
    ticks_asleep: u32,
    is_abandoned: bool,
}

type Worker = Sender<Box<dyn FnOnce() + Send>>;

/// The reads that are in progress or abandoned.
static READS: Mutex<Vec<Read>> = Mutex::new(Vec::new());

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::Direct) };
    /// The worker is kept because each new thread takes a pid, which looks like a new process.
    static WORKER: Cell<Option<Worker>> = const { Cell::new(None) };
}

/// Turns the limit on for the calling thread. The first read after that starts the worker.
pub fn limit_blocking_reads() {
    MODE.set(Mode::OnWorker);
}

/// Reads one part of a process, or fails with `ETIMEDOUT`.
pub fn read<T: Send + 'static>(
    pid: u32,
    part: Part,
    read: impl Fn() -> Result<T> + Send + Sync + 'static,
) -> Result<T> {
    batch(move || {
        if MODE.get() == Mode::WithoutWorker && part == Part::Memory && stays_blocked(pid) {
            return Err(Errno::TIMEDOUT);
        }
        let thread = Some(rustix::thread::gettid().as_raw_pid().unsigned_abs());
        let subject = (pid, part);
        let mut reads = lock(&READS);
        if reads
            .iter()
            .any(|it| it.is_abandoned && it.subject == subject)
        {
            return Err(Errno::TIMEDOUT);
        }
        reads.push(Read {
            subject,
            thread,
            ticks_asleep: 0,
            is_abandoned: false,
        });
        drop(reads);
        let result = read();
        // An abandoned read stays listed until the next batch. Otherwise a process that is slow to
        // read each time could make the current batch start again for ever.
        lock(&READS).retain_mut(|it| {
            it.thread.take_if(|it| Some(*it) == thread).is_none() || it.is_abandoned
        });
        result
    })
}

/// Runs work that makes many [`read`]s, with one switch of threads for all of them. The work may
/// run more than once, and an abandoned run may go on later, so it must do nothing but read.
pub fn batch<T: Send + 'static>(work: impl Fn() -> T + Send + Sync + 'static) -> T {
    if MODE.get() != Mode::OnWorker {
        return work();
    }
    lock(&READS).retain(|read| read.thread.is_some());
    let work = Arc::new(work);
    while let Some(worker) = WORKER.take().or_else(start_worker) {
        let (work, (sender, result)) = (Arc::clone(&work), mpsc::sync_channel(1));
        let _ = worker.send(Box::new(move || drop(sender.send(work()))));
        loop {
            match result.recv_timeout(TICK) {
                Ok(result) => {
                    WORKER.set(Some(worker));
                    return result;
                }
                Err(RecvTimeoutError::Timeout) if abandon_stuck_reads() => break,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => panic!("a read of /proc has panicked"),
            }
        }
    }
    MODE.set(Mode::WithoutWorker);
    let result = work();
    MODE.set(Mode::OnWorker);
    result
}

fn start_worker() -> Option<Worker> {
    // glibc reserves 64 MiB of address space for each thread that allocates, unless they share.
    #[cfg(target_env = "gnu")]
    if super::parallel::is_address_space_limited() {
        // SAFETY: `mallopt` has no preconditions.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
    let (worker, jobs): (Worker, _) = mpsc::channel();
    let serve = move || jobs.into_iter().for_each(|job| job());
    thread::Builder::new().spawn(serve).ok().map(|_| worker)
}

/// Counts one tick, and returns whether a read has reached its limit with it.
fn abandon_stuck_reads() -> bool {
    let mut reads = lock(&READS);
    let limit = match reads.iter().any(|read| read.is_abandoned) {
        true => TICKS_AFTER_THE_FIRST,
        false => TICKS,
    };
    let is_running = |thread| state_of(std::process::id(), thread) == Some('R');
    let mut has_abandoned = false;
    for read in reads.iter_mut().filter(|read| !read.is_abandoned) {
        read.ticks_asleep += u32::from(!read.thread.is_some_and(is_running));
        read.is_abandoned = read.ticks_asleep >= limit;
        has_abandoned |= read.is_abandoned;
    }
    has_abandoned
}

/// Whether the process keeps a thread in uninterruptible sleep, as one does that waits for the
/// memory lock. Without a worker this is the only sign that a read would block.
fn stays_blocked(pid: u32) -> bool {
    (0..TICKS_AFTER_THE_FIRST).all(|_| {
        let mut threads = procfs::threads(pid).unwrap_or_default().into_iter();
        let is_blocked = threads.any(|thread| state_of(pid, thread) == Some('D'));
        is_blocked.then(|| thread::sleep(TICK)).is_some()
    })
}

/// Unlike `stat`, the file `status` waits for no lock that the process can keep.
fn state_of(pid: u32, thread: u32) -> Option<char> {
    let status = procfs::read(format_args!("{pid}/task/{thread}/status")).ok()?;
    procfs::line_after(&status, "State:")?.chars().next()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn a_stuck_read_is_not_repeated_and_holds_up_no_other() {
        static ATTEMPTS: AtomicU32 = AtomicU32::new(0);
        static MEMORY_LOCK: Mutex<()> = Mutex::new(());
        let stuck = || {
            ATTEMPTS.fetch_add(1, Ordering::Relaxed);
            drop(lock(&MEMORY_LOCK));
            Ok(())
        };
        let held = lock(&MEMORY_LOCK);
        limit_blocking_reads();
        for _ in 0..3 {
            let results = batch(move || {
                let others = [(u32::MAX, Part::Stat), (u32::MAX - 1, Part::Memory)];
                let first = read(u32::MAX, Part::Memory, stuck);
                (first, others.map(|(pid, part)| read(pid, part, || Ok(()))))
            });
            assert_eq!(results, (Err(Errno::TIMEDOUT), [Ok(()); 2]));
        }
        assert_eq!(ATTEMPTS.load(Ordering::Relaxed), 1);
        drop(held);
        assert!((0..10_000).any(|_| {
            thread::sleep(Duration::from_millis(1));
            read(u32::MAX, Part::Memory, stuck).is_ok()
        }));
    }
}
