//! The command's part in a run: it classifies members, words the reports, and picks the exit status.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use nostray::{EndedBy, Fate, Judgement, Member, Outcome, Process, Verdict};
use nostray_engine::keeper::ScopeEnd;
use nostray_engine::model::{
    Classification, Classifier, LimitMethod, Lookup, Wait, empty_outcome, is_limit,
};
use nostray_engine::protocol::launcher::{Examination, Finished, Waiting};
use nostray_engine::runtime::foreground::FrontEnd;
use nostray_engine::runtime::{Exit, Milestone, Presenter};
use nostray_engine::text::{command_line, human_duration};
use serde_json::{Value, json};

use super::hangs::Examiner;
use crate::files::Destination;
use crate::guards::Registration;
use crate::output::console::{self, FAINT, Lines, Stream, WARNING, count, cut};
use crate::output::json::to_json;
use crate::output::mask;
use crate::report::formats::text;
use crate::report::reporter::{PendingOutput, Reporter};
use crate::report::{ProcessEntry, Report};
use crate::rules::baseline::Seen;
use crate::rules::rule_set::RuleSet;
use crate::rules::severity::{Reaction, Reclaim, RunResult};
use crate::status::Failure;

pub struct Guard {
    pub command: Vec<String>,
    pub timeout: Option<Duration>,
    pub test_timeout: Option<Duration>,
    pub examiner: Examiner,
    pub rule_set: RuleSet,
    pub reporter: Reporter,
    pub json: Option<Destination>,
    /// Nothing is printed unless something has gone wrong.
    pub is_quiet: bool,
    /// A program is connected through `--control`, and learns from there how the run went.
    pub has_host: bool,
    pub registration: Registration,
    /// The leaks of the scopes that have ended, which have used up that much of the baseline.
    pub seen_in_scopes: Mutex<Seen>,
    /// What to say if the command exits and no plugin has begun a scope.
    pub no_scope_warning: Option<String>,
}

impl Guard {
    /// Reports a command that never ran, so that an earlier run's files cannot pass for this one's.
    pub fn did_not_start(&self, code: i32, cause: String) {
        self.registration.withdraw();
        let report = Report::not_started(&self.command, code, cause);
        let after = self.save(&mut [report], &Seen::default());
        after.lines.show();
        console::show_raw(&after.annotations);
    }

    /// Also returns how much of the baseline the run has used.
    fn report_of(
        &self,
        Finished {
            outcome,
            unfinished,
            limits,
            ..
        }: &Finished,
    ) -> ([Report; 1], Seen) {
        let mut reports = [Report::new(
            &self.command,
            outcome,
            unfinished,
            &self.rule_set,
        )];
        reports[0].add_limit_findings(limits);
        // The outcome starts with what the scopes found, so the baseline covers the same leaks again.
        let seen = self.reporter.apply_baseline(&mut reports);
        (reports, seen)
    }

    /// A report that only lists these members.
    fn report_on(&self, members: &[Member]) -> Report {
        let mut outcome = empty_outcome(Verdict::Unconfirmed, EndedBy::Exit);
        outcome.processes = members.to_vec();
        Report::new(&[], &outcome, &[], &self.rule_set)
    }

    fn describe(&self, report: &Report) -> Lines {
        // A process that runs on with the command's output open makes the caller wait for it.
        let holds_output = |it: &ProcessEntry| it.fate == Fate::Running && !it.holds.is_empty();
        let has_gone_wrong = !report.tree.is_gone()
            || report.ended_by == EndedBy::KeeperLost
            || (is_limit(report.ended_by) && !self.has_host)
            || report.processes.iter().any(holds_output);
        let limit = match report.ended_by {
            EndedBy::TestTimeout => self.test_timeout,
            _ => self.timeout,
        };
        match self.is_quiet && !has_gone_wrong {
            true => Lines::default(),
            false => text::of_run(report, self.reporter.policy, limit),
        }
    }

    /// Masks the report, and writes every file that was asked for.
    fn save(&self, reports: &mut [Report; 1], seen: &Seen) -> PendingOutput {
        reports[0].mask();
        let saved = self.save_json(&reports[0]);
        let mut after = self.reporter.publish(reports, seen);
        after.note(saved);
        after
    }

    fn save_json(&self, report: &Report) -> Result<(), Failure> {
        let write = |destination: &Destination| destination.write(to_json(report).as_bytes());
        self.json.as_ref().map_or(Ok(()), write)
    }
}

impl Classifier for Guard {
    fn has_rules(&self) -> bool {
        self.rule_set.has_rules()
    }

    fn rule(&self, argv: &[String], ask: Lookup<'_>) -> Classification {
        self.rule_set.rule(argv, ask)
    }

    fn to_leave_running(&self, found: &[Member]) -> Vec<Process> {
        let mut report = self.report_on(found);
        if let Some(baseline) = &self.reporter.baseline {
            // These leaks are counted when their scope has ended, so a copy is used here.
            let seen = self.seen_in_scopes.lock();
            let mut seen = seen.unwrap_or_else(PoisonError::into_inner).clone();
            baseline.mark_listed(&mut report, &mut seen);
        }
        let leaks_fail = self.reporter.policy.on_leak == Reaction::Fail;
        let is_left = |process: &ProcessEntry| match self.rule_set.reclaim {
            Some(reclaim) => reclaim == Reclaim::AfterRun,
            None => process.verdict == Judgement::Leak && (process.baselined || !leaks_fail),
        };
        let left = (found.iter().zip(&report.processes)).filter(|(_, entry)| is_left(entry));
        left.map(|(member, _)| member.process).collect()
    }
}

impl Presenter for Guard {
    fn scope_ended(&self, scope: &ScopeEnd) -> Value {
        let mut report = Report::new(&[], &scope.outcome, &[], &self.rule_set);
        if let Some(baseline) = &self.reporter.baseline {
            let seen = self.seen_in_scopes.lock();
            baseline.mark_listed(
                &mut report,
                &mut seen.unwrap_or_else(PoisonError::into_inner),
            );
        }
        // A runner copies this into its own reports, wherever its output goes.
        report.mask();
        let policy = self.reporter.policy;
        json!({
            "failed": report.fails_on_leaks(policy),
            "report": text::of_scope(&report, scope, policy).to_plain_text(),
            "tree": report.tree,
            "forgiven": report.forgiven,
            "processes": report.processes,
        })
    }

    fn processes(&self, members: &[Member]) -> Value {
        let mut report = self.report_on(members);
        report.mask();
        json!({ "processes": report.processes })
    }

    fn report(&self, finished: &Finished) -> Value {
        let ([mut report], _) = self.report_of(finished);
        report.mask();
        json!(report)
    }

    fn note(&self, milestone: Milestone<'_>) {
        self.registration
            .note(milestone, &self.command, |end| self.report(end));
    }
}

impl FrontEnd for Guard {
    fn claim_name(&self) -> io::Result<()> {
        self.registration.claim_name(&self.command)
    }

    fn conclude(&self, finished: &Finished) -> (Exit, String) {
        self.examiner.clean_up();
        let (mut reports, seen) = self.report_of(finished);
        let describe = |report: &Report| self.describe(report);
        let unmasked = console::is_local_terminal(Stream::Stderr).then(|| describe(&reports[0]));
        let after = self.save(&mut reports, &seen);
        let mut lines = unmasked.unwrap_or_else(|| describe(&reports[0]));
        if self.test_timeout.is_some() && !finished.limits.has_seen_plugin {
            let warning = "--test-timeout had no effect: no test runner used a nostray plugin";
            lines.push(WARNING, warning);
        }
        if (reports[0].limits.as_ref()).is_some_and(|it| it.method == LimitMethod::None) {
            let warning = "the limits had no effect: this system does not show the processes";
            lines.push(WARNING, warning);
        }
        lines.append(after.lines);
        let has_run_no_plugin = reports[0].ended_by == EndedBy::Exit && !finished.has_had_scopes;
        if let Some(warning) = self.no_scope_warning.as_ref().filter(|_| has_run_no_plugin) {
            lines.push(WARNING, warning);
        }
        let result = reports[0].result(self.reporter.policy).max(after.result);
        let exit = match (result, finished.outcome.status) {
            (RunResult::CommandFailed, Some(status)) => Exit::Like(status),
            _ => Exit::Code(result.code()),
        };
        (exit, lines.for_stderr() + &after.annotations)
    }

    fn examine(
        &self,
        examination: &Examination,
        is_abandoned: &AtomicBool,
        publish: &dyn Fn(Value),
    ) {
        self.examiner
            .examine(examination, is_abandoned, |hang| publish(json!(hang)));
    }

    fn print(&self, text: &str) {
        console::show_raw(text);
    }

    fn waiting(&self, waiting: &Waiting) -> String {
        let whom = match (&waiting.first, waiting.count) {
            (None, _) => "the tree".into(),
            (Some((pid, argv)), members) => {
                let others = if members > 1 {
                    format!(" and {}", count(members - 1, "other", "others"))
                } else {
                    String::new()
                };
                let argv = mask::for_stream(Stream::Stderr, argv);
                format!("pid {pid} ({}){others}", cut(&command_line(&argv, ""), 60))
            }
        };
        let what = match waiting.wait {
            Wait::Settle => "to exit unaided",
            Wait::Grace => "to exit as asked",
            Wait::Confirmation => "to die of the kill",
        };
        let left = human_duration(waiting.left);
        let mut lines = Lines::default();
        lines.push(
            FAINT,
            format!("waiting up to {left} more for {whom} {what}; Ctrl-C skips the wait"),
        );
        lines.for_stderr()
    }

    fn runs_unguarded(&self, cause: &io::Error, outcome: &Outcome) {
        self.registration.withdraw();
        let report = Report::new(&self.command, outcome, &[], &self.rule_set);
        self.save(&mut [report], &Seen::default()).lines.show();
        console::say(
            WARNING,
            &format!("running unguarded, since no guard can be set up: {cause}"),
        );
    }
}
