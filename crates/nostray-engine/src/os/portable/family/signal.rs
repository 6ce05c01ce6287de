//! Signals one process, and no later holder of its pid.

use std::io;

use super::Kernel;
use crate::model::{Identity, Signal};

/// How many execs a signal follows its process through.
const MAX_ATTEMPTS: usize = 8;

pub fn signal(os: &impl Kernel, id: Identity, signal: Signal) -> io::Result<()> {
    let mut refused = None;
    for _ in 0..MAX_ATTEMPTS {
        let Some(numbers) = super::subtrees::find_again(os, id)? else {
            return Ok(());
        };
        // Refused under the version that it still has: it is exiting, or the call does not work.
        if refused == Some(numbers.version) {
            break;
        }
        match os.signal_version(id.pid, numbers.version, signal) {
            Some(Ok(false)) => refused = Some(numbers.version),
            Some(result) => return result.map(drop),
            None => break,
        }
    }
    // To hit a stranger, the pid must be reaped and given out again between these two calls.
    match os.look(id.pid)? {
        Some(look) if look.info.id.is(id) && !look.is_ending => os.signal_pid(id.pid, signal),
        _ => Ok(()),
    }
}
