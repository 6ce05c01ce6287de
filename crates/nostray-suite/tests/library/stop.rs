//! Each step of a stop.

use std::io::Write;
use std::time::Duration;

use nostray::{EndedBy, Ending, Fate, Judgement, Signal, Stdio, Stop, Tree, Verdict};
use nostray_suite::sys::{self, best_verdict};
use nostray_suite::{FOREVER, TestDir, patient_stop, quick_stop, skip_unless, test_dir};

const BRIEF: Duration = Duration::from_millis(20);

fn with_input(dir: &TestDir, steps: &str) -> Tree {
    dir.spawn_ready(dir.stray(steps).command().stdin(Stdio::piped()))
}

#[test]
fn default_stop_leaves_no_member_running() {
    let dir = test_dir!();
    let mut tree = with_input(&dir, "shape=detached ready read-all=input");
    let members = tree.members().unwrap();
    let outcome = tree.stop(Stop::default().confirm_within(FOREVER)).unwrap();
    dir.assert_gone();
    assert_eq!((outcome.verdict, members.len()), (best_verdict(), 2));
    assert!(members.iter().all(|member| !member.is_running()));
}

#[test]
fn farewell_is_enough_for_a_root_that_obeys_it() {
    let dir = test_dir!();
    let outcome = with_input(&dir, "ready read-line=heard")
        .stop(patient_stop().farewell("quit\n", FOREVER))
        .unwrap();
    dir.assert_gone();
    assert_eq!(dir.note("heard"), "quit\n");
    assert_eq!(
        (outcome.ending, outcome.ended_by),
        (Ending::Graceful, EndedBy::Stop)
    );
    assert!(outcome.status.unwrap().success());
}

#[test]
fn farewell_follows_earlier_input_and_precedes_its_end() {
    let dir = test_dir!();
    let mut tree = with_input(&dir, "ready read-all=heard");
    tree.stdin.as_mut().unwrap().write_all(b"work\n").unwrap();
    let outcome = tree.stop(patient_stop().farewell("quit\n", BRIEF)).unwrap();
    assert_eq!(
        (dir.note("heard").as_str(), outcome.ending),
        ("work\nquit\n", Ending::Graceful)
    );
}

#[test]
fn farewell_that_nobody_reads_ends_at_its_deadline() {
    let dir = test_dir!();
    let more_than_a_pipe_holds = vec![b'x'; 256 << 10];
    let outcome = with_input(&dir, "deaf ready hang")
        .stop(quick_stop().farewell(more_than_a_pipe_holds, BRIEF))
        .unwrap();
    dir.assert_gone();
    assert_eq!(outcome.ending, Ending::Forced);
}

#[test]
fn farewell_to_a_closed_input_is_no_error() {
    skip_unless!(
        sys::HAS_SIGNALS,
        "the fixture closes descriptors on Unix only"
    );
    let dir = test_dir!();
    let outcome = with_input(&dir, "close=0 ready hang")
        .stop(quick_stop().farewell("quit\n", BRIEF))
        .unwrap();
    dir.assert_gone();
    assert_eq!(outcome.verdict, best_verdict());
}

#[test]
fn end_of_input_is_enough_for_a_root_that_reads_to_it() {
    let dir = test_dir!();
    let outcome = with_input(&dir, "ready read-all=heard")
        .stop(patient_stop())
        .unwrap();
    dir.assert_gone();
    assert_eq!(
        (outcome.ending, outcome.status.unwrap().code()),
        (Ending::Graceful, Some(0))
    );
    assert_eq!(outcome.ending.to_string(), "graceful");
}

#[test]
fn end_of_input_can_be_left_out() {
    let dir = test_dir!();
    with_input(&dir, "deaf ready read-all=heard")
        .stop(quick_stop().end_of_input(None))
        .unwrap();
    dir.assert_gone();
    assert!(!dir.has("heard"));
}

#[test]
fn polite_signal_reaches_every_member() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    // With no pipe on stdin there is no end of input to wait after.
    let mut tree = dir.tree(
        "run [ detach [ await-term mark=daemon ] ] spawn [ await-term mark=child ] ready hang",
    );
    let outcome = tree.stop(patient_stop()).unwrap();
    dir.assert_gone();
    assert!(dir.has("daemon") && dir.has("child"));
    assert_eq!(
        (outcome.ending, outcome.processes.len()),
        (Ending::Graceful, 3)
    );
    assert!(
        outcome
            .processes
            .iter()
            .all(|member| (member.verdict, member.fate) == (Judgement::Stopped, Fate::Terminated))
    );
}

#[test]
fn polite_signal_can_be_chosen() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    // It ignores the usual signals, and dies of this one.
    let outcome = dir
        .tree("deaf ready hang")
        .stop(patient_stop().polite(Some(Signal::User1)))
        .unwrap();
    dir.assert_gone();
    assert_eq!(outcome.processes[0].fate, Fate::Terminated);
}

#[test]
fn polite_signal_may_be_given_by_its_number() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    let stop = patient_stop().polite(Some(Signal::Other(15)));
    let outcome = dir.tree("ready hang").stop(stop).unwrap();
    dir.assert_gone();
    assert_eq!(outcome.ending, Ending::Graceful);
}

#[test]
fn polite_signal_can_be_left_out() {
    let dir = test_dir!();
    let outcome = dir
        .tree("spawn [ await-term mark=asked ] ready hang")
        .stop(quick_stop().polite(None))
        .unwrap();
    dir.assert_gone();
    assert!(!dir.has("asked"));
    assert_eq!(outcome.ending, Ending::Forced);
}

#[test]
fn stubborn_tree_is_forced_after_its_whole_grace() {
    let dir = test_dir!();
    let grace = Duration::from_millis(200);
    let outcome = dir
        .tree("deaf shape=stubborn ready hang")
        .stop(quick_stop().grace(grace))
        .unwrap();
    dir.assert_gone();
    assert_eq!(outcome.ending.to_string(), "forced");
    assert_eq!(outcome.processes.len(), 2);
    assert!(
        outcome
            .processes
            .iter()
            .all(|member| member.fate == Fate::Killed)
    );
    assert!(!sys::HAS_SIGNALS || outcome.elapsed >= grace, "{outcome:?}");
}

#[test]
fn crash_during_a_stop_skips_the_grace() {
    let dir = test_dir!();
    let outcome = with_input(&dir, "shape=stubborn ready read-all=heard abort")
        .stop(patient_stop())
        .unwrap();
    dir.assert_gone();
    assert_eq!(
        (outcome.ending, outcome.verdict),
        (Ending::AbnormalExit, best_verdict())
    );
    assert_eq!(outcome.ending.to_string(), "abnormal exit");
}

#[test]
fn stop_outlasts_a_slow_exit() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    dir.tree("detach [ await-term pause=300ms mark=tidied ] ready hang")
        .stop(patient_stop())
        .unwrap();
    dir.assert_gone();
    assert!(dir.has("tidied"));
}

#[test]
fn stop_without_the_kill_names_survivors() {
    let dir = test_dir!();
    let mut tree = dir.tree("name=root deaf ready hang");
    let outcome = tree
        .stop(quick_stop().kill(false).confirm_within(BRIEF))
        .unwrap();
    dir.assert_only_running(&["root"]);
    assert_eq!(
        (outcome.verdict, outcome.verdict.is_gone(), outcome.status),
        (Verdict::Unconfirmed, false, None)
    );
    assert_eq!(
        outcome
            .survivors()
            .map(|member| member.process.pid())
            .collect::<Vec<_>>(),
        [tree.id()]
    );
    drop(tree);
    dir.assert_gone();
}

#[test]
fn kill_and_immediate_stop_ask_nobody() {
    let immediate = |tree: &mut Tree| tree.stop(Stop::immediate().confirm_within(FOREVER));
    for end in [Tree::kill, immediate] {
        let dir = test_dir!();
        let mut command = dir
            .stray("spawn [ await-term mark=asked ] ready hang")
            .command();
        let outcome = end(&mut dir.spawn_ready(command.grace(FOREVER))).unwrap();
        dir.assert_gone();
        assert!(!dir.has("asked"));
        assert_eq!(outcome.ending, Ending::Forced);
    }
}

#[test]
fn stop_after_the_roots_exit_keeps_its_status_and_takes_the_rest() {
    let dir = test_dir!();
    let outcome = dir
        .tree("name=root detach [ outlive=root ready hang ] exit=7")
        .stop(quick_stop())
        .unwrap();
    dir.assert_gone();
    assert_eq!(outcome.status.unwrap().code(), Some(7));
}

#[test]
fn signal_goes_to_the_root_alone() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    let mut tree =
        dir.tree("name=root spawn [ name=child outlive=root mark=orphaned hang ] ready hang");
    tree.signal(Signal::Terminate).unwrap();
    dir.wait_for("orphaned");
    dir.assert_only_running(&["child"]);
    assert_eq!(tree.wait().unwrap().status.unwrap().code(), None);
}
