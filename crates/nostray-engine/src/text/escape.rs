//! Other programs' text, made safe to show.

use std::fmt::Write;
use std::time::Duration;

/// Spells out the characters that would move the cursor, start a line or reorder the text.
pub fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            let _ = write!(shown, "{}", character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A command line on one line, with quotes where its arguments could not be told apart. A process
/// without one is shown by its name, in brackets.
pub fn command_line(argv: &[String], name: &str) -> String {
    let quoted = |argument: &String| {
        let shown = escape(argument);
        if shown.is_empty() || shown.contains([' ', '\'']) {
            format!("'{}'", shown.replace('\'', r"'\''"))
        } else {
            shown
        }
    };
    match argv {
        [] if name.is_empty() => "[unknown]".into(),
        [] => format!("[{}]", escape(name)),
        [title] => escape(title.trim_end()),
        _ => argv.iter().map(quoted).collect::<Vec<_>>().join(" "),
    }
}

/// The file name in a program's path, without `.exe`. Either system's separators count.
pub fn program_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    match name.split_at_checked(name.len().saturating_sub(".exe".len())) {
        Some((stem, suffix)) if suffix.eq_ignore_ascii_case(".exe") => stem,
        _ => name,
    }
}

/// A duration, rounded for a person to read.
pub fn human_duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{}s", (duration.as_millis() / 100) as f64 / 10.0),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86400, seconds / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelled_out() {
        assert_eq!(
            escape("a\x1b]0;x\x07\n\u{9b}\u{202e}é"),
            r"a\u{1b}]0;x\u{7}\n\u{9b}\u{202e}é"
        );
    }

    #[test]
    fn arguments_can_be_told_apart() {
        let line =
            |argv: &[&str]| command_line(&Vec::from_iter(argv.iter().map(|&arg| arg.into())), "sh");
        assert_eq!(line(&["sh", "-c", "it's on", ""]), r"sh -c 'it'\''s on' ''");
        assert_eq!(line(&["nginx: worker process   "]), "nginx: worker process");
        assert_eq!(line(&[]), "[sh]");
        assert_eq!(command_line(&[], ""), "[unknown]");
    }

    #[test]
    fn durations_have_two_units_at_most() {
        let shown = [40, 2000, 3120, 61_000, 7_500_000, 90_000_000]
            .map(Duration::from_millis)
            .map(human_duration);
        assert_eq!(shown, ["40ms", "2s", "3.1s", "1m01s", "2h05m", "1d01h"]);
    }
}
