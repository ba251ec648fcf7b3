//! Finds the events of a file: it is a list of them, or an object with such a list under `traceEvents`.

use std::io::{self, Read};

use npuprof_exported::file::without_mark;

use crate::scan::{Scanner, Stop};

/// The start of a file, as far as it had to be read to find its events.
pub struct Head {
    pub text: Vec<u8>,
    /// The place after the bracket that opens the list of events.
    pub events: Option<usize>,
}

impl Head {
    pub fn read(source: &mut impl Read, limit: usize) -> io::Result<Self> {
        let mut text = Vec::new();
        loop {
            let wanted = text.len().max(16 << 10);
            let has_ended = match source.take(wanted as u64).read_to_end(&mut text) {
                Ok(length) => length < wanted,
                Err(cause) if text.is_empty() => return Err(cause),
                Err(_) => true,
            };
            let head = Self { events: None, text };
            match head.find_events() {
                Err(Stop::Cut) if !has_ended && head.text.len() < limit => text = head.text,
                found => return Ok(Self { events: found.ok(), ..head }),
            }
        }
    }

    /// The text without a byte-order mark.
    pub fn json(&self) -> &[u8] {
        without_mark(&self.text)
    }

    fn find_events(&self) -> Result<usize, Stop> {
        let mut scanner = Scanner::new(self.json());
        let mut is_found = scanner.peek()? == b'[';
        if !is_found {
            let outcome = scanner.object(|scanner, key| {
                is_found = key == b"traceEvents" && scanner.peek()? == b'[';
                // An error is the way to stop at the list.
                if is_found { Err(Stop::Malformed) } else { scanner.value().map(drop) }
            });
            if !is_found {
                return Err(outcome.err().unwrap_or(Stop::Malformed));
            }
        }
        Ok(self.text.len() - self.json().len() + scanner.at + 1)
    }
}
