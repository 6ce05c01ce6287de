//! A variable means the same with white space around it, as a `.env` file from Windows leaves.

use nostray_suite::{Guard, LEAKED, QUICK, stage};

use crate::support::{leaking, read, write};

#[test]
fn switch_that_is_off_stays_off() {
    let stage = stage!();
    write(&stage, "known", "version = 1");
    let run = |value| {
        let guard = stage.guard(&format!("{QUICK} --baseline known"), leaking(&stage, "db"));
        guard.env("NOSTRAY_UPDATE_BASELINE", value).run()
    };
    for off in ["false\r", " 0", "OFF\n", "\r"] {
        run(off).assert_ended(LEAKED);
    }
    assert_eq!(read(&stage, "known"), "version = 1");
    run("true\r").assert_ended(0);
}

#[test]
fn values_and_paths_are_trimmed() {
    let stage = stage!();
    write(&stage, "known", "version = 1");
    write(&stage, "settings", "");
    let variables = [
        ("NOSTRAY_ON_LEAK", "warn\r"),
        ("NOSTRAY_TIMEOUT", " \r"),
        ("NOSTRAY_CONFIG", "settings\r"),
        ("NOSTRAY_BASELINE", " known\r"),
        ("GITHUB_ACTIONS", "true\r"),
        ("GITHUB_STEP_SUMMARY", "summary\r"),
    ];
    let run = stage
        .guard(QUICK, leaking(&stage, "db"))
        .with(|it| it.envs(variables))
        .run();
    run.assert_ended(0);
    assert!(read(&stage, "summary").contains("1 leak"));

    let script = stage.stray("print-env=NOSTRAY_ON_LEAK");
    let printed = |line| {
        Guard::new(&stage, line)
            .with(|it| it.envs(variables))
            .run()
            .stdout
    };
    assert_eq!(printed(stage.guarded("", &script)), printed(script.clone()));
}
