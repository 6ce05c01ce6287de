//! The options that limit what the whole tree may use.

use std::time::Duration;

use nostray::parse_duration;
use nostray_engine::model::UsageLimits;
use nostray_engine::text::parse_size;

use crate::config::env::{Trimmed, unless_empty};
use crate::config::{Config, parse_count};

#[derive(clap::Args, Debug, Default)]
pub struct LimitOptions {
    /// Stop all processes when they have used no CPU time and done no I/O for this long; 0 is never
    #[arg(long, value_name = "D", env = unless_empty("NOSTRAY_IDLE_TIMEOUT"), value_parser = Trimmed(parse_duration), allow_hyphen_values = true)]
    idle_timeout: Option<Duration>,

    /// Stop all processes when together they use more memory than this, such as 512M or 2GiB; 0 is no limit
    #[arg(long, value_name = "SIZE", env = unless_empty("NOSTRAY_MAX_MEMORY"), value_parser = Trimmed(parse_size), allow_hyphen_values = true)]
    max_memory: Option<u64>,

    /// Stop all processes when more than this many run at once; 0 is no limit
    #[arg(long, value_name = "N", env = unless_empty("NOSTRAY_MAX_PROCESSES"), value_parser = Trimmed(parse_count), allow_hyphen_values = true)]
    max_processes: Option<u64>,
}

impl LimitOptions {
    /// The file's settings apply where no flag is given.
    pub fn resolve(&self, file: &Config) -> UsageLimits {
        UsageLimits {
            idle: (self.idle_timeout.or(file.idle_timeout)).filter(|it| !it.is_zero()),
            memory: (self.max_memory.or(file.max_memory)).filter(|&it| it > 0),
            processes: (self.max_processes.or(file.max_processes)).filter(|&it| it > 0),
        }
    }
}
