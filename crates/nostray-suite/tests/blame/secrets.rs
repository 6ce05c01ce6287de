//! What `blame` keeps from a log and from other users.

use nostray_suite::{FAILED, Guard, needs, test_dir};

use crate::project::{BLAME, Project, rerun};

#[test]
fn the_printed_command_is_masked() {
    needs!("go", "version");
    let run = Project::new("go").run(&format!(
        "{BLAME} -- go test ./api -run Plain -args -- --password=hunter2"
    ));
    assert!(rerun(&run).ends_with("'--password=***'"));
}

#[test]
fn a_refused_command_is_masked() {
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.nostray("blame -- make --password=hunter2")).run();
    assert_eq!(run.code(), FAILED);
    run.assert_says("make --password=***");
}

#[cfg(unix)]
#[test]
fn the_session_is_closed_to_other_users() {
    use std::os::unix::fs::PermissionsExt;

    needs!("go", "version");
    let project = Project::new("go");
    let dir = &project.dir;
    let script = project.script(&format!(
        "{BLAME} -- go test -tags named ./named -run Waits"
    ));
    let running = project.prepare(script).env("TMPDIR", dir.as_path());
    let running = running.start_ready();
    let mut entries = dir.as_path().read_dir().unwrap().map(Result::unwrap);
    let session = entries.find(|it| {
        it.file_name()
            .to_string_lossy()
            .starts_with("nostray-blame-")
    });
    let mode = session.unwrap().metadata().unwrap().permissions().mode();
    dir.mark("go");
    running.finish().assert_ended(0);
    assert_eq!(mode & 0o777, 0o700);
}
