//! A process on one line, for a person to read.

use std::fmt;

use super::{command_line, escape, human_duration};
use crate::model::Description;
use crate::model::Member;

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = command_line(&self.argv, &self.name);
        write!(
            f,
            "pid {}: {command} (age {}",
            self.pid,
            human_duration(self.age)
        )?;
        if let Some(cwd) = &self.cwd {
            write!(f, ", in {}", escape(&cwd.to_string_lossy()))?;
        }
        for port in &self.ports {
            write!(f, ", port {port}")?;
        }
        f.write_str(")")
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.description, self.fate)?;
        (self.attribution.obstacle).map_or(Ok(()), |obstacle| write!(f, ": {obstacle}"))
    }
}
