//! `Process` and the census, on real children: this test program, running only `idles`.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::*;
use crate::model::Identity;
use crate::model::Process;
use crate::text::TEST_VARIABLE;

/// Not `os::HAS_ZOMBIES`, which is under test.
fn has_zombies() -> bool {
    std::env::consts::FAMILY == "unix"
}

#[test]
#[ignore = "a fixture for the tests beside it"]
fn idles() {
    if std::env::var_os(TEST_VARIABLE).is_some_and(|name| name == "fixture") {
        println!("\nready");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    }
}

/// It exits when its input closes.
fn start(marker: &str) -> (Child, Process) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--ignored",
        "--nocapture",
        "--exact",
        "inspect::tests::idles",
        marker,
    ]);
    command
        .env(TEST_VARIABLE, "fixture")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    assert!(
        BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .any(|line| line.unwrap() == "ready")
    );
    let process = Process::of(child.id()).unwrap();
    (child, process)
}

#[test]
fn a_process_is_described_while_it_runs_and_gone_once_it_has_exited() {
    let (mut child, process) = start("described");
    assert!(
        process.is_running() && !process.wait_gone(Duration::ZERO) && process.pid() == child.id()
    );
    let description = process.describe().unwrap();
    assert_eq!(
        (description.ppid, description.test.as_deref()),
        (std::process::id(), Some("fixture"))
    );
    assert!(description.to_string().contains(" described (age "));

    child.stdin = None;
    assert!(process.wait_gone(Duration::from_secs(600)) && !process.is_running());
    // On Windows the child's handle, like anybody's, keeps it in sight.
    assert_eq!(process.describe().is_ok(), has_zombies());
    child.wait().unwrap();
    assert_eq!(process.describe().unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn an_earlier_holder_of_a_pid_is_not_running() {
    let this = Process::current().unwrap().0;
    assert!(
        !Process(Identity {
            start: this.start.wrapping_sub(1),
            ..this
        })
        .is_running()
    );
}

#[test]
fn the_parent_is_the_one_that_the_description_names() {
    let described = Process::current().unwrap().describe().unwrap().ppid;
    // Process 1 of a namespace has none, nor has a program that Wine started.
    assert_eq!(Process::parent().ok(), Process::of(described).ok());
}

#[test]
fn the_census_sorts_children_by_marker_and_by_life() {
    let this = Process::current().unwrap();
    let ((mut first, marked), (mut second, other)) = (start("census-marker"), start("other"));
    let below = descendants(this).unwrap();
    assert!(below.contains(&marked) && below.contains(&other) && !below.contains(&this));
    assert_eq!(holding(this, "census-marker").unwrap(), [marked]);

    first.stdin = None;
    assert!(marked.wait_gone(Duration::from_secs(600)));
    let zombies = unreaped(this).unwrap();
    assert_eq!(
        [zombies.contains(&marked), zombies.contains(&other)],
        [has_zombies(), false]
    );
    assert!(!descendants(this).unwrap().contains(&marked));
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
}
