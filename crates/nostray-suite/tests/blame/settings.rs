//! What `blame` makes of `nostray.toml` and the environment.

use std::fs;

use nostray_suite::{Guard, LEAKED, Run, needs};

use crate::project::{BLAME, Project, results};

/// Runs `go test` with this configuration.
fn configured<'a>(project: &'a Project, config: &str, arguments: &str) -> Guard<'a> {
    let path = project.dir.path("rules.toml");
    fs::write(&path, config).unwrap();
    project
        .prepare(project.script(&format!("{BLAME} {arguments}")))
        .env("NOSTRAY_CONFIG", path)
        .env("NOSTRAY_TRUST_CONFIG", "1")
}

fn with_allowed(test: &str, arguments: &str) -> Run {
    let rule = format!("[[rule]]\ntest = '{test}'\naction = 'allow'\nreason = 'old'");
    let project = Project::new("go");
    let run = configured(&project, &rule, &format!("-- go test {arguments}")).run();
    run.assert_left_nothing();
    run
}

#[test]
fn a_configured_timeout_spares_the_build_and_yields_to_the_option() {
    needs!("go", "version");
    let project = Project::new("go");
    for (config, variable) in [("timeout = '1ms'", None), ("", Some("1ms"))] {
        let run = configured(&project, config, "--timeout 1d -- go test ./api -run Tidy")
            .with(|command| command.envs(variable.map(|value| ("NOSTRAY_TIMEOUT", value))))
            .run();
        run.assert_ended(0);
        run.assert_says("no leak in 1 test binary");
    }
}

#[test]
fn a_shared_daemon_that_a_test_started_is_a_leak() {
    needs!("go", "version");
    let project = Project::new("go");
    let run = project.run(&format!(
        "{BLAME} -- go test -tags named ./named -run Cache"
    ));
    assert_eq!(results(&run), ["TestCache (./named): 1 leak"]);
    run.assert_says("; terminated");
    assert_eq!(run.code(), LEAKED);
}

#[test]
fn a_rule_exempts_the_test_that_it_names_and_no_other() {
    needs!("go", "version");
    let run = with_allowed("TestOld", "-tags named ./named -run Old");
    assert_eq!(results(&run), ["no leak in 1 test binary"]);
    assert_eq!(run.code(), 0);

    let run = with_allowed("TestOld", "-tags named ./named -run Old|New");
    assert_eq!(results(&run), ["TestNew (./named): 1 leak [new]"]);

    let run = with_allowed("TestPlain", "./api -run Plain|First|Second");
    assert_eq!(
        results(&run),
        ["./api: 1 leak only with tests together, or not every time [pair]"]
    );
}

#[test]
fn a_relative_configuration_holds_in_every_package() {
    needs!("go", "version");
    let project = Project::new("go");
    let script = project.script(&format!("{BLAME} -- go test ./api -run Plain"));
    let run = project
        .prepare(script)
        .env("NOSTRAY_CONFIG", "plain.toml")
        .env("NOSTRAY_TRUST_CONFIG", "1")
        .run();
    run.assert_ended(0);
}
