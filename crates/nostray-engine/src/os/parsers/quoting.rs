//! Windows command lines, in UTF-16: a process gets one text, and splits it itself.

use std::{fmt, iter};

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;
const SPACE: u16 = b' ' as u16;
const PERCENT: u16 = b'%' as u16;

/// The longest lines that `CreateProcessW` and `cmd.exe` take.
const MAX_LINE: usize = 32_766;
const MAX_BATCH_LINE: usize = 8_191;

/// No AutoRun commands, no `!VARIABLE!`, and only the outermost quotes are taken off.
const BATCH_PREFIX: &str = "cmd.exe /d /e:on /v:off /s /c \"";

/// Follows each `%`. It expands to an empty part of `%cd%`, and uses up the sign that would have
/// ended a variable's name.
const PERCENT_GUARD: &str = "%cd:~,%";

/// Why a command line cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Nul,
    QuoteInProgram,
    /// `cmd.exe` would end the command there, and no quoting prevents it.
    LineBreak,
    TooLong(usize),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nul => f.write_str("the command has a NUL character"),
            Self::QuoteInProgram => f.write_str("a program's name cannot have a double quote"),
            Self::LineBreak => f.write_str("a batch file's argument cannot have a line break"),
            Self::TooLong(limit) => {
                write!(f, "the command line is longer than {limit} characters")
            }
        }
    }
}

/// The line from which the C runtime, and [`split`], get this program and these arguments back.
/// The arguments at the places in `raw` are written as they are.
pub fn program_line(
    program: &[u16],
    args: &[Vec<u16>],
    raw: &[usize],
) -> Result<Vec<u16>, Refusal> {
    if program.contains(&QUOTE) {
        return Err(Refusal::QuoteInProgram);
    }
    let mut line = [&[QUOTE], program, &[QUOTE]].concat();
    for (place, arg) in args.iter().enumerate() {
        let needs_quotes = arg.is_empty() || has_any(arg, " \t\n\"");
        line.push(SPACE);
        if needs_quotes && !raw.contains(&place) {
            push_quoted(&mut line, arg, BACKSLASH);
        } else {
            line.extend(arg);
        }
    }
    checked(line, MAX_LINE)
}

/// The line with which `cmd.exe` runs a batch file, and reads no argument as syntax, apart from
/// those at the places in `raw`.
pub fn batch_line(script: &[u16], args: &[Vec<u16>], raw: &[usize]) -> Result<Vec<u16>, Refusal> {
    if script.contains(&QUOTE) {
        return Err(Refusal::QuoteInProgram);
    }
    let mut line = Vec::from_iter(BATCH_PREFIX.encode_utf16());
    push_unexpanded(&mut line, &[&[QUOTE], script, &[QUOTE]].concat());
    for (place, arg) in args.iter().enumerate() {
        let is_plain = |&unit: &u16| {
            u8::try_from(unit)
                .is_ok_and(|byte| byte.is_ascii_alphanumeric() || b"+-./:@\\_".contains(&byte))
        };
        line.push(SPACE);
        // A script that writes "%~1" would have its closing quote escaped by a last backslash.
        let is_safe = arg.iter().all(is_plain) && arg.last().is_some_and(|&last| last != BACKSLASH);
        if is_safe || raw.contains(&place) {
            line.extend(arg);
        } else {
            // To `cmd.exe` a backslash escapes nothing, but a doubled quote leaves the rest quoted.
            let mut quoted = Vec::new();
            push_quoted(&mut quoted, arg, QUOTE);
            push_unexpanded(&mut line, &quoted);
        }
    }
    if has_any(&line, "\r\n") {
        return Err(Refusal::LineBreak);
    }
    line.push(QUOTE);
    checked(line, MAX_BATCH_LINE)
}

/// Keeps `cmd.exe` from expanding a `%VARIABLE%` in the text.
fn push_unexpanded(line: &mut Vec<u16>, text: &[u16]) {
    for &unit in text {
        line.push(unit);
        if unit == PERCENT {
            line.extend(PERCENT_GUARD.encode_utf16());
        }
    }
}

/// Whether Windows would give this file to `cmd.exe`. It ignores dots and spaces at the end.
pub fn is_batch_file(path: &[u16]) -> bool {
    let path = String::from_utf16_lossy(path).to_ascii_lowercase();
    let path = path.trim_end_matches(['.', ' ']);
    path.ends_with(".bat") || path.ends_with(".cmd")
}

/// Splits a command line as the C runtime does.
pub fn split(line: &[u16]) -> Vec<Vec<u16>> {
    let mut words = Vec::new();
    let mut units = line.iter().copied().peekable();
    let is_blank = |unit: &u16| has_any(&[*unit], " \t");
    while units.peek().is_some() {
        // The program's name has no escapes.
        let has_escapes = !words.is_empty();
        let (mut word, mut is_quoted) = (Vec::new(), false);
        while let Some(unit) = units.next_if(|unit| is_quoted || !is_blank(unit)) {
            match unit {
                BACKSLASH if has_escapes => {
                    let run = 1 + iter::from_fn(|| units.next_if_eq(&BACKSLASH)).count();
                    let is_halved = units.peek() == Some(&QUOTE);
                    word.extend(iter::repeat_n(unit, if is_halved { run / 2 } else { run }));
                    word.extend(units.next_if(|_| is_halved && run % 2 == 1));
                }
                QUOTE if has_escapes && is_quoted && units.next_if_eq(&QUOTE).is_some() => {
                    word.push(QUOTE);
                }
                QUOTE => is_quoted = !is_quoted,
                _ => word.push(unit),
            }
        }
        words.push(word);
        while units.next_if(is_blank).is_some() {}
    }
    words
}

/// Backslashes are doubled only where a quote follows them.
fn push_quoted(line: &mut Vec<u16>, text: &[u16], quote_escape: u16) {
    line.push(QUOTE);
    let mut run = 0;
    for &unit in text {
        if unit == QUOTE {
            line.extend(iter::repeat_n(BACKSLASH, run).chain([quote_escape]));
        }
        run = if unit == BACKSLASH { run + 1 } else { 0 };
        line.push(unit);
    }
    line.extend(iter::repeat_n(BACKSLASH, run).chain([QUOTE]));
}

fn has_any(text: &[u16], characters: &str) -> bool {
    characters.encode_utf16().any(|unit| text.contains(&unit))
}

fn checked(line: Vec<u16>, limit: usize) -> Result<Vec<u16>, Refusal> {
    if line.contains(&0) {
        Err(Refusal::Nul)
    } else if line.len() > limit {
        Err(Refusal::TooLong(limit))
    } else {
        Ok(line)
    }
}

#[cfg(test)]
mod tests;
