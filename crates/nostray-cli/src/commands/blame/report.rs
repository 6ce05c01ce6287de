//! What `blame` found, for a person.

use super::guard::{Guard, Leak};
use super::runner::Runner;
use super::search::{BlameResult, Culprit};
use crate::output::console::{ERROR, FAINT, Lines, PLAIN, Stream, count};
use crate::output::mask;
use crate::output::quote::quoted;
use crate::report::formats::text::{some_of, write_entry};
use crate::report::subtree::Subtree;

const MOST_LEAKS: usize = 10;

pub fn of(results: &[BlameResult<'_>], runner: &dyn Runner, guard: &Guard) -> Lines {
    let mut lines = Lines::default();
    for result in results {
        lines.push(ERROR, headline(result, &runner.title(result.binary)));
        if let Some(hang) = result.timed_out.as_ref().and_then(|it| it.hang.as_ref()) {
            lines.append(hang.lines().indented());
        }
        for Leak { top, below } in result.leaks.iter().take(MOST_LEAKS) {
            let below = below.iter().collect();
            write_entry(&mut lines, &Subtree { top, below }, "  ");
        }
        if result.leaks.len() > MOST_LEAKS {
            let more = result.leaks.len() - MOST_LEAKS;
            lines.push(FAINT, format!("  and {more} more"));
        }
        let test = match &result.culprit {
            Culprit::Test(test) => Some(test.as_str()),
            Culprit::Together { failed_alone } if !failed_alone.is_empty() => {
                let tests = some_of(failed_alone.iter().cloned());
                lines.push(PLAIN, format!("  failed when run alone: {tests}"));
                None
            }
            _ => None,
        };
        let mut words = vec!["nostray".to_owned(), "run".to_owned()];
        words.extend(guard.options.clone());
        if result.timed_out.is_some() {
            words.extend(guard.timeout.clone());
        }
        words.push("--".to_owned());
        words.extend(runner.rerun(result.binary, test));
        let words = mask::for_stream(Stream::Stderr, &words);
        let words: Vec<_> = words.iter().map(|word| quoted(word, None)).collect();
        lines.push(PLAIN, format!("  rerun: {}", words.join(" ")));
    }
    lines
}

fn headline(result: &BlameResult<'_>, binary: &str) -> String {
    let leaks = count(result.leaks.len(), "leak", "leaks");
    let found = match (&result.timed_out, result.leaks.len()) {
        (None, _) => leaks,
        (Some(_), 0) => "timed out".into(),
        (Some(_), _) => format!("{leaks}, and timed out"),
    };
    match &result.culprit {
        Culprit::Test(test) => format!("{test} ({binary}): {found}"),
        Culprit::SetUp => format!("{binary}: {found} outside any test"),
        Culprit::Together { .. } => {
            format!("{binary}: {found} only with tests together, or not every time")
        }
        Culprit::Unlisted => format!("{binary}: {found} in tests that cannot be run one by one"),
    }
}
