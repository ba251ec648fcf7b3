//! Cuts a stream of events into blocks that can be read side by side.
//!
//! ```text
//! [{…}, {…}, │{…}, {…}, │{…}, {…}]
//! ```
//!
//! A block ends before a brace that looks like the start of an event. That is a guess, because an event may hold a
//! list of objects. It is wrong exactly if the block ends inside an event, which the reader of the block notices.

use std::io::{self, Read};

/// No event is longer than this, and nor is the text around the list of events.
pub const LONGEST_PART: usize = 64 << 20;

#[derive(Default)]
pub struct Block {
    /// The offset of its first byte in the file, after decompression.
    pub offset: u64,
    pub text: Vec<u8>,
}

pub struct Blocks<R> {
    source: R,
    size: usize,
    /// What was read beyond the last block.
    rest: Block,
    has_ended: bool,
    /// Why the source ended early.
    pub failure: Option<io::Error>,
}

impl<R: Read> Blocks<R> {
    pub fn new(source: R, size: usize, first: Block) -> Self {
        Self { source, size, rest: first, has_ended: false, failure: None }
    }

    /// The next block. `text` is a buffer to use again.
    pub fn next(&mut self, mut text: Vec<u8>) -> Option<Block> {
        text.clear();
        text.append(&mut self.rest.text);
        let mut searched = 0;
        let end = loop {
            self.read_more(&mut text);
            if self.has_ended || text.len() > LONGEST_PART {
                break text.len();
            }
            let mut braces = memchr::memrchr_iter(b'{', &text[searched..]).map(|place| searched + place);
            if let Some(start) = braces.find(|&place| starts_event(&text, place)) {
                break start;
            }
            searched = text.len();
        };
        self.rest.text.extend(&text[end..]);
        text.truncate(end);
        let offset = self.rest.offset;
        self.rest.offset += end as u64;
        (end > 0).then_some(Block { offset, text })
    }

    fn read_more(&mut self, text: &mut Vec<u8>) {
        if !self.has_ended {
            text.reserve(self.size);
            let read = self.source.by_ref().take(self.size as u64).read_to_end(text);
            self.has_ended = !matches!(read, Ok(length) if length == self.size);
            self.failure = read.err();
        }
    }
}

/// The first place from which an event seems to start.
pub fn next_event(text: &[u8], from: usize) -> Option<usize> {
    memchr::memchr_iter(b'{', text.get(from..)?).map(|place| from + place).find(|&place| starts_event(text, place))
}

/// Whether the brace stands in `}, {"x`, which no string can hold.
fn starts_event(text: &[u8], brace: usize) -> bool {
    let after_comma = text[..brace].trim_ascii_end().strip_suffix(b",");
    after_comma.is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
        && matches!(text[brace + 1..].trim_ascii_start(), [b'"', letter, ..] if letter.is_ascii_alphabetic())
}
