//! The job around a tree.

use std::io::ErrorKind;

use nostray::{Signal, Stdio, Verdict};
use nostray_suite::{Guard, LEAKED, QUICK, stage};

#[test]
fn all_32_bits_of_an_exit_code_are_kept() {
    let stage = stage!();
    // 259 is also what Windows says of a process that is still running.
    for code in [256, 259, 0x7FFF_FFFF, 0xC000_0005_u32.cast_signed(), -1] {
        let script = stage.stray(&format!("exit={code}"));
        let outcome = script.command().spawn().unwrap().wait().unwrap();
        assert_eq!(outcome.status.unwrap().code(), Some(code));
        Guard::new(&stage, stage.guarded("", &script))
            .run()
            .assert_ended(code);
        let run = stage.guard("", script).run();
        run.assert_ended(code);
        assert_eq!(run.report["status"]["code"], code.cast_unsigned());
    }
}

#[test]
fn member_cannot_break_away() {
    let stage = stage!();
    let run = stage
        .guard(QUICK, stage.stray("break-away [ name=leak hang ]"))
        .run();
    run.assert_ended(LEAKED);
    assert_eq!(run.entry(stage.who("leak"))["fate"], "killed");
}

#[test]
fn members_of_a_nested_job_are_members() {
    let stage = stage!();
    let inner = stage.guarded(
        "",
        &stage.stray("name=root detach [ name=child hang ] ready hang"),
    );
    let mut tree = stage.spawn_ready(&mut inner.command());
    let pids = Vec::from_iter(tree.members().unwrap().iter().map(|member| member.pid()));
    assert_eq!(
        pids,
        [tree.id(), stage.who("root").pid, stage.who("child").pid]
    );
    assert_eq!(tree.kill().unwrap().verdict, Verdict::Confirmed);
    stage.assert_gone();
}

#[test]
fn job_ends_with_a_killed_guard_that_has_no_deputy() {
    let stage = stage!();
    let guarded = stage.guarded("--grace 1d", &stage.stray("shape=detached deaf ready hang"));
    Guard::new(&stage, guarded).start_ready().kill();
    stage.wait_gone();
}

#[test]
fn deputy_has_the_guards_parent_and_hides_from_the_root() {
    let (stage, outside) = (stage!(), stage!());
    let root = stage.stray("print-env=NOSTRAY_DEPUTY_OF ready hang");
    let guarded = stage.guarded(&format!("{QUICK} --owner parent --json report.json"), &root);
    let launcher = Guard::new(&outside, outside.stray("call").block(&guarded)).start();
    stage.wait_ready();
    launcher.kill();
    stage.wait_gone();
    assert!(outside.note("report.json").contains("\"owner\""));
    assert_eq!(outside.note("stdout"), "unset\n");
}

#[test]
fn spared_member_outlives_the_job() {
    let stage = stage!();
    let daemon = "detach [ name=daemon tag=shared await=ping mark=pong hang ] shape=detached";
    let run = stage
        .guard(&format!("{QUICK} --spare tag=shared"), stage.stray(daemon))
        .run();
    assert_eq!(run.code(), LEAKED);
    stage.mark("ping");
    stage.wait_for("pong");
    stage.assert_only_running(&["daemon"]);
}

#[test]
fn kill_reaches_the_root_alone_and_other_signals_are_refused() {
    let stage = stage!();
    let tree =
        stage.tree("name=root spawn [ name=child outlive=root mark=orphaned hang ] ready hang");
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
    stage.wait_for("orphaned");
    stage.assert_only_running(&["child"]);
}

#[test]
fn root_holds_no_pipe_of_a_tree_that_starts_beside_it() {
    let start = || {
        let stage = stage!();
        let mut command = stage.stray("ready hang").command();
        (stage.spawn_ready(command.stdout(Stdio::piped())), stage)
    };
    let threads = [(); 6].map(|()| std::thread::spawn(start));
    let mut trees = threads.map(|thread| thread.join().unwrap());
    for (tree, stage) in &mut trees {
        assert!(
            !stage.lock_is_free(),
            "it had to leave before an earlier pipe ended"
        );
        tree.kill().unwrap();
        assert_eq!(
            std::io::read_to_string(tree.stdout.take().unwrap()).unwrap(),
            ""
        );
    }
}
