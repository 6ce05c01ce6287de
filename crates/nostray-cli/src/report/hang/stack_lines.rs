//! Shows a stack in a few lines. The JSON report has all of it.

use super::Stack;
use crate::output::console::{FAINT, Lines, PLAIN, STRONG, count, cut};

const MOST_LINES: usize = 30;
const WIDTH: usize = 200;

/// A line with one of these is a frame of the test runner, or a debugger's remark.
const NOISE: &[&str] = &[
    "/_pytest/",
    "/pytest/__main__",
    "/xdist/",
    "/execnet/",
    "<frozen runpy>",
    "/pluggy/",
    "\\_pytest\\",
    "\\pluggy\\",
    "/nostray/_",
    "/nostray/pytest_plugin",
    "[New LWP",
    "libthread_db",
];

impl Stack {
    pub(super) fn write(&self, lines: &mut Lines) {
        let (pid, source) = (self.pid, &self.source);
        let Some(text) = &self.text else {
            let note = cut(self.note.as_deref().unwrap_or_default(), 2 * WIDTH);
            return lines.push(FAINT, format!("stack of pid {pid}, by {source}: {note}"));
        };
        lines.push(STRONG, format!("stack of pid {pid}, by {source}:"));
        let mut kept = goroutines_of_tests(text).unwrap_or_else(|| main_thread_first(text));
        kept.retain(|line| !line.is_empty() && !NOISE.iter().any(|noise| line.contains(noise)));
        kept.truncate(MOST_LINES);
        for line in &kept {
            lines.push(
                PLAIN,
                format!("  {}", cut(&line.replace('\t', "    "), WIDTH)),
            );
        }
        let hidden = text.lines().filter(|line| !line.is_empty()).count() - kept.len();
        if hidden > 0 {
            let more = count(hidden, "more line", "more lines");
            lines.push(FAINT, format!("  … {more}; --json has them all"));
        }
    }
}

/// Python's faulthandler lists the main thread last. Other dumpers list it first.
fn main_thread_first(text: &str) -> Vec<&str> {
    match text.contains("(most recent call first)") {
        true => text.rsplit("\n\n").flat_map(str::lines).collect(),
        false => text.lines().collect(),
    }
}

/// For Go's dump: the goroutines that are in a test's code, without the frames of the runtime. Each
/// frame has a line for its function and one for its file.
fn goroutines_of_tests(text: &str) -> Option<Vec<&str>> {
    let is_wanted = |block: &&str| block.starts_with("goroutine ") && block.contains("_test.go:");
    let mut kept = Vec::new();
    for block in text.split("\n\n").filter(is_wanted) {
        let lines = Vec::from_iter(block.lines());
        kept.push(lines[0]);
        for frame in lines[1..]
            .chunks(2)
            .filter(|it| !it[0].starts_with("runtime."))
        {
            kept.extend(frame.iter().filter_map(|line| line.split(" +0x").next()));
        }
    }
    (!kept.is_empty()).then_some(kept)
}
