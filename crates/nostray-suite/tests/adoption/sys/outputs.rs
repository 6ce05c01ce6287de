//! Outputs that are streams, or files with an owner, a mode or links.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};

use nostray_suite::{FAILED, Guard, Run, TestDir, test_dir};

use super::{STRANGER, set_mode};
use crate::outputs::{assert_refused, pass};
use crate::pruning::{PRUNE, assert_kept, record};
use crate::support::{nostray, read, run_leaking, write};

/// Runs a script, in which `$0` is nostray.
pub fn shell(dir: &TestDir, script: &str) -> Run {
    let line = dir.program("sh").word("-c").word(script);
    Guard::new(dir, line.word(&dir.nostray("").argv()[0])).run()
}

#[test]
fn report_goes_to_a_descriptor_or_a_named_pipe() {
    for script in [
        r#""$0" run --json /dev/fd/4 true 4>got"#,
        r#""$0" run --json /dev/stderr true 2>got"#,
        r#""$0" run --json /dev/stdout --junit /dev/null true | cat >got"#,
        r#"mkfifo pipe; cat pipe >got & "$0" run --json pipe true; : 1<>pipe; wait"#,
    ] {
        let dir = test_dir!();
        assert_eq!(shell(&dir, script).code(), 0, "{script}");
        assert_eq!(nostray(&dir, "report got").code(), 0, "{script}");
    }
}

#[test]
fn descriptor_that_cannot_take_a_report_is_refused() {
    let dir = test_dir!();
    for (options, cause) in [
        ("--junit - --json /dev/fd/3 3>&-", "not open"),
        ("--json /dev/fd/4 4<lock", "not open for writing"),
        ("--json /dev/fd/4 --junit both 4>both", "same file"),
    ] {
        let run = shell(&dir, &format!(r#""$0" run {options} touch ran"#));
        assert_eq!((run.code(), dir.has("ran")), (FAILED, false));
        run.assert_says(cause);
    }
}

#[test]
fn link_to_a_users_file_is_refused() {
    let dir = test_dir!();
    write(&dir, "notes", "mine");
    symlink("notes", dir.path("s.json")).unwrap();
    assert_refused(&dir, "--json s.json", "", "would replace");
    for name in ["probe.json", "transcript.raw"] {
        let folder = format!("for-{name}");
        fs::create_dir(dir.path(&folder)).unwrap();
        symlink("../notes", dir.path(&folder).join(name)).unwrap();
        nostray(&dir, &format!("probe --ready 0 --out {folder} true")).assert_says("would replace");
    }
    assert_eq!(read(&dir, "notes"), "mine");
}

#[test]
fn failed_probe_leaves_no_earlier_report() {
    let dir = test_dir!();
    for failing in ["./missing", "--close gently true"] {
        assert_eq!(nostray(&dir, "probe --ready 0 --out out true").code(), 0);
        nostray(&dir, &format!("probe --out out {failing}"));
        assert_eq!(read(&dir, "out/probe.json"), "");
    }
}

#[test]
fn rewritten_file_keeps_its_owner_mode_and_links() {
    for (option, mark) in [
        ("--json", "schema"),
        ("--junit", "testsuites"),
        ("--update-baseline --baseline", "tag=db"),
    ] {
        let dir = test_dir!();
        let (path, options) = (dir.path("file"), format!("--on-leak warn {option} file"));
        write(&dir, "file", "");
        set_mode(&path, 0o640);
        // Only root can give a file away. For others the owner stays their own.
        let _ = chown(&path, Some(STRANGER), Some(STRANGER));
        let access = || {
            fs::metadata(&path)
                .map(|it| (it.uid(), it.gid(), it.mode()))
                .unwrap()
        };
        let before = access();
        run_leaking(&dir, &options, "db").assert_ended(0);
        assert!(
            access() == before && read(&dir, "file").contains(mark),
            "{option}"
        );

        fs::hard_link(&path, dir.path("twin")).unwrap();
        run_leaking(&dir, &options, "web").assert_ended(0);
        assert!(read(&dir, "twin").contains("tag=web"), "{option}");
    }
}

#[test]
fn link_to_a_missing_file_is_written_through() {
    let dir = test_dir!();
    symlink("real.json", dir.path("s.json")).unwrap();
    pass(&dir, "--json s.json");
    assert!(dir.path("s.json").is_symlink() && dir.has("real.json"));
}

#[test]
fn interrupted_run_prunes_nothing_though_its_command_exits_with_0() {
    let dir = test_dir!();
    let before = record(&dir);
    let script = dir
        .program("sh")
        .word("-c")
        .word("trap 'exit 0' TERM; : >ready; while :; do :; done");
    let running = dir
        .guard(&format!("{PRUNE} --timeout 2m"), script)
        .start_ready();
    let kill = dir
        .program("sh")
        .word("-c")
        .word(format!("kill -TERM {}", running.pid()));
    assert!(kill.bare().status().unwrap().success());
    let run = running.finish();
    assert_eq!(run.code(), 0);
    run.assert_says("cut short");
    assert_kept(&dir, &before);
}
