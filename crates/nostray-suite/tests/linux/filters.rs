//! Filters such as `tee`, which carry the command's output and must not lose any of it.

use std::fs;
use std::io::{self, Read};

use nostray_suite::{LEAKED, ProcessId, Script, TestDir, needs, sys, test_dir, wait_until};

const TEE: &str = "exec > >(echo $BASHPID > draft; mv draft filter; exec tee log)";

fn bash(dir: &TestDir, script: &str) -> Script {
    dir.program("bash").word("-c").word(script)
}

fn pid_in(dir: &TestDir, name: &str) -> ProcessId {
    ProcessId::of(dir.note(name).trim().parse().unwrap())
}

/// Reads the output only when the guard has had every chance to stop the filter: it has finished,
/// or a member that waits for the root's exit has slept through several settles.
fn lines_for_a_late_reader(options: &str, start_filter: &str, afterwards: &str) -> (i32, usize) {
    let dir = test_dir!();
    let late = "while kill -0 $$; do sleep 0.01; done; sleep 1; : > late";
    let script = format!(
        "sh -c \"{late}\" late-marker >/dev/null 2>&1 & {start_filter}; {afterwards} seq 20000"
    );
    let (mut reader, writer) = io::pipe().unwrap();
    let options = format!("--settle 0 --grace 1d --spare late-marker {options}");
    let guard = dir.guard(&options, bash(&dir, &format!("{script}; :")));
    let guard = guard.with(|command| command.stdout(writer)).start();
    dir.wait_for("late");
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    (guard.finish().code(), output.lines().count())
}

#[test]
fn filter_that_waits_for_a_late_reader_loses_nothing_and_is_no_leak() {
    needs!("bash", "--version");
    for start_filter in [
        "exec > >(tee log)",
        "exec > >(cat | cat | tee log)",
        "mkfifo fifo; tee log < fifo & exec > fifo",
    ] {
        assert_eq!(
            lines_for_a_late_reader("", start_filter, ""),
            (0, 20000),
            "{start_filter}"
        );
    }
}

#[test]
fn filter_finishes_its_work_after_its_last_writer_has_been_stopped() {
    needs!("bash", "--version");
    let run = |options| lines_for_a_late_reader(options, "exec > >(tee log)", "sleep 59 &");
    assert_eq!(run(""), (LEAKED, 20000));
    assert_eq!(run("--allow 59"), (0, 20000));
}

#[test]
fn trap_can_log_through_a_filter_during_a_stop() {
    needs!("bash", "--version");
    let dir = test_dir!();
    let trap = "trap ': > trapped; until [ -e go ]; do sleep 0.01; done; echo bye; exit' TERM";
    let script = format!("{TEE}; {trap}; : > ready; for _ in $(seq 6000); do sleep 0.01; done");
    let guard = dir.guard("--grace 1d", bash(&dir, &script)).start_ready();
    let filter = pid_in(&dir, "filter");
    guard.kill();
    dir.wait_for("trapped");
    dir.mark("go");
    wait_until("the filter exits", || !filter.is_running());
    assert_eq!(fs::read_to_string(dir.path("log")).unwrap(), "bye\n");
}

#[test]
fn reader_of_a_pipe_is_otherwise_a_leak_and_gets_the_polite_signal() {
    needs!("bash", "--version");
    for (script, leaks) in [
        (": > log; timeout 60 tail -f log &", 2),
        ("timeout 60 yes | cat > /dev/null &", 3),
        (": | sleep 60 &", 1),
        ("sleep 60 | sleep 60 &", 2),
    ] {
        let dir = test_dir!();
        let run = dir.guard("--grace 1d", bash(&dir, script)).run();
        let fates = Vec::from_iter(
            run.processes()
                .iter()
                .map(|it| it["fate"].as_str().unwrap()),
        );
        assert_eq!(
            (run.code(), fates),
            (LEAKED, vec!["terminated"; leaks]),
            "{script}"
        );
        let is_listed = |it: &serde_json::Value| sys::stat(it["pid"].as_u64().unwrap() as u32);
        assert!(run.processes().iter().all(|it| is_listed(it).is_none()));
    }
}
