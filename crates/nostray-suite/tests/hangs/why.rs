//! `nostray why`, on trees that run on afterwards.

use nostray_suite::{FAILED, Guard, Run, TestDir, test_dir};
use serde_json::Value;

/// `dir` is not the tree's, whose guard writes to the same files.
fn why(dir: &TestDir, arguments: &str) -> (Run, Value) {
    let run = Guard::new(dir, dir.nostray(&format!("why {arguments}"))).run();
    let answer = serde_json::from_str(&run.stdout).unwrap_or_default();
    (run, answer)
}

#[test]
fn it_draws_the_tree_of_a_pid_or_a_port_and_leaves_it_running() {
    nostray_suite::needs_port_owners!();
    let (tree, dir) = (test_dir!(), test_dir!());
    let steps = "name=root spawn [ name=server listen=port hang ] ready hang";
    let root = Guard::new(&tree, tree.stray(steps)).start_ready();
    let (server, port) = (tree.who("server").pid, tree.note("port"));
    let (run, _) = why(&dir, &root.pid().to_string());
    assert_eq!(run.code(), 0);
    assert!(
        run.stdout
            .contains(&format!("(pid {server}, port {port}): "))
    );
    let (_, answer) = why(&dir, &format!("--json :{port}"));
    assert_eq!(answer["processes"][0]["pid"], server);
    assert!(answer["processes"][0]["waiting_for"]["kind"].is_string());
    tree.assert_only_running(&["root", "server"]);
}

#[test]
fn a_target_that_is_not_there_is_an_error() {
    let (run, _) = why(&test_dir!(), "no-such-guard");
    assert_eq!(run.code(), FAILED);
    run.assert_says("no-such-guard");
}

#[cfg(target_os = "linux")]
#[test]
fn it_finds_the_orphan_under_a_named_guard_and_without_one() {
    nostray_suite::needs!("python3", "-c", "");
    for is_guarded in [true, false] {
        let (tree, dir) = (test_dir!(), test_dir!());
        let orphan = tree.stray("ready hang");
        let script = format!(
            "run(['sh', '-c', '\"$@\" &', 'sh', *{:?}], capture_output=True)",
            orphan.argv()
        );
        let python = crate::causes::python(&tree, &script);
        let name = format!("why-{}", std::process::id());
        let command = match is_guarded {
            true => tree.guarded(&format!("--name {name}"), &python),
            false => python,
        };
        let here = |guard: Guard<'_>| guard.with(|it| it.current_dir(tree.as_path())).run();
        let running = Guard::new(&tree, command).start_ready();
        let (target, kind) = match is_guarded {
            true => (name, "an orphan, stray "),
            false => (
                running.pid().to_string(),
                "a process outside the tree, stray ",
            ),
        };
        nostray_suite::wait_until("the orphan is the cause", || {
            let run = here(Guard::new(&dir, dir.nostray("why --json").word(&target)));
            let cause = crate::cause_in(&serde_json::from_str(&run.stdout).unwrap_or_default());
            cause.starts_with(kind) && cause.ends_with("holds the pipe that python (pid N) reads")
        });
    }
}
