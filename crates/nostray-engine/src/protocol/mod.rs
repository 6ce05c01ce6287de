//! What the keeper and its peers say to each other: one JSON value on each line.
//!
//! The [`scope`] and [`control`] protocols are public. The messages of [`launcher`] are private:
//! a launcher and its keeper are always of the same version.

pub mod control;
pub mod launcher;
pub mod scope;

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VERSION: u64 = 1;

/// A request of either public protocol.
#[derive(Debug)]
pub enum Request {
    Scope(scope::Request),
    Control(control::Request),
}

/// Returns the `id` that the answer must repeat, which is null if there is none, and the request.
pub fn parse_request(line: &[u8]) -> (Value, Result<Request, String>) {
    let request: Value = match serde_json::from_slice(line) {
        Ok(request) => request,
        Err(error) => {
            return (
                Value::Null,
                Err(format!("the request is not JSON: {error}")),
            );
        }
    };
    let id = request.get("id").cloned().unwrap_or_default();
    if request.get("v").and_then(Value::as_u64) != Some(VERSION) {
        return (
            id,
            Err(format!("a request must be an object with \"v\": {VERSION}")),
        );
    }
    let parsed = match request["op"]
        .as_str()
        .is_some_and(|op| scope::OPERATIONS.contains(&op))
    {
        true => scope::Request::deserialize(request).map(Request::Scope),
        false => control::Request::deserialize(request).map(Request::Control),
    };
    (id, parsed.map_err(|error| format!("bad request: {error}")))
}

/// The line for a request, without its line feed.
pub fn encode_request(id: u64, request: &control::Request) -> Vec<u8> {
    let mut line = json!(request);
    (line["v"], line["id"]) = (VERSION.into(), id.into());
    encode(&line)
}

/// The answer to a request that cannot be carried out.
pub fn refusal(cause: &str) -> Value {
    json!({ "error": cause })
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    // Encoding fails only for a map key or a path that is not text, and no message has either.
    serde_json::to_vec(message).unwrap_or_default()
}

pub fn decode<T: DeserializeOwned>(line: &[u8]) -> io::Result<T> {
    Ok(serde_json::from_slice(line)?)
}

/// Splits a stream of bytes into lines.
#[derive(Default)]
pub struct LineBuffer {
    bytes: Vec<u8>,
    /// How many of the bytes come before the first line feed. Keeping it avoids a second search.
    line_length: usize,
    /// Bytes are dropped until a line feed has come.
    is_skipping: bool,
}

impl LineBuffer {
    pub fn push(&mut self, mut bytes: &[u8]) {
        if self.is_skipping {
            let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else {
                return;
            };
            (bytes, self.is_skipping) = (&bytes[end + 1..], false);
        }
        self.bytes.extend_from_slice(bytes);
        let unsearched = self.bytes[self.line_length..].iter();
        self.line_length += unsearched.take_while(|&&byte| byte != b'\n').count();
    }

    /// The length of the next line, as far as it has arrived.
    pub fn line_length(&self) -> usize {
        self.line_length
    }

    pub fn has_line(&self) -> bool {
        self.line_length < self.bytes.len()
    }

    /// Drops the next line, with whatever part of it is still to come.
    pub fn skip_line(&mut self) {
        if self.pop().is_none() {
            *self = Self {
                is_skipping: true,
                ..Self::default()
            };
        }
    }

    /// The next whole line, without its line feed.
    pub fn pop(&mut self) -> Option<Vec<u8>> {
        if !self.has_line() {
            return None;
        }
        let length = std::mem::take(&mut self.line_length);
        let line = self.bytes.drain(..=length).take(length).collect();
        self.push(&[]);
        Some(line)
    }
}
