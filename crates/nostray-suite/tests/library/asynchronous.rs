//! The same operations under tokio.

use std::time::Duration;

use nostray::tokio::Tree;
use nostray::{EndedBy, Ending, Signal, Stdio};
use nostray_suite::sys::{self, best_verdict};
use nostray_suite::{TestDir, patient_stop, quick_stop, skip_unless, test_dir};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

const BRIEF: Duration = Duration::from_millis(20);

fn ready_tree(dir: &TestDir, steps: &str) -> Tree {
    let tree = dir
        .stray(steps)
        .command()
        .stdin(Stdio::piped())
        .spawn_async();
    let tree = tree.unwrap();
    dir.wait_ready();
    tree
}

#[test]
fn nothing_is_started_outside_a_runtime() {
    let error = nostray::Command::new("no-such-program")
        .spawn_async()
        .unwrap_err();
    assert!(error.to_string().contains("runtime"), "{error}");
}

#[tokio::test]
async fn wait_stops_a_leak() {
    let dir = test_dir!();
    let outcome = dir
        .stray("shape=detached exit=7")
        .command()
        .spawn_async()
        .unwrap()
        .wait()
        .await
        .unwrap();
    dir.assert_gone();
    assert_eq!(
        (
            outcome.verdict,
            outcome.leaked(),
            outcome.status.unwrap().code()
        ),
        (best_verdict(), true, Some(7))
    );
}

#[tokio::test]
async fn pipes_are_asynchronous() {
    let dir = test_dir!();
    let mut tree = dir
        .stray("copy")
        .command()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn_async()
        .unwrap();
    let mut lines = BufReader::new(tree.stdout.take().unwrap()).lines();
    assert!(timeout(BRIEF, lines.next_line()).await.is_err());
    tree.stdin
        .as_mut()
        .unwrap()
        .write_all(b"ping\n")
        .await
        .unwrap();
    assert_eq!(lines.next_line().await.unwrap().as_deref(), Some("ping"));
    assert_eq!(
        tree.stop(patient_stop()).await.unwrap().ending,
        Ending::Graceful
    );
}

#[tokio::test]
async fn output_cannot_hang_on_a_leak() {
    let dir = test_dir!();
    let output = dir
        .stray("shape=stubborn flood=500000")
        .command()
        .output_async()
        .await
        .unwrap();
    dir.assert_gone();
    assert_eq!(
        (
            output.stdout.len(),
            output.stderr.len(),
            output.outcome.leaked()
        ),
        (500_000, 500_000, true)
    );
}

#[tokio::test]
async fn farewell_is_written() {
    let dir = test_dir!();
    let outcome = ready_tree(&dir, "ready read-all=heard")
        .stop(patient_stop().farewell("quit\n", BRIEF))
        .await
        .unwrap();
    dir.assert_gone();
    assert_eq!(
        (dir.note("heard").as_str(), outcome.ending),
        ("quit\n", Ending::Graceful)
    );
}

#[tokio::test]
async fn members_are_listed_and_killed() {
    let dir = test_dir!();
    let mut tree = ready_tree(&dir, "shape=detached shape=heavy ready hang");
    assert_eq!(tree.members().await.unwrap().len(), 3);
    assert_eq!(tree.kill().await.unwrap().verdict, best_verdict());
    dir.assert_gone();
}

#[tokio::test]
async fn signal_reaches_the_root() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    let mut tree = ready_tree(&dir, "ready hang");
    tree.signal(Signal::Terminate).await.unwrap();
    assert_eq!(tree.wait().await.unwrap().status.unwrap().code(), None);
}

#[tokio::test]
async fn cancelled_wait_loses_nothing() {
    let dir = test_dir!();
    let mut tree = ready_tree(&dir, "name=root ready await=leave exit=7");
    for _ in 0..3 {
        assert!(timeout(BRIEF, tree.wait()).await.is_err());
    }
    dir.assert_only_running(&["root"]);
    dir.mark("leave");
    assert_eq!(tree.wait().await.unwrap().status.unwrap().code(), Some(7));
}

#[tokio::test]
async fn cancelled_stop_goes_on_and_can_be_awaited_again() {
    let dir = test_dir!();
    let mut tree = ready_tree(&dir, "ready read-all=heard await=leave");
    // The timer fires only if the stop leaves this one thread free.
    assert!(timeout(BRIEF, tree.stop(patient_stop())).await.is_err());
    dir.mark("leave");
    let outcome = tree.wait().await.unwrap();
    dir.assert_gone();
    assert_eq!(
        (outcome.ended_by, outcome.ending),
        (EndedBy::Stop, Ending::Graceful)
    );
}

#[tokio::test]
async fn handles_in_other_tasks_share_one_outcome() {
    let dir = test_dir!();
    let mut tree = ready_tree(&dir, "shape=stubborn ready hang");
    let tasks = [(); 4]
        .map(|()| tree.handle())
        .map(|handle| tokio::spawn(async move { handle.stop(quick_stop()).await.unwrap() }));
    let outcome = tree.wait().await.unwrap();
    dir.assert_gone();
    for task in tasks {
        assert_eq!(task.await.unwrap(), outcome);
    }
}

#[tokio::test]
async fn drop_kills_with_no_help_from_the_runtime() {
    let dir = test_dir!();
    drop(ready_tree(&dir, "deaf shape=detached ready hang"));
    dir.wait_gone();
}
