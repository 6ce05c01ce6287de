//! Members with huge command lines, and a guard that runs out of memory.

use nostray_suite::sys::sandbox::limit_address_space;
use nostray_suite::{FAILED, Guard, LEAKED, QUICK, Script, TestDir, sys, test_dir};

/// A shell that starts this many idle members, whose 20,000 arguments end in their own number.
fn long_command_lines(dir: &TestDir, members: u32, afterwards: &str) -> Script {
    let member = r#"sh -c 'echo $$ >> started; exec 0<> fifo; timeout 60 cat; :' $words end-$n-"#;
    let script = format!(
        "mkfifo fifo; : > started; words=$(seq 20000); \
         for n in $(seq {members}); do {member} & done; \
         until [ $(wc -l < started) = {members} ]; do sleep 0.01; done; {afterwards}"
    );
    dir.program("sh").word("-c").word(script)
}

fn running(dir: &TestDir) -> usize {
    let is_running = |pid: &&str| sys::stat(pid.parse().unwrap()).is_some();
    dir.note("started").lines().filter(is_running).count()
}

#[test]
fn long_command_lines_fit_into_little_memory_and_are_matched_whole() {
    let dir = test_dir!();
    let options = "--settle 0 --grace 1d --allow end-7-";
    let options = format!("--json {} {options}", Guard::REPORT);
    let guarded = dir.guarded(&options, &long_command_lines(&dir, 200, ""));
    let run = Guard::new(&dir, guarded.after_shell("ulimit -v 262144; exec \"$@\"")).run();
    assert_eq!((run.code(), running(&dir)), (LEAKED, 0));
    let allowed = Vec::from_iter(
        run.processes()
            .iter()
            .filter(|it| it["verdict"] == "allowed"),
    );
    assert_eq!(allowed.len(), 1);
    assert_eq!(
        allowed[0]["argv"].as_array().unwrap().last().unwrap(),
        "[…]"
    );
}

#[test]
fn tree_is_killed_when_keeper_and_owner_both_run_out_of_memory() {
    let dir = test_dir!();
    let wait = "echo $PPID > keeper; : > ready; until [ -e leave ]; do sleep 0.01; done";
    let guard = dir
        .guard(QUICK, long_command_lines(&dir, 3, wait))
        .start_ready();
    for pid in [dir.note("keeper").trim().parse().unwrap(), guard.pid()] {
        limit_address_space(pid, 0);
    }
    dir.mark("leave");
    let mut guard = guard;
    assert_eq!(
        (guard.child.wait().unwrap().code(), running(&dir)),
        (Some(FAILED), 0)
    );
}
