//! Between a test runner's plugin and the keeper.

use serde::Deserialize;
use serde_json::{Value, json};

const VERSION: u64 = 1;

pub type ScopeId = u32;

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    Begin(Begin),
    Pause {
        scope: ScopeId,
    },
    Resume {
        scope: ScopeId,
    },
    Claim {
        scope: ScopeId,
        pid: u32,
    },
    End {
        scope: ScopeId,
        ask_first: Option<bool>,
    },
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Begin {
    pub name: String,
    kind: Option<String>,
    pub parent: Option<ScopeId>,
    concurrent: Option<bool>,
    pub allow: Option<Vec<String>>,
}

impl Begin {
    /// A kind from a later version is wider than a test.
    pub fn is_test(&self) -> bool {
        self.kind.as_deref().is_none_or(|kind| kind == "test")
    }

    pub fn is_concurrent(&self) -> bool {
        self.concurrent == Some(true)
    }
}

impl Request {
    pub fn parse(line: &[u8]) -> Result<Self, String> {
        let request: Value = serde_json::from_slice(line)
            .map_err(|error| format!("the request is not JSON: {error}"))?;
        if request.get("v").and_then(Value::as_u64) != Some(VERSION) {
            return Err(format!("a request must be an object with \"v\": {VERSION}"));
        }
        Self::deserialize(request).map_err(|error| format!("bad request: {error}"))
    }
}

pub fn begun(scope: ScopeId) -> Value {
    json!({ "scope": scope })
}

pub fn not_ended(children: &[u32]) -> Value {
    json!({ "children": children })
}

pub fn done() -> Value {
    json!({})
}

pub fn refused(cause: &str) -> Value {
    json!({ "error": cause })
}
