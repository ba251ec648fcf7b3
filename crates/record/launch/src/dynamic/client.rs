//! The launcher's side of the `--dynamic` protocol. The collector inside the application is the server.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use crate::plan::CONFIG_BYTES;

const CONFIG_REPLY: i32 = 0;
const DISCONNECT_NOTICE: i32 = 7;
/// The server answers the configuration at once, unless it is serving someone else.
const CONFIG_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub const ALREADY_STARTED: &str = "already collecting";
pub const NOT_STARTED: &str = "not collecting";

/// The value is the message's type; the reply's is one more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    Start = 1,
    Stop = 3,
    Quit = 5,
}

pub struct Client(UnixStream);

impl Client {
    pub fn connect(socket: &Path, config: &str) -> io::Result<Self> {
        let mut client = Self(UnixStream::connect(socket)?);
        let mut message = (config.len() as u32).to_ne_bytes().to_vec();
        message.extend(config.as_bytes());
        message.resize(4 + CONFIG_BYTES, 0);
        // In one write: the server reads once.
        client.0.write_all(&message)?;
        match client.reply(CONFIG_REPLY, CONFIG_TIMEOUT) {
            Ok(0) => Ok(client),
            Ok(_) => Err(io::Error::other("the collector refused the configuration")),
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(io::Error::other("another profiler is attached")),
            Err(error) => Err(error),
        }
    }

    /// The outer error ends the connection; the inner one is the collector's refusal.
    pub fn send(&mut self, request: Request) -> io::Result<Result<(), &'static str>> {
        self.0.write_all([request as i32, 0].map(i32::to_ne_bytes).as_flattened())?;
        Ok(match self.reply(request as i32 + 1, REQUEST_TIMEOUT)? {
            0 => Ok(()),
            2 => Err(ALREADY_STARTED),
            3 => Err("the application has not set a device yet; try again later"),
            4 => Err(NOT_STARTED),
            _ => Err("the collector failed; see the application's log"),
        })
    }

    fn reply(&mut self, expected: i32, timeout: Duration) -> io::Result<i32> {
        let closed = || io::Error::other("the collector closed the connection");
        self.0.set_read_timeout(Some(timeout))?;
        let mut message = [[0; 4]; 2];
        self.0.read_exact(message.as_flattened_mut()).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::new(ErrorKind::TimedOut, "the collector did not answer"),
            ErrorKind::UnexpectedEof => closed(),
            _ => error,
        })?;
        match message.map(i32::from_ne_bytes) {
            [kind, status] if kind == expected => Ok(status),
            [DISCONNECT_NOTICE, _] => Err(closed()),
            [kind, _] => Err(io::Error::other(format!("the collector sent message {kind} instead of {expected}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn speaks_the_vendors_protocol() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        let server = std::thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            let mut heard = Vec::new();
            for reply in [[0, 0], [2, 3], [2, 0], [4, 0], [7, 0]] {
                let mut message = vec![0; 8192];
                let length = socket.read(&mut message).unwrap();
                heard.push(message[..length].to_vec());
                socket.write_all(reply.map(i32::to_ne_bytes).as_flattened()).unwrap();
            }
            heard
        });
        let mut client = Client::connect(&path, "{}").unwrap();
        assert!(client.send(Request::Start).unwrap().unwrap_err().contains("not set a device"));
        assert_eq!(client.send(Request::Start).unwrap(), Ok(()));
        assert_eq!(client.send(Request::Stop).unwrap(), Ok(()));
        assert!(client.send(Request::Quit).unwrap_err().to_string().contains("closed"));

        let heard = server.join().unwrap();
        assert_eq!((heard[0].len(), &heard[0][..7]), (4100, &b"\x02\0\0\0{}\0"[..]));
        assert_eq!(heard[1..], [1, 1, 3, 5].map(|kind| vec![kind, 0, 0, 0, 0, 0, 0, 0]));
    }
}
