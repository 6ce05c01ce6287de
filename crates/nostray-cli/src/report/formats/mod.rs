//! One file for each way to show a report. JSON needs none: it is the serialized report itself.

pub mod github;
pub mod junit;
pub mod merged;
pub mod text;
