//! The guards use the command's table of known processes, and its masking.

use nostray_suite::works;

use crate::project::{Project, Runner};

#[test]
fn a_finisher_may_finish() {
    let Some(project) = Project::under(Runner::Cargo) else {
        return;
    };
    project.run("known", &["finisher"]).exited(&project, 0);
    assert!(project.scratch.join("finished").exists());
}

#[test]
fn a_janitor_is_not_blamed() {
    let project = Project::under(Runner::Cargo).filter(|_| works(&["python3", "-c", ""]));
    let Some(project) = project else { return };
    project
        .run("known", &["janitor"])
        .exited(&project, 0)
        .says("1 passed");
}

#[test]
fn a_daemon_is_a_leak_with_advice_and_without_its_secret() {
    let Some(project) = Project::under(Runner::Cargo) else {
        return;
    };
    let run = project.run("known", &["bad_daemon"]);
    run.exited(&project, 101)
        .says("--dbPass=***")
        .omits("hunter");
    run.says("note: a daemon that a test started is a leak");
}
