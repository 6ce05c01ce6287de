//! What the command writes: answers on standard output, and its own lines on standard error.

use std::fmt::Write as _;
use std::io::{self, IsTerminal};

use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
pub use nostray::Stream;
use nostray_engine::text::escape;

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
        self.0.push((style, escape_for_logs(text.as_ref())));
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn indented(mut self) -> Self {
        for (_, text) in &mut self.0 {
            text.insert_str(0, "  ");
        }
        self
    }

    pub fn into_texts(self) -> Vec<String> {
        self.0.into_iter().map(|(_, text)| text).collect()
    }

    pub fn to_plain_text(&self) -> String {
        self.0
            .iter()
            .map(|(_, text)| format!("nostray: {text}\n"))
            .collect()
    }

    pub fn show(&self) {
        show_raw(&self.for_stderr());
    }

    pub fn for_stderr(&self) -> String {
        match self.0.is_empty() {
            true => String::new(),
            false => self.to_text(anstream::stderr().current_choice()),
        }
    }

    /// Prints the lines on standard output, as the subcommand's result.
    pub fn print(&self) -> io::Result<()> {
        print(&self.to_text(anstream::stdout().current_choice()))
    }

    fn to_text(&self, choice: ColorChoice) -> String {
        if choice == ColorChoice::Never {
            return self.to_plain_text();
        }
        let mut text = String::new();
        for (style, line) in &self.0 {
            let _ = writeln!(text, "{FAINT}nostray:{FAINT:#} {style}{line}{style:#}");
        }
        text
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> io::Result<()> {
    match write(io::stdout(), text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(io::Error::other(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes to standard error. Errors are ignored, since a closed standard error must not fail the
/// run.
pub fn show_raw(text: &str) {
    if !text.is_empty() {
        let _ = write(io::stderr(), text);
    }
}

/// One write, so that the reports of parallel guards do not interleave.
fn write(stream: impl RawStream + AsLockedWrite, text: &str) -> io::Result<()> {
    // An old Windows console needs its colours translated.
    match text.contains('\x1b') {
        true => write_patiently(AutoStream::always(stream), text.as_bytes()),
        false => write_patiently(stream, text.as_bytes()),
    }
}

/// As `write_all` and `flush`, but it waits for room in a stream that is non-blocking. The command
/// shares our streams, and may have made them so, as Node does.
pub fn write_patiently(mut stream: impl io::Write, mut bytes: &[u8]) -> io::Result<()> {
    loop {
        let written = match bytes.is_empty() {
            true => stream.flush().map(|()| None),
            false => stream.write(bytes).map(Some),
        };
        match written {
            Ok(None) => return Ok(()),
            Ok(Some(0)) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(Some(length)) => bytes = &bytes[length..],
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) =>
            {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            Err(error) => return Err(error),
        }
    }
}

/// Shows a library's message, which may quote the user's text and has no `nostray:` in front.
pub fn show_foreign(message: &str) {
    let mut text = String::new();
    for line in message.lines().map(escape_for_logs) {
        // GitHub's runner obeys a line that starts with `::`.
        let may_be_obeyed = line.chars().find(char::is_ascii_graphic) == Some(':');
        let _ = writeln!(
            text,
            "{}{line}",
            if may_be_obeyed { "nostray: " } else { "" }
        );
    }
    show_raw(&text);
}

/// Whether the stream is a terminal that only a person sees. Some CI systems give their jobs a
/// terminal, and log everything that it shows.
pub fn is_local_terminal(stream: Stream) -> bool {
    let variables = [
        "CI",
        "GITHUB_ACTIONS",
        "TF_BUILD",
        "JENKINS_URL",
        "TEAMCITY_VERSION",
    ];
    let is_set = |name| crate::config::env::read(name).is_some();
    let is_terminal = match stream {
        Stream::Stdout => io::stdout().is_terminal(),
        _ => io::stderr().is_terminal(),
    };
    is_terminal && !variables.into_iter().any(is_set)
}

/// Escapes text so that no terminal, XML parser or CI runner acts on it. Runners obey `##[…]`,
/// `##vso[…]` and `##teamcity[…]` anywhere in a line, and may skip invisible characters when they
/// search for those.
pub fn escape_for_logs(text: &str) -> String {
    let has_bracket = text.contains('[');
    let (mut shown, mut last_ascii) = (String::with_capacity(text.len()), ' ');
    for character in escape(text).chars() {
        let may_command = has_bracket && (last_ascii, character) == ('#', '#');
        if may_command || matches!(character, '\u{fffe}' | '\u{ffff}') {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
        if character.is_ascii() {
            last_ascii = character;
        }
    }
    shown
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

/// Shortens text to `width` characters. It keeps the start and the end, which say most about a
/// command or a path.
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
