//! The line of source code that started a process, or one of its ancestors.

use serde::{Deserialize, Serialize};

/// Holds an origin as `FILE:LINE`.
pub const ORIGIN_VARIABLE: &str = "NOSTRAY_ORIGIN";

/// The test kit sets it to the test binary that it guards.
pub const TEST_BINARY_VARIABLE: &str = "NOSTRAY_GUARDED_BINARY";

/// An origin is kept for every member, and no real path is longer than this.
const LONGEST_PATH: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub file: String,
    pub line: u32,
}

impl Origin {
    /// `None` for what cannot be a place in a file.
    pub fn new(file: &str, line: u32) -> Option<Self> {
        let is_valid = (1..=LONGEST_PATH).contains(&file.len()) && line > 0;
        is_valid.then(|| Self {
            file: file.into(),
            line,
        })
    }

    /// Reads a value of [`ORIGIN_VARIABLE`].
    pub fn parse(text: &str) -> Option<Self> {
        let (file, line) = text.trim().rsplit_once(':')?;
        Self::new(file, line.parse().ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::Origin;

    #[test]
    fn the_line_follows_the_last_colon() {
        assert_eq!(Origin::parse(r"C:\a.rs:7"), Origin::new(r"C:\a.rs", 7));
        assert!(Origin::parse("a.rs:7").is_some());
        for text in ["", "a.rs", "a.rs:", ":7", "a.rs:0", "a.rs:-1"] {
            assert_eq!(Origin::parse(text), None, "{text}");
        }
    }
}
