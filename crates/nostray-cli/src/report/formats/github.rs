//! Annotations and a step summary for GitHub Actions.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path;

use crate::config::env;
use crate::report::Report;
use crate::report::ci_item::{CiItem, Level, ci_items};
use crate::rules::severity::Policy;

/// GitHub shows ten of each level for a step.
const MOST_ANNOTATIONS: usize = 10;
const MOST_ROWS: usize = 50;

/// GitHub drops a step's whole summary if it is larger than this, including what other programs
/// wrote in it.
const SUMMARY_LIMIT: u64 = 1 << 20;

pub fn is_present() -> bool {
    env::read("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

fn worst_first(reports: &[Report], policy: Policy) -> Vec<CiItem<'_>> {
    let mut all = Vec::from_iter(reports.iter().flat_map(|report| ci_items(report, policy)));
    all.sort_by_key(|item| item.level);
    all
}

/// Workflow commands, one to a line.
pub fn annotations(reports: &[Report], policy: Policy) -> String {
    let mut text = String::new();
    for item in worst_first(reports, policy).iter().take(MOST_ANNOTATIONS) {
        let command = match item.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Known => break,
        };
        let file = place_of(item).unwrap_or_default();
        let title = property(&format!("nostray: {}", item.headline));
        let message = format!("{}\n{}", item.subject, item.details.join("\n"));
        let _ = writeln!(
            text,
            "::{command} {file}title={title}::{}",
            data(message.trim_end())
        );
    }
    text
}

fn data(text: &str) -> String {
    let text = text.replace('%', "%25");
    text.replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// The properties that put an annotation on the line that started the leak, or else on the test's file.
fn place_of(item: &CiItem<'_>) -> Option<String> {
    let line = item.origin.and_then(|origin| {
        let file = property(&in_checkout(&origin.file)?);
        Some(format!("file={file},line={},", origin.line))
    });
    line.or_else(|| Some(format!("file={},", property(&file_of(item.test?)?))))
}

/// The file that a test's name starts with.
fn file_of(test: &str) -> Option<String> {
    let start = ["::", " > ", " › ", ": "]
        .iter()
        .filter_map(|mark| test.find(mark));
    in_checkout(&test[..start.min().unwrap_or(test.len())])
}

/// The file's path from the root of the checkout.
fn in_checkout(file: &str) -> Option<String> {
    let file = fs::canonicalize(file).ok()?;
    let checkout = fs::canonicalize(env::read("GITHUB_WORKSPACE")?).ok()?;
    let inside = file
        .strip_prefix(checkout)
        .ok()
        .filter(|_| file.is_file())?;
    Some(inside.to_str()?.replace(path::MAIN_SEPARATOR, "/"))
}

pub fn append_summary(reports: &[Report], policy: Policy) -> io::Result<()> {
    let items = worst_first(reports, policy);
    let path = env::read("GITHUB_STEP_SUMMARY");
    let Some(path) = path.filter(|_| !items.is_empty()) else {
        return Ok(());
    };
    let mut file = File::options().append(true).create(true).open(path)?;
    let text = summary(&items);
    if file.metadata()?.len() + text.len() as u64 > SUMMARY_LIMIT {
        return Err(io::Error::other("it would be over GitHub's limit of 1 MiB"));
    }
    // One write, so that the summaries of parallel guards do not interleave.
    file.write_all(text.as_bytes())
}

/// Makes an HTML table. It has no blank line, so GitHub interprets none of its text as Markdown.
fn summary(items: &[CiItem<'_>]) -> String {
    let mut text = String::from(
        "\n### nostray\n\n<table>\n<tr><th></th><th>Test or command</th><th>Found</th></tr>\n",
    );
    for item in items.iter().take(MOST_ROWS) {
        let level = match item.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Known => "known",
        };
        let details = item
            .details
            .iter()
            .map(|line| format!("<br><code>{}</code>", html(line.trim())));
        let _ = writeln!(
            text,
            "<tr><td>{level}</td><td><code>{}</code></td><td>{}{}</td></tr>",
            html(&item.subject),
            html(&item.headline),
            String::from_iter(details)
        );
    }
    text += "</table>\n\n";
    if items.len() > MOST_ROWS {
        let _ = writeln!(text, "And {} more.\n", items.len() - MOST_ROWS);
    }
    text
}

fn html(text: &str) -> String {
    let text = text.replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}
