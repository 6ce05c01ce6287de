//! Two ways in which something outlasts the kernel's proof that the keeper has no descendant.

use std::net::TcpListener;

use nostray_suite::sys::sandbox::{CAP_SYS_ADMIN, in_new_namespaces, is_root_with};
use nostray_suite::{Guard, LEAKED, Run, needs, requires, skip_unless, sys, test_dir, wait_until};
use serde_json::json;

#[test]
fn port_held_through_io_uring_is_free_at_the_confirmation() {
    for options in ["--settle 0", "--settle 0 --on-leak ignore"] {
        let dir = test_dir!();
        let script = dir.stray("detach [ listen=port register-files=ring hang ]");
        let run = Guard::new(&dir, dir.guarded(options, &script))
            .start()
            .child
            .wait();
        let bound = TcpListener::bind(format!("127.0.0.1:{}", dir.note("port")));
        skip_unless!(dir.note("ring") == "true", "this machine refuses io_uring");
        assert!(bound.is_ok(), "{bound:?} after {run:?}");
    }
}

/// Guards a script in which `$ENTER` runs a command in another PID namespace, of another session.
fn beside_a_namespace(script: &str, check: impl FnOnce(Run)) {
    let (dir, outside) = (test_dir!(), test_dir!());
    let (send_init, init) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            in_new_namespaces(|| {
                let init = Guard::new(&outside, outside.program("sleep").word("60"));
                let init = init.with(sys::in_new_session).start();
                send_init.send(init.pid()).unwrap();
                outside.wait_for("done");
            })
        });
        let enter = format!("nsenter -t {} -p", init.recv().unwrap());
        let guard = dir.guard(
            "--settle 0 --grace 1d",
            dir.program("sh").word("-c").word(script),
        );
        // The orphan has its own session, so that no other test's guard suspects it.
        let run = guard.env("ENTER", enter).with(sys::in_new_session).run();
        outside.mark("done");
        check(run);
    });
}

#[test]
fn orphan_in_a_namespace_that_a_member_joined_is_found_and_stopped() {
    requires!(
        is_root_with(&[CAP_SYS_ADMIN]),
        "needs root, for a PID namespace"
    );
    needs!("nsenter", "--version");
    for other_leak in ["", "sleep 60 &"] {
        let orphan =
            "exec 9> lock; flock 9; (: > ready; exec sleep 59) & until [ -e ready ]; do :; done";
        beside_a_namespace(&format!("$ENTER sh -c '{orphan}'; {other_leak}"), |run| {
            run.assert_ended(LEAKED);
            assert_eq!(
                (&run.report["tree"], &run.report["lost"]),
                (&json!("observed"), &json!([]))
            );
            assert!(
                run.processes()
                    .iter()
                    .any(|it| it["argv"].to_string().contains("59"))
            );
        });
    }
}

#[test]
fn such_an_orphan_without_its_environment_is_not_signalled_but_lowers_the_verdict() {
    requires!(
        is_root_with(&[CAP_SYS_ADMIN]),
        "needs root, for a PID namespace"
    );
    needs!("nsenter", "--version");
    beside_a_namespace("$ENTER env -i sh -c 'sleep 59 &'", |run| {
        assert_eq!((run.code(), &run.report["tree"]), (0, &json!("observed")));
    });
}

/// Cgroup v1 shows an exiting thread in the root cgroup, so that an init which is on its way out
/// seems to differ from its own children. This one stays that way, as only its first thread exits.
#[test]
fn child_of_an_exiting_init_does_not_lower_the_verdict() {
    requires!(
        is_root_with(&[CAP_SYS_ADMIN]),
        "needs root, for a PID namespace"
    );
    needs!("perl", "-Mthreads", "-e", "");
    let (dir, outside) = (test_dir!(), test_dir!());
    let steps = format!(
        "async {{ <STDIN>; system 'echo; exec sleep 60' }}; syscall {}, 0",
        libc::SYS_exit
    );
    let (go, send_go) = std::io::pipe().unwrap();
    let (born, send_born) = std::io::pipe().unwrap();
    let (send_init, init) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            in_new_namespaces(|| {
                let perl = outside.program("perl").words("-Mthreads -e").word(&steps);
                let init = Guard::new(&outside, perl).with(|it| it.stdin(go).stdout(send_born));
                let init = init.start();
                send_init.send(init.pid()).unwrap();
                outside.wait_for("done");
            })
        });
        let init = init.recv().unwrap();
        wait_until("its first thread exits", || sys::is_in_state(init, 'Z'));
        let command = dir.program("sh").word("-c").word("echo; read -r line");
        let guard = dir.guard("", command);
        let run = guard.with(|it| it.stdin(born).stdout(send_go)).run();
        outside.mark("done");
        assert_eq!((run.code(), &run.report["tree"]), (0, &json!("confirmed")));
    });
}
