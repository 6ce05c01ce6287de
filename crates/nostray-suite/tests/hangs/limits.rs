//! `--idle-timeout`, `--max-memory` and `--max-processes`, without a cgroup.

use std::fs;

use nostray::EndedBy;
use nostray_suite::{Run, Script, TIMED_OUT, TestDir, test_dir};

const MIB: u64 = 1 << 20;
const METHOD: &str = if cfg!(windows) { "job" } else { "polling" };

fn limited(dir: &TestDir, options: &str, command: Script) -> Run {
    let guard = dir.guard(options, command);
    guard.env("NOSTRAY_WITHOUT", "cgroup").run()
}

#[track_caller]
fn assert_reached(run: &Run, limit: &str) {
    run.assert_ended(TIMED_OUT);
    assert_eq!(run.report["ended_by"], limit);
}

#[test]
fn memory_is_summed_over_the_tree_and_its_daemons() {
    let dir = test_dir!();
    let steps = "detach [ name=big ballast=60 hang ] spawn [ ballast=40 hang ] hang";
    let run = limited(&dir, "--max-memory 90M --junit junit.xml", dir.stray(steps));
    assert_reached(&run, "memory");
    run.assert_says("went over the limit of 90 MiB of memory");
    let limits = &run.report["limits"];
    assert_eq!(limits["method"], METHOD);
    assert!(limits["peak_memory_bytes"].as_u64() > Some(90 * MIB));
    assert_eq!(limits["biggest"][0]["pid"], dir.who("big").pid);
    assert!(dir.note("junit.xml").contains("the peak was"));
    dir.assert_gone();
}

#[test]
fn processes_are_counted_and_the_file_sets_the_limit() {
    let dir = test_dir!();
    fs::write(dir.path("nostray.toml"), "max-processes = 3").unwrap();
    let steps = "detach [ hang ] spawn [ hang ] spawn [ hang ] hang";
    let run = limited(&dir, "--trust-config", dir.stray(steps));
    assert_reached(&run, "processes");
    run.assert_says("went over the limit of 3 processes");
    assert!(run.report["limits"]["biggest"][0]["processes"].as_u64() >= Some(3));
    dir.assert_gone();
}

#[test]
fn a_run_within_its_limits_is_left_alone() {
    let dir = test_dir!();
    let options = "--max-memory 1.5g --max-processes 20 --idle-timeout 1h";
    let run = limited(&dir, options, dir.stray("ballast=20 pause=300ms exit=7"));
    run.assert_ended(7);
    assert_eq!(run.report["limits"]["max_memory_bytes"], 1536 * MIB);
}

#[test]
fn the_library_has_the_limits() {
    let dir = test_dir!();
    let mut command = dir.stray("spawn [ ballast=60 hang ] hang").command();
    let outcome = command.max_memory(50 * MIB).output().unwrap().outcome;
    assert_eq!(outcome.ended_by, EndedBy::Memory);
    let mut command = dir.stray("spawn [ hang ] hang").command();
    let outcome = command.max_processes(1).output().unwrap().outcome;
    assert_eq!(outcome.ended_by, EndedBy::Processes);
    dir.assert_gone();
}

#[test]
fn a_bad_limit_is_named() {
    for (option, complaint) in [
        ("--max-memory lots", "'lots' is not a size"),
        ("--max-processes -1", "a whole number of processes"),
    ] {
        let dir = test_dir!();
        let mut command = dir.nostray(&format!("contain {option} true")).bare();
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(125));
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint));
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use nostray_suite::needs;

    use super::*;
    use crate::causes::python;
    use crate::test_timeout::plugin;

    #[test]
    fn an_idle_tree_is_stopped_and_examined() {
        let dir = test_dir!();
        let command = dir.program("sleep").word("100");
        let run = limited(&dir, "--idle-timeout 200ms", command);
        assert_reached(&run, "idle");
        run.assert_says("idle for 200ms");
        assert_eq!(run.report["hang"]["processes"][0]["name"], "sleep");
    }

    /// The daemon prints nothing, and works too little for the kernel's ticks to show it.
    #[test]
    fn the_quiet_work_of_a_daemon_is_not_idleness() {
        needs!("python3", "-c", "");
        let dir = test_dir!();
        let script = "
done, working = os.pipe()
if os.fork() == 0:
    if os.fork() == 0:
        os.setsid()
        for _ in range(60): time.sleep(0.05)
    os._exit(0)
os.close(working)
os.wait()
os.read(done, 1)";
        limited(&dir, "--idle-timeout 1s", python(&dir, script)).assert_ended(0);
    }

    #[test]
    fn shared_pages_count_once() {
        needs!("python3", "-c", "");
        let dir = test_dir!();
        let script = "
ballast = b'x' * (60 << 20)
for _ in range(5):
    if os.fork() == 0:
        time.sleep(1)
        os._exit(0)
for _ in range(5): os.wait()";
        limited(&dir, "--max-memory 150M", python(&dir, script)).assert_ended(0);
    }

    #[test]
    fn the_biggest_user_has_its_test_and_no_secret() {
        needs!("python3", "-c", "");
        let dir = test_dir!();
        let script = "
ask = connect(); ask('begin', name='t::greedy')
hog = 'import time; ballast = b\"x\" * (99 << 20); time.sleep(100)'
run(['python3', '-c', hog, '--password=hunter2'])";
        let run = limited(&dir, "--max-memory 80M", plugin(&dir, script));
        assert_reached(&run, "memory");
        run.assert_says("in t::greedy");
        assert!(!run.report["limits"].to_string().contains("hunter2"));
    }

    #[test]
    fn a_tree_that_goes_on_growing_loses_its_grace() {
        needs!("python3", "-c", "");
        let dir = test_dir!();
        let script = "
import signal
ballast = [b'x' * (40 << 20)]
signal.signal(signal.SIGTERM, lambda *_: ballast.append(b'x' * (80 << 20)))
ballast.append(b'x' * (40 << 20))
time.sleep(100)";
        let run = limited(&dir, "--max-memory 70M --grace 1h", python(&dir, script));
        assert_reached(&run, "memory");
        assert_eq!(run.report["status"]["signal"], 9);
    }

    #[test]
    fn where_processes_are_hidden_it_says_that_it_had_no_effect() {
        let dir = test_dir!();
        let guard = dir.guard("--idle-timeout 1ms", dir.program("sleep").word("0.3"));
        let run = guard.env("NOSTRAY_WITHOUT", "proc").run();
        run.assert_ended(0);
        run.assert_says("the limits had no effect");
    }
}
