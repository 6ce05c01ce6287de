//! Who is a leak, who is forgiven, and how a leak is stopped.

use nostray_suite::{LEAKED, QUICK, TIMED_OUT, skip_unless, sys, test_dir, with_growing_timeout};

const STRAGGLER: &str = "name=root spawn [ outlive=root mark=finished ]";

#[test]
fn clean_run_prints_nothing() {
    let dir = test_dir!();
    let run = dir
        .guard("--settle 1d --grace 1d", dir.stray("run [ run [ ] ]"))
        .run();
    run.assert_ended(0);
    assert_eq!(run.report["tree"], sys::best_verdict_name());
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", ""));
}

#[test]
fn leak_fails_a_passing_run_and_is_named() {
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("detach [ tag=server name=leak hang ]"))
        .run();
    run.assert_ended(LEAKED);
    run.assert_says(&dir.who("leak").pid.to_string());
    run.assert_says("tag=server");
    assert!(run.stderr.starts_with("nostray:"));
    assert_eq!(run.stdout, "");
}

#[test]
fn default_timeouts_stop_a_stubborn_leak() {
    let dir = test_dir!();
    dir.guard("", dir.stray("shape=stubborn"))
        .run()
        .assert_ended(LEAKED);
}

#[test]
fn warn_stops_and_names_but_passes() {
    let dir = test_dir!();
    let run = dir
        .guard(
            &format!("{QUICK} --on-leak warn"),
            dir.stray("detach [ name=leak hang ]"),
        )
        .run();
    run.assert_ended(0);
    run.assert_says(&dir.who("leak").pid.to_string());
}

#[test]
fn ignore_stops_in_silence() {
    let dir = test_dir!();
    let run = dir
        .guard(
            &format!("{QUICK} --on-leak ignore"),
            dir.stray("shape=detached"),
        )
        .run();
    run.assert_ended(0);
    assert_eq!(run.stderr, "");
}

#[test]
fn straggler_is_forgiven_and_counted_as_soon_as_it_exits() {
    let dir = test_dir!();
    let run = dir.guard("--settle 1d", dir.stray(STRAGGLER)).run();
    run.assert_ended(0);
    assert!(dir.has("finished"), "it was stopped inside the settle");
    assert_eq!(run.report["forgiven"], 1);
    assert!(run.processes().is_empty());
    assert!(run.stderr.starts_with("nostray: forgave 1 "));
    assert_eq!(run.stderr.lines().count(), 1);
}

#[test]
fn orphan_that_exits_before_the_root_is_not_counted() {
    let dir = test_dir!();
    let script = dir.stray("run [ detach [ name=orphan await=leave ] ] mark=leave outlive=orphan");
    let run = dir.guard("--settle 1d", script).run();
    run.assert_ended(0);
    assert_eq!(
        (&run.report["forgiven"], &run.report["unreaped"]),
        (&0.into(), &0.into())
    );
}

#[test]
fn polite_signal_comes_first_and_the_grace_is_an_upper_limit() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    let run = dir
        .guard(
            "--settle 0 --grace 1d",
            dir.stray("detach [ name=leak await-term mark=tidied ]"),
        )
        .run();
    run.assert_ended(LEAKED);
    assert!(dir.has("tidied"));
    assert_eq!(run.entry(dir.who("leak"))["fate"], "terminated");
}

#[test]
fn stubborn_leak_is_killed() {
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("detach [ deaf name=leak hang ]"))
        .run();
    run.assert_ended(LEAKED);
    assert_eq!(run.entry(dir.who("leak"))["fate"], "killed");
}

#[test]
fn members_of_a_timed_out_run_are_stopped_not_leaks() {
    with_growing_timeout(|timeout| {
        let dir = test_dir!();
        let options = format!(
            "--grace 50ms --on-leak ignore --timeout {}ms",
            timeout.as_millis()
        );
        let run = dir
            .guard(
                &options,
                dir.stray("name=root detach [ name=child hang ] ready hang"),
            )
            .run();
        run.assert_ended(TIMED_OUT);
        // A member that was still starting when the stop began may yet announce that it has
        // started.
        (dir.has("ready") && run.processes().len() == 2).then(|| {
            assert_eq!(run.entry(dir.who("root"))["verdict"], "stopped");
            assert_eq!(run.entry(dir.who("child"))["verdict"], "stopped");
        })
    });
}

#[test]
fn settle_comes_from_the_environment() {
    let dir = test_dir!();
    // The pause is longer than the default settle.
    let script = dir.stray("name=root spawn [ outlive=root pause=1s ]");
    dir.guard("", script)
        .env("NOSTRAY_SETTLE", "1d")
        .run()
        .assert_ended(0);
}

#[test]
fn grace_comes_from_the_environment() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    // The pause is longer than the default grace.
    let script = dir.stray("spawn [ await-term pause=2.5s mark=tidied ]");
    dir.guard("--settle 0", script)
        .env("NOSTRAY_GRACE", "1d")
        .run()
        .assert_ended(LEAKED);
    assert!(dir.has("tidied"));
}

#[test]
fn on_leak_comes_from_the_environment() {
    let dir = test_dir!();
    dir.guard(QUICK, dir.stray("shape=plain"))
        .env("NOSTRAY_ON_LEAK", "warn")
        .run()
        .assert_ended(0);
}

#[test]
fn options_outrank_the_environment() {
    let dir = test_dir!();
    let guard = dir.guard(
        &format!("{QUICK} --on-leak fail"),
        dir.stray("shape=stubborn"),
    );
    let guard = guard
        .env("NOSTRAY_SETTLE", "1d")
        .env("NOSTRAY_GRACE", "1d")
        .env("NOSTRAY_ON_LEAK", "ignore");
    guard.run().assert_ended(LEAKED);
}

#[test]
fn zombies_are_counted_and_judged_as_asked() {
    skip_unless!(!sys::behaves_as_macos(), "the guard does not adopt zombies");
    skip_unless!(sys::HAS_SIGNALS, "needs zombies");
    for (option, code, named) in [
        ("", 0, false),
        ("--zombies ignore", 0, false),
        ("--zombies warn", 0, true),
        ("--zombies fail", LEAKED, true),
    ] {
        let dir = test_dir!();
        let run = dir
            .guard(option, dir.stray("zombie [ name=zombie ] zombie"))
            .run();
        run.assert_ended(code);
        assert_eq!(
            (&run.report["unreaped"], &run.report["forgiven"]),
            (&2.into(), &0.into())
        );
        assert_eq!(
            nostray_suite::says(&run.stderr, &dir.who("zombie").pid.to_string()),
            named,
            "{option}"
        );
    }
}

#[test]
fn reaped_child_is_no_zombie() {
    let dir = test_dir!();
    let run = dir.guard("--zombies fail", dir.stray("run [ ]")).run();
    run.assert_ended(0);
    assert_eq!(run.report["unreaped"], 0);
}
