//! Collects the stacks of a hung tree: from plugins, and with `--dump` from other processes.
//!
//! All of this runs in the `nostray` command while the guard waits, for a bounded time. So it can
//! delay a stop by no more than that, whatever becomes of a dumper or of the command.

mod dumpers;
pub mod plugins;
mod runtimes;

use std::io::Read;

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

/// Signals that very process, or nobody.
fn send(process: Process, signal: Signal) -> Result<(), String> {
    os::signal(identity_of(process), signal).map_err(|error| format!("cannot signal it: {error}"))
}
