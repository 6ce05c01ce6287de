//! The report of a run. Its JSON keys are stable: keys may be added, but never changed.
//! docs/report.schema.json describes them.

mod ci_item;
pub mod formats;
pub mod hang;
mod limits;
pub mod recognize;
pub mod reporter;
pub mod subtree;

use std::collections::HashMap;
use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use hang::{Hang, WaitingFor};
use limits::Limits;
use nostray::{EndedBy, Fate, Judgement, Loss, Member, Outcome, Stream, Verdict};
use nostray_engine::model::{Attribution, Check, NamedBy, Obstacle, forgiven_in, interrupt_of};
use nostray_engine::model::{LostParent, Origin, StatusExt, is_limit};
use nostray_engine::protocol::launcher::LimitFindings;
use serde::{Deserialize, Serialize};
use subtree::{Subtree, subtrees};

use crate::output::mask::{mask_process, masked, masked_name, masked_text};
use crate::rules::rule_set::RuleSet;
use crate::rules::severity::{Policy, Reaction, RunResult};

pub const SCHEMA: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub command: Vec<String>,
    pub ended_by: EndedBy,
    pub status: Status,
    pub tree: Verdict,
    pub forgiven: usize,
    #[serde(default)]
    pub forgiven_processes: Vec<Forgiven>,
    pub unreaped: usize,
    pub processes: Vec<ProcessEntry>,
    #[serde(default)]
    pub zombies: Vec<Zombie>,
    #[serde(default)]
    pub unfinished: Vec<String>,
    #[serde(default)]
    pub lost: Vec<Loss>,
    /// nostray got a signal that asks a run to end.
    #[serde(default)]
    pub interrupted: bool,
    /// `--only`, `--allow` or `--spare` was given.
    #[serde(default)]
    pub filtered: bool,
    /// Why the command never ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_error: Option<String>,
    /// The test that reached `--test-timeout`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_out_test: Option<String>,
    /// The tree as it was when the run reached a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hang: Option<Hang>,
    /// What the run used, if it had a limit on idleness, memory or processes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub code: Option<i64>,
    pub signal: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessEntry {
    pub pid: u32,
    pub ppid: u32,
    #[serde(default)]
    pub name: String,
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    pub age_ms: u64,
    pub ports: Vec<u16>,
    pub holds: Vec<Stream>,
    pub test: Option<String>,
    pub named_by: Option<NamedBy>,
    #[serde(default)]
    pub check: Check,
    pub verdict: Judgement,
    pub fate: Fate,
    /// Its name in the table of known processes.
    pub known: Option<String>,
    /// The index of the config file's `[[rule]]` that it matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<usize>,
    /// Advice from the table of known processes, or the reason of the rule that it matched.
    pub note: Option<String>,
    #[serde(default)]
    pub baselined: bool,
    /// Its parent had exited, and the keeper had adopted it.
    #[serde(default)]
    pub orphan: bool,
    /// The parent that it had before, if a listing showed that.
    pub lost_parent: Option<LostParent>,
    /// In UTC, as RFC 3339 writes it.
    pub started_at: Option<String>,
    /// The line of source code that started it or one of its ancestors.
    pub origin: Option<Origin>,
    /// It belongs to the run, and to no test.
    #[serde(default)]
    pub shared: bool,
    /// Why it is still running, if it is a survivor.
    pub obstacle: Option<Obstacle>,
    /// What it was waiting for when the run reached a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<WaitingFor>,
}

/// A member that outlived the command or its test, and then exited unaided.
#[derive(Debug, Serialize, Deserialize)]
pub struct Forgiven {
    pub pid: u32,
    pub name: String,
    pub argv: Vec<String>,
    pub test: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Zombie {
    pub pid: u32,
    pub name: String,
}

/// Why a run ended other than by its command's exit.
pub enum EarlyEnd<'a> {
    /// The text is the cause.
    NotStarted(&'a str),
    Limit,
    /// It reached the limit on idleness, memory or processes, which the text names.
    Usage(String),
    OwnerEnded,
    Stopped,
    KeeperLost,
}

impl Report {
    pub fn new(
        command: &[String],
        outcome: &Outcome,
        unfinished: &[String],
        rule_set: &RuleSet,
    ) -> Self {
        let (code, signal) = outcome
            .status
            .map(StatusExt::code_and_signal)
            .unwrap_or_default();
        Self {
            schema: SCHEMA,
            command: command.to_vec(),
            ended_by: outcome.ended_by,
            status: Status {
                code: code.map(i64::from),
                signal,
            },
            tree: outcome.verdict,
            forgiven: outcome.forgiven,
            forgiven_processes: Vec::from_iter(forgiven_in(outcome).iter().map(|it| Forgiven {
                pid: it.pid,
                name: it.name.clone(),
                argv: it.argv.clone(),
                test: it.test.clone(),
            })),
            unreaped: outcome.unreaped.len(),
            processes: outcome
                .processes
                .iter()
                .map(|member| ProcessEntry::new(member, rule_set))
                .collect(),
            zombies: outcome
                .unreaped
                .iter()
                .map(|zombie| Zombie {
                    pid: zombie.pid,
                    name: zombie.name.clone(),
                })
                .collect(),
            unfinished: unfinished.to_vec(),
            lost: outcome.lost.clone(),
            interrupted: interrupt_of(outcome).is_some(),
            filtered: rule_set.leak_rules.has_patterns(),
            start_error: None,
            timed_out_test: None,
            hang: None,
            limits: None,
        }
    }

    /// The report for a command that could not be started. `code` is nostray's own exit status.
    pub fn not_started(command: &[String], code: i32, cause: String) -> Self {
        Self {
            schema: SCHEMA,
            command: command.to_vec(),
            ended_by: EndedBy::Exit,
            status: Status {
                code: Some(code.into()),
                signal: None,
            },
            tree: Verdict::Confirmed,
            forgiven: 0,
            forgiven_processes: Vec::new(),
            unreaped: 0,
            processes: Vec::new(),
            zombies: Vec::new(),
            unfinished: Vec::new(),
            lost: Vec::new(),
            interrupted: false,
            filtered: false,
            start_error: Some(cause),
            timed_out_test: None,
            hang: None,
            limits: None,
        }
    }

    pub fn add_limit_findings(&mut self, findings: &LimitFindings) {
        self.timed_out_test = findings.overdue_test.clone();
        self.limits = (findings.usage.as_ref()).map(|usage| Limits::new(usage, self.ended_by));
        self.hang = (findings.examination.as_ref()).and_then(|it| Hang::deserialize(it).ok());
        let examined = self.hang.iter().flat_map(|hang| &hang.processes);
        let waits = HashMap::<_, _>::from_iter(examined.map(|it| (it.pid, &it.waiting_for)));
        for process in self
            .processes
            .iter_mut()
            .filter(|it| it.check == Check::Run)
        {
            process.waiting_for = waits.get(&process.pid).map(|&it| it.clone());
        }
    }

    /// Hides what looks like a secret in every command line and process name.
    pub fn mask(&mut self) {
        self.command = masked(&self.command);
        for forgiven in &mut self.forgiven_processes {
            forgiven.argv = masked(&forgiven.argv);
            forgiven.name = masked(std::slice::from_ref(&forgiven.name)).concat();
        }
        for process in &mut self.processes {
            mask_process(&mut process.name, &mut process.argv);
            if let Some(parent) = &mut process.lost_parent {
                parent.name = masked_name(&parent.name, &[]);
            }
        }
        for zombie in &mut self.zombies {
            zombie.name = masked_name(&zombie.name, &[]);
        }
        self.start_error = self.start_error.as_deref().map(masked_text);
    }

    pub fn subtrees(&self, wanted: impl Fn(&ProcessEntry) -> bool) -> Vec<Subtree<'_>> {
        subtrees(self.processes.iter().filter(|process| wanted(process)))
    }

    pub fn early_end(&self) -> Option<EarlyEnd<'_>> {
        if let Some(headline) = (self.limits.as_ref()).and_then(|it| it.headline(self.ended_by)) {
            return Some(EarlyEnd::Usage(headline));
        }
        match (&self.start_error, self.ended_by) {
            (Some(cause), _) => Some(EarlyEnd::NotStarted(cause)),
            (_, ended_by) if is_limit(ended_by) => Some(EarlyEnd::Limit),
            (_, EndedBy::Owner) => Some(EarlyEnd::OwnerEnded),
            (_, EndedBy::Stop) => Some(EarlyEnd::Stopped),
            (_, EndedBy::KeeperLost) => Some(EarlyEnd::KeeperLost),
            _ => None,
        }
    }

    pub fn has_started(&self) -> bool {
        self.start_error.is_none()
    }

    pub fn fails_on_leaks(&self, policy: Policy) -> bool {
        policy.on_leak == Reaction::Fail && self.processes.iter().any(|it| it.is_new_leak())
    }

    pub fn result(&self, policy: Policy) -> RunResult {
        let fails_on_zombies = policy.zombies == Reaction::Fail && self.unreaped > 0;
        match self.ended_by {
            EndedBy::KeeperLost => RunResult::KeeperLost,
            ended_by if is_limit(ended_by) => RunResult::TimedOut,
            _ if self.status.is_failure() => RunResult::CommandFailed,
            _ if self.tree == Verdict::Unconfirmed => RunResult::Unconfirmed,
            _ if self.fails_on_leaks(policy) || fails_on_zombies => RunResult::Leaked,
            _ => RunResult::Passed,
        }
    }

    /// The reason why this run may have missed a leak that the baseline lists, or `None` if it saw
    /// everything.
    pub fn why_incomplete(&self) -> Option<&'static str> {
        let hides_processes =
            |loss: &Loss| matches!(loss, Loss::Subreaper | Loss::Proc | Loss::ProcessList);
        let is_stopped = |it: &ProcessEntry| it.verdict == Judgement::Stopped;
        let is_unread = |it: &ProcessEntry| it.verdict == Judgement::Leak && it.argv.is_empty();
        Some(
            if self.ended_by != EndedBy::Exit || self.status.code != Some(0) {
                "the command did not pass"
            } else if self.interrupted
                || !self.unfinished.is_empty()
                || self.processes.iter().any(is_stopped)
            {
                "the run was cut short"
            } else if self.filtered {
                "--only, --allow or --spare may have hidden a leak"
            } else if !self.tree.is_gone() || self.lost.iter().any(hides_processes) {
                "the guard could not see every process"
            } else if self.processes.iter().any(is_unread) {
                "the command line of a leak could not be read"
            } else {
                return None;
            },
        )
    }
}

impl Status {
    pub fn is_failure(&self) -> bool {
        self.signal.is_some() || self.code.is_some_and(|code| code != 0)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, self.signal) {
            (_, Some(signal)) => write!(f, "died of signal {signal}"),
            (Some(code), None) => write!(f, "exited with {code}"),
            (None, None) => f.write_str("has no exit status"),
        }
    }
}

impl ProcessEntry {
    pub fn is_new_leak(&self) -> bool {
        self.verdict == Judgement::Leak && !self.baselined
    }

    fn new(member: &Member, rule_set: &RuleSet) -> Self {
        let explanation = rule_set.explain(member);
        Self {
            known: explanation.known.map(String::from),
            rule: explanation.rule,
            note: explanation.note.map(String::from),
            ..member.into()
        }
    }
}

impl From<&Member> for ProcessEntry {
    fn from(member: &Member) -> Self {
        let description = member.description.clone();
        Self {
            pid: description.pid,
            ppid: description.ppid,
            name: description.name,
            argv: description.argv,
            cwd: description
                .cwd
                .map(|cwd| cwd.to_string_lossy().into_owned()),
            age_ms: description.age.as_millis().try_into().unwrap_or(u64::MAX),
            ports: description.ports,
            holds: member.holds.clone(),
            test: description.test,
            named_by: Attribution::of(member).named_by,
            check: Attribution::of(member).check,
            verdict: member.verdict,
            fate: member.fate,
            known: None,
            rule: None,
            note: None,
            baselined: false,
            orphan: Attribution::of(member).is_orphan,
            lost_parent: Attribution::of(member).lost_parent.clone(),
            started_at: (Attribution::of(member).started_at).map(|time| {
                DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Millis, true)
            }),
            origin: Attribution::of(member).origin.clone(),
            shared: Attribution::of(member).is_shared,
            obstacle: Attribution::of(member).obstacle,
            waiting_for: None,
        }
    }
}
