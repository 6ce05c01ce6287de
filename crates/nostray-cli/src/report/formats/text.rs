//! The report as text for a person. Long lists and lines are shortened; the JSON report has them in
//! full.

use std::path::Path;
use std::time::Duration;

use anstyle::Style;
use nostray::{EndedBy, Fate, Judgement, Stream, Verdict};
use nostray_engine::keeper::ScopeEnd;
use nostray_engine::model::Check;
use nostray_engine::text::{command_line, human_duration};

use crate::output::console::{ERROR, FAINT, Lines, PLAIN, STRONG, WARNING, count, cut};
use crate::output::mask::masked;
use crate::report::subtree::Subtree;
use crate::report::{EarlyEnd, ProcessEntry, Report};
use crate::rules::severity::{Policy, Reaction};

const MOST_ENTRIES: usize = 20;
const MOST_NAMES: usize = 8;
const WIDTH: usize = 160;

pub fn of_run(report: &Report, policy: Policy, timeout: Option<Duration>) -> Lines {
    let mut lines = Lines::default();
    write_cause(&mut lines, report, timeout);
    write_unfinished(&mut lines, report);
    write_hang(&mut lines, report);
    let mut has_entries = false;
    if let Some(style) = style_of(policy.on_leak) {
        has_entries |= write_section(
            &mut lines,
            report.subtrees(ProcessEntry::is_new_leak),
            style,
            |leaks| count(leaks, "leak", "leaks"),
        );
        write_orphan_hint(&mut lines, report);
        write_baselined(&mut lines, report);
        // List the stopped processes, unless there is only the root, whose stop the cause above
        // implies, and it has no note.
        let stopped = judged(report, Judgement::Stopped);
        if report.hang.is_some() || matches!(report.early_end(), Some(EarlyEnd::Usage(_))) {
            has_entries |= write_stopped_briefly(&mut lines, &stopped);
        } else if report.ended_by == EndedBy::Exit
            || stopped
                .iter()
                .any(|subtree| !subtree.below.is_empty() || subtree.top.note.is_some())
            || stopped.len() > 1
        {
            let processes = stopped.iter().map(|subtree| 1 + subtree.below.len()).sum();
            has_entries |= write_section(&mut lines, stopped, PLAIN, |_| {
                format!("stopped {}", count(processes, "process", "processes"))
            });
        }
    }
    write_spared(&mut lines, report);
    write_zombies(&mut lines, report, policy.zombies);
    if report.forgiven > 0 && policy.on_leak != Reaction::Ignore {
        let forgiven = count(report.forgiven, "process", "processes");
        let names = some_of(report.forgiven_processes.iter().map(|it| {
            let command = cut(&command_line(&it.argv, &it.name), WIDTH / 3);
            let test = it
                .test
                .as_ref()
                .map(|test| format!(" in {}", cut(test, WIDTH / 2)));
            format!("pid {} ({command}){}", it.pid, test.unwrap_or_default())
        }));
        let colon = if names.is_empty() { "" } else { ": " };
        lines.push(
            FAINT,
            format!("forgave {forgiven} that exited unaided within the settle{colon}{names}"),
        );
    }
    write_verdict(&mut lines, report, has_entries);
    lines
}

pub fn of_scope(report: &Report, scope: &ScopeEnd, policy: Policy) -> Lines {
    let mut lines = Lines::default();
    if let Some(style) = style_of(policy.on_leak) {
        let kind = if scope.is_test { "test" } else { "fixture" };
        let has_leaks = write_section(
            &mut lines,
            report.subtrees(ProcessEntry::is_new_leak),
            style,
            |leaks| format!("{} outlived this {kind}", count(leaks, "leak", "leaks")),
        );
        if has_leaks {
            write_remedy(&mut lines, report, scope);
        }
    }
    write_verdict(&mut lines, report, false);
    if let Some(stopped) = &scope.stopped_earlier {
        let command = cut(&command_line(&masked(&stopped.argv), ""), WIDTH / 3);
        let test = cut(
            stopped.test.as_deref().unwrap_or("an earlier test"),
            WIDTH / 2,
        );
        lines.push(
            WARNING,
            format!(
                "pid {} ({command}) was stopped after {test}; if this test needed it, use --shared",
                stopped.pid
            ),
        );
    }
    lines
}

fn write_remedy(lines: &mut Lines, report: &Report, scope: &ScopeEnd) {
    let runs_on = |it: &ProcessEntry| it.is_new_leak() && it.fate == Fate::Running;
    if report.tree.is_gone() && report.processes.iter().any(runs_on) {
        lines.push(
            FAINT,
            "  what is still running will be stopped when the run ends",
        );
    }
    let remedy = match scope.is_strict {
        true => "a strict test must wait for the exit of each process that it starts",
        false => "stop it and wait for its exit",
    };
    lines.push(
        FAINT,
        format!("  note: {remedy}; if later tests use it, mark it as shared, or run them under `nostray run --shared TEXT` with a part of its command line"),
    );
}

fn style_of(reaction: Reaction) -> Option<Style> {
    match reaction {
        Reaction::Fail => Some(ERROR),
        Reaction::Warn => Some(WARNING),
        Reaction::Ignore => None,
    }
}

fn judged(report: &Report, verdict: Judgement) -> Vec<Subtree<'_>> {
    report.subtrees(|process| process.verdict == verdict)
}

fn write_cause(lines: &mut Lines, report: &Report, timeout: Option<Duration>) {
    let Some(end) = report.early_end() else {
        return;
    };
    match (end, timeout.map(human_duration)) {
        (EarlyEnd::NotStarted(cause), _) => {
            lines.push(ERROR, format!("the command did not start: {cause}"))
        }
        (EarlyEnd::Limit, after) => {
            let test = report
                .timed_out_test
                .as_ref()
                .map(|test| cut(test, WIDTH) + " ");
            let after = after.map(|after| format!(" after {after}"));
            let (test, after) = (test.unwrap_or_default(), after.unwrap_or_default());
            lines.push(ERROR, format!("{test}timed out{after}"))
        }
        (EarlyEnd::Usage(headline), _) => lines.push(ERROR, headline),
        (EarlyEnd::OwnerEnded, _) => {
            lines.push(WARNING, "the owner ended, so the tree was stopped")
        }
        (EarlyEnd::Stopped, _) => lines.push(WARNING, "the tree was stopped on request"),
        (EarlyEnd::KeeperLost, _) => {
            lines.push(ERROR, "the keeper was killed, so the tree was stopped")
        }
    }
}

/// Writes what was found when the run reached a limit.
pub fn write_hang(lines: &mut Lines, report: &Report) {
    if let Some(limits) = &report.limits {
        lines.append(limits.details(report.ended_by));
    }
    if let Some(hang) = &report.hang {
        lines.append(hang.lines());
    }
}

/// For processes that `write_hang` has shown. Returns whether there was anything to write.
fn write_stopped_briefly(lines: &mut Lines, stopped: &[Subtree<'_>]) -> bool {
    let all = || stopped.iter().flat_map(Subtree::all);
    let noted = all().filter_map(|it| Some((briefly(it), it.note.as_ref()?)));
    for (process, note) in noted.take(MOST_NAMES) {
        lines.push(
            PLAIN,
            format!("  note on {process}: {}", cut(note, 2 * WIDTH)),
        );
    }
    let is_worth_saying = all().count() > 1;
    if is_worth_saying {
        lines.push(PLAIN, format!("stopped {} processes", all().count()));
    }
    is_worth_saying
}

pub fn write_unfinished(lines: &mut Lines, report: &Report) {
    if !report.unfinished.is_empty() && report.unfinished != report.timed_out_test.as_slice() {
        lines.push(
            WARNING,
            format!(
                "the run ended during {}",
                some_of(report.unfinished.iter().cloned())
            ),
        );
    }
}

/// Returns whether there was anything to write.
fn write_section(
    lines: &mut Lines,
    mut subtrees: Vec<Subtree<'_>>,
    style: Style,
    title: impl Fn(usize) -> String,
) -> bool {
    if subtrees.is_empty() {
        return false;
    }
    lines.push(style, title(subtrees.len()));
    subtrees.sort_by_key(|subtree| {
        (
            subtree.top.test.is_none(),
            &subtree.top.test,
            subtree.top.shared,
            subtree.top.check == Check::Run,
        )
    });
    let has_tests = subtrees
        .iter()
        .any(|it| it.top.test.is_some() || it.top.shared);
    let mut group = None;
    for subtree in subtrees.iter().take(MOST_ENTRIES) {
        let key = (&subtree.top.test, subtree.top.shared, subtree.top.check);
        if has_tests && group.replace(key) != Some(key) {
            lines.push(STRONG, format!("  {}", heading(subtree.top)));
        }
        write_entry(lines, subtree, if has_tests { "    " } else { "  " });
    }
    write_omitted(lines, subtrees.len());
    true
}

pub fn write_entries(lines: &mut Lines, subtrees: &[Subtree<'_>]) {
    for subtree in subtrees.iter().take(MOST_ENTRIES) {
        write_entry(lines, subtree, "");
    }
    write_omitted(lines, subtrees.len());
}

fn write_omitted(lines: &mut Lines, entries: usize) {
    if entries > MOST_ENTRIES {
        let more = entries - MOST_ENTRIES;
        lines.push(FAINT, format!("  and {more} more; --json lists them all"));
    }
}

/// Some helpers exit once their parent's id has become 1, which never happens under a guard. A leak
/// that already has a note gets no hint.
fn write_orphan_hint(lines: &mut Lines, report: &Report) {
    let may_wait = |it: &ProcessEntry| it.is_new_leak() && it.orphan && it.note.is_none();
    if report.processes.iter().any(may_wait) {
        lines.push(
            FAINT,
            "  hint: if it should exit when its parent does, \
             note that under nostray an orphan's parent id never becomes 1",
        );
    }
}

fn write_baselined(lines: &mut Lines, report: &Report) {
    let known = report.subtrees(|process| process.baselined).len();
    if known > 0 {
        let leaks = count(known, "leak", "leaks");
        lines.push(FAINT, format!("excused {leaks} that the baseline lists"));
    }
}

fn heading(process: &ProcessEntry) -> String {
    match (&process.test, process.check) {
        (None, _) if process.shared => "shared between tests (found at the end of the run)".into(),
        (None, _) => "test unknown".into(),
        (Some(test), Check::Scope) => format!("{} (found at its end)", cut(test, WIDTH)),
        (Some(test), Check::Run) => format!("{} (found at the end of the run)", cut(test, WIDTH)),
    }
}

pub fn write_entry(lines: &mut Lines, subtree: &Subtree<'_>, indent: &str) {
    let top = subtree.top;
    lines.push(
        PLAIN,
        format!(
            "{indent}pid {}  {}",
            top.pid,
            cut(&command_line(&top.argv, &top.name), WIDTH)
        ),
    );
    let mut facts = Vec::from_iter(
        top.cwd
            .as_ref()
            .map(|cwd| format!("in {}", cut(cwd, WIDTH / 2))),
    );
    if !top.name.is_empty() {
        facts.push(format!(
            "age {}",
            human_duration(Duration::from_millis(top.age_ms))
        ));
    }
    let ports = subtree.ports();
    if !ports.is_empty() {
        facts.push(format!(
            "listens on {}",
            some_of(ports.iter().map(u16::to_string))
        ));
    }
    facts.extend(held_output(subtree).map(|held| format!("holds our {held}")));
    facts.push(subtree.fate().to_string());
    lines.push(FAINT, format!("{indent}  {}", facts.join("; ")));
    if let Some(start) = start_of(top) {
        lines.push(PLAIN, format!("{indent}  {start}"));
    }
    if !subtree.below.is_empty() {
        let mut names: Vec<&str> = subtree.below.iter().map(|process| &*process.name).collect();
        names.sort_unstable();
        let kinds = names.chunk_by(PartialEq::eq).map(|same| match same {
            [name] => name.to_string(),
            _ => format!("{} ×{}", same[0], same.len()),
        });
        let descendants = count(subtree.below.len(), "descendant", "descendants");
        lines.push(
            FAINT,
            format!("{indent}  with {descendants}: {}", some_of(kinds)),
        );
    }
    if let Some(note) = subtree.all().find_map(|process| process.note.as_ref()) {
        lines.push(PLAIN, format!("{indent}  note: {}", cut(note, 2 * WIDTH)));
    }
}

/// The line that started the process. If not even its test is known, the time and the former parent
/// are given instead, which a person can look for in the runner's log.
fn start_of(process: &ProcessEntry) -> Option<String> {
    if let Some(origin) = &process.origin {
        let here = std::env::current_dir().unwrap_or_default();
        let file = Path::new(&origin.file);
        let file = file.strip_prefix(here).unwrap_or(file).to_string_lossy();
        return Some(format!(
            "started from {}:{}",
            cut(&file, 2 * WIDTH),
            origin.line
        ));
    }
    let time = process
        .started_at
        .as_ref()
        .filter(|_| process.test.is_none())?;
    let parent = process.lost_parent.as_ref().map(|parent| {
        format!(
            " by pid {} ({}), which has exited",
            parent.pid,
            cut(&parent.name, WIDTH / 3)
        )
    });
    Some(format!(
        "started at {}{}",
        cut(time, WIDTH / 3),
        parent.unwrap_or_default()
    ))
}

fn held_output(subtree: &Subtree<'_>) -> Option<&'static str> {
    match (subtree.holds(Stream::Stdout), subtree.holds(Stream::Stderr)) {
        (true, true) => Some("stdout and stderr"),
        (true, false) => Some("stdout"),
        (false, true) => Some("stderr"),
        (false, false) => None,
    }
}

fn briefly(process: &ProcessEntry) -> String {
    let line = || cut(&command_line(&process.argv, &process.name), WIDTH / 3);
    let name = process.known.clone().unwrap_or_else(line);
    format!("pid {} ({name})", process.pid)
}

fn write_spared(lines: &mut Lines, report: &Report) {
    let spared = judged(report, Judgement::Spared);
    if !spared.is_empty() {
        lines.push(
            FAINT,
            format!(
                "spared {}",
                some_of(spared.iter().map(|subtree| briefly(subtree.top)))
            ),
        );
    }
    for subtree in &spared {
        if let Some(held) = held_output(subtree) {
            lines.push(
                WARNING,
                format!(
                    "{} still holds our {held}: whatever reads that will wait for it",
                    briefly(subtree.top)
                ),
            );
        }
    }
}

pub fn write_zombies(lines: &mut Lines, report: &Report, reaction: Reaction) {
    if let Some(style) = style_of(reaction).filter(|_| report.unreaped > 0) {
        let names = some_of(
            report
                .zombies
                .iter()
                .map(|zombie| format!("pid {} ({})", zombie.pid, zombie.name)),
        );
        lines.push(
            style,
            format!(
                "{}, started and never waited for: {names}",
                count(report.unreaped, "zombie", "zombies")
            ),
        );
    }
}

pub fn write_verdict(lines: &mut Lines, report: &Report, has_entries: bool) {
    match report.tree {
        Verdict::Unguarded => {
            let losses: Vec<String> = report.lost.iter().map(ToString::to_string).collect();
            return lines.push(
                WARNING,
                format!("the command ran unguarded ({})", losses.join("; ")),
            );
        }
        Verdict::Unconfirmed => {
            let survives = |process: &&ProcessEntry| {
                process.fate == Fate::Running && process.verdict != Judgement::Spared
            };
            let survivors: Vec<String> = report
                .processes
                .iter()
                .filter(survives)
                .map(briefly)
                .collect();
            lines.push(
                ERROR,
                match survivors.len() {
                    0 => "unconfirmed: nothing proves that the tree is gone".into(),
                    number => format!(
                        "unconfirmed: {} running: {}",
                        count(number, "process is still", "processes are still"),
                        some_of(survivors)
                    ),
                },
            );
            let obstacles = report
                .processes
                .iter()
                .filter_map(|it| Some((it.pid, it.obstacle?)));
            for (pid, obstacle) in obstacles.take(MOST_NAMES) {
                lines.push(PLAIN, format!("  pid {pid}: {obstacle}"));
            }
        }
        _ if !has_entries => return,
        Verdict::Confirmed => lines.push(PLAIN, "confirmed: nothing is left"),
        _ => lines.push(
            PLAIN,
            "observed: every process that could be seen is gone or spared",
        ),
    }
    for loss in &report.lost {
        lines.push(FAINT, format!("  {loss}"));
    }
}

/// Joins the first few items, and says how many more there are.
pub fn some_of(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let first = items
        .by_ref()
        .take(MOST_NAMES)
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
