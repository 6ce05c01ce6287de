//! The requests with which a test runner's plugin opens and ends scopes. See `docs/protocol.md`.

use serde::Deserialize;
use serde_json::{Value, json};

/// The `op` of each [`Request`].
pub const OPERATIONS: [&str; 5] = ["begin", "pause", "resume", "claim", "end"];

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

pub fn begun(scope: ScopeId) -> Value {
    json!({ "scope": scope })
}

pub fn not_ended(children: &[u32]) -> Value {
    json!({ "children": children })
}
