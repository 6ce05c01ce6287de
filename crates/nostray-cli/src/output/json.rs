//! The form of every JSON answer: one line.

use serde::Serialize;

pub fn to_json(answer: &impl Serialize) -> String {
    // Only a map with odd keys could fail, and no answer has one.
    serde_json::to_string(answer).unwrap_or_default() + "\n"
}
