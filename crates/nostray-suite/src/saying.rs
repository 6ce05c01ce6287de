//! Finds a text in a program's output, matching whole words only.

const PREFIX: &str = "nostray:";

/// Whether `text` is there as whole words: `stray` is not in `nostray`, nor pid `42` in `1425`.
///
/// # Panics
/// If any message at all would have the text.
#[track_caller]
pub fn says(output: &str, text: &str) -> bool {
    let trivial = ["", PREFIX.trim_end_matches(':')];
    assert!(
        !trivial.contains(&text.trim_matches([' ', ':', '\n'])),
        "every message says {text:?}"
    );
    let joins = |left: &str, right: &str| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    let mut found = output.match_indices(text);
    found.any(|(at, _)| !joins(&output[..at], text) && !joins(text, &output[at + text.len()..]))
}
