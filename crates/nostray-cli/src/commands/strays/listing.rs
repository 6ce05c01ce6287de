//! How `nostray strays` shows what it found. JSON keys may be added, but never changed.

use serde_json::{Value, json};

use super::search::Stray;
use crate::output::console::{Stream, count, escape_for_logs, is_local_terminal};
use crate::output::mask::masked_description;
use crate::output::tree_view::TreeView;

/// Two lines for each, as they may be shown on this stream.
pub fn as_text(strays: &[Stray], stream: Stream) -> String {
    if strays.is_empty() {
        return "no stray was found\n".into();
    }
    let lines = strays.iter().flat_map(|stray| {
        let rows = &stray.family.rows;
        let mut top = match is_local_terminal(stream) {
            true => rows[0].description.clone(),
            false => masked_description(&rows[0].description),
        };
        top.ports = Vec::from_iter(rows.iter().flat_map(|row| row.description.ports.clone()));
        top.ports.sort_unstable();
        top.ports.dedup();
        let below = match rows.len() - 1 {
            0 => String::new(),
            others => format!(", with {}", count(others, "descendant", "descendants")),
        };
        [format!("{top}{below}"), format!("  {}", stray.reason)]
    });
    lines.map(|line| escape_for_logs(&line) + "\n").collect()
}

pub fn as_json(strays: Vec<Stray>) -> Value {
    let entry = |stray: Stray| {
        json!({
            "pid": stray.top.pid(),
            "evidence": stray.kind,
            "guard": stray.guard,
            "processes": TreeView::from(stray.family),
        })
    };
    strays.into_iter().map(entry).collect()
}
