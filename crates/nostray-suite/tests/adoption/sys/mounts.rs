//! Mounted files, full disks and mounts inside temporary folders, each in a mount namespace.

use nostray_suite::sys::sandbox::{CAP_SYS_ADMIN, is_root_with};
use nostray_suite::{FAILED, Guard, Run, TestDir, requires, test_dir};

use crate::support::{read, write};

const ROOT: &str = "root, for a mount namespace";

/// Runs a script with mounts of its own. In it, `$0` is nostray.
fn with_own_mounts(dir: &TestDir, script: &str) -> Run {
    let line = dir.program("unshare").words("--mount sh -ec").word(script);
    Guard::new(dir, line.word(&dir.nostray("").argv()[0])).run()
}

#[test]
fn mounted_files_are_rewritten_even_in_a_read_only_folder() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), ROOT);
    for access in ["rw", "ro"] {
        let dir = test_dir!();
        write(&dir, "known", "version = 1");
        write(&dir, "s.json", "");
        let script = format!(
            r#"mkdir in; mount -t tmpfs none in; touch in/known in/s.json; mount -o remount,{access} in
            mount --bind known in/known; mount --bind s.json in/s.json
            "$0" run --settle 0 --json in/s.json --baseline in/known --update-baseline sh -c 'sleep 60 &'"#
        );
        assert_eq!(with_own_mounts(&dir, &script).code(), 0);
        assert!(read(&dir, "known").contains("sleep") && read(&dir, "s.json").contains("sleep"));
    }
}

#[test]
fn full_disk_leaves_no_earlier_pass_and_a_whole_baseline() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), ROOT);
    let dir = test_dir!();
    let script = r#"mkdir disk; mount -t tmpfs -o size=64k none disk; cd disk
        options='--settle 0 --json s.json --junit s.xml --baseline known --update-baseline'
        "$0" run $options true; cp known ../before
        "$0" run $options sh -c 'sleep 60 & cat /dev/zero >filler || :' || cp known s.xml ..
        "$0" report s.json"#;
    assert_eq!(with_own_mounts(&dir, script).code(), FAILED);
    assert_eq!(read(&dir, "s.xml"), "");
    assert_eq!(read(&dir, "known"), read(&dir, "before"));
}

#[test]
fn probe_deletes_nothing_through_a_mount() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), ROOT);
    let dir = test_dir!();
    write(&dir, "data/precious", "mine");
    let script = r#"TMPDIR=$PWD "$0" probe --ready-on mounted \
        sh -c 'mount --bind data "$HOME/.cache" && echo mounted && read line'"#;
    let run = with_own_mounts(&dir, script);
    assert_eq!((run.code(), dir.has("data/precious")), (0, true));
    run.assert_says("mount point");
}

#[test]
fn test_kit_deletes_nothing_through_a_mount() {
    requires!(is_root_with(&[CAP_SYS_ADMIN]), ROOT);
    // The test runs itself again, so that the cleanup happens where the mount exists.
    if let Some(home) = std::env::var_os("HOME_WITH_MOUNT") {
        let cleanup = nostray_test::Cleanup::new();
        cleanup.directory(home);
        return assert!(
            cleanup
                .run()
                .unwrap_err()
                .to_string()
                .contains("mount point")
        );
    }
    let dir = test_dir!();
    write(&dir, "data/precious", "mine");
    let script = format!(
        "mkdir -p home/cache; mount --bind data home/cache
        HOME_WITH_MOUNT=home '{}' test_kit_deletes_nothing",
        std::env::current_exe().unwrap().display()
    );
    let run = with_own_mounts(&dir, &script);
    assert!(dir.has("data/precious") && run.stdout.contains("1 passed"));
}
