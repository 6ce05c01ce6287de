//! Bounds the memory that parsing TOML takes, which can be hundreds of times the size of the text.

use std::ops::Range;

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::Document;
use crate::status::Failure;

/// The most memory, in bytes, that one call of the parser may need.
const BUDGET: usize = 64 << 20;
/// About what the parser allocates for a table, and for any other token.
const TABLE_COST: usize = 1200;
const TOKEN_COST: usize = 80;

impl Document {
    /// Cuts the text before each `[[header]]`, so that a long list can be parsed entry by entry.
    /// The first part is what precedes the first header, and may be empty.
    pub fn parts(&self) -> Vec<Range<usize>> {
        let (mut parts, mut start) = (Vec::new(), 0);
        let (mut depth, mut is_line_start) = (0_usize, true);
        for token in Source::new(&self.text).lex() {
            let at = token.span().start();
            match token.kind() {
                TokenKind::Whitespace => continue,
                TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                    if depth == 0 && is_line_start && self.text[at..].starts_with("[[") {
                        parts.push(start..at);
                        start = at;
                    }
                    depth += 1;
                }
                TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                    depth = depth.saturating_sub(1)
                }
                _ => {}
            }
            is_line_start = token.kind() == TokenKind::Newline;
        }
        parts.push(start..self.text.len());
        parts
    }

    /// Refuses a part that would take too much memory to parse.
    pub(super) fn check_cost(&self, part: Range<usize>) -> Result<(), Failure> {
        let mut cost = 0;
        for token in Source::new(&self.text[part.clone()]).lex() {
            cost += match token.kind() {
                TokenKind::Dot | TokenKind::LeftCurlyBracket => TABLE_COST,
                TokenKind::LeftSquareBracket => TABLE_COST / 2,
                _ => TOKEN_COST,
            };
            if cost > BUDGET {
                let what = "too many keys, values or lines follow; is this the right file?";
                return Err(self.mistake(part.start, what));
            }
        }
        Ok(())
    }
}
