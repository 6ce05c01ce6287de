//! Forks, interrupts, failures and recycled pids.

use std::fs;
use std::os::unix::process::CommandExt;

use nostray_suite::sys::sandbox::{
    self, CAP_SYS_ADMIN, in_new_namespaces, is_root_with, mounting_on_proc,
};
use nostray_suite::sys::{self, is_in_state};
use nostray_suite::{
    FAILED, Guard, Running, TestDir, UNCONFIRMED, requires, test_dir, with_growing_timeout,
};

use crate::{json_of, tool, unowned};

const NAMESPACES: &str = "root, for a PID namespace";

#[test]
fn children_forked_during_the_stop_do_not_escape() {
    // Each `sleep` inherits the test directory's lock.
    let storm = "for n in $(seq 400); do sleep 60 & [ $n = 20 ] && echo >ready; done; wait";
    for prelude in ["", "trap '' TERM; "].repeat(4) {
        let dir = test_dir!();
        let shell = dir
            .program("sh")
            .word("-c")
            .word(format!("{prelude}{storm}"));
        let _root = Guard::new(&dir, dir.stray("name=root become").block(&shell)).start_ready();
        tool(&dir, "stop --grace 10ms").run().assert_ended(0);
    }
}

#[test]
fn member_in_the_middle_of_a_fork_is_let_finish_it() {
    // The forking thread is blocked until its child has exited, and the child until it is thawed.
    let fork = "vfork [ await-thaw=ready mark=finished ] hang";
    for steps in [fork, &format!("thread [ {fork} ]")] {
        let dir = test_dir!();
        let _root = unowned(&dir, steps);
        tool(&dir, "stop").run().assert_ended(0);
        assert!(dir.path("finished").exists(), "{steps}");
    }
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn member_that_never_freezes_makes_the_stop_unconfirmed() {
    let dir = test_dir!();
    let _root = unowned(&dir, "vfork [ ready hang ] hang");
    let run = tool(&dir, "stop --grace 0 --confirm-within 100ms").run();
    assert_eq!(run.code(), UNCONFIRMED);
    nostray_suite::wait_until("the root is gone", || !dir.who("root").is_running());
}

#[test]
fn member_that_replaces_its_children_goes_with_them() {
    let dir = test_dir!();
    let _root = unowned(
        &dir,
        "shape=respawner shape=headless shape=stubborn ready hang",
    );
    tool(&dir, "stop --grace 50ms").run().assert_ended(0);
}

/// Calls `interrupt` on a stop that has members frozen. The moment is short, so it may take a few stops.
fn while_frozen(interrupt: impl Fn(&TestDir, Running<'_>)) {
    for _ in 0..50 {
        let dir = test_dir!();
        let root = unowned(&dir, "deaf wide=40 ready hang");
        let stop = tool(&dir, "stop --grace 50ms")
            .with(|stop| sys::with_default_signals(stop).process_group(0));
        let mut stop = stop.start();
        while stop.child.try_wait().unwrap().is_none() {
            if is_in_state(root.pid(), 'T') {
                return interrupt(&dir, stop);
            }
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
    }
    panic!("no member was ever seen frozen");
}

#[test]
fn interrupt_leaves_nothing_frozen() {
    for signal in [libc::SIGINT, libc::SIGKILL] {
        while_frozen(|dir, mut stop| {
            sys::signal_group(stop.pid(), signal);
            stop.child.wait().unwrap();
            dir.wait_gone();
        });
    }
}

#[test]
fn killed_keeper_leaves_nothing_frozen() {
    while_frozen(|_, stop| {
        // While the command is suspended it cannot reap its keeper, so that pid stays the keeper's.
        sys::signal(stop.pid(), libc::SIGSTOP);
        nostray_suite::wait_until("the command rests", || {
            ['T', 'Z']
                .iter()
                .any(|&state| is_in_state(stop.pid(), state))
        });
        for keeper in sys::children_of(stop.pid()) {
            sys::signal(keeper, libc::SIGKILL);
        }
        sys::signal(stop.pid(), libc::SIGCONT);
        stop.finish().assert_ended(0);
    });
}

#[test]
fn stop_works_where_no_process_can_be_started() {
    let dir = test_dir!();
    let _root = unowned(&dir, "shape=stubborn ready hang");
    let forks = [libc::SYS_clone, libc::SYS_clone3];
    let stop =
        tool(&dir, "stop --grace 50ms").with(|stop| sandbox::refusing(stop, &forks, libc::EAGAIN));
    stop.run().assert_ended(0);
}

#[test]
fn failed_capture_stops_the_root_alone_and_says_so() {
    let dir = test_dir!();
    let _root = unowned(&dir, "spawn [ name=child hang ] ready hang");
    let run = tool(&dir, "stop --json")
        .env("NOSTRAY_WITHOUT", "children")
        .with(|stop| sandbox::refusing(stop, &[libc::SYS_getdents64], libc::EIO))
        .run();
    dir.assert_only_running(&["child"]);
    assert_eq!(run.code(), UNCONFIRMED);
    run.assert_says("goes alone");
    assert!(
        json_of(&run)["capture_error"]
            .as_str()
            .unwrap()
            .contains("os error 5")
    );
}

/// Process 1 of a new namespace, named `root`.
fn start_init<'a>(dir: &'a TestDir, steps: &str) -> Running<'a> {
    let init = Guard::new(dir, dir.stray(&format!("name=root ready {steps}")));
    init.with(|init| mounting_on_proc(init, c"proc"))
        .start_ready()
}

#[test]
fn process_one_is_refused() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    let dir = test_dir!();
    in_new_namespaces(|| {
        // The command enters the namespace from outside, so process 1 is not its ancestor.
        let _init = start_init(&dir, "hang");
        assert_eq!(dir.who("root").pid, 1);
        let run = tool(&dir, "stop --grace 0 --confirm-within 0").run();
        assert_eq!(run.code(), FAILED);
        run.assert_says("refusing to stop process 1");
    });
}

#[test]
fn recycled_pid_is_left_alone() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), NAMESPACES);
    for lacking in ["", "pidfd"] {
        with_growing_timeout(|grace| {
            let (dir, outside) = (test_dir!(), test_dir!());
            let mut was_in_time = false;
            in_new_namespaces(|| {
                let _init = start_init(
                    &outside,
                    "await=pid next-pid=pid spawn [ name=stranger hang ] hang",
                );
                let _root = unowned(
                    &dir,
                    "spawn [ name=child hang ] deaf ready reap=reaped hang",
                );
                let stop = tool(&dir, &format!("stop --grace {}ms", grace.as_millis()));
                let stop = stop.env("NOSTRAY_WITHOUT", lacking).start();
                let root = dir.who("root");
                nostray_suite::wait_until("the child is reaped", || {
                    dir.has("reaped") || !root.is_running()
                });
                if dir.has("reaped") {
                    let pid = dir.who("child").pid;
                    fs::write(outside.path("draft"), pid.to_string()).unwrap();
                    fs::rename(outside.path("draft"), outside.path("pid")).unwrap();
                    let stranger = outside.who("stranger");
                    was_in_time = stranger.pid == pid && root.is_running();
                    stop.finish().assert_ended(0);
                    assert!(stranger.is_running() && !is_in_state(stranger.pid, 'T'));
                }
            });
            was_in_time.then_some(())
        });
    }
}
