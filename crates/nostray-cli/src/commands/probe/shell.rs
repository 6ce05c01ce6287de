//! A command as a line to type, which bash, zsh, dash and fish all read back as the same words.

use std::ffi::OsString;

use super::sys::{HAS_POSIX_SHELLS, LONGEST_LINE};
use crate::status::Failure;

/// The line never spells out `awaited`, so its echo cannot pass for the program's own output.
pub fn line(command: &[OsString], awaited: Option<&str>) -> Result<String, Failure> {
    let pieces = awaited.into_iter().flat_map(str::split_whitespace);
    let piece = pieces
        .max_by_key(|piece| piece.len())
        .filter(|_| HAS_POSIX_SHELLS);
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

fn quote(word: &str, piece: Option<&str>) -> Option<String> {
    let is_plain = |character: char| {
        character.is_ascii_alphanumeric()
            || "/._-:+".contains(character)
            || (!HAS_POSIX_SHELLS && "\\=~".contains(character))
    };
    let has_piece = piece.is_some_and(|piece| word.contains(piece));
    if !word.is_empty() && word.chars().all(is_plain) && !has_piece {
        return Some(word.into());
    }
    let mut quoted = String::from("'");
    for (at, character) in word.char_indices() {
        match character {
            // Inside quotes fish gives a backslash a meaning, and the others do not.
            '\'' | '\\' => quoted.extend(['\'', '\\', character, '\'']),
            _ => quoted.push(character),
        }
        if piece.is_some_and(|piece| word[at..].starts_with(piece)) {
            quoted.push_str("''");
        }
    }
    HAS_POSIX_SHELLS.then_some(quoted + "'")
}
