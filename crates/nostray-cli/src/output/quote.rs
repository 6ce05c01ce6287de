//! Quotes one word for a shell: for bash, zsh, dash and fish alike, or for PowerShell on Windows.

use crate::os::HAS_POSIX_SHELLS;

/// Quotes the word if it needs that. For a POSIX shell, each occurrence of `hidden` is split by
/// empty quotes, so that the result never contains that text.
pub fn quoted(word: &str, hidden: Option<&str>) -> String {
    let hidden = hidden.filter(|_| HAS_POSIX_SHELLS);
    if is_plain(word) && !hidden.is_some_and(|hidden| word.contains(hidden)) {
        return word.into();
    }
    let mut quoted = String::from("'");
    for (at, character) in word.char_indices() {
        match character {
            // Inside quotes fish gives a backslash a meaning, and the others do not.
            '\'' | '\\' if HAS_POSIX_SHELLS => quoted.extend(['\'', '\\', character, '\'']),
            '\'' => quoted.push_str("''"),
            _ => quoted.push(character),
        }
        if hidden.is_some_and(|hidden| word[at..].starts_with(hidden)) {
            quoted.push_str("''");
        }
    }
    quoted + "'"
}

fn is_plain(word: &str) -> bool {
    let marks = match HAS_POSIX_SHELLS {
        // Outside an option, `=` may make an assignment, or in zsh a program's path.
        true if word.starts_with('-') => "/._-:+=",
        true => "/._-:+",
        false => r"/._-:+=\~",
    };
    let fits = |character: char| character.is_ascii_alphanumeric() || marks.contains(character);
    !word.is_empty() && word.chars().all(fits)
}
