//! Only a run that could have seen and named an entry may remove it from the baseline.

use nostray_suite::{Guard, TestDir, test_dir};

use crate::support::{nostray, read, run_leaking};

pub const PRUNE: &str = "--baseline known --prune-baseline";

/// Records one leak, and returns the baseline.
pub fn record(dir: &TestDir) -> String {
    run_leaking(dir, "--baseline known --update-baseline", "t/db").assert_ended(0);
    read(dir, "known")
}

/// The run left the baseline as it was, and so does a merge of its report.
#[track_caller]
pub fn assert_kept(dir: &TestDir, before: &str) {
    assert_eq!(read(dir, "known"), before);
    std::fs::rename(dir.path(Guard::REPORT), dir.path("s.json")).unwrap();
    nostray(dir, &format!("report s.json {PRUNE}"));
    assert_eq!(read(dir, "known"), before);
}

#[test]
fn run_with_a_filter_prunes_nothing() {
    let dir = test_dir!();
    let before = record(&dir);
    for filter in ["--only web", "--allow tag=db"] {
        run_leaking(&dir, &format!("{PRUNE} {filter}"), "t/db").assert_says("not pruned");
        assert_kept(&dir, &before);
    }
}

#[test]
fn leak_with_no_test_keeps_the_entries_with_its_command() {
    let dir = test_dir!();
    let before = record(&dir);
    run_leaking(&dir, PRUNE, "db");
    assert_kept(&dir, &before);
    run_leaking(&dir, PRUNE, "web");
    assert!(!read(&dir, "known").contains("[[leak]]"));
}
