//! How the `nostray` command's own process ends.

use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::model::Signal;
use crate::os::{self, SignalForwarder, lock};

/// After a signal to end, output that is stuck is given up when it has had this much longer.
const AFTER_INTERRUPT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// With the root's code, or by the root's signal.
    Like(ExitStatus),
}

impl Exit {
    pub fn now(self) -> ! {
        match self {
            Self::Code(code) => std::process::exit(code),
            Self::Like(status) => os::exit_like(status),
        }
    }
}

/// Ends the process while its main thread is stuck in writing to a pipe that nobody reads.
pub struct Watchdog {
    /// It moves to the watchdog's thread, which a run with nothing to write never starts.
    forwarder: Option<SignalForwarder>,
    plan: Arc<Mutex<(Exit, Option<Instant>)>>,
}

impl Watchdog {
    pub fn new(forwarder: SignalForwarder) -> Self {
        Self {
            forwarder: Some(forwarder),
            plan: Arc::new(Mutex::new((Exit::Code(0), None))),
        }
    }

    /// From now on the process ends with `exit`: soon after a signal to end, or after `limit`.
    pub fn arm(&mut self, exit: Exit, limit: Option<Duration>) {
        *lock(&self.plan) = (exit, limit.map(|limit| Instant::now() + limit));
        let (Some(forwarder), plan) = (self.forwarder.take(), Arc::clone(&self.plan)) else {
            return;
        };
        // Without the thread, the output is waited for as any program would.
        let _ = std::thread::Builder::new().spawn(move || {
            use Signal::{Hangup, Interrupt, Quit, Terminate};
            while lock(&plan)
                .1
                .is_none_or(|deadline| Instant::now() < deadline)
            {
                let caught = forwarder.wait_for_signal(Duration::from_millis(250));
                if caught.is_some_and(|it| {
                    !it.was_ignored && matches!(it.signal, Hangup | Interrupt | Quit | Terminate)
                }) {
                    std::thread::sleep(AFTER_INTERRUPT);
                    break;
                }
            }
            let (exit, _) = *lock(&plan);
            exit.now()
        });
    }
}

/// Ends this process after `limit`, whatever its other threads are doing.
pub fn exit_after(limit: Duration) {
    let _ = std::thread::Builder::new().spawn(move || {
        std::thread::sleep(limit);
        Exit::Code(0).now()
    });
}
