//! The requests with which a test runner's plugin opens and ends scopes. See `docs/protocol.md`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::Origin;

/// The `op` of each [`Request`].
pub const OPERATIONS: [&str; 7] = [
    "begin", "pause", "resume", "claim", "share", "spawned", "end",
];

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
    Share {
        pid: Option<u32>,
        scope: Option<ScopeId>,
        text: Option<String>,
    },
    Spawned {
        scope: Option<ScopeId>,
        calls: Vec<Call>,
    },
    End {
        scope: ScopeId,
        ask_first: Option<bool>,
        failed: Option<bool>,
        unawaited: Option<Vec<u32>>,
    },
}

/// A call in a worker that has started a process.
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Call {
    file: Option<String>,
    line: Option<u32>,
    pub pid: Option<u32>,
    /// The newest pid just before the call.
    pub before: Option<u32>,
    /// The newest pid once the child had exited.
    pub after: Option<u32>,
    pub background: Option<bool>,
}

impl Call {
    pub fn origin(&self) -> Option<Origin> {
        Origin::new(self.file.as_deref()?, self.line?)
    }
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Begin {
    pub name: String,
    kind: Option<String>,
    pub parent: Option<ScopeId>,
    concurrent: Option<bool>,
    pub allow: Option<Vec<String>>,
    pub shared: Option<Vec<String>>,
    pub strict: Option<bool>,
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
