use std::sync::{Arc, mpsc};
use std::{fs, thread};

use nostray_test::{Cleanup, Stage};

use crate::helper::Helper;
use crate::{Log, panic_of};

#[test]
fn stages_run_in_order_and_the_newest_step_goes_first() {
    let (cleanup, log) = (Cleanup::new(), Log::default());
    cleanup.server("", log.step("old server"));
    cleanup.defer(Stage::Processes, "", log.step("process"));
    cleanup.server("", log.step("new server"));
    cleanup.defer(Stage::Directories, "", log.step("files"));
    drop(cleanup);
    assert_eq!(log.read(), ["process", "new server", "old server", "files"]);
}

#[test]
fn a_tree_is_gone_before_servers_stop_and_directories_go() {
    let cleanup = Cleanup::new();
    let directory = cleanup.temp_dir().unwrap();
    let helper = Helper::at(&directory);
    cleanup.tree("helper", helper.guarded("hold").spawn().unwrap());
    helper.wait_until_ready();
    assert!(helper.is_alive());
    cleanup.server("probe", move || {
        assert!(!helper.is_alive());
        Ok(())
    });

    cleanup.run().unwrap();
    assert!(!directory.exists());
}

#[test]
fn every_step_is_attempted_and_every_failure_reported() {
    let (cleanup, log) = (Cleanup::new(), Log::default());
    let directory = cleanup.temp_dir().unwrap();
    let file = directory.join("a file");
    fs::write(&file, "").unwrap();
    cleanup.directory(&file);
    cleanup.directory(directory.join("never created"));
    cleanup.server("tidy", log.step("tidy"));
    cleanup.server("database", || Err("connection refused".into()));
    cleanup.server("queue", || panic!("lost {} messages", 3));

    let error = cleanup.run().unwrap_err();
    let lines: Vec<_> = error.failures.iter().map(ToString::to_string).collect();
    assert_eq!(lines.len(), 3, "{error}");
    assert_eq!(lines[0], "servers: queue: panicked: lost 3 messages");
    assert_eq!(lines[1], "servers: database: connection refused");
    assert!(lines[2].starts_with(&format!("directories: {}: ", file.display())));
    assert!(lines.iter().all(|line| error.to_string().contains(line)));
    assert_eq!(log.read(), ["tidy"]);
    assert!(!directory.exists());
}

#[test]
fn a_failed_cleanup_fails_a_passing_test() {
    let message = panic_of(|| Cleanup::new().server("database", || Err("refused".into())));
    assert_eq!(message, "cleanup failed:\n  servers: database: refused");
}

#[test]
fn a_failed_cleanup_does_not_hide_the_panic_of_the_test() {
    let log = Log::default();
    let message = panic_of(|| {
        let cleanup = Cleanup::new();
        cleanup.server("tidy", log.step("tidy"));
        cleanup.server("broken", || panic!("the cleanup's panic"));
        panic!("the test's panic");
    });
    assert_eq!(message, "the test's panic");
    assert_eq!(log.read(), ["tidy"]);
}

#[test]
fn a_slow_cleanup_leaves_what_was_registered_after_it_began() {
    let cleanup = Arc::new(Cleanup::new());
    let (entered, has_entered) = mpsc::channel();
    let (go_on, may_go_on) = mpsc::channel();
    let earlier = cleanup.temp_dir().unwrap();
    cleanup.defer(Stage::Processes, "slow", move || {
        entered.send(())?;
        Ok(may_go_on.recv()?)
    });
    let shared = Arc::clone(&cleanup);
    let running = thread::spawn(move || shared.run());

    has_entered.recv().unwrap();
    let later = cleanup.temp_dir().unwrap();
    go_on.send(()).unwrap();
    running.join().unwrap().unwrap();
    assert!(!earlier.exists() && later.exists());
}

#[cfg(unix)]
#[test]
fn a_directory_is_kept_under_a_tree_that_is_not_confirmed_gone() {
    let outer = Cleanup::new();
    let helper = Helper::at(outer.temp_dir().unwrap());
    let (cleanup, log) = (Cleanup::new(), Log::default());
    let tree = helper.guarded("hold").spawn().unwrap();
    helper.wait_until_ready();
    let keeper = tree.root().describe().unwrap().ppid;
    cleanup.tree("worker", tree);
    cleanup.server("tidy", log.step("tidy"));
    cleanup.directory(&helper.0);

    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", &format!("kill -9 {keeper}")]);
    assert!(kill.status().unwrap().success());

    let error = cleanup.run().unwrap_err().to_string();
    let path = helper.0.display();
    assert!(
        error.contains("processes: worker: not confirmed"),
        "{error}"
    );
    let kept = format!("directories: {path}: kept, because \"worker\" may still be running");
    assert!(error.contains(&kept), "{error}");
    assert!(helper.has_started());
    assert_eq!(log.read(), ["tidy"]);
}

/// With the budget for its grace, this stop would run out of budget.
#[cfg(unix)]
#[test]
fn a_deaf_tree_is_killed_after_the_usual_grace() {
    let cleanup = Cleanup::new();
    let ready = cleanup.temp_dir().unwrap().join("ready");
    let mut shell = nostray::Command::new("sh");
    shell.args(["-c", r#"trap '' TERM; : >"$0"; exec sleep 3600"#]);
    let handle = cleanup.tree("deaf", shell.arg(&ready).spawn().unwrap());
    nostray_test::wait_until("the shell is deaf", || ready.exists());

    cleanup.run().unwrap();
    assert_eq!(handle.wait().unwrap().ending, nostray::Ending::Forced);
}

/// Root ignores permissions, except from a user namespace that has no name for it.
#[cfg(target_os = "linux")]
#[test]
fn read_only_contents_are_removed_without_privileges() {
    if !crate::tools::works(&["unshare", "--user", "true"]) {
        return;
    }
    let mut unshare = std::process::Command::new("unshare");
    unshare.arg("--user").arg(std::env::current_exe().unwrap());
    unshare.args(["--exact", "cleanup::read_only_contents_are_removed"]);
    let output = String::from_utf8(unshare.output().unwrap().stdout).unwrap();
    assert!(output.contains("ok. 1 passed"), "{output}");
}

#[test]
fn read_only_contents_are_removed() {
    let cleanup = Cleanup::new();
    let directory = cleanup.temp_dir().unwrap();
    let (folder, file) = (directory.join("cache"), directory.join("cache/module"));
    fs::create_dir(&folder).unwrap();
    fs::write(&file, "").unwrap();
    for path in [file, folder] {
        let mut permissions = path.metadata().unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(path, permissions).unwrap();
    }
    cleanup.run().unwrap();
    assert!(!directory.exists());
}

#[nostray_test::test]
fn an_empty_path_is_an_error_and_not_the_working_directory() {
    let (outer, cleanup) = (Cleanup::new(), Cleanup::new());
    let scratch = outer.temp_dir().unwrap();
    std::env::set_current_dir(&scratch).unwrap();
    cleanup.directory("");
    let result = cleanup.run();
    std::env::set_current_dir(scratch.parent().unwrap()).unwrap();

    let error = result.unwrap_err();
    assert!(error.failures[0].cause.contains("empty"), "{error}");
    assert!(scratch.exists());
}
