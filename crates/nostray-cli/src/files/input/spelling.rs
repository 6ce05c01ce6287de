//! Text that looks the same is the same, whichever editor or file system spelled it.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Composes accents, which macOS may give apart, and makes spaces and quotes plain.
pub fn plain(text: &str) -> Cow<'_, str> {
    match text.is_ascii() {
        true => text.into(),
        false => text.nfc().map(|it| plain_form(it).unwrap_or(it)).collect(),
    }
}

/// The ASCII character that this one passes for.
pub fn plain_form(character: char) -> Option<char> {
    match character {
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        _ => (character.is_whitespace() && !character.is_ascii()).then_some(' '),
    }
}
