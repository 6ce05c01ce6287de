//! What a run used of its limits. Command lines in it are always masked.

use std::time::Duration;

use nostray::EndedBy;
use nostray_engine::model::{BigUser, LimitMethod, Usage};
use nostray_engine::text::{command_line, human_duration, human_size};
use serde::{Deserialize, Serialize};

use crate::output::console::{FAINT, Lines, PLAIN, count, cut};
use crate::output::mask::mask_process;

const WIDTH: usize = 80;

#[derive(Debug, Serialize, Deserialize)]
pub struct Limits {
    pub method: LimitMethod,
    pub idle_timeout_ms: Option<u64>,
    pub max_memory_bytes: Option<u64>,
    pub max_processes: Option<u64>,
    /// Memory is measured only if it is limited.
    pub peak_memory_bytes: Option<u64>,
    pub peak_processes: u64,
    pub longest_gap_ms: u64,
    pub biggest: Vec<User>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct User {
    pub pid: u32,
    pub name: String,
    pub argv: Vec<String>,
    pub test: Option<String>,
    pub memory_bytes: Option<u64>,
    /// How many processes had its name.
    pub processes: Option<u64>,
}

impl Limits {
    pub fn new(usage: &Usage, ended_by: EndedBy) -> Self {
        let user = |user: &BigUser| {
            let mut about = user.description.clone();
            mask_process(&mut about.name, &mut about.argv);
            User {
                pid: about.pid,
                name: about.name,
                argv: about.argv,
                test: about.test,
                memory_bytes: (ended_by == EndedBy::Memory).then_some(user.amount),
                processes: (ended_by == EndedBy::Processes).then_some(user.amount),
            }
        };
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        Self {
            method: usage.method,
            idle_timeout_ms: usage.limits.idle.map(millis),
            max_memory_bytes: usage.limits.memory,
            max_processes: usage.limits.processes,
            peak_memory_bytes: usage.limits.memory.map(|_| usage.peak_memory),
            peak_processes: usage.peak_processes,
            longest_gap_ms: millis(usage.longest_gap),
            biggest: usage.biggest.iter().map(user).collect(),
        }
    }

    /// `None` unless one of these limits ended the run.
    pub fn headline(&self, ended_by: EndedBy) -> Option<String> {
        Some(match ended_by {
            EndedBy::Idle => format!(
                "idle for {}: no process used the CPU or did any I/O",
                human_duration(Duration::from_millis(self.idle_timeout_ms?))
            ),
            EndedBy::Memory => format!(
                "went over the limit of {} of memory",
                human_size(self.max_memory_bytes?)
            ),
            EndedBy::Processes => format!(
                "went over the limit of {}",
                count(self.max_processes? as usize, "process", "processes")
            ),
            _ => return None,
        })
    }

    /// The biggest users, the peak and the method, if the tree outgrew a limit.
    pub fn details(&self, ended_by: EndedBy) -> Lines {
        let mut lines = Lines::default();
        let peak = match ended_by {
            EndedBy::Memory => human_size(self.peak_memory_bytes.unwrap_or_default()),
            EndedBy::Processes => count(self.peak_processes as usize, "process", "processes"),
            _ => return lines,
        };
        for user in &self.biggest {
            let command = cut(&command_line(&user.argv, &user.name), WIDTH);
            let share = match (user.memory_bytes, user.processes.unwrap_or(1)) {
                (Some(bytes), _) => format!("{:>10}  ", human_size(bytes)),
                (None, 1) => format!("{:>5} × ", 1),
                (None, number) => format!("{number:>5} × {}, such as ", user.name),
            };
            let test = (user.test.as_ref()).map(|test| format!(" in {}", cut(test, WIDTH)));
            let (pid, test) = (user.pid, test.unwrap_or_default());
            lines.push(PLAIN, format!("  {share}pid {pid} ({command}){test}"));
        }
        let gap = human_duration(Duration::from_millis(self.longest_gap_ms));
        let polled = format!("it could grow unseen for up to {gap}");
        let method = match (self.method, ended_by) {
            (LimitMethod::Cgroup, EndedBy::Memory) => "a cgroup bounded it".into(),
            (LimitMethod::Cgroup, _) => format!("{polled}, inside a cgroup"),
            (LimitMethod::Job, _) => "a job object bounded it".into(),
            _ => format!("with polling, {polled}"),
        };
        lines.push(FAINT, format!("  the peak was {peak}; {method}"));
        lines
    }
}
