//! Waiting for the root, then doing what `nostray run` does.

use std::time::Duration;

use nostray::{EndedBy, Ending, Fate, Judgement, Outcome, Stdio, Verdict};
use nostray_suite::sys::{self, best_verdict};
use nostray_suite::{FOREVER, ProcessId, skip_unless, test_dir, wait_until, with_growing_timeout};

fn judgement_of(member: ProcessId, outcome: &Outcome) -> Option<Judgement> {
    outcome
        .processes
        .iter()
        .find(|listed| listed.process.pid() == member.pid)
        .map(|listed| listed.verdict)
}

#[test]
fn clean_exit_has_its_status_and_nothing_else() {
    let dir = test_dir!();
    let outcome = dir
        .stray("run [ ]")
        .command()
        .settle(FOREVER)
        .grace(FOREVER)
        .spawn()
        .unwrap()
        .wait()
        .unwrap();
    dir.assert_gone();
    assert_eq!(
        (outcome.verdict, outcome.ending, outcome.ended_by),
        (best_verdict(), Ending::Graceful, EndedBy::Exit)
    );
    assert!(outcome.status.unwrap().success() && outcome.verdict.is_gone() && !outcome.leaked());
    assert!(outcome.processes.is_empty() && outcome.unreaped.is_empty());
    assert!(
        sys::lacks_nothing(&serde_json::json!(outcome.lost)),
        "{outcome:?}"
    );
    assert_eq!(outcome.forgiven, 0);
}

#[test]
fn leak_is_named_beside_a_failure() {
    let dir = test_dir!();
    let script =
        dir.stray("set=NOSTRAY_TEST=api::boots detach [ name=leak deaf tag=server hang ] exit=7");
    let outcome = script.command().spawn().unwrap().wait().unwrap();
    dir.assert_gone();
    assert_eq!(outcome.status.unwrap().code(), Some(7));
    let [leak] = outcome.leaks().collect::<Vec<_>>()[..] else {
        panic!("{outcome:?}")
    };
    assert_eq!(
        (leak.process.pid(), leak.fate),
        (dir.who("leak").pid, Fate::Killed)
    );
    assert_eq!(leak.description.test.as_deref(), Some("api::boots"));
    assert!(leak.description.argv.contains(&"tag=server".to_owned()));
    assert!(leak.to_string().contains(&leak.process.pid().to_string()));
}

#[test]
fn straggler_is_forgiven() {
    let dir = test_dir!();
    let mut command = dir
        .stray("name=root spawn [ outlive=root mark=finished ]")
        .command();
    let mut tree = command.settle(FOREVER).spawn().unwrap();
    let outcome = tree.wait().unwrap();
    dir.assert_gone();
    assert!(dir.has("finished") && !outcome.leaked());
}

#[test]
fn members_outlive_the_root_until_a_wait() {
    let dir = test_dir!();
    let mut tree =
        dir.tree("name=root detach [ name=server outlive=root ready await=ping mark=pong hang ]");
    dir.mark("ping");
    dir.wait_for("pong");
    assert_eq!(
        tree.members()
            .unwrap()
            .iter()
            .map(|member| member.pid())
            .collect::<Vec<_>>(),
        [dir.who("server").pid]
    );
    assert!(tree.wait().unwrap().leaked());
    dir.assert_gone();
}

#[test]
fn wait_closes_stdin_as_std_does() {
    let dir = test_dir!();
    let mut tree = dir
        .stray("read-all=input")
        .command()
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(tree.wait().unwrap().status.unwrap().success());
    assert_eq!(dir.note("input"), "");
}

#[test]
fn every_later_call_gives_the_same_outcome() {
    let dir = test_dir!();
    let mut tree = dir.stray("shape=plain exit=7").command().spawn().unwrap();
    let outcome = tree.wait().unwrap();
    assert_eq!(
        (outcome.status.unwrap().code(), outcome.leaked()),
        (Some(7), true)
    );
    assert_eq!(tree.wait().unwrap(), outcome);
    assert_eq!(tree.try_wait().unwrap().unwrap(), outcome);
    assert_eq!(tree.kill().unwrap(), outcome);
    assert_eq!(tree.handle().wait().unwrap(), outcome);
    assert_eq!(tree.members().unwrap(), []);
}

#[test]
fn try_wait_is_none_until_the_tree_is_gone() {
    let dir = test_dir!();
    let mut tree = dir.tree("shape=detached ready await=leave exit=7");
    assert_eq!(tree.try_wait().unwrap(), None);
    dir.mark("leave");
    wait_until("try_wait has an outcome", || {
        tree.try_wait().unwrap().is_some()
    });
    dir.assert_gone();
    assert_eq!(tree.wait().unwrap().status.unwrap().code(), Some(7));
}

#[test]
fn wait_timeout_leaves_the_tree_running() {
    let dir = test_dir!();
    let mut tree = dir.tree("name=root ready await=leave exit=7");
    assert_eq!(tree.wait_timeout(Duration::from_millis(20)).unwrap(), None);
    dir.assert_only_running(&["root"]);
    dir.mark("leave");
    assert_eq!(
        tree.wait_timeout(Duration::MAX)
            .unwrap()
            .unwrap()
            .status
            .unwrap()
            .code(),
        Some(7)
    );
    dir.assert_gone();
}

#[test]
fn timeout_stops_the_tree_though_nobody_waits() {
    with_growing_timeout(|timeout| {
        let dir = test_dir!();
        let mut tree = dir
            .stray("shape=stubborn ready hang")
            .command()
            .timeout(timeout)
            .spawn()
            .unwrap();
        let root = ProcessId::of(tree.id());
        wait_until("the timeout ends the root", || !root.is_running());
        let outcome = tree.wait().unwrap();
        assert!(dir.lock_is_free() && dir.running().is_empty());
        assert_eq!(
            (outcome.ended_by, outcome.verdict, outcome.leaked()),
            (EndedBy::Timeout, best_verdict(), false)
        );
        dir.has("ready").then_some(())
    });
}

#[test]
fn only_and_allow_decide_who_is_a_leak() {
    let dir = test_dir!();
    let mut command = dir.stray("detach [ name=a tag=db hang ] detach [ name=b tag=db-cache hang ] detach [ name=c hang ]").command();
    let outcome = command
        .only("tag=db")
        .allow("tag=db-cache")
        .spawn()
        .unwrap()
        .wait()
        .unwrap();
    dir.assert_gone();
    let verdicts = ["a", "b", "c"].map(|name| judgement_of(dir.who(name), &outcome).unwrap());
    assert_eq!(
        verdicts,
        [Judgement::Leak, Judgement::Allowed, Judgement::Allowed]
    );
}

#[test]
fn spared_member_stays_and_weakens_the_verdict() {
    let dir = test_dir!();
    let spawned = dir
        .stray("detach [ name=daemon tag=shared hang ]")
        .command()
        .spare("tag=shared")
        .spawn();
    skip_unless!(
        sys::HAS_SIGNALS || spawned.is_ok(),
        "this system cannot spare"
    );
    let outcome = spawned.unwrap().wait().unwrap();
    dir.assert_only_running(&["daemon"]);
    assert_eq!(
        (outcome.verdict, judgement_of(dir.who("daemon"), &outcome)),
        (Verdict::Observed, Some(Judgement::Spared))
    );
}

#[test]
fn zombies_are_listed() {
    skip_unless!(!sys::behaves_as_macos(), "the guard does not adopt zombies");
    skip_unless!(sys::HAS_SIGNALS, "needs zombies");
    let dir = test_dir!();
    let outcome = dir
        .stray("zombie [ name=zombie ]")
        .command()
        .spawn()
        .unwrap()
        .wait()
        .unwrap();
    assert_eq!(
        outcome
            .unreaped
            .iter()
            .map(|zombie| zombie.pid)
            .collect::<Vec<_>>(),
        [dir.who("zombie").pid]
    );
    assert!(!outcome.leaked());
}

#[test]
fn timeout_also_bounds_members_that_outlive_the_root() {
    with_growing_timeout(|timeout| {
        let dir = test_dir!();
        let mut tree = dir
            .stray("shape=detached ready")
            .command()
            .timeout(timeout)
            .spawn()
            .unwrap();
        let root = ProcessId::of(tree.id());
        wait_until("the timeout ends the tree", || {
            !root.is_running() && dir.lock_is_free() && dir.running().is_empty()
        });
        let outcome = tree.wait().unwrap();
        outcome
            .status
            .unwrap()
            .success()
            .then(|| assert_eq!(outcome.ended_by, EndedBy::Timeout))
    });
}

#[test]
fn longest_durations_do_not_overflow() {
    let dir = test_dir!();
    let mut command = dir.stray("name=root spawn [ outlive=root ]").command();
    command
        .settle(Duration::MAX)
        .grace(Duration::MAX)
        .confirm_within(Duration::MAX)
        .timeout(Duration::MAX);
    assert_eq!(
        command.spawn().unwrap().wait().unwrap().verdict,
        best_verdict()
    );
    dir.assert_gone();
}
