//! What `start` and `run --with` share: the options that say when a server is ready, and the words
//! for one that is not.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::IpAddr;
use std::time::Duration;

use nostray::parse_duration;
use nostray_engine::runtime::ReadyCheck;

use crate::output::console;
use crate::output::mask::masked_text;
use crate::status::{self, Failure};

const TAIL_LINES: usize = 20;

#[derive(clap::Args, Debug, Default)]
pub struct ReadyOptions {
    /// Wait until the server itself listens on this port, or answers this http:// URL
    #[arg(long, value_name = "PORT|URL", value_parser = parse_ready)]
    ready: Vec<ReadyCheck>,

    /// The longest wait for each --ready [default: 1m]
    #[arg(long, value_name = "D", requires = "ready", value_parser = parse_duration, allow_hyphen_values = true)]
    ready_timeout: Option<Duration>,

    /// Let --ready accept any new listener, such as Docker's forwarder
    #[arg(long, requires = "ready")]
    ready_forwarded: bool,
}

impl ReadyOptions {
    pub fn checks(&self) -> Vec<ReadyCheck> {
        let complete = |check: &ReadyCheck| ReadyCheck {
            is_forwarded: self.ready_forwarded,
            timeout: self.ready_timeout.unwrap_or(check.timeout),
            ..check.clone()
        };
        self.ready.iter().map(complete).collect()
    }
}

fn parse_ready(text: &str) -> Result<ReadyCheck, &'static str> {
    let port_of = |text: &str| text.parse::<u16>().ok().filter(|&port| port != 0);
    let Some(url) = text.strip_prefix("http://") else {
        let port = port_of(text.strip_prefix(':').unwrap_or(text));
        return (port.map(ReadyCheck::new))
            .ok_or("it is neither a port from 1 to 65535 nor an http:// URL");
    };
    let url = url.split('#').next().unwrap_or(url);
    let (authority, path) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
    let (host, port) = match authority.rsplit_once(':') {
        Some(parts) if !authority.ends_with(']') => parts,
        _ => (authority, "80"),
    };
    let address = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) if address.is_loopback() => Some(address),
        _ if host.eq_ignore_ascii_case("localhost") => None,
        _ => return Err("the host must be localhost, 127.0.0.1 or [::1]"),
    };
    let check = ReadyCheck {
        address,
        path: Some(format!("/{}", path.strip_prefix('/').unwrap_or(path))),
        ..ReadyCheck::new(port_of(port).ok_or("a port is a number from 1 to 65535")?)
    };
    check.check_path().map(|()| check)
}

/// `ports` are those that the server listens on, which tell of a mistyped or ignored port.
pub fn not_ready(
    title: &str,
    check: &ReadyCheck,
    cause: &io::Error,
    ports: BTreeSet<u16>,
) -> Failure {
    let mut failure = Failure::new(format!("{title} is not ready: {cause}"));
    if cause.kind() == ErrorKind::TimedOut {
        failure.code = status::TIMED_OUT;
        if !ports.is_empty() && !ports.contains(&check.port) {
            let ports = Vec::from_iter(ports.iter().map(u16::to_string));
            failure.message += &format!("; it listens on {}", ports.join(", "));
        }
    }
    failure
}

/// Shows the last lines of a server's output.
pub fn show_tail(output: impl Read) {
    let mut tail = VecDeque::new();
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        tail.push_back(line);
        tail.drain(..tail.len().saturating_sub(TAIL_LINES));
    }
    let shown = |line: &Vec<u8>| masked_text(String::from_utf8_lossy(line).trim_end());
    console::show_foreign(&Vec::from_iter(tail.iter().map(shown)).join("\n"));
}
