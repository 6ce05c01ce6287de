//! A text summary of many runs: first the runs that had a problem, and then the totals.

use std::path::PathBuf;

use nostray::{EndedBy, Judgement, Verdict};

use super::text;
use crate::output::console::{ERROR, Lines, PLAIN, STRONG, count};
use crate::report::Report;
use crate::report::ci_item::{Level, ci_items, title};
use crate::rules::severity::{Policy, RunResult};

/// Returns the summary, and the worst result among the runs.
pub fn of(files: &[PathBuf], reports: &[Report], policy: Policy) -> (Lines, RunResult) {
    let mut lines = Lines::default();
    let results = Vec::from_iter(reports.iter().map(|report| match report.ended_by {
        // The run was cut short, so it counts as failed whatever its command exited with.
        EndedBy::Owner | EndedBy::Stop => RunResult::CommandFailed,
        _ => report.result(policy),
    }));
    for ((file, report), &result) in files.iter().zip(reports).zip(&results) {
        let has_items = || {
            ci_items(report, policy)
                .iter()
                .any(|it| it.level != Level::Known)
        };
        if result == RunResult::Passed && !has_items() {
            continue;
        }
        lines.push(STRONG, format!("{} ({})", title(report), file.display()));
        let mut details = Lines::default();
        if result == RunResult::CommandFailed && report.status.is_failure() && report.has_started()
        {
            details.push(ERROR, format!("the command {}", report.status));
        }
        details.append(text::of_run(report, policy, None));
        lines.append(details.indented());
    }
    let kinds = [
        (RunResult::Passed, "passed"),
        (RunResult::Leaked, "leaked"),
        (RunResult::Unconfirmed, "unconfirmed"),
        (RunResult::CommandFailed, "failed"),
        (RunResult::TimedOut, "timed out"),
        (RunResult::KeeperLost, "lost the keeper"),
    ];
    let runs = kinds.into_iter().filter_map(|(kind, name)| {
        let number = results.iter().filter(|&&it| it == kind).count();
        (number > 0).then(|| format!("{number} {name}"))
    });
    let runs = Vec::from_iter(runs).join(", ");
    let worst = results.into_iter().max().unwrap_or(RunResult::Passed);
    let has_passed = worst == RunResult::Passed;
    lines.push(
        if has_passed { PLAIN } else { ERROR },
        format!(
            "{}: {runs}; {}",
            count(reports.len(), "run", "runs"),
            totals(reports)
        ),
    );
    (lines, worst)
}

fn totals(reports: &[Report]) -> String {
    let leaks = reports
        .iter()
        .flat_map(|report| report.subtrees(|process| process.verdict == Judgement::Leak));
    let (known, new): (Vec<_>, Vec<_>) = leaks.partition(|leak| leak.top.baselined);
    let mut text = count(new.len(), "leak", "leaks");
    if !known.is_empty() {
        text += &format!(", and {} in the baseline", known.len());
    }
    match reports
        .iter()
        .filter(|it| it.tree == Verdict::Unguarded)
        .count()
    {
        0 => text,
        unguarded => format!("{text}; {unguarded} ran unguarded"),
    }
}
