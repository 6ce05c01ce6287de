//! The values of `signal`, `stop-order` and `max-processes`, as flags and the file spell them.

use clap::ValueEnum;
use nostray::Signal;
use nostray_engine::model::{ProcessApi, StopOrder};
use nostray_engine::os::System;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Order {
    Together,
    ParentsFirst,
}

impl From<Order> for StopOrder {
    fn from(order: Order) -> Self {
        match order {
            Order::Together => Self::Together,
            Order::ParentsFirst => Self::ParentsFirst,
        }
    }
}

pub fn parse_signal(name: &str) -> Result<Signal, String> {
    let signal = System.signal_named(name.trim());
    signal.ok_or_else(|| "this system has no such signal; write it as TERM, SIGTERM or 15".into())
}

pub fn parse_count(text: &str) -> Result<u64, String> {
    (text.parse()).map_err(|_| "write a whole number of processes, such as 200".into())
}
