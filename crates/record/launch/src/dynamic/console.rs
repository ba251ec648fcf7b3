//! Reads commands from standard input without missing the application's end.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use super::client::Request;
use crate::error::warn;
use crate::supervisor::{Event, Supervisor};

const LONGEST_LINE: usize = 256;

#[derive(Default)]
pub struct Console {
    at_end: bool,
}

impl Console {
    /// The next `start` or `stop`. `None` after `quit`, at the end of the input and when the supervisor's wait ends.
    pub fn next(&mut self, supervisor: &mut Supervisor) -> io::Result<Option<Request>> {
        while !self.at_end {
            if io::stdin().is_terminal() {
                let _ = io::stderr().write_all(b"> ");
            }
            match self.line(supervisor)?.trim() {
                "start" => return Ok(Some(Request::Start)),
                "stop" => return Ok(Some(Request::Stop)),
                "quit" | "q" => break,
                "" => {}
                other => warn(format!("{other:?} is not start, stop or quit")),
            }
        }
        Ok(None)
    }

    /// A byte at a time: with a buffer, a line that has arrived could wait behind the `poll` for the next.
    fn line(&mut self, supervisor: &mut Supervisor) -> io::Result<String> {
        let (stdin, mut line, mut byte) = (io::stdin(), Vec::new(), [0]);
        while !self.at_end && byte != *b"\n" {
            if supervisor.wait(None, Some(stdin.as_fd()))? == Event::Ended {
                self.at_end = true;
                line.clear();
            } else if rustix::io::read(&stdin, &mut byte) != Ok(1) {
                self.at_end = true;
            } else if line.len() < LONGEST_LINE {
                line.extend(byte);
            }
        }
        Ok(String::from_utf8_lossy(&line).into_owned())
    }
}
