//! An owner's wait for a server. The keeper says who listens; the waiting and the HTTP are done here.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::inspect::look_at_port;
use crate::model::{Listing, PortState, Readiness};
use crate::protocol::control::Request;
use crate::text::human_duration;

const INTERVAL: Duration = Duration::from_millis(50);

/// Windows takes two seconds to refuse a connection, which would delay the try at the other address.
const CONNECT_WITHIN: Duration = Duration::from_millis(500);

/// The last health check gets this long, however little of the wait is left.
const SHORTEST_CHECK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadyCheck {
    pub port: u16,
    /// With it, an HTTP request for this path must succeed too.
    pub path: Option<String>,
    /// A loopback address. Without it the host is `localhost`, over IPv4 or IPv6.
    pub address: Option<IpAddr>,
    pub is_forwarded: bool,
    pub timeout: Duration,
}

impl ReadyCheck {
    pub fn new(port: u16) -> Self {
        Self {
            port,
            path: None,
            address: None,
            is_forwarded: false,
            timeout: Duration::from_secs(60),
        }
    }

    /// The path goes into the request line as it is.
    pub fn check_path(&self) -> Result<(), &'static str> {
        let is_bad =
            |it: &String| !it.starts_with('/') || !it.bytes().all(|it| it.is_ascii_graphic());
        match self.path.as_ref().is_some_and(is_bad) {
            true => Err("the path must begin with /, and have only ASCII and no spaces"),
            false => Ok(()),
        }
    }

    /// For the time before the server's start, when any listener is a stranger, a forwarder too.
    pub fn require_free_port(&self) -> io::Result<()> {
        let nobody = Listing {
            complete: true,
            ..Listing::default()
        };
        let found = look_at_port(self.port, false, || Ok(nobody))?;
        match found.state {
            PortState::Taken => Err(io::Error::new(ErrorKind::AddrInUse, found.message)),
            _ => Ok(()),
        }
    }

    pub fn request(&self) -> io::Result<Request> {
        Ok(Request::Ready {
            port: NonZeroU16::new(self.port).ok_or_else(|| invalid("the port must not be 0"))?,
            forwarded: self.is_forwarded,
        })
    }

    /// `look` takes the [request](Self::request) to the keeper. The error is `AddrInUse` for a
    /// stranger, `UnexpectedEof` if the command has ended, and `TimedOut` if the wait has run out.
    pub fn wait(&self, mut look: impl FnMut() -> io::Result<Readiness>) -> io::Result<()> {
        self.check_path().map_err(invalid)?;
        let began = Instant::now();
        let left = || self.timeout.saturating_sub(began.elapsed());
        loop {
            let mut found = look()?;
            if let (PortState::Ready, Some(path)) = (found.state, &self.path) {
                found = match self.get(path, left().max(SHORTEST_CHECK)) {
                    // A stranger that took the port after the first look may be who has answered.
                    Ok(()) => look()?,
                    Err(cause) => Readiness {
                        state: PortState::Waiting,
                        message: format!("the health check on port {} {cause}", self.port),
                    },
                };
            }
            let Readiness { state, message } = found;
            match state {
                PortState::Ready => return Ok(()),
                PortState::Taken => return Err(io::Error::new(ErrorKind::AddrInUse, message)),
                PortState::Ended => return Err(io::Error::new(ErrorKind::UnexpectedEof, message)),
                PortState::Waiting if left().is_zero() => {
                    let message = format!("after {}, {message}", human_duration(self.timeout));
                    return Err(io::Error::new(ErrorKind::TimedOut, message));
                }
                PortState::Waiting => std::thread::sleep(INTERVAL.min(left())),
            }
        }
    }

    /// A redirect passes and is not followed, since it could lead to another server.
    fn get(&self, path: &str, limit: Duration) -> Result<(), String> {
        let start = (self.start_of_response(path, limit)).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "got no answer".into(),
            _ => format!("failed: {error}"),
        })?;
        let code = (start.starts_with("HTTP/1.").then(|| start.get(9..12))).flatten();
        match code.and_then(|code| code.parse::<u16>().ok()) {
            Some(200..400) => Ok(()),
            Some(code) => Err(format!("got the status {code}")),
            None => Err("got no HTTP answer".into()),
        }
    }

    fn start_of_response(&self, path: &str, limit: Duration) -> io::Result<String> {
        let (began, port) = (Instant::now(), self.port);
        let connect = |ip: IpAddr| TcpStream::connect_timeout(&(ip, port).into(), CONNECT_WITHIN);
        let (mut stream, host) = match self.address {
            Some(ip) => (
                connect(ip)?,
                std::net::SocketAddr::new(ip, port).to_string(),
            ),
            None => (
                connect(Ipv4Addr::LOCALHOST.into())
                    .or_else(|error| connect(Ipv6Addr::LOCALHOST.into()).map_err(|_| error))?,
                format!("localhost:{port}"),
            ),
        };
        stream.set_write_timeout(Some(limit))?;
        let headers = format!("Host: {host}\r\nAccept: */*\r\nConnection: close\r\n");
        stream.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n").as_bytes())?;
        let mut response = Vec::new();
        let mut chunk = [0; 16 << 10];
        while response.len() < "HTTP/1.1 200".len() {
            let left = limit.saturating_sub(began.elapsed());
            // On macOS this fails once the server has closed, and then the read does not block.
            let _ = stream.set_read_timeout(Some(left.max(INTERVAL)));
            match stream.read(&mut chunk)? {
                0 => break,
                length => response.extend(&chunk[..length]),
            }
        }
        // A server logs an error if its client leaves with the body unread, so a short one is read.
        let _ = stream.set_read_timeout(Some(INTERVAL));
        let _ = (0..8).find(|_| !matches!(stream.read(&mut chunk), Ok(1..)));
        Ok(String::from_utf8_lossy(&response).into_owned())
    }
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, cause)
}
