//! Reads one file on all cores, and reports what is cut or damaged.

use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use npuprof_base::units::agreeing;
use npuprof_base::{Code, Error, Health};
use rayon::prelude::*;

use crate::blocks::{Block, Blocks, LONGEST_PART};
use crate::collect::{Collector, Shared};
use crate::head::Head;
use crate::parse::{Ending, Parsed, parse};
use crate::records::Records;
use crate::scan::{Scanner, Stop};

const CUT: Code = Code::loss("cut-timeline", "every whole event was used; copy or export the file again");
const MALFORMED: Code =
    Code::loss("bad-timeline-text", "the events around it were used; copy or export the file again");
const BAD_TIME: Code = Code::loss("bad-event-time", "all other events were used; export the file again");

/// A block stays in a core's cache while it is read.
pub const BLOCK_SIZE: usize = 256 << 10;
/// At most this many blocks are read side by side, and as many more are fetched meanwhile.
const MAX_BATCH: usize = 32;

/// Takes the blocks of a file in order.
struct Merger<'a> {
    path: &'a Path,
    health: &'a Health,
    records: &'a mut Records,
    collector: Collector<'a>,
    /// The start of an event that goes on in the next block.
    unfinished: Block,
    /// The text from the bracket that closes the list of events.
    tail: Option<Vec<u8>>,
    is_damaged: bool,
}

impl Merger<'_> {
    fn add(&mut self, block: &Block, parsed: Parsed) {
        if let Some(tail) = &mut self.tail {
            tail.extend(&block.text);
        } else if self.unfinished.text.is_empty() {
            self.accept(block, parsed);
        } else {
            self.unfinished.text.extend(&block.text);
            // An event that is still open after so many blocks has lost a bracket.
            self.read_unfinished(self.unfinished.text.len() > 16 * BLOCK_SIZE);
        }
    }

    fn read_unfinished(&mut self, is_final: bool) {
        let block = std::mem::take(&mut self.unfinished);
        let parsed = parse(&block.text, &mut self.collector, is_final);
        self.accept(&block, parsed);
    }

    fn accept(&mut self, block: &Block, Parsed { records, malformed, ending }: Parsed) {
        self.records.append(records);
        for &place in &malformed {
            self.is_damaged = true;
            self.health.find_at(&MALFORMED, self.path, block.offset + place as u64, "the text here is no JSON event");
        }
        match ending {
            Ending::BetweenEvents => {}
            Ending::Inside(start) => {
                self.unfinished = Block { offset: block.offset + start as u64, text: block.text[start..].into() }
            }
            Ending::Closed(start) => self.tail = Some(block.text[start..].into()),
        }
    }

    fn holds_too_much(&self) -> bool {
        self.unfinished.text.len().max(self.tail.as_ref().map_or(0, Vec::len)) > LONGEST_PART
    }
}

pub struct Reader<'a> {
    pub shared: &'a Shared,
    pub health: &'a Health,
    pub block_size: usize,
}

impl Reader<'_> {
    /// Adds the events of a file to `records`. Returns the JSON around them, with an empty list in their place.
    pub fn read(&self, path: &Path, mut source: impl Read + Send, records: &mut Records) -> Result<Vec<u8>, Error> {
        let head = Head::read(&mut source, LONGEST_PART).map_err(|cause| Error::Read { path: path.into(), cause })?;
        let Some(first) = head.events else {
            let remedy = "give a trace_view.json, an msprof_*.json or a trace of torch.profiler";
            return Err(Error::input(path, "it has no list of trace events", remedy));
        };
        let mut frame = head.json()[..first - (head.text.len() - head.json().len())].to_vec();
        let start = Block { offset: first as u64, text: Vec::new() };
        let mut blocks = Blocks::new(head.text[first..].chain(source), self.block_size, start);
        let (events_before, bad_times_before) = (records.events, records.bad_times);
        let mut merger = Merger {
            path,
            health: self.health,
            records,
            collector: Collector::new(self.shared),
            unfinished: Block::default(),
            tail: None,
            is_damaged: false,
        };
        let length = self.read_blocks(&mut blocks, &mut merger)?;
        merger.read_unfinished(true);

        let Merger { unfinished, tail, is_damaged, .. } = merger;
        let events = records.events - events_before;
        let is_closed = tail.is_some();
        frame.extend(tail.unwrap_or_else(|| if frame.trim_ascii() == b"[" { "]" } else { "]}" }.into()));
        let mut scanner = Scanner::new(&frame);
        let framing = scanner.value().and_then(|_| if scanner.peek().is_ok() { Err(Stop::Malformed) } else { Ok(()) });
        if let Some(cause) = blocks.failure {
            self.health.find_at(&CUT, path, length, format!("it cannot be read beyond {events} events: {cause}"));
        } else if !is_closed && !is_damaged || !unfinished.text.is_empty() || framing == Err(Stop::Cut) {
            self.health.find_at(&CUT, path, length, format!("the file ends early, after {events} whole events"));
        } else if framing.is_err() {
            self.health.find(&MALFORMED, path, format!("other text follows the list of {events} events"));
        }
        if let bad @ 1.. = records.bad_times - bad_times_before {
            let cause = format!("{} no valid ts or dur", agreeing(bad, "event has", "events have"));
            self.health.find(&BAD_TIME, path, cause);
        }
        self.health.read(path, "", "events", length, events);
        Ok(frame)
    }

    /// Returns the length of the text.
    fn read_blocks(&self, blocks: &mut Blocks<impl Read + Send>, merger: &mut Merger) -> Result<u64, Error> {
        let batch_size = (4 * rayon::current_num_threads()).min(MAX_BATCH);
        let collectors = Mutex::new(Vec::new());
        let idle = || collectors.lock().unwrap_or_else(PoisonError::into_inner);
        let parse_block = |block: Block| {
            let mut collector = idle().pop().unwrap_or_else(|| Collector::new(self.shared));
            let parsed = parse(&block.text, &mut collector, false);
            idle().push(collector);
            (block, parsed)
        };
        let (mut fetched, mut done, mut length) = (Vec::new(), Vec::<(Block, Parsed)>::new(), 0);
        loop {
            let merge_and_fetch = || {
                let mut buffers = Vec::new();
                for (block, parsed) in done {
                    merger.add(&block, parsed);
                    length = block.offset + block.text.len() as u64;
                    buffers.push(block.text);
                }
                let mut next = || blocks.next(buffers.pop().unwrap_or_default());
                // Blocks are larger than planned where events are, and then fewer are held.
                let mut room = batch_size * self.block_size;
                let mut batch = Vec::new();
                while let Some(block) = (room > 0).then(&mut next).flatten() {
                    room = room.saturating_sub(block.text.len());
                    batch.push(block);
                }
                batch
            };
            let parse_all = || fetched.into_par_iter().with_max_len(1).map(parse_block).collect();
            (fetched, done) = rayon::join(merge_and_fetch, parse_all);
            if merger.holds_too_much() {
                let cause = format!("one event, or the text after the last, is longer than {} MiB", LONGEST_PART >> 20);
                return Err(Error::input(merger.path, cause, "the file is damaged; copy or export it again"));
            }
            if fetched.is_empty() && done.is_empty() {
                return Ok(length);
            }
        }
    }
}
