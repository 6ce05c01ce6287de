//! `Process`: the identity of any process.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::time::Duration;

use nostray::Process;
use nostray_suite::{budget, test_dir, wait_until};

#[test]
fn current_process_and_its_parent_are_running() {
    let (current, parent) = (Process::current().unwrap(), Process::parent().unwrap());
    assert_eq!(
        (current.pid(), Process::of(current.pid()).unwrap()),
        (std::process::id(), current)
    );
    assert!(current.is_running() && parent.is_running());
    assert_eq!(current.describe().unwrap().ppid, parent.pid());
}

#[test]
fn unused_pid_is_not_found() {
    for pid in [2_000_000_000, u32::MAX] {
        assert_eq!(Process::of(pid).unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[test]
fn members_are_the_root_and_every_descendant() {
    let dir = test_dir!();
    let tree = dir.tree("name=root shape=detached shape=thread_child deep=3 zombie ready hang");
    let expected: HashSet<_> = dir
        .running()
        .iter()
        .map(|member| Process::of(member.pid).unwrap())
        .collect();
    let members = tree.members().unwrap();
    assert_eq!((members.len(), HashSet::from_iter(members)), (7, expected));
    assert_eq!(
        (tree.id(), tree.root()),
        (dir.who("root").pid, Process::of(tree.id()).unwrap())
    );
}

#[test]
fn exited_process_is_not_running_even_before_it_is_reaped() {
    let dir = test_dir!();
    let mut child = dir.stray("name=child await=leave").bare().spawn().unwrap();
    let (process_id, process) = (dir.who("child"), Process::of(child.id()).unwrap());
    assert!(process.is_running());
    dir.mark("leave");
    wait_until("the child has exited", || !process_id.is_running());
    assert!(!process.is_running());
    assert!(child.wait().unwrap().success());
    assert!(!process.is_running() && process.wait_gone(Duration::ZERO));
}

#[test]
fn wait_gone_returns_once_the_files_are_free() {
    let dir = test_dir!();
    let mut child = dir.stray("ballast=64 ready hang").bare().spawn().unwrap();
    dir.wait_ready();
    let process = Process::of(child.id()).unwrap();
    assert!(!process.wait_gone(Duration::from_millis(20)));
    child.kill().unwrap();
    assert!(process.wait_gone(budget()));
    dir.assert_gone();
    child.wait().unwrap();
}

#[test]
fn description_says_what_a_report_would() {
    let dir = test_dir!();
    let _tree = dir.tree("name=root set=NOSTRAY_TEST=api::boots spawn [ name=server cd=data listen=port hang ] ready hang");
    let server = dir.who("server");
    let description = Process::of(server.pid).unwrap().describe().unwrap();
    assert_eq!(
        (description.pid, description.ppid),
        (server.pid, dir.who("root").pid)
    );
    assert!(
        description.name.starts_with("stray") && description.argv.last().unwrap() == "hang",
        "{description:?}"
    );
    assert_eq!(description.cwd, Some(dir.path("data")));
    if !nostray_suite::sys::is_wine() {
        assert_eq!(
            description.ports,
            [dir.note("port").parse::<u16>().unwrap()]
        );
    }
    assert_eq!(description.test.as_deref(), Some("api::boots"));
    assert!(description.age < budget() * 2);
}

#[test]
fn description_displays_as_one_escaped_line() {
    let dir = test_dir!();
    let tree = dir.spawn_ready(
        &mut dir
            .stray("")
            .word("tag=\x1b[2J\n")
            .words("ready hang")
            .command(),
    );
    let line = tree.root().describe().unwrap().to_string();
    assert!(
        line.contains(&tree.id().to_string()) && !line.contains(char::is_control),
        "{line:?}"
    );
}

#[test]
fn process_that_is_gone_cannot_be_described() {
    let dir = test_dir!();
    let root = dir.tree("ready hang").root();
    assert_eq!(root.describe().unwrap_err().kind(), ErrorKind::NotFound);
}
