//! `stop` with a guard's pid, and `--orphans`.

use nostray_suite::{FAILED, test_dir};

use crate::*;

#[test]
fn the_pid_of_a_guard_asks_that_guard() {
    for verb in ["run", "contain"] {
        let dir = test_dir!();
        let options = format!(
            "{verb} --grace 50ms --spare tag=kept --json {}",
            Guard::REPORT
        );
        // The pattern would match the root too, but a root is never spared.
        let steps = "name=root detach [ name=kept tag=kept hang ] run [ detach [ name=daemon hang ] ] ready hang";
        let guard = running(&dir, around(&dir, &options, &dir.stray(steps)));
        let answer = nostray(&dir, &format!("stop --json {}", guard.pid())).json();
        dir.assert_only_running(&["kept"]);
        assert!(dir.has(Guard::REPORT));
        assert_eq!(answer["guard"]["pid"], guard.pid());
        let is_daemon = |it: &&Value| it["pid"] == dir.who("daemon").pid;
        let daemon = answer["processes"]
            .as_array()
            .unwrap()
            .iter()
            .find(is_daemon);
        assert!(daemon.unwrap()["argv"].to_string().contains("name=daemon"));
        assert_eq!(guard.finish().report["ended_by"], "stop");
    }
}

#[test]
fn a_command_cannot_stop_or_await_its_own_guard() {
    for verb in ["stop", "wait"] {
        let dir = test_dir!();
        let inner = dir.nostray(&format!("{verb} session"));
        let line = around(
            &dir,
            "contain --name session",
            &dir.stray("call").block(&inner),
        );
        Answer::of(&mut command(&dir, &line)).assert_failed(FAILED, "refusing");
    }
}

#[test]
fn orphans_go_and_the_session_and_its_started_guards_stay() {
    let dir = test_dir!();
    let session = dir
        .stray("name=root spawn [ name=child hang ] run [ detach [ spawn [ hang ] hang ] ] call");
    let session = session.block(&start_line(&dir, "--name dev", "name=server hang"));
    let line = around(
        &dir,
        "contain --name session",
        &session.words("await=server ready hang"),
    );
    let _session = running(&dir, line);
    assert_eq!(dir.running().len(), 5);
    nostray(&dir, "stop session --orphans --grace 50ms").passed();
    dir.assert_only_running(&["root", "child", "server"]);
    assert!(
        nostray(&dir, "stop session --orphans")
            .passed()
            .stdout
            .contains("no orphan")
    );

    let root = dir.who("root").pid;
    nostray(&dir, &format!("stop --orphans {root}")).assert_failed(FAILED, "needs a guard");
    dir.assert_only_running(&["root", "child", "server"]);
}

#[test]
fn an_orphan_does_not_take_a_spared_process_with_it() {
    let dir = test_dir!();
    // Only the end of the spared process's own command line matches.
    let rule = "[[rule]]\ncommand-regex = 'tag=kept hang$'\naction = 'spare'\nreason = 'a daemon'";
    std::fs::write(dir.path("nostray.toml"), rule).unwrap();
    let steps = "name=root run [ detach [ name=orphan spawn [ name=kept tag=kept hang ] hang ] ] \
        await=kept ready hang";
    let line = around(&dir, "run --trust-config --name session", &dir.stray(steps));
    let _session = running(&dir, line);
    let answer = nostray(&dir, "stop session --orphans --grace 50ms").passed();
    dir.assert_only_running(&["root", "orphan", "kept"]);
    assert!(answer.stderr.contains("a spared process is below it"));
}
