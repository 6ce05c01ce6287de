//! `guard_suite!()`.

use std::fs;
use std::process::{Command, Stdio};

use nostray_test::wait_until;

use crate::project::{Project, Run, Runner};

#[test]
fn a_clean_suite_passes_in_silence() {
    for project in Project::under_each_runner() {
        let run = project.run("suite", &["tidy"]);
        run.exited(&project, 0)
            .omits("nostray:")
            .omits("printed by");
        assert_eq!(run.results(), (["tidy"].into(), [].into()));

        let run = project.run("suite", &["tidy", "--nocapture"]);
        run.says("printed by a passing test");
    }
}

#[test]
fn a_failure_keeps_its_status() {
    for project in Project::under_each_runner() {
        let run = project.run("suite", &["fails"]);
        run.exited(&project, 101).says("an ordinary failure");
        run.omits("nostray:");
    }
}

#[test]
fn a_leak_is_named_and_stopped_and_fails_the_suite() {
    for project in Project::under_each_runner() {
        let run = project.run("suite", &["tidy", "leaks"]);
        let helper = project.helper("leaks");
        assert!(!helper.is_alive());
        run.exited(&project, 123).says(&helper.pid().to_string());
        run.says("nostray: the suite leaked 1 process:");
        if project.runner == Runner::Nextest {
            assert_eq!(run.results(), (["tidy"].into(), ["leaks"].into()));
        }
    }
}

#[test]
fn a_leak_is_shown_beside_a_failure() {
    for project in Project::under_each_runner() {
        let run = project.run("suite", &["fails", "leaks"]);
        assert!(!project.helper("leaks").is_alive());
        run.exited(&project, 101).says("an ordinary failure");
        run.says("leaked 1 process");
    }
}

#[test]
fn a_straggler_is_forgiven_and_counted() {
    for project in Project::under_each_runner() {
        let mut command = project.command("suite", &["straggles", "--nocapture"]);
        let run = Run::of(command.env("NOSTRAY_SETTLE", "10m"));
        run.exited(&project, 0).says("nostray: forgave 1 process");
    }
}

#[test]
fn a_killed_suite_leaves_nothing() {
    for project in Project::under_each_runner() {
        let mut command = project.command("suite", &["hangs"]);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        // Compile first: the budget is not meant for that.
        project.run("suite", &["tidy"]).exited(&project, 0);
        let mut runner = command.spawn().unwrap();
        let helper = project.helper("hangs");
        let owner = || fs::read_to_string(helper.0.join("owner")).unwrap_or_default();
        wait_until("the test hangs", || owner().ends_with('\n'));
        assert!(helper.is_alive());

        let (program, arguments) = match cfg!(windows) {
            true => ("taskkill", &["/F", "/PID"][..]),
            false => ("sh", &["-c", "kill -9 $0"][..]),
        };
        let mut kill = Command::new(program);
        kill.args(arguments).arg(owner().trim());
        assert!(kill.status().unwrap().success());
        assert!(!runner.wait().unwrap().success());
        wait_until("the helper is gone", || !helper.is_alive());
    }
}

#[cfg(unix)]
#[test]
fn death_by_a_signal_reaches_the_runner() {
    for project in Project::under_each_runner() {
        let run = project.run("suite", &["dies_by_a_signal"]);
        assert!(!project.helper("dies_by_a_signal").is_alive());
        run.says("SIGTERM");
    }
}

#[test]
fn listing_is_unchanged() {
    let Some(project) = Project::under(Runner::Cargo) else {
        return;
    };
    let mut list = project.command("suite", &["leaks", "--list", "--format=terse"]);
    assert_eq!(list.output().unwrap().stdout, b"leaks: test\n");
}

#[test]
fn an_allowed_or_unmarked_process_is_stopped_without_a_failure() {
    let Some(project) = Project::under(Runner::Cargo) else {
        return;
    };
    project.run("suite", &["deliberate"]).exited(&project, 0);
    assert!(!project.helper("deliberate").is_alive());

    for (marker, status) in [("no such marker", 0), ("hold", 123)] {
        let project = Project::under(Runner::Cargo).unwrap();
        Run::of(project.command("suite", &["leaks"]).env("ONLY", marker)).exited(&project, status);
        assert!(!project.helper("leaks").is_alive());
    }
}

#[cfg(unix)]
#[test]
fn a_zombie_fails_the_suite_only_on_request() {
    use nostray_suite::{skip_unless, sys};

    skip_unless!(!sys::behaves_as_macos(), "the guard does not adopt zombies");
    let project = Project::under(Runner::Cargo).unwrap();
    project.run("suite", &["never_waits"]).exited(&project, 0);

    let project = Project::under(Runner::Cargo).unwrap();
    let run = Run::of(
        project
            .command("suite", &["never_waits"])
            .env("ZOMBIES", "1"),
    );
    run.exited(&project, 123).says("never waited for 1 process");
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_guard_the_tests_run_after_one_warning() {
    for (binary, tests) in [
        ("suite", ["fails", "tidy"]),
        ("attribute", ["bad_failure", "tidy"]),
    ] {
        let project = Project::under(Runner::Cargo).unwrap();
        let mut command = project.command(binary, &tests);
        let run = Run::of(command.env("NOSTRAY_WITHOUT", "subreaper,proc"));
        run.exited(&project, 101).says("1 passed; 1 failed");
        assert_eq!(run.text.matches("nostray: no guard").count(), 1);
    }
}

#[test]
fn the_guards_can_be_switched_off() {
    for (guards, binary, test, guarded) in [
        ("tests", "suite", "leaks", false),
        ("tests", "attribute", "bad_leak", true),
        ("none", "attribute", "bad_leak", false),
    ] {
        let Some(project) = Project::under(Runner::Cargo) else {
            return;
        };
        let run = Run::of(
            project
                .command(binary, &[test])
                .env("NOSTRAY_GUARDS", guards),
        );
        run.exited(&project, if guarded { 101 } else { 0 });
        let helper = project.helper(test);
        assert_eq!(helper.is_alive(), !guarded);
        helper.release();
        wait_until("the helper is gone", || !helper.is_alive());
    }
}

#[test]
fn a_bad_variable_is_named() {
    let Some(project) = Project::under(Runner::Cargo) else {
        return;
    };
    for (variable, status) in [
        ("NOSTRAY_GUARDS", 125),
        ("NOSTRAY_SETTLE", 125),
        ("NOSTRAY_TEST_BUDGET", 101),
    ] {
        let run = Run::of(project.command("suite", &["tidy"]).env(variable, "soon"));
        run.exited(&project, status);
        run.says(&format!("{variable}=\"soon\""));
    }
}

#[test]
fn an_expired_budget_names_the_wait_the_stage_and_what_is_running() {
    let Some(project) = Project::under(Runner::Cargo) else {
        return;
    };
    let mut command = project.command("suite", &["waits_in_vain"]);
    let run = Run::of(command.env("NOSTRAY_TEST_BUDGET", "50ms"));
    run.exited(&project, 101);
    let pid = project.helper("waits_in_vain").pid().to_string();
    let (wait, cleanup) = run.text.split_once("cleanup failed:").unwrap();
    assert!(wait.contains("waiting until the moon is blue: the budget of 50ms"));
    assert!(cleanup.contains("servers: stuck: the budget of 50ms"));
    assert!(wait.contains(&pid) && cleanup.contains(&pid));
}

#[test]
fn a_repository_ignores_the_variables_of_a_git_hook() {
    let Some(project) = Project::under(Runner::Cargo) else {
        return;
    };
    let developers = project.scratch.join("the developer's repository");
    let mut command = project.command("suite", &["makes_a_repository"]);
    Run::of(command.env("GIT_DIR", &developers)).exited(&project, 0);
    assert!(!developers.exists());
}
