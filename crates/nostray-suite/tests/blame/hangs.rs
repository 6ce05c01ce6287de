use nostray_suite::{TIMED_OUT, needs, with_growing_timeout};

use crate::project::{BLAME, Project, rerun};

#[test]
fn the_test_that_hangs_is_named() {
    needs!("go", "version");
    let project = Project::new("go");
    with_growing_timeout(|timeout| {
        let option = format!("--timeout={}ms", timeout.as_millis());
        let run = project.run(&format!("{BLAME} {option} -- go test ./_hanging"));
        run.assert_ended(TIMED_OUT);
        // With too short a time, the listing or the quick test times out too.
        let blames_others = ["TestQuick", "outside any test"].map(|it| run.stderr.contains(it));
        (blames_others == [false; 2] && run.stderr.contains("tag=hung")).then(|| {
            run.assert_says("TestHangs (./_hanging): timed out");
            assert!(rerun(&run).contains(&option) && rerun(&run).contains("^TestHangs$"));
        })
    });
}
