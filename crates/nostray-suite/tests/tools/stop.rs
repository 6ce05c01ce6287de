use std::io::ErrorKind;

use nostray::{Process, Unowned, Verdict};
use nostray_suite::sys::HAS_SIGNALS;
use nostray_suite::{FAILED, Guard, quick_stop, test_dir};

use crate::{entry, json_of, tool, unowned};

const TREE: &str = "spawn [ name=plain hang ] detach [ name=deaf deaf deep=3 hang ] ready hang";

#[test]
fn whole_tree_goes_and_a_look_alike_stays() {
    let (dir, elsewhere) = (test_dir!(), test_dir!());
    let _trees = [&dir, &elsewhere].map(|dir| unowned(dir, TREE));
    let run = tool(&dir, "stop --json --grace 50ms").run();
    run.assert_ended(0);
    assert_eq!(elsewhere.running().len(), 6);
    let answer = json_of(&run);
    assert_eq!(answer["tree"], "observed");
    assert_eq!(entry(&answer["processes"], &dir, "deaf")["fate"], "killed");
}

#[test]
fn parent_and_identical_sibling_of_the_root_stay() {
    let dir = test_dir!();
    let _parent = Guard::new(
        &dir,
        dir.stray("name=parent spawn [ name=twin hang ] spawn [ name=root hang ] ready hang"),
    )
    .start_ready();
    let run = tool(&dir, "stop --grace 50ms").run();
    dir.assert_only_running(&["parent", "twin"]);
    assert!(
        run.stdout
            .ends_with("observed: every process that could be seen is gone\n")
    );
}

#[test]
fn dry_run_lists_the_tree_and_signals_nobody() {
    let dir = test_dir!();
    let log = if HAS_SIGNALS {
        "log-signals=signals"
    } else {
        "mark=signals"
    };
    let _root = unowned(&dir, &format!("{log} spawn [ name=child hang ] ready hang"));
    let answer = json_of(&tool(&dir, "stop --dry-run --json").run());
    assert!(answer["tree"].is_null());
    assert_eq!(
        entry(&answer["processes"], &dir, "child")["ppid"],
        dir.who("root").pid
    );
    let run = tool(&dir, "stop --dry-run").run();
    assert!(run.code() == 0 && run.stdout.contains("would stop "));
    dir.assert_only_running(&["root", "child"]);
    assert_eq!(dir.note("signals"), "");
}

#[test]
fn library_stops_what_it_captured_even_after_the_root_has_gone() {
    let dir = test_dir!();
    let mut root = unowned(&dir, "detach [ name=child deaf hang ] ready await=go");
    let process = Process::of(root.pid()).unwrap();
    let tree = Unowned::capture(process).unwrap();
    assert!(tree.capture_error().is_none() && tree.members()[0] == process);
    dir.mark("go");
    root.child.wait().unwrap();
    let outcome = tree.stop(quick_stop()).unwrap();
    dir.assert_gone();
    assert_eq!(outcome.verdict, Verdict::Observed);
    assert_eq!(
        Unowned::capture(process).unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[test]
fn library_refuses_its_host_and_the_hosts_parent() {
    // A capture signals nobody.
    for process in [Process::current(), Process::parent()]
        .into_iter()
        .flatten()
    {
        assert_eq!(
            Unowned::capture(process).unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    }
}

#[test]
fn numbers_that_name_no_process_are_refused() {
    let dir = test_dir!();
    for pid in ["0", "-1", "4294967295", "self"] {
        let run = Guard::new(&dir, dir.nostray("stop --dry-run --").word(pid)).run();
        assert_eq!((run.code(), &*run.stdout), (FAILED, ""));
        run.assert_says(pid);
    }
}

#[cfg(unix)]
#[test]
fn itself_and_its_ancestors_are_refused() {
    let dir = test_dir!();
    for (script, reason) in [
        (r#"exec "$0" stop $$"#, "this very process"),
        (r#""$0" stop $$; exit"#, "an ancestor"),
        (r#"sh -c '"$0" stop $1; exit' "$0" $$; exit"#, "an ancestor"),
    ] {
        let shell = dir
            .program("sh")
            .word("-c")
            .word(script)
            .word(&dir.nostray("").argv()[0]);
        let run = Guard::new(&dir, shell).run();
        assert_eq!(run.code(), FAILED);
        run.assert_says(reason);
    }
}

#[cfg(unix)]
#[test]
fn members_of_a_job_get_the_polite_signal_and_no_hang_up() {
    let dir = test_dir!();
    // The root's death orphans the group, and the kernel hangs up on such a group if any of it is frozen.
    let steps =
        "own-session spawn [ own-group wide=20 spawn [ await-term mark=tidied ] hang ] ready hang";
    let _root = unowned(&dir, steps);
    tool(&dir, "stop --grace 1d").run().assert_ended(0);
    assert!(dir.has("tidied"));
}

#[cfg(unix)]
#[test]
fn stop_without_the_kill_leaves_nobody_frozen() {
    let dir = test_dir!();
    let root = unowned(&dir, "ready await=go mark=went hang");
    let tree = Unowned::capture(Process::of(root.pid()).unwrap()).unwrap();
    let outcome = tree.stop(quick_stop().polite(None).kill(false)).unwrap();
    assert_eq!(
        (outcome.verdict, outcome.survivors().count()),
        (Verdict::Unconfirmed, 1)
    );
    dir.mark("go");
    dir.wait_for("went");
}
