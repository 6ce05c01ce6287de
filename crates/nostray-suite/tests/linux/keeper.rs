//! The keeper as a process: where it stands, what it costs, and what happens when it is killed.

use std::thread;
use std::time::Duration;

use libc::{SIGKILL, SIGTERM};
use nostray::{EndedBy, Verdict};
use nostray_suite::{FAILED, Guard, ProcessId, QUICK, TestDir, sys, test_dir, wait_until};

fn keeper_of(dir: &TestDir) -> ProcessId {
    ProcessId::of(sys::parent_of(dir.who("root").pid))
}

#[track_caller]
fn assert_asleep(pids: &[u32]) {
    let threads = || {
        pids.iter()
            .flat_map(|pid| sys::numbered(&format!("/proc/{pid}/task")))
    };
    let switches = || {
        threads()
            .flat_map(|thread| sys::status_lines(thread, &["State", "voluntary", "nonvoluntary"]))
            .collect::<Vec<_>>()
    };
    wait_until("two seconds pass with no wakeup", || {
        let before = switches();
        thread::sleep(Duration::from_secs(2));
        before == switches() && pids.iter().all(|&pid| sys::is_in_state(pid, 'S'))
    });
}

#[test]
fn root_stays_in_the_callers_group_and_the_keeper_leaves() {
    let dir = test_dir!();
    let guard = dir
        .guard(QUICK, dir.stray("name=root ready hang"))
        .with(sys::in_new_session)
        .start_ready();
    let [root, keeper] =
        [dir.who("root"), keeper_of(&dir)].map(|process| sys::stat(process.pid).unwrap());
    assert_eq!(
        (root.group, root.session, keeper.parent),
        (guard.pid(), guard.pid(), guard.pid())
    );
    assert!(
        keeper.group != guard.pid() && keeper.session != guard.pid(),
        "{keeper:?}"
    );
}

#[test]
fn orphans_are_adopted_and_reaped_during_the_run() {
    let dir = test_dir!();
    let _guard = dir
        .guard(
            QUICK,
            dir.stray("name=root run [ detach [ name=orphan await=leave ] ] ready hang"),
        )
        .start_ready();
    let orphan = dir.who("orphan");
    assert_eq!(sys::parent_of(orphan.pid), keeper_of(&dir).pid);
    dir.mark("leave");
    wait_until("the orphan is reaped", || !orphan.is_listed());
    dir.assert_only_running(&["root"]);
}

#[test]
fn guard_reaps_its_keeper_before_it_exits() {
    let dir = test_dir!();
    let guard = dir
        .guard(QUICK, dir.stray("name=root shape=daemon ready await=leave"))
        .start_ready();
    let keeper = keeper_of(&dir);
    dir.mark("leave");
    guard.finish();
    assert!(!keeper.is_listed());
}

#[test]
fn keeper_exits_after_a_killed_guard() {
    let dir = test_dir!();
    let guard = dir
        .guard(QUICK, dir.stray("name=root shape=daemon ready hang"))
        .start_ready();
    let keeper = keeper_of(&dir);
    guard.kill();
    wait_until("the keeper has exited", || !keeper.is_running());
    dir.assert_gone();
}

#[test]
fn keeper_ignores_sigterm() {
    let dir = test_dir!();
    let guard = dir
        .guard(QUICK, dir.stray("name=root ready await=leave exit=7"))
        .start_ready();
    sys::signal(keeper_of(&dir).pid, SIGTERM);
    dir.mark("leave");
    guard.finish().assert_ended(7);
}

#[test]
fn idle_guard_and_keeper_never_wake() {
    let dir = test_dir!();
    let guard = dir
        .guard(
            &format!("{QUICK} --timeout 1d --owner parent"),
            dir.stray("name=root shape=daemon ready hang"),
        )
        .start_ready();
    assert_asleep(&[guard.pid(), keeper_of(&dir).pid]);
}

#[test]
fn idle_keeper_of_a_library_tree_never_wakes() {
    let dir = test_dir!();
    let _tree = dir.tree("name=root shape=daemon ready hang");
    assert_asleep(&[keeper_of(&dir).pid]);
}

#[test]
fn keeper_does_not_pass_for_its_host() {
    let dir = test_dir!();
    let _tree = dir.tree("name=root ready hang");
    let name = sys::status_lines(keeper_of(&dir).pid, &["Name"]).concat();
    assert!(name.contains("nostray"), "{name}");
}

#[test]
fn guard_stops_the_tree_when_its_keeper_is_killed() {
    let dir = test_dir!();
    let guard = dir
        .guard(
            QUICK,
            dir.stray("name=root shape=daemon shape=stubborn shape=respawner ready hang"),
        )
        .start_ready();
    sys::signal(keeper_of(&dir).pid, SIGKILL);
    let run = guard.finish();
    run.assert_ended(FAILED);
    run.assert_says("keeper");
}

#[test]
fn library_answers_unconfirmed_when_its_keeper_is_killed() {
    let dir = test_dir!();
    let mut tree = dir.tree("name=root shape=daemon shape=stubborn ready hang");
    assert_eq!(tree.members().unwrap().len(), 3);
    sys::signal(keeper_of(&dir).pid, SIGKILL);
    let outcome = tree.wait().unwrap();
    assert_eq!(
        (outcome.verdict, outcome.ended_by),
        (Verdict::Unconfirmed, EndedBy::KeeperLost)
    );
    dir.wait_gone();
}

#[test]
fn runtime_goes_on_while_the_tree_of_a_killed_keeper_is_stopped() {
    let dir = test_dir!();
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(1).build();
    runtime.unwrap().block_on(async {
        let mut command = dir.stray("name=root ready hang").command();
        let mut tree = command.spawn_async().unwrap();
        dir.wait_ready();
        let keeper = keeper_of(&dir);
        sys::signal(keeper.pid, SIGKILL);
        nostray_suite::wait_until("the keeper is dead", || !keeper.is_running());

        // While the one blocking thread is taken, only the runtime's own could make the stop.
        let (release, released) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || released.recv());
        let early = tree.wait_timeout(std::time::Duration::ZERO).await;
        assert_eq!(early.unwrap(), None);
        drop(release);
        assert_eq!(tree.wait().await.unwrap().ended_by, EndedBy::KeeperLost);
    });
    dir.wait_gone();
}

#[test]
fn child_inherited_across_exec_is_a_stranger() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let guarded = dir.guarded(QUICK, &dir.stray("shape=daemon exit=7"));
    let run = Guard::new(
        &outside,
        outside
            .stray("spawn [ name=stranger hang ] become")
            .block(&guarded),
    )
    .run();
    dir.assert_gone();
    outside.assert_only_running(&["stranger"]);
    assert_eq!(run.code(), 7);
}

#[test]
fn inherited_child_and_its_orphan_survive_a_killed_keeper() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let guarded = dir.guarded(QUICK, &dir.stray("name=root ready hang"));
    let strangers = outside.stray(
        "spawn [ name=child await=go run [ detach [ name=orphan hang ] ] ready hang ] become",
    );
    let guard = Guard::new(&outside, strangers.block(&guarded)).start();
    dir.wait_ready();
    outside.mark("go");
    outside.wait_ready();
    sys::signal(keeper_of(&dir).pid, SIGKILL);
    assert_eq!(guard.finish().code(), FAILED);
    outside.assert_only_running(&["child", "orphan"]);
}

#[test]
fn output_returns_when_the_keeper_is_killed() {
    let dir = test_dir!();
    let mut command = dir
        .stray("name=root say=early shape=plain ready hang")
        .command();
    let tree = dir.spawn_ready(command.stdout(nostray::Stdio::piped()));
    sys::signal(keeper_of(&dir).pid, SIGKILL);
    let output = tree.output().unwrap();
    assert_eq!(
        (output.outcome.verdict, &output.stdout[..]),
        (Verdict::Unconfirmed, &b"early\n"[..])
    );
    dir.wait_gone();
}
