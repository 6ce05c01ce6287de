//! The command's part in a run: it judges members, reports, and picks the exit status.

use std::io;

use nostray::engine::{
    Conclusion, Foreground, Judge, Overseer, Ruling, ScopeEnd, TestLookup, Wait, Waiting,
    command_line, human_duration,
};
use nostray::{EndedBy, Outcome, Verdict};
use serde_json::{Value, json};

use crate::console::{self, ERROR, FAINT, WARNING, count, cut};
use crate::report::{Destination, Report, text};
use crate::settings::{Reaction, Settings};
use crate::status;

pub struct Guard {
    pub command: Vec<String>,
    pub settings: Settings,
    pub json: Option<Destination>,
}

impl Guard {
    fn fails(&self, outcome: &Outcome) -> bool {
        (self.settings.on_leak == Reaction::Fail && outcome.leaked())
            || (self.settings.zombies == Reaction::Fail && !outcome.unreaped.is_empty())
    }

    /// Returns whether it could.
    fn save(&self, report: &Report) -> bool {
        let saved = self
            .json
            .as_ref()
            .map_or(Ok(()), |destination| destination.write(report));
        saved
            .inspect_err(|failure| console::say(ERROR, &failure.message))
            .is_ok()
    }

    fn conclusion(&self, outcome: &Outcome, is_saved: bool) -> Conclusion {
        Conclusion::Code(match (outcome.ended_by, outcome.status) {
            (EndedBy::KeeperLost, _) => status::OWN_FAILURE,
            (EndedBy::Timeout, _) => status::TIMED_OUT,
            (_, Some(status)) if !status.success() => return Conclusion::like(status),
            _ if !is_saved => status::OWN_FAILURE,
            _ if outcome.verdict == Verdict::Unconfirmed => status::UNCONFIRMED,
            _ if self.fails(outcome) => status::LEAKED,
            _ => 0,
        })
    }
}

impl Judge for Guard {
    fn has_rules(&self) -> bool {
        self.settings.rulebook.has_rules()
    }

    fn may_spare(&self) -> bool {
        self.settings.rulebook.may_spare()
    }

    fn rule(&self, argv: &[String], test: TestLookup<'_>) -> Ruling {
        self.settings.rulebook.rule(argv, test)
    }
}

impl Overseer for Guard {
    fn scope_ended(&self, scope: &ScopeEnd<'_>) -> Value {
        let report = Report::new(&[], scope.outcome, &[]);
        json!({
            "failed": self.settings.on_leak == Reaction::Fail && scope.outcome.leaked(),
            "report": text::of_scope(&report, scope.is_test, &self.settings).to_plain_text(),
            "tree": report.tree,
            "forgiven": report.forgiven,
            "processes": report.processes,
        })
    }

    fn conclude(&self, outcome: &Outcome, unfinished: &[String]) -> Conclusion {
        let report = Report::new(&self.command, outcome, unfinished);
        // The file comes first: a blocked standard error must not keep it from being written.
        let is_saved = self.save(&report);
        text::of_run(&report, &self.settings).show();
        self.conclusion(outcome, is_saved)
    }
}

impl Foreground for Guard {
    fn waiting(&self, waiting: &Waiting) {
        let whom = match (&waiting.first, waiting.count) {
            (None, _) => "the tree".into(),
            (Some((pid, argv)), members) => {
                let others = if members > 1 {
                    format!(" and {}", count(members - 1, "other", "others"))
                } else {
                    String::new()
                };
                format!("pid {pid} ({}){others}", cut(&command_line(argv, ""), 60))
            }
        };
        let what = match waiting.wait {
            Wait::Settle => "to exit unaided",
            Wait::Grace => "to exit as asked",
            Wait::Confirmation => "to die of the kill",
        };
        let left = human_duration(waiting.left);
        console::say(
            FAINT,
            &format!("waiting up to {left} more for {whom} {what}; Ctrl-C skips the wait"),
        );
    }

    fn runs_unguarded(&self, cause: &io::Error, outcome: &Outcome) {
        self.save(&Report::new(&self.command, outcome, &[]));
        console::say(
            WARNING,
            &format!("running unguarded, since no guard can be set up: {cause}"),
        );
    }
}
