//! Secrets in a process's name, and in baselines that were written when less was masked.

use nostray_suite::{LEAKED, QUICK, Run, TestDir, test_dir};

use super::known::shell;
use crate::support::{nostray, read, write};

/// Leaks a shell that has these arguments.
fn leave(dir: &TestDir, options: &str, arguments: &str) -> Run {
    write(dir, "db", "sleep 120 & : > up; wait");
    let script =
        format!("rm -f up; sh db {arguments} & until [ -e up ]; do kill -0 $!; sleep 0.02; done");
    write(dir, "job", script);
    let options = format!("{QUICK} {options}");
    dir.guard(&options, shell(dir, ". ./job")).run()
}

#[test]
fn baseline_that_lists_a_secret_still_exempts_its_leak() {
    for (arguments, listed) in [
        ("--dbPass=hunter -v", "--dbPass=hunter -v"),
        (
            "-H 'Authorization:Bearer hunter' u",
            "-H Authorization:Bearer hunter u",
        ),
        ("'root:hunter@tcp(db:3306)'", "root:hunter@tcp(db:<n>)"),
        (r#"'{"password" : "hunter"}'"#, r#"{"password" : "hunter"}"#),
    ] {
        let dir = test_dir!();
        let baseline = format!("version = 1\n\n[[leak]]\ncommand = 'sh db {listed}'\ncount = 1\n");
        write(&dir, "old.toml", &baseline);
        let run = leave(
            &dir,
            "--baseline old.toml --update-baseline --prune-baseline",
            arguments,
        );
        assert_eq!((run.code(), read(&dir, "old.toml")), (0, baseline));
        assert!(!format!("{}{}", run.stderr, run.report).contains("hunter"));

        write(&dir, "saved.json", run.report.to_string());
        assert_eq!(
            nostray(&dir, "report --baseline old.toml saved.json").code(),
            0,
            "{listed}"
        );

        let other = leave(&dir, "--baseline old.toml", &format!("{arguments} more"));
        assert_eq!(other.code(), LEAKED);
        assert!(!other.stderr.contains("hunter"));
    }
}

/// Only the rules that wrote this entry can tell where its secret ends.
#[test]
fn baseline_that_lists_a_secret_with_a_space_still_exempts_its_leak() {
    let dir = test_dir!();
    write(
        &dir,
        "old.toml",
        "version = 1\n[[leak]]\ncommand = 'sh db --dbPass=a b'",
    );
    assert_eq!(
        leave(&dir, "--baseline old.toml", "'--dbPass=a b'").code(),
        0
    );
}

#[cfg(target_os = "linux")]
#[test]
fn name_is_masked_by_every_subcommand() {
    let dir = test_dir!();
    // The second `sleep` never waits for its children, so one of them stays a zombie.
    write(
        &dir,
        "named",
        "printf 'w token=hunter' > /proc/$$/comm; [ $1 = dead ] || { sleep 120 & : > up; wait; }",
    );
    write(
        &dir,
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
    let run = dir
        .guard(&format!("{QUICK} --zombies warn"), shell(&dir, ". ./tree"))
        .run();
    assert_eq!(run.report["zombies"][0]["name"], "w token=***");
    assert_masked(run.report.to_string());
    assert_masked(run.stderr);

    let _root = nostray_suite::Guard::new(
        &dir,
        shell(&dir, ". ./tree; echo $$ > root; : > ready; wait"),
    )
    .start_ready();
    for tool in ["ps", "ps --json", "stop --dry-run", "stop --json"] {
        assert_masked(nostray(&dir, &format!("{tool} {}", read(&dir, "root"))).stdout);
    }
}
