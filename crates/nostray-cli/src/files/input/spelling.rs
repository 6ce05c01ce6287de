//! Normalizes Unicode, so that texts that look the same compare equal.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Composes accents, which macOS may store as separate characters, and turns typographic spaces and
/// quotes into ASCII.
pub fn plain(text: &str) -> Cow<'_, str> {
    match text.is_ascii() {
        true => text.into(),
        false => text.nfc().map(|it| plain_form(it).unwrap_or(it)).collect(),
    }
}

/// The ASCII character that this one looks like.
pub fn plain_form(character: char) -> Option<char> {
    match character {
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        _ => (character.is_whitespace() && !character.is_ascii()).then_some(' '),
    }
}
