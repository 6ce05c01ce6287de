//! Members whose command line and environment cannot be read, because the read never returns.

use std::fs::File;

use nostray_suite::sys::sandbox::{CAP_SYS_ADMIN, is_root_with};
use nostray_suite::{Guard, LEAKED, QUICK, requires, sys, test_dir, wait_until};

/// Leaks two such members among others, under a guard that starts after these shell commands.
fn leak_stuck_members(setup: &str) {
    requires!(
        is_root_with(&[CAP_SYS_ADMIN]) && File::open("/dev/fuse").is_ok(),
        "root and FUSE, to mount a file that hangs"
    );
    let dir = test_dir!();
    let tree = dir.stray(
        "spawn [ name=before tag=first hang ] \
         spawn [ name=stuck spawn [ name=below tag=second hang ] await=go hold-memory-lock=held ] \
         spawn [ name=stuck2 await=go hold-memory-lock=held2 ] \
         spawn [ name=after tag=third hang ] ready await=leave",
    );
    // With a rule, every listing wants the command lines.
    let options = format!("--json {} {QUICK} --allow nobody", Guard::REPORT);
    let guarded = dir.guarded(&options, &tree);
    let guard =
        Guard::new(&dir, guarded.after_shell(&format!("{setup}; exec \"$@\""))).start_ready();
    dir.mark("go");
    for (name, note) in [("stuck", "held"), ("stuck2", "held2")] {
        dir.wait_for(note);
        wait_until("the lock is held", || {
            sys::is_in_state(dir.who(name).pid, 'D')
        });
    }
    dir.mark("leave");
    let run = guard.finish();
    run.assert_ended(LEAKED);
    let argv_of = |name| run.entry(dir.who(name))["argv"].to_string();
    for (name, tag) in [("before", "first"), ("below", "second"), ("after", "third")] {
        assert!(argv_of(name).contains(tag), "{name}: {}", argv_of(name));
    }
    for name in ["stuck", "stuck2"] {
        assert_eq!(argv_of(name), "[]");
        assert_eq!(run.entry(dir.who(name))["name"], "stray");
    }
}

#[test]
fn stuck_members_are_stopped_and_the_others_keep_their_names() {
    leak_stuck_members(":");
}

#[test]
fn stuck_members_are_stopped_in_little_memory() {
    leak_stuck_members("ulimit -v 262144");
}

#[test]
fn stuck_members_are_stopped_when_no_thread_can_start() {
    // No address space has room for a thread's stack of this size.
    leak_stuck_members("export RUST_MIN_STACK=1000000000000000000");
}
