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
use nostray_suite::{FAILED, Guard, QUICK, TestDir, requires, test_dir};

use crate::support::{leaking, read, run_leaking, write};

const STRANGER: u32 = 54321;

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[track_caller]
fn assert_distrusted(dir: &TestDir, cause: &str) {
    let run = dir.guard("", dir.stray("mark=ran")).run();
    assert_eq!((run.code(), dir.has("ran")), (FAILED, false));
    run.assert_says(cause);
    run.assert_says("docker run -e NOSTRAY_TRUST_CONFIG=1");
    run_leaking(dir, "--trust-config", "a").assert_ended(0);
}

#[test]
fn configuration_that_everyone_may_write_is_refused() {
    let dir = test_dir!();
    write(&dir, "nostray.toml", "on-leak = 'warn'");
    set_mode(&dir.path("nostray.toml"), 0o646);
    assert_distrusted(&dir, "everyone may write");
}

#[test]
fn configuration_of_another_user_or_group_is_refused() {
    let dir = test_dir!();
    let path = dir.path("nostray.toml");
    write(&dir, "nostray.toml", "on-leak = 'warn'");
    requires!(
        chown(&path, None, Some(STRANGER)).is_ok(),
        "root, to give a file away"
    );
    run_leaking(&dir, "", "a").assert_ended(0);
    set_mode(&path, 0o664);
    assert_distrusted(&dir, "its group may write");

    set_mode(&path, 0o644);
    fs::rename(&path, dir.path("target.toml")).unwrap();
    symlink("target.toml", &path).unwrap();
    run_leaking(&dir, "", "a").assert_ended(0);
    let ours = std::os::unix::fs::MetadataExt::uid(&fs::metadata(&path).unwrap());
    for (link, target) in [(STRANGER, ours), (ours, STRANGER)] {
        lchown(&path, Some(link), None).unwrap();
        chown(&path, Some(target), None).unwrap();
        assert_distrusted(&dir, "belongs to user 54321");
    }
}

#[test]
fn updated_baseline_keeps_its_link_and_its_mode() {
    let dir = test_dir!();
    write(&dir, "real.toml", "version = 1");
    set_mode(&dir.path("real.toml"), 0o640);
    symlink("real.toml", dir.path("link.toml")).unwrap();
    run_leaking(&dir, "--baseline link.toml --update-baseline", "db").assert_ended(0);
    assert!(dir.path("link.toml").is_symlink() && read(&dir, "real.toml").contains("tag=db"));
    let mode = fs::metadata(dir.path("real.toml"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn only_a_local_terminal_sees_a_secret() {
    for (ci, shown) in [("", "token=hunter"), ("true", "token=***")] {
        let (dir, mut terminal) = (test_dir!(), Terminal::open());
        let mut guard = dir
            .guard(QUICK, leaking(&dir, "?token=hunter"))
            .env("CI", ci);
        for name in ["TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION"] {
            guard = guard.env(name, "");
        }
        let running = guard.with(|command| terminal.attach(command)).start();
        assert!(terminal.wait_to_show(" hang").contains(shown));
        running.finish();
        assert!(!read(&dir, Guard::REPORT).contains("hunter"));
    }
}
