//! What needs Unix: file modes, terminals, the scope socket, and real tools run through `sh`.

mod known;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod mounts;
mod outputs;
mod scopes;
mod secrets;
mod servers;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, lchown, symlink};
use std::path::Path;

use nostray_suite::sys::Terminal;
use nostray_suite::{FAILED, Guard, QUICK, Stage, requires, stage};

use crate::support::{leaking, read, run_leaking, write};

const STRANGER: u32 = 54321;

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[track_caller]
fn assert_distrusted(stage: &Stage, cause: &str) {
    let run = stage.guard("", stage.stray("mark=ran")).run();
    assert_eq!((run.code(), stage.has("ran")), (FAILED, false));
    run.assert_says(cause);
    run_leaking(stage, "--trust-config", "a").assert_ended(0);
}

#[test]
fn configuration_that_everyone_may_write_is_refused() {
    let stage = stage!();
    write(&stage, "nostray.toml", "on-leak = 'warn'");
    set_mode(&stage.path("nostray.toml"), 0o646);
    assert_distrusted(&stage, "everyone may write");
}

#[test]
fn configuration_of_another_user_or_group_is_refused() {
    let stage = stage!();
    let path = stage.path("nostray.toml");
    write(&stage, "nostray.toml", "on-leak = 'warn'");
    requires!(
        chown(&path, None, Some(STRANGER)).is_ok(),
        "root, to give a file away"
    );
    run_leaking(&stage, "", "a").assert_ended(0);
    set_mode(&path, 0o664);
    assert_distrusted(&stage, "its group may write");

    set_mode(&path, 0o644);
    fs::rename(&path, stage.path("target.toml")).unwrap();
    symlink("target.toml", &path).unwrap();
    run_leaking(&stage, "", "a").assert_ended(0);
    let ours = std::os::unix::fs::MetadataExt::uid(&fs::metadata(&path).unwrap());
    for (link, target) in [(STRANGER, ours), (ours, STRANGER)] {
        lchown(&path, Some(link), None).unwrap();
        chown(&path, Some(target), None).unwrap();
        assert_distrusted(&stage, "belongs to user 54321");
    }
}

#[test]
fn updated_baseline_keeps_its_link_and_its_mode() {
    let stage = stage!();
    write(&stage, "real.toml", "version = 1");
    set_mode(&stage.path("real.toml"), 0o640);
    symlink("real.toml", stage.path("link.toml")).unwrap();
    run_leaking(&stage, "--baseline link.toml --update-baseline", "db").assert_ended(0);
    assert!(stage.path("link.toml").is_symlink() && read(&stage, "real.toml").contains("tag=db"));
    let mode = fs::metadata(stage.path("real.toml"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn only_a_local_terminal_sees_a_secret() {
    for (ci, shown) in [("", "token=hunter"), ("true", "token=***")] {
        let (stage, mut terminal) = (stage!(), Terminal::open());
        let mut guard = stage
            .guard(QUICK, leaking(&stage, "?token=hunter"))
            .env("CI", ci);
        for name in ["TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION"] {
            guard = guard.env(name, "");
        }
        let running = guard.with(|command| terminal.attach(command)).start();
        assert!(terminal.wait_to_show(" hang").contains(shown));
        running.finish();
        assert!(!read(&stage, Guard::REPORT).contains("hunter"));
    }
}
