//! Turns a report into items for CI: one for each leaking test, and one for each other problem.

use nostray::{Judgement, Verdict};
use nostray_engine::model::Origin;
use nostray_engine::text::command_line;

use super::formats::text;
use super::{EarlyEnd, ProcessEntry, Report};
use crate::output::console::{Lines, PLAIN, count, cut, escape_for_logs};
use crate::rules::severity::{Policy, Reaction};

const WIDTH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Error,
    Warning,
    /// A leak that the baseline lists.
    Known,
}

/// One annotation, summary row or JUnit case. Every text except `test` has its control characters
/// escaped.
pub struct CiItem<'a> {
    pub level: Level,
    pub kind: &'static str,
    pub test: Option<&'a str>,
    pub origin: Option<&'a Origin>,
    /// The test, or else the run's command.
    pub subject: String,
    pub headline: String,
    pub details: Vec<String>,
}

pub fn title(report: &Report) -> String {
    escape_for_logs(&cut(&command_line(&report.command, ""), WIDTH))
}

pub fn ci_items<'a>(report: &'a Report, policy: Policy) -> Vec<CiItem<'a>> {
    let mut items = Vec::new();
    let mut add =
        |level, kind, leak: Option<&'a ProcessEntry>, headline: String, details: Lines| {
            let test = match kind {
                "timeout" => report.timed_out_test.as_deref(),
                _ => leak.and_then(|leak| leak.test.as_deref()),
            };
            items.push(CiItem {
                level,
                kind,
                test,
                origin: leak.and_then(|leak| leak.origin.as_ref()),
                subject: Option::map_or_else(test, || title(report), escape_for_logs),
                headline,
                details: details.into_texts(),
            });
        };
    if let Some(end) = report.early_end() {
        let mut details = Lines::default();
        let (kind, headline) = match &end {
            EarlyEnd::NotStarted(cause) => {
                details.push(PLAIN, *cause);
                ("not_started", "the command did not start")
            }
            EarlyEnd::Limit => ("timeout", "timed out"),
            EarlyEnd::Usage(headline) => ("limit", headline.as_str()),
            EarlyEnd::KeeperLost => ("keeper_lost", "the keeper was killed"),
            EarlyEnd::Stopped => ("stop", "cut short by a request to stop"),
            EarlyEnd::OwnerEnded => ("owner", "cut short, since the owner ended"),
        };
        text::write_unfinished(&mut details, report);
        text::write_hang(&mut details, report);
        add(Level::Error, kind, None, headline.into(), details);
    }
    let unproven = match report.tree {
        Verdict::Unconfirmed => Some((Level::Error, "unconfirmed", "processes may still run")),
        Verdict::Unguarded => Some((Level::Warning, "unguarded", "ran unguarded")),
        _ => None,
    };
    if let Some((level, kind, headline)) = unproven {
        let mut details = Lines::default();
        text::write_verdict(&mut details, report, false);
        add(level, kind, None, headline.into(), details);
    }
    if let Some(level) = level_of(policy.on_leak) {
        let mut leaks = report.subtrees(|process| process.verdict == Judgement::Leak);
        leaks.sort_by_key(|leak| (leak.top.baselined, &leak.top.test));
        let alike =
            leaks.chunk_by(|a, b| (a.top.baselined, &a.top.test) == (b.top.baselined, &b.top.test));
        for leaks in alike {
            let (top, mut details) = (leaks[0].top, Lines::default());
            text::write_entries(&mut details, leaks);
            let number = count(leaks.len(), "leak", "leaks");
            let (level, kind, headline) = match top.baselined {
                true => (
                    Level::Known,
                    "baseline",
                    format!("{number} in the baseline"),
                ),
                false => (level, "leak", number),
            };
            let located = leaks.iter().find(|leak| leak.top.origin.is_some());
            add(
                level,
                kind,
                Some(located.map_or(top, |leak| leak.top)),
                headline,
                details,
            );
        }
    }
    if let Some(level) = level_of(policy.zombies).filter(|_| report.unreaped > 0) {
        let mut details = Lines::default();
        text::write_zombies(&mut details, report, policy.zombies);
        let headline = count(report.unreaped, "zombie", "zombies");
        add(level, "zombie", None, headline, details);
    }
    items
}

fn level_of(reaction: Reaction) -> Option<Level> {
    match reaction {
        Reaction::Fail => Some(Level::Error),
        Reaction::Warn => Some(Level::Warning),
        Reaction::Ignore => None,
    }
}
