//! Pieces of the messages that guards, waits and cleanups share.

use std::any::Any;
use std::error::Error;
use std::fmt::Display;

use nostray::{Member, Process};
use nostray_engine::model::Attribution;
use nostray_engine::text::escape;
use nostray_engine::text::mask::masked_description;

const LONGEST_LIST: usize = 30;

/// The items, each on a new and indented line.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(LONGEST_LIST);
    let mut text: String = shown.map(|item| format!("\n  {item}")).collect();
    match items.count() {
        0 => {}
        rest => text += &format!("\n  and {rest} more"),
    }
    text
}

/// Lists members. Test output ends up in logs, so secrets are masked even on a terminal.
pub fn members<'a>(members: impl IntoIterator<Item = &'a Member>) -> String {
    let line = |member: &Member| {
        let origin = Attribution::of(member).origin.as_ref();
        let origin = origin.map(|it| format!(", started from {}:{}", escape(&it.file), it.line));
        let description = masked_description(&member.description);
        format!(
            "{description}, {}{}",
            member.fate,
            origin.unwrap_or_default()
        )
    };
    list(members.into_iter().map(line))
}

pub fn describe(process: Process) -> String {
    match process.describe() {
        Ok(description) => masked_description(&description).to_string(),
        Err(_) => format!("pid {}", process.pid()),
    }
}

pub fn processes(count: usize) -> String {
    format!("{count} process{}", if count == 1 { "" } else { "es" })
}

pub fn panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| payload.downcast_ref::<&str>().copied())
}

pub fn with_sources(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", with_sources(source)),
        None => error.to_string(),
    }
}
