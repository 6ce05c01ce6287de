//! What the command says for itself: lines on standard error, each with its name in front.

use std::fmt::Write as _;
use std::io::Write as _;

use anstyle::{AnsiColor, Style};
use nostray::engine::escape;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// Lines to show. Every line is escaped here, so no caller can forget it.
#[derive(Default)]
pub struct Lines(Vec<(Style, String)>);

impl Lines {
    pub fn push(&mut self, style: Style, text: impl AsRef<str>) {
        self.0.push((style, escape(text.as_ref())));
    }

    pub fn to_plain_text(&self) -> String {
        self.0
            .iter()
            .map(|(_, text)| format!("nostray: {text}\n"))
            .collect()
    }

    /// A closed standard error is no reason to fail.
    pub fn show(&self) {
        if self.0.is_empty() {
            return;
        }
        let mut text = String::new();
        for (style, line) in &self.0 {
            let _ = writeln!(text, "{FAINT}nostray:{FAINT:#} {style}{line}{style:#}");
        }
        // One write, so that the reports of parallel guards do not interleave.
        let mut stderr = anstream::stderr();
        if stderr.current_choice() == anstream::ColorChoice::Never {
            text = self.to_plain_text();
        }
        let _ = stderr.write_all(text.as_bytes());
    }
}

pub fn say(style: Style, text: &str) {
    let mut lines = Lines::default();
    lines.push(style, text);
    lines.show();
}

/// "1 leak", "2 leaks".
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// At most `width` characters: the start and the end, which say most about a command or a path.
pub fn cut(text: &str, width: usize) -> String {
    let length = text.chars().count();
    if length <= width {
        return text.into();
    }
    let tail = width / 3;
    let start: String = text.chars().take(width - tail - 1).collect();
    format!(
        "{start}…{}",
        text.chars().skip(length - tail).collect::<String>()
    )
}
