//! What takes root to set up: another user's member, PID namespaces, a missing `/proc`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nostray_suite::sys::sandbox::{
    self, CAP_SETPCAP, CAP_SETUID, CAP_SYS_ADMIN, in_new_namespaces, is_root_with, mounting_on_proc,
};
use nostray_suite::{
    Guard, LEAKED, ProcessId, QUICK, Running, TestDir, UNCONFIRMED, liveness, requires, sys,
    test_dir, wait_until,
};
use serde_json::json;

const NAMESPACES: &str = "root, for a PID namespace";

fn with_own_proc(command: &mut Command) -> &mut Command {
    mounting_on_proc(command, c"proc")
}

/// A test directory whose members may run as another user.
fn open_dir() -> TestDir {
    let dir = test_dir!();
    for folder in [dir.as_path(), &dir.path(liveness::MEMBERS)] {
        fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
    }
    dir
}

/// Process 1 of a new namespace. When told to, it starts a child named `stranger` with the pid in
/// the file `pid`.
fn start_init(outside: &TestDir) -> Running<'_> {
    let script = outside.stray("ready await=pid next-pid=pid spawn [ name=stranger hang ] hang");
    Guard::new(outside, script)
        .with(with_own_proc)
        .start_ready()
}

#[track_caller]
fn recycle(outside: &TestDir, pid: u32) {
    fs::write(outside.path("draft"), pid.to_string()).unwrap();
    fs::rename(outside.path("draft"), outside.path("pid")).unwrap();
    assert_eq!(outside.who("stranger").pid, pid, "the pid was not recycled");
}

#[test]
fn member_that_cannot_be_killed_is_named_and_never_confirmed() {
    requires!(
        is_root_with(&[CAP_SETUID, CAP_SETPCAP]),
        "root, to run a member as another user"
    );
    // A leak alone would give 123, which 122 outranks; a failure outranks both.
    for (exit, expected) in [(0, UNCONFIRMED), (7, 7)] {
        let dir = open_dir();
        let script = dir.stray(&format!(
            "detach [ name=other user=65533 hang ] exit={exit}"
        ));
        let run = dir
            .guard(&format!("{QUICK} --confirm-within 200ms"), script)
            .with(sandbox::without_kill_capability)
            .run();
        dir.assert_only_running(&["other"]);
        assert_eq!(
            (run.code(), &run.report["tree"]),
            (expected, &json!("unconfirmed"))
        );
        assert_eq!(run.entry(dir.who("other"))["fate"], "running");
        assert_eq!(run.entry(dir.who("other"))["obstacle"], "not_permitted");
        run.assert_says(&format!(
            "pid {}: we may not signal it",
            dir.who("other").pid
        ));
    }
}

#[test]
fn guard_works_as_process_one() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    for (steps, code) in [("shape=daemon", LEAKED), ("raise=15", 128 + 15)] {
        let dir = test_dir!();
        in_new_namespaces(|| {
            dir.guard(QUICK, dir.stray(steps))
                .with(with_own_proc)
                .run()
                .assert_ended(code)
        });
    }
}

#[test]
fn guard_works_where_proc_is_really_missing() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let (dir, outside) = (test_dir!(), test_dir!());
    in_new_namespaces(|| {
        let _init = Guard::new(&outside, outside.stray("ready hang"))
            .with(|init| mounting_on_proc(init, c"tmpfs"))
            .start_ready();
        let run = dir
            .guard(QUICK, dir.stray("shape=daemon shape=stubborn"))
            .run();
        run.assert_ended(LEAKED);
        assert_eq!(run.report["tree"], "confirmed");
        assert!(
            run.report["lost"]
                .as_array()
                .unwrap()
                .contains(&json!("proc"))
        );
    });
}

#[test]
fn proc_of_another_namespace_is_not_believed() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let (dir, outside) = (test_dir!(), test_dir!());
    in_new_namespaces(|| {
        let _init = Guard::new(&outside, outside.stray("ready hang")).start_ready();
        let guard = dir.guard(QUICK, dir.stray("shape=daemon shape=stubborn"));
        // The member list's pids mean nothing in this `/proc`, so only the lock can tell.
        let status = guard.start().child.wait().unwrap();
        assert!(dir.lock_is_free());
        assert_eq!(status.code(), Some(LEAKED));
    });
    fs::remove_dir_all(dir.path(liveness::MEMBERS))
        .and_then(|()| fs::create_dir(dir.path(liveness::MEMBERS)))
        .unwrap();
    fs::remove_dir_all(outside.path(liveness::MEMBERS))
        .and_then(|()| fs::create_dir(outside.path(liveness::MEMBERS)))
        .unwrap();
}

#[test]
fn recycled_pid_is_never_signalled() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    for lacking in ["", "pidfd"] {
        let (dir, outside) = (test_dir!(), test_dir!());
        in_new_namespaces(|| {
            let _init = start_init(&outside);
            // The child is listed, dies of the polite signal, and is reaped by its own parent, unseen by the keeper.
            let script = dir.stray("spawn [ spawn [ name=child hang ] deaf reap=reaped hang ]");
            let mut guard = dir
                .guard("--settle 0 --grace 1d", script)
                .env("NOSTRAY_WITHOUT", lacking)
                .start();
            dir.wait_for("reaped");
            recycle(&outside, dir.who("child").pid);
            // The signal skips the rest of the grace. From outside its namespace the guard has the pid that std knows.
            sys::signal(guard.pid(), libc::SIGTERM);
            guard.child.wait().unwrap();
            assert!(dir.lock_is_free());
            assert!(outside.who("stranger").is_running());
        });
    }
}

#[test]
fn identity_does_not_pass_to_a_recycled_pid() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let (dir, outside) = (test_dir!(), test_dir!());
    in_new_namespaces(|| {
        let _init = start_init(&outside);
        let script = dir.stray("spawn [ name=first await=leave ] watch mark=leave reap=reaped ready await=go still-running=answer");
        let host = Guard::new(&dir, script).start_ready();
        recycle(&outside, dir.who("first").pid);
        dir.mark("go");
        host.finish();
        assert_eq!(dir.note("answer"), "false");
    });
}

#[test]
fn child_that_has_a_reaped_keepers_pid_is_not_waited_for() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let dir = test_dir!();
    in_new_namespaces(|| {
        let script = dir.stray(
            "own [ name=root await=leave ] ready await=pid next-pid=pid \
             spawn [ name=stranger hang ] wait-tree=outcome hang",
        );
        // With the signal ignored, the kernel reaps the keeper.
        let _host = Guard::new(&dir, script)
            .with(|host| sys::with_signals(with_own_proc(host), &[libc::SIGCHLD], &[]))
            .start_ready();
        let keeper = ProcessId::of(sys::parent_of(dir.who("root").pid));
        dir.mark("leave");
        wait_until("the keeper is reaped", || !keeper.is_listed());
        recycle(&dir, keeper.pid);
        assert_eq!(dir.note("outcome"), "Confirmed []");
        assert!(dir.who("stranger").is_running());
    });
}

#[test]
fn host_with_raised_privileges_runs_no_program_that_its_caller_names() {
    requires!(
        is_root_with(&[CAP_SETUID]),
        "root, to stand in for a setuid program"
    );
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.stray("own [ mark=ran ]"))
        .env("NOSTRAY_KEEPER", &dir.nostray("").argv()[0])
        .with(sandbox::as_if_setuid)
        .run();
    run.assert_says("this program runs with raised privileges");
    assert!(!dir.has("ran"));
}
