//! Runs a dumper, such as gdb, under a guard of its own, with a bound on its time and its output.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use nostray::{Command, EndedBy, Stdio};

use super::{Deadline, read_limited};

/// How soon a dumper is stopped once nobody waits for its output.
const TICK: Duration = Duration::from_millis(20);

/// Returns the dumper's output, or why there is none.
pub fn run(
    program: &Path,
    arguments: &[&str],
    deadline: Deadline<'_>,
) -> io::Result<Result<String, String>> {
    // The tree may be gone by now, and the pid in `arguments` somebody else's.
    if deadline.is_abandoned() {
        return Err(io::ErrorKind::Interrupted.into());
    }
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command.settle(Duration::ZERO).grace(Duration::ZERO);
    let left = deadline.at.saturating_duration_since(Instant::now());
    let mut tree = command
        .timeout(left.max(Duration::from_millis(1)))
        .spawn()?;
    let (stdout, stderr) = (tree.stdout.take(), tree.stderr.take());
    // A reader closes its stream at the limit, which ends a dumper that has more to write.
    let (outcome, (output, is_cut), (complaints, _)) = std::thread::scope(|scope| {
        let output = std::thread::Builder::new()
            .spawn_scoped(scope, || stdout.map(read_limited).unwrap_or_default())?;
        let complaints = std::thread::Builder::new()
            .spawn_scoped(scope, || stderr.map(read_limited).unwrap_or_default())?;
        let outcome = loop {
            match tree.wait_timeout(TICK)? {
                Some(outcome) => break outcome,
                None if deadline.is_abandoned() => break tree.kill()?,
                None => {}
            }
        };
        let text = |reader: std::thread::ScopedJoinHandle<_>| reader.join().unwrap_or_default();
        io::Result::Ok((outcome, text(output), text(complaints)))
    })?;
    let has_passed = outcome.status.is_some_and(|status| status.success());
    let has_output = !output.trim().is_empty();
    Ok(match refusal(&complaints) {
        Some(refusal) => Err(refusal),
        None if is_cut || (has_passed && has_output) => Ok(output),
        None if outcome.ended_by == EndedBy::Timeout => Err("it ran out of time".into()),
        None => {
            let mut lines = complaints.lines().chain(output.lines());
            let first = lines.find(|line| !line.trim().is_empty());
            Err(format!(
                "it failed: {}",
                first.unwrap_or("it printed nothing")
            ))
        }
    })
}

/// gdb exits with 0 even if it could not attach, so its complaints have to be read.
fn refusal(complaints: &str) -> Option<String> {
    let signs = ["ptrace: ", "Permission Denied", "requires root"];
    let mut lines = complaints.lines();
    let line = lines.find(|line| signs.iter().any(|sign| line.contains(sign)))?;
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    Some(match scope.trim() {
        "" | "0" => format!("it was refused: {line}"),
        scope => format!("it was refused, and kernel.yama.ptrace_scope is {scope}: {line}"),
    })
}
