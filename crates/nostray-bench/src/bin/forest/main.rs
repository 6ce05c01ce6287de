//! Large process trees, and a stopwatch for the programs that stop them. Linux only.
//!
//! | command | |
//! |---|---|
//! | `wide N`, `deep N` | leave `N` detached processes in a row or a chain; print `left` and the time |
//! | `floor wide\|deep N` | the same, then kill them by their known pids and reap them |
//! | `informed-floor wide\|deep N` | the same, after reading the children and the command line of each |
//! | `naming-floor wide\|deep N` | the same, after reading all that a report says of each |
//! | `crowd N` | keep `N` idle children; print `standing` |
//! | `orphans N` | orphan `N` processes that exit at once |
//! | `time RUNS PROGRAM ARGS...` | print `took` for each run, then `ended` and the time, and `peak` in KiB |
//!
//! Times are nanoseconds on the monotonic clock. Idle processes leave when stdin ends, so none can be abandoned.

#[cfg(target_os = "linux")]
mod jobs;
#[cfg(target_os = "linux")]
mod sys;

#[cfg(target_os = "linux")]
use jobs::main as run;

#[cfg(not(target_os = "linux"))]
fn run() -> Result<(), Box<dyn std::error::Error>> {
    Err("forest runs on Linux only".into())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    run()
}
