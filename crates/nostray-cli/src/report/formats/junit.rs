//! JUnit XML: a suite for each run, and a case for each [`CiItem`].

use std::io;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::files::Destination;
use crate::report::Report;
use crate::report::ci_item::{CiItem, Level, ci_items, title};
use crate::rules::severity::Policy;
use crate::status::Failure;

pub fn write(reports: &[Report], policy: Policy, to: &Destination) -> Result<(), Failure> {
    let mut junit = quick_junit::Report::new("nostray");
    junit.add_test_suites(reports.iter().map(|report| suite(report, policy)));
    let text = (junit.to_string()).map_err(|error| to.unwritable(&io::Error::other(error)))?;
    to.write(text.as_bytes())
}

fn suite(report: &Report, policy: Policy) -> TestSuite {
    let mut suite = TestSuite::new(title(report));
    suite.add_test_cases(ci_items(report, policy).into_iter().map(case));
    // Some JUnit readers treat a file without cases as an error.
    if suite.test_cases.is_empty() {
        let mut passed = TestCase::new(title(report), TestCaseStatus::success());
        passed.set_classname("nostray.leak");
        suite.add_test_case(passed);
    }
    suite
}

fn case(item: CiItem<'_>) -> TestCase {
    let mut status = match (item.level, item.kind) {
        (Level::Error, "leak" | "zombie") => TestCaseStatus::non_success(NonSuccessKind::Failure),
        (Level::Error, _) => TestCaseStatus::non_success(NonSuccessKind::Error),
        (Level::Warning | Level::Known, _) => TestCaseStatus::skipped(),
    };
    status.set_type(item.kind).set_message(item.headline);
    status.set_description(item.details.join("\n"));
    let mut case = TestCase::new(item.subject, status);
    case.set_classname(format!("nostray.{}", item.kind));
    case
}
