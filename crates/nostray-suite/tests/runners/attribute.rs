//! `#[nostray_test::test]`.

use crate::project::{Project, Run};

const PASSING: [&str; 14] = [
    "allowed",
    "async_panics",
    "async_returns_ok",
    "inner_attributes::allow",
    "inner_attributes::async_allow",
    "inner_attributes::panics",
    "namesake::calls_body",
    "panics",
    "r#mod::r#match",
    "returns_impl",
    "returns_ok",
    "straggles",
    "tidy",
    "unmarked",
];
const LEAKING: [&str; 5] = [
    "bad_async_leak",
    "bad_async_leak_in_the_other_order",
    "bad_leak",
    "bad_leak_and_failure",
    "bad_panic_and_leak",
];
/// Each with the reason that it must give.
const FAILING: [(&str, &str); 8] = [
    ("bad_exit", "nostray: bad_exit ended with exit"),
    ("bad_failure", "printed by a failing test"),
    ("bad_impl", "an opaque error"),
    ("bad_no_panic", "did not panic as expected"),
    ("bad_other_panic", "does not contain \"as planned\""),
    ("bad_result", "a returned error"),
    ("bad_timeout", "nostray: bad_timeout timed out"),
    ("bad_unmatched_rerun", "matched no test named renamed"),
];

#[test]
fn exactly_the_bad_tests_fail_when_all_run_at_once() {
    for project in Project::under_each_runner() {
        let mut command = project.command("attribute", &[]);
        command.envs([("RUST_TEST_THREADS", "8"), ("NEXTEST_TEST_THREADS", "8")]);
        let run = Run::of(&mut command);
        for name in LEAKING.into_iter().chain(["allowed", "unmarked"]) {
            assert!(!project.helper(name).is_alive(), "{name}");
        }

        run.exited(&project, 101);
        let (passed, mut failed) = run.results();
        failed.retain(|name| !name.starts_with("shell::"));
        assert_eq!(passed, PASSING.into());
        let failing = FAILING.map(|(name, _)| name);
        assert_eq!(failed, LEAKING.into_iter().chain(failing).collect());
        for name in LEAKING {
            run.says(&format!("nostray: {name} leaked 1 process:"));
            run.says(&project.helper(name).pid().to_string());
        }
        for (name, reason) in FAILING {
            run.says(reason).omits(&format!("{name} leaked"));
        }
        run.says("a failure beside a leak");
        run.omits("printed by a passing test");
    }
}

#[test]
fn uncaptured_output_is_the_tests_own_and_counts_a_straggler() {
    for project in Project::under_each_runner() {
        let run = project.run("attribute", &["tidy", "--nocapture"]);
        run.exited(&project, 0).omits("nostray:");
        // The test prints no line break, so the harness's next word may follow at once.
        assert_eq!(run.text.matches("printed by a passing test").count(), 1);
        assert_eq!(run.text.matches("running 1 test").count(), 1);
        assert_eq!(run.text.matches("test result:").count(), 1);

        let run = project.run("attribute", &["straggles", "--nocapture"]);
        run.exited(&project, 0).says("nostray: forgave 1 process");
    }
}

#[test]
fn an_ignored_test_is_guarded_when_asked_for() {
    for project in Project::under_each_runner() {
        let run = project.run("attribute", &["ignored_leak", "--ignored"]);
        assert!(!project.helper("ignored_leak").is_alive());
        run.exited(&project, 101).says("ignored_leak leaked");
    }
}

#[cfg(unix)]
#[test]
fn only_a_leak_from_our_command_has_a_line() {
    for project in Project::under_each_runner() {
        let run = project.run("attribute", &["bad_detached_tree", "--ignored"]);
        let (_, rest) = run.text.split_once("made in line ").unwrap();
        let line = rest.split_whitespace().next().unwrap();
        run.says("started from /")
            .says(&format!("tests/attribute.rs:{line}"));

        let run = project.run("attribute", &["ignored_leak", "--ignored"]);
        run.says("ignored_leak leaked").omits("started from");
    }
}

#[cfg(unix)]
#[test]
fn a_polling_shell_outlives_a_panic_unless_it_is_on_the_stack() {
    for project in Project::under_each_runner() {
        let run = project.run("attribute", &["shell::bad_without_the_stack"]);
        run.says("failed before writing the file");
        run.says("bad_without_the_stack leaked").says("sh -c");

        let run = project.run("attribute", &["shell::bad_with_the_stack"]);
        run.says("failed before writing the file");
        run.omits("nostray:").omits("cleanup failed");
        assert!(!project.scratch.join("shell_with").exists());
        nostray_test::assert_none_holding(project.scratch.join("shell_").to_str().unwrap());
    }
}
