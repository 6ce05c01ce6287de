use nostray_suite::{LEAKED, needs};

use crate::project::{BLAME, Project, rerun, results};

#[test]
fn exactly_the_leaking_tests_are_named_serially_and_in_parallel() {
    needs!("go", "version");
    for jobs in [1, 4] {
        let project = Project::new("go");
        let run = project.run(&format!("{BLAME} --jobs {jobs} -- go test ./..."));
        run.assert_ended(LEAKED);
        assert_eq!(
            results(&run),
            [
                "TestDaemon (./api): 1 leak [daemon]",
                "TestPlain (./api): 1 leak [plain]",
                "./api: 1 leak only with tests together, or not every time [pair]",
                "./setup: 1 leak outside any test [main]",
                "TestAlsoLeaks (./setup): 1 leak [also]",
            ]
        );
        run.assert_says("failed when run alone: TestFails\n");
    }
}

#[test]
fn filters_are_honoured_and_the_printed_command_reproduces_the_leak() {
    needs!("go", "version");
    let project = Project::with_nostray_in("a folder's name ", "go");
    let run = project.run(&format!(
        "{BLAME} -- go test -run Plain/x|Tidy -short -tags extra ./api ./tidy"
    ));
    assert_eq!(results(&run), ["TestPlain (./api): 1 leak [plain]"]);
    let rerun = rerun(&run);
    assert_eq!(
        rerun,
        "nostray run --settle=0 -- go test ./api -count=1 -run '^TestPlain$' -short -tags extra"
    );

    // The second run would be answered from Go's cache.
    for _ in 0..2 {
        project.paste(rerun).assert_ended(LEAKED);
    }
}

#[test]
fn with_no_leak_the_status_is_that_of_the_tests() {
    needs!("go", "version");
    let project = Project::new("go");
    for (arguments, status) in [("-C tidy test", 0), ("test ./api -run Tidy|Fails", 1)] {
        let run = project.run(&format!("{BLAME} -- go {arguments}"));
        run.assert_ended(status);
        run.assert_says("nostray: no leak in 1 test binary");
    }
}
