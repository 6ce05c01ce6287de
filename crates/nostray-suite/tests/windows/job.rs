//! The job around a tree.

use std::io::ErrorKind;

use nostray::{Signal, Stdio, Verdict};
use nostray_suite::{Guard, LEAKED, QUICK, test_dir};

#[test]
fn all_32_bits_of_an_exit_code_are_kept() {
    let dir = test_dir!();
    // 259 is also what Windows says of a process that is still running.
    for code in [256, 259, 0x7FFF_FFFF, 0xC000_0005_u32.cast_signed(), -1] {
        let script = dir.stray(&format!("exit={code}"));
        let outcome = script.command().spawn().unwrap().wait().unwrap();
        assert_eq!(outcome.status.unwrap().code(), Some(code));
        Guard::new(&dir, dir.guarded("", &script))
            .run()
            .assert_ended(code);
        let run = dir.guard("", script).run();
        run.assert_ended(code);
        assert_eq!(run.report["status"]["code"], code.cast_unsigned());
    }
}

#[test]
fn child_that_asks_to_break_away_starts_and_stays_a_member() {
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("break-away [ name=leak hang ]"))
        .run();
    run.assert_ended(LEAKED);
    assert_eq!(run.entry(dir.who("leak"))["fate"], "killed");
}

#[test]
fn members_of_a_nested_job_are_members() {
    let dir = test_dir!();
    let inner = dir.guarded(
        "",
        &dir.stray("name=root detach [ name=child hang ] ready hang"),
    );
    let mut tree = dir.spawn_ready(&mut inner.command());
    let pids = Vec::from_iter(tree.members().unwrap().iter().map(|member| member.pid()));
    assert_eq!(pids, [tree.id(), dir.who("root").pid, dir.who("child").pid]);
    assert_eq!(tree.kill().unwrap().verdict, Verdict::Confirmed);
    dir.assert_gone();
}

#[test]
fn job_ends_with_a_killed_guard_that_has_no_deputy() {
    let dir = test_dir!();
    let guarded = dir.guarded("--grace 1d", &dir.stray("shape=detached deaf ready hang"));
    Guard::new(&dir, guarded).start_ready().kill();
    dir.wait_gone();
}

#[test]
fn deputy_has_the_guards_parent_and_hides_from_the_root() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let root = dir.stray("print-env=NOSTRAY_DEPUTY_OF ready hang");
    let guarded = dir.guarded(&format!("{QUICK} --owner parent --json report.json"), &root);
    let launcher = Guard::new(&outside, outside.stray("call").block(&guarded)).start();
    dir.wait_ready();
    launcher.kill();
    dir.wait_gone();
    assert!(outside.note("report.json").contains("\"owner\""));
    assert_eq!(outside.note("stdout"), "unset\n");
}

#[test]
fn spared_member_outlives_the_job() {
    let dir = test_dir!();
    let daemon = "detach [ name=daemon tag=shared await=ping mark=pong hang ] shape=detached";
    let run = dir
        .guard(&format!("{QUICK} --spare tag=shared"), dir.stray(daemon))
        .run();
    assert_eq!(run.code(), LEAKED);
    dir.mark("ping");
    dir.wait_for("pong");
    dir.assert_only_running(&["daemon"]);
}

#[test]
fn kill_reaches_the_root_alone_and_other_signals_are_refused() {
    let dir = test_dir!();
    let tree =
        dir.tree("name=root spawn [ name=child outlive=root mark=orphaned hang ] ready hang");
    for signal in [
        Signal::Stop,
        Signal::Continue,
        Signal::User1,
        Signal::Other(3),
    ] {
        assert_eq!(
            tree.signal(signal).unwrap_err().kind(),
            ErrorKind::Unsupported
        );
    }
    tree.signal(Signal::Kill).unwrap();
    dir.wait_for("orphaned");
    dir.assert_only_running(&["child"]);
}

#[test]
fn root_holds_no_pipe_of_a_tree_that_starts_beside_it() {
    let start = || {
        let dir = test_dir!();
        let mut command = dir.stray("ready hang").command();
        (dir.spawn_ready(command.stdout(Stdio::piped())), dir)
    };
    let threads = [(); 6].map(|()| std::thread::spawn(start));
    let mut trees = threads.map(|thread| thread.join().unwrap());
    for (tree, dir) in &mut trees {
        assert!(
            !dir.lock_is_free(),
            "it had to leave before an earlier pipe ended"
        );
        tree.kill().unwrap();
        assert_eq!(
            std::io::read_to_string(tree.stdout.take().unwrap()).unwrap(),
            ""
        );
    }
}
