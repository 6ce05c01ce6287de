//! Secrets in a process's name, and in baselines that were written when less was masked.

use nostray_suite::{Guard, LEAKED, QUICK, Run, Stage, stage};

use super::known::shell;
use crate::support::{nostray, read, write};

/// Leaks a shell that has these arguments.
fn leave(stage: &Stage, options: &str, arguments: &str) -> Run {
    write(stage, "db", "sleep 120 & : > up; wait");
    let script =
        format!("rm -f up; sh db {arguments} & until [ -e up ]; do kill -0 $!; sleep 0.02; done");
    write(stage, "job", script);
    let options = format!("{QUICK} {options}");
    stage.guard(&options, shell(stage, ". ./job")).run()
}

#[test]
fn baseline_that_lists_a_secret_still_excuses_its_leak() {
    for (arguments, listed) in [
        ("--dbPass=hunter -v", "--dbPass=hunter -v"),
        (
            "-H 'Authorization:Bearer hunter' u",
            "-H Authorization:Bearer hunter u",
        ),
        ("'root:hunter@tcp(db:3306)'", "root:hunter@tcp(db:<n>)"),
        (r#"'{"password" : "hunter"}'"#, r#"{"password" : "hunter"}"#),
    ] {
        let stage = stage!();
        let baseline = format!("version = 1\n\n[[leak]]\ncommand = 'sh db {listed}'\ncount = 1\n");
        write(&stage, "old.toml", &baseline);
        let run = leave(
            &stage,
            "--baseline old.toml --update-baseline --prune-baseline",
            arguments,
        );
        assert_eq!((run.code(), read(&stage, "old.toml")), (0, baseline));
        assert!(!format!("{}{}", run.stderr, run.report).contains("hunter"));

        write(&stage, "saved.json", run.report.to_string());
        assert_eq!(
            nostray(&stage, "report --baseline old.toml saved.json").code(),
            0,
            "{listed}"
        );

        let other = leave(&stage, "--baseline old.toml", &format!("{arguments} more"));
        assert_eq!(other.code(), LEAKED);
        assert!(!other.stderr.contains("hunter"));
    }
}

/// Only the rules that wrote this entry can tell where its secret ends.
#[test]
fn baseline_that_lists_a_secret_with_a_space_still_excuses_its_leak() {
    let stage = stage!();
    write(
        &stage,
        "old.toml",
        "version = 1\n[[leak]]\ncommand = 'sh db --dbPass=a b'",
    );
    assert_eq!(
        leave(&stage, "--baseline old.toml", "'--dbPass=a b'").code(),
        0
    );
}

#[cfg(target_os = "linux")]
#[test]
fn name_is_masked_by_every_subcommand() {
    let stage = stage!();
    // The second `sleep` never waits for its children, so one of them stays a zombie.
    write(
        &stage,
        "named",
        "printf 'w token=hunter' > /proc/$$/comm; [ $1 = dead ] || { sleep 120 & : > up; wait; }",
    );
    write(
        &stage,
        "tree",
        "rm -f up; sh named alive & (sh named dead & echo $! > dead; exec sleep 120) &
        until [ -e up ] && grep -qs ') Z' /proc/$(cat dead)/stat; do kill -0 $!; sleep 0.02; done",
    );
    let assert_masked = |text: String| {
        assert!(
            text.contains("w token=***") && !text.contains("hunter"),
            "{text}"
        );
    };
    let run = stage
        .guard(
            &format!("{QUICK} --zombies warn"),
            shell(&stage, ". ./tree"),
        )
        .run();
    assert_eq!(run.report["zombies"][0]["name"], "w token=***");
    assert_masked(run.report.to_string());
    assert_masked(run.stderr);

    let _root = Guard::new(
        &stage,
        shell(&stage, ". ./tree; echo $$ > root; : > ready; wait"),
    )
    .start_ready();
    for tool in ["ps", "ps --json", "stop --dry-run", "stop --json"] {
        assert_masked(nostray(&stage, &format!("{tool} {}", read(&stage, "root"))).stdout);
    }
}
