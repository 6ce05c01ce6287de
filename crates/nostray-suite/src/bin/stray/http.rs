//! The step `serve`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

/// It answers on a thread, for as long as the later steps keep the process alive.
pub fn serve(address: &str, dir: PathBuf) -> io::Result<()> {
    let listener = TcpListener::bind(address)?;
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = answer(&stream, &dir);
        }
    });
    Ok(())
}

fn answer(mut stream: &TcpStream, dir: &Path) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let status = match request.first().map(String::as_str) {
        Some("GET /health HTTP/1.1") if dir.join("healthy").exists() => 200,
        Some("GET /health HTTP/1.1") => std::fs::write(dir.join("asked"), "").map(|()| 503)?,
        _ => 404,
    };
    stream.write_all(format!("HTTP/1.1 {status} -\r\nContent-Length: 0\r\n\r\n").as_bytes())
}
