//! Splits arguments into steps: `verb`, `verb=value`, and either followed by `[ words ]`.

use std::ffi::OsString;

use crate::Result;

pub struct Step<'a> {
    pub verb: String,
    pub value: String,
    pub block: &'a [OsString],
}

pub fn words(text: &str) -> Vec<OsString> {
    text.split_whitespace().map(OsString::from).collect()
}

pub fn parse(mut words: &[OsString]) -> Result<Vec<Step<'_>>> {
    let mut steps = Vec::new();
    while let [word, rest @ ..] = words {
        let word = word.to_string_lossy();
        let (verb, value) = word.split_once('=').unwrap_or((&word, ""));
        let block;
        (block, words) = take_block(rest)?;
        steps.push(Step {
            verb: verb.to_owned(),
            value: value.to_owned(),
            block,
        });
    }
    Ok(steps)
}

/// The words inside a leading pair of brackets, if there is one, and the words after it.
fn take_block(words: &[OsString]) -> Result<(&[OsString], &[OsString])> {
    if words.first().is_none_or(|word| word != "[") {
        return Ok((&[], words));
    }
    let mut depth = 0;
    for (index, word) in words.iter().enumerate() {
        depth += i32::from(word == "[") - i32::from(word == "]");
        if depth == 0 {
            return Ok((&words[1..index], &words[index + 1..]));
        }
    }
    Err("a '[' has no ']'".into())
}
