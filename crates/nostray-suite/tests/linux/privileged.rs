//! What takes root to set up: another user's member, PID namespaces, a missing `/proc`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nostray_suite::sys::sandbox::{
    self, CAP_SETPCAP, CAP_SETUID, CAP_SYS_ADMIN, in_new_namespaces, is_root_with, mounting_on_proc,
};
use nostray_suite::{
    Guard, LEAKED, QUICK, Running, Stage, UNCONFIRMED, Witness, requires, roll, stage, sys,
    wait_until,
};
use serde_json::json;

const NAMESPACES: &str = "root, for a PID namespace";

fn with_own_proc(command: &mut Command) -> &mut Command {
    mounting_on_proc(command, c"proc")
}

/// A stage whose members may run as another user.
fn open_stage() -> Stage {
    let stage = stage!();
    for folder in [stage.dir(), &stage.path(roll::ROLL)] {
        fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
    }
    stage
}

/// Process 1 of a new namespace. On the word, it starts a child named `stranger` with the pid in the file `pid`.
fn start_init(outside: &Stage) -> Running<'_> {
    let script = outside.stray("ready await=pid next-pid=pid spawn [ name=stranger hang ] hang");
    Guard::new(outside, script)
        .with(with_own_proc)
        .start_ready()
}

#[track_caller]
fn recycle(outside: &Stage, pid: u32) {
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
        let stage = open_stage();
        let script = stage.stray(&format!(
            "detach [ name=other user=65533 hang ] exit={exit}"
        ));
        let run = stage
            .guard(&format!("{QUICK} --confirm-within 200ms"), script)
            .with(sandbox::without_kill_capability)
            .run();
        stage.assert_only_running(&["other"]);
        assert_eq!(
            (run.code(), &run.report["tree"]),
            (expected, &json!("unconfirmed"))
        );
        assert_eq!(run.entry(stage.who("other"))["fate"], "running");
        assert_eq!(run.entry(stage.who("other"))["obstacle"], "not_permitted");
        run.assert_says(&format!(
            "pid {}: we may not signal it",
            stage.who("other").pid
        ));
    }
}

#[test]
fn guard_works_as_process_one() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    for (steps, code) in [("shape=daemon", LEAKED), ("raise=15", 128 + 15)] {
        let stage = stage!();
        in_new_namespaces(|| {
            stage
                .guard(QUICK, stage.stray(steps))
                .with(with_own_proc)
                .run()
                .assert_ended(code)
        });
    }
}

#[test]
fn guard_works_where_proc_is_really_missing() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let (stage, outside) = (stage!(), stage!());
    in_new_namespaces(|| {
        let _init = Guard::new(&outside, outside.stray("ready hang"))
            .with(|init| mounting_on_proc(init, c"tmpfs"))
            .start_ready();
        let run = stage
            .guard(QUICK, stage.stray("shape=daemon shape=stubborn"))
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
    let (stage, outside) = (stage!(), stage!());
    in_new_namespaces(|| {
        let _init = Guard::new(&outside, outside.stray("ready hang")).start_ready();
        let guard = stage.guard(QUICK, stage.stray("shape=daemon shape=stubborn"));
        // The roll's pids mean nothing in this `/proc`, so only the lock can tell.
        let status = guard.start().child.wait().unwrap();
        assert!(stage.lock_is_free());
        assert_eq!(status.code(), Some(LEAKED));
    });
    fs::remove_dir_all(stage.path(roll::ROLL))
        .and_then(|()| fs::create_dir(stage.path(roll::ROLL)))
        .unwrap();
    fs::remove_dir_all(outside.path(roll::ROLL))
        .and_then(|()| fs::create_dir(outside.path(roll::ROLL)))
        .unwrap();
}

#[test]
fn recycled_pid_is_never_signalled() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    for lacking in ["", "pidfd"] {
        let (stage, outside) = (stage!(), stage!());
        in_new_namespaces(|| {
            let _init = start_init(&outside);
            // The child is listed, dies of the polite signal, and is reaped by its own parent, unseen by the keeper.
            let script = stage.stray("spawn [ spawn [ name=child hang ] deaf reap=reaped hang ]");
            let mut guard = stage
                .guard("--settle 0 --grace 1d", script)
                .env("NOSTRAY_WITHOUT", lacking)
                .start();
            stage.wait_for("reaped");
            recycle(&outside, stage.who("child").pid);
            // The signal skips the rest of the grace. From outside its namespace the guard has the pid that std knows.
            sys::signal(guard.pid(), libc::SIGTERM);
            guard.child.wait().unwrap();
            assert!(stage.lock_is_free());
            assert!(outside.who("stranger").is_running());
        });
    }
}

#[test]
fn identity_does_not_pass_to_a_recycled_pid() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let (stage, outside) = (stage!(), stage!());
    in_new_namespaces(|| {
        let _init = start_init(&outside);
        let script = stage.stray("spawn [ name=first await=leave ] watch mark=leave reap=reaped ready await=go still-running=answer");
        let host = Guard::new(&stage, script).start_ready();
        recycle(&outside, stage.who("first").pid);
        stage.mark("go");
        host.finish();
        assert_eq!(stage.note("answer"), "false");
    });
}

#[test]
fn child_that_has_a_reaped_keepers_pid_is_not_waited_for() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let stage = stage!();
    in_new_namespaces(|| {
        let script = stage.stray(
            "own [ name=root await=leave ] ready await=pid next-pid=pid \
             spawn [ name=stranger hang ] wait-tree=outcome hang",
        );
        // With the signal ignored, the kernel reaps the keeper.
        let _host = Guard::new(&stage, script)
            .with(|host| sys::with_signals(with_own_proc(host), &[libc::SIGCHLD], &[]))
            .start_ready();
        let keeper = Witness::of(sys::parent_of(stage.who("root").pid));
        stage.mark("leave");
        wait_until("the keeper is reaped", || !keeper.is_listed());
        recycle(&stage, keeper.pid);
        assert_eq!(stage.note("outcome"), "Confirmed []");
        assert!(stage.who("stranger").is_running());
    });
}

#[test]
fn host_with_raised_privileges_runs_no_program_that_its_caller_names() {
    requires!(
        is_root_with(&[CAP_SETUID]),
        "root, to stand in for a setuid program"
    );
    let stage = stage!();
    let run = Guard::new(&stage, stage.stray("own [ mark=ran ]"))
        .env("NOSTRAY_KEEPER", &stage.nostray("").argv()[0])
        .with(sandbox::as_if_setuid)
        .run();
    run.assert_says("this program runs with raised privileges");
    assert!(!stage.has("ran"));
}
