//! A variable means the same with white space around it, as a `.env` file from Windows leaves.

use nostray_suite::{Guard, LEAKED, QUICK, test_dir};

use crate::support::{leaking, read, write};

#[test]
fn switch_that_is_off_stays_off() {
    let dir = test_dir!();
    write(&dir, "known", "version = 1");
    let run = |value| {
        let guard = dir.guard(&format!("{QUICK} --baseline known"), leaking(&dir, "db"));
        guard.env("NOSTRAY_UPDATE_BASELINE", value).run()
    };
    for off in ["false\r", " 0", "OFF\n", "\r"] {
        run(off).assert_ended(LEAKED);
    }
    assert_eq!(read(&dir, "known"), "version = 1");
    run("true\r").assert_ended(0);
}

#[test]
fn values_and_paths_are_trimmed() {
    let dir = test_dir!();
    write(&dir, "known", "version = 1");
    write(&dir, "settings", "");
    let variables = [
        ("NOSTRAY_ON_LEAK", "warn\r"),
        ("NOSTRAY_TIMEOUT", " \r"),
        ("NOSTRAY_CONFIG", "settings\r"),
        ("NOSTRAY_BASELINE", " known\r"),
        ("GITHUB_ACTIONS", "true\r"),
        ("GITHUB_STEP_SUMMARY", "summary\r"),
    ];
    let run = dir
        .guard(QUICK, leaking(&dir, "db"))
        .with(|it| it.envs(variables))
        .run();
    run.assert_ended(0);
    assert!(read(&dir, "summary").contains("1 leak"));

    let script = dir.stray("print-env=NOSTRAY_ON_LEAK");
    let printed = |line| {
        Guard::new(&dir, line)
            .with(|it| it.envs(variables))
            .run()
            .stdout
    };
    assert_eq!(printed(dir.guarded("", &script)), printed(script.clone()));
}
