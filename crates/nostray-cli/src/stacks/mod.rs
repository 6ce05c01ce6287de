//! Collects the stacks of a hung tree: from plugins, and with `--dump` from other processes.
//!
//! All of this runs in the `nostray` command while the guard waits, for a bounded time. So it can
//! delay a stop by no more than that, whatever becomes of a dumper or of the command.

mod dumpers;
pub mod plugins;
mod runtimes;

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use nostray::{Process, Signal};
use nostray_engine::model::identity_of;
use nostray_engine::os;

pub use self::runtimes::dump;
use crate::output::mask::masked_text;
use crate::report::hang::Stack;

/// How much is kept of one stack.
const MOST_BYTES: u64 = 256 * 1024;

/// How many processes are asked, by plugins and by `--dump` each.
const MOST_PROCESSES: usize = 8;

/// Until when stacks may be collected.
#[derive(Clone, Copy)]
pub struct Deadline<'a> {
    pub at: Instant,
    /// The stop has begun before that time, as it does after Ctrl-C.
    pub is_abandoned: &'a AtomicBool,
}

impl Deadline<'_> {
    fn is_abandoned(self) -> bool {
        self.is_abandoned.load(Ordering::Relaxed)
    }
}

fn stack(process: Process, source: &str, result: Result<String, String>) -> Stack {
    let masked = |text: String| Vec::from_iter(text.trim().lines().map(masked_text)).join("\n");
    Stack {
        pid: process.pid(),
        source: source.into(),
        text: result.clone().ok().map(masked),
        note: result.err().map(masked),
    }
}

/// Reads up to the limit, and returns whether the text was cut there. The last line of such a text
/// is dropped, because the start of a secret may not be recognised as one.
fn read_limited(stream: impl Read) -> (String, bool) {
    let mut bytes = Vec::new();
    let _ = stream.take(MOST_BYTES).read_to_end(&mut bytes);
    let is_cut = bytes.len() as u64 == MOST_BYTES;
    if is_cut {
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
    }
    (String::from_utf8_lossy(&bytes).into_owned(), is_cut)
}

/// Signals that very process, or nobody. During a stop the signal could cut its cleanup short.
fn send(process: Process, signal: Signal, deadline: Deadline<'_>) -> Result<(), String> {
    if deadline.is_abandoned() {
        return Err("the stop had begun".into());
    }
    os::signal(identity_of(process), signal).map_err(|error| format!("cannot signal it: {error}"))
}
