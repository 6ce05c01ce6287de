//! Turns a command into a line to type, which bash, zsh, dash and fish all split into the same
//! words.

use std::ffi::OsString;

use crate::os::{HAS_POSIX_SHELLS, LONGEST_LINE};
use crate::output::quote::quoted;
use crate::status::Failure;

/// The line never contains `awaited` literally, so that its echo is not mistaken for the program's
/// own output.
pub fn line(command: &[OsString], awaited: Option<&str>) -> Result<String, Failure> {
    let pieces = awaited.into_iter().flat_map(str::split_whitespace);
    let piece = pieces.max_by_key(|piece| piece.len());
    let words = command.iter().map(|word| {
        let typeable = word
            .to_str()
            .filter(|word| !word.contains(char::is_control));
        typeable.and_then(|word| quote(word, piece)).ok_or_else(|| {
            Failure::new(format!(
                "--via-shell cannot type '{}' so that it stays text",
                word.display()
            ))
        })
    });
    let line = words.collect::<Result<Vec<_>, _>>()?.join(" ");
    if line.len() > LONGEST_LINE {
        return Err(Failure::new(format!(
            "--via-shell cannot type more than {LONGEST_LINE} bytes"
        )));
    }
    Ok(line)
}

/// Windows's shells agree on no way to quote, so there a word must need none.
fn quote(word: &str, piece: Option<&str>) -> Option<String> {
    Some(quoted(word, piece)).filter(|quoted| HAS_POSIX_SHELLS || quoted == word)
}
