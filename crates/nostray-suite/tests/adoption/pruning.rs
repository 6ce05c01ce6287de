//! Only a run that could have seen and named an entry may remove it from the baseline.

use nostray_suite::{Guard, Stage, stage};

use crate::support::{nostray, read, run_leaking};

pub const PRUNE: &str = "--baseline known --prune-baseline";

/// Records one leak, and returns the baseline.
pub fn record(stage: &Stage) -> String {
    run_leaking(stage, "--baseline known --update-baseline", "t/db").assert_ended(0);
    read(stage, "known")
}

/// The run left the baseline as it was, and so does a merge of its report.
#[track_caller]
pub fn assert_kept(stage: &Stage, before: &str) {
    assert_eq!(read(stage, "known"), before);
    std::fs::rename(stage.path(Guard::REPORT), stage.path("s.json")).unwrap();
    nostray(stage, &format!("report s.json {PRUNE}"));
    assert_eq!(read(stage, "known"), before);
}

#[test]
fn run_with_a_filter_prunes_nothing() {
    let stage = stage!();
    let before = record(&stage);
    for filter in ["--only web", "--allow tag=db"] {
        run_leaking(&stage, &format!("{PRUNE} {filter}"), "t/db").assert_says("not pruned");
        assert_kept(&stage, &before);
    }
}

#[test]
fn leak_with_no_test_keeps_the_entries_with_its_command() {
    let stage = stage!();
    let before = record(&stage);
    run_leaking(&stage, PRUNE, "db");
    assert_kept(&stage, &before);
    run_leaking(&stage, PRUNE, "web");
    assert!(!read(&stage, "known").contains("[[leak]]"));
}
