//! Lanes as a JSON array of trace events.

mod slices;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;

use flate2::Compression;
use flate2::write::GzEncoder;
use npuprof_base::{Nanos, Progress, Strings};

use crate::lane::EmitEvents;
use crate::{Event, Events, Lane, Phase, Value, json, number, write_in_order};

const ALL_TIME: Range<Nanos> = Nanos::MIN..Nanos::MAX;

#[derive(Clone)]
enum Chunk<'l, 'a> {
    Names { lane: &'l Lane<'a>, with_process: bool },
    Events { process: u64, emit: &'l EmitEvents<'a>, items: Range<usize> },
}

/// What goes into one file: the names of all lanes, and the events that begin in a range of time.
pub struct Timeline<'l, 'a> {
    chunks: Vec<Chunk<'l, 'a>>,
    starts: Range<Nanos>,
    strings: &'l Strings,
}

impl<'l, 'a> Timeline<'l, 'a> {
    pub fn new(lanes: &[&'l Lane<'a>], strings: &'l Strings) -> Self {
        let (mut chunks, mut named) = (Vec::new(), HashSet::new());
        for &lane in lanes {
            let process = lane.process.id;
            chunks.push(Chunk::Names { lane, with_process: named.insert(process) || lane.repeats_process });
            for part in &lane.parts {
                chunks.extend(part.chunks().map(|items| Chunk::Events { process, emit: &*part.emit, items }));
            }
        }
        Self { chunks, starts: ALL_TIME, strings }
    }

    pub fn write(&self, progress: &Progress, file: &File) -> io::Result<()> {
        json::write_array(file, &self.chunks, progress, |chunk, out| self.encode(chunk, out))
    }

    /// Each chunk becomes a member of the gzip file, so that all threads compress.
    pub fn write_gzipped(&self, progress: &Progress, file: &File) -> io::Result<()> {
        let pieces: Vec<_> = self.chunks.iter().map(Some).chain([None]).enumerate().collect();
        let pack = |&(place, chunk): &(usize, Option<&Chunk>), out: &mut Vec<u8>| {
            let mut text = vec![if place == 0 { b'[' } else { b',' }];
            if let Some(chunk) = chunk {
                self.encode(chunk, &mut text);
            }
            // This is the comma after the last event, or the one before the events if there are none.
            text.pop_if(|byte| *byte == b',');
            text.extend(chunk.is_none().then_some(b']'));
            let mut packer = GzEncoder::new(out, Compression::fast());
            packer.write_all(&text).and_then(|()| packer.try_finish()).expect("bytes can be written to memory");
        };
        write_in_order(file, 0, &pieces, progress, pack).map(drop)
    }

    /// Appends the events of a chunk, each followed by a comma.
    fn encode(&self, chunk: &Chunk, out: &mut Vec<u8>) {
        match chunk {
            Chunk::Names { lane, with_process } => {
                Encoder::new(out, self.strings, lane.process.id).names(lane, *with_process)
            }
            Chunk::Events { process, emit, items } => {
                let mut encoder = Encoder { starts: self.starts.clone(), ..Encoder::new(out, self.strings, *process) };
                items.clone().for_each(|item| emit(item, &mut encoder));
            }
        }
    }
}

struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    strings: &'a Strings,
    /// What stands between each event's name and its thread.
    process: String,
    starts: Range<Nanos>,
}

impl<'a> Encoder<'a> {
    fn new(out: &'a mut Vec<u8>, strings: &'a Strings, process: u64) -> Self {
        Self { out, strings, process: format!(",\"pid\":{},\"tid\":", process as i64), starts: ALL_TIME }
    }

    fn names(&mut self, lane: &Lane, with_process: bool) {
        if with_process && !lane.process.name.is_empty() {
            self.metadata("process_name", 0, "name", (&lane.process.name).into());
        }
        if with_process {
            self.metadata("process_labels", 0, "labels", (&lane.process.label).into());
            self.metadata("process_sort_index", 0, "sort_index", lane.process.sort_index.into());
        }
        for thread in &lane.threads {
            self.metadata("thread_name", thread.id, "name", (&thread.name).into());
            if let Some(index) = thread.sort_index {
                self.metadata("thread_sort_index", thread.id, "sort_index", index.into());
            }
        }
    }

    fn metadata(&mut self, name: &str, thread: i64, key: &str, value: Value) {
        self.open(&Value::Word(name), thread);
        self.raw(",\"ph\":\"M\"");
        args(self.out, &[(Value::Word(key), value)], self.strings);
        self.raw("},");
    }

    #[inline(always)]
    fn raw(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline(always)]
    fn value(&mut self, value: &Value) {
        json::value(self.out, value, self.strings);
    }

    #[inline(always)]
    fn open(&mut self, name: &Value, thread: i64) {
        self.raw("{\"name\":");
        json::inline_value(self.out, name, self.strings);
        self.out.extend_from_slice(self.process.as_bytes());
        number::integer(self.out, thread);
    }
}

#[inline(never)]
fn args(out: &mut Vec<u8>, args: &[(Value, Value)], strings: &Strings) {
    out.extend_from_slice(b",\"args\":{");
    for (key, value) in args {
        if let Value::Word(key) = key {
            out.push(b'"');
            out.extend_from_slice(key.as_bytes());
            out.extend_from_slice(b"\":");
        } else {
            json::value(out, key, strings);
            out.push(b':');
        }
        json::inline_value(out, value, strings);
        out.push(b',');
    }
    out.pop_if(|byte| *byte == b',');
    out.push(b'}');
}

impl Events for Encoder<'_> {
    fn add(&mut self, event: &Event) {
        if !self.starts.contains(&event.time) {
            return;
        }
        self.open(&event.name, event.thread);
        self.raw(",\"ts\":\"");
        number::micros(self.out, event.time);
        match &event.phase {
            Phase::Span { duration } => {
                self.raw("\",\"ph\":\"X\",\"dur\":");
                number::micros(self.out, *duration);
            }
            Phase::Instant => self.raw("\",\"ph\":\"i\""),
            Phase::Counter => self.raw("\",\"ph\":\"C\""),
            Phase::FlowStart { id } => {
                self.raw("\",\"ph\":\"s\",\"id\":");
                self.value(id);
            }
            Phase::FlowStep { id } => {
                self.raw("\",\"ph\":\"t\",\"id\":");
                self.value(id);
            }
            Phase::FlowEnd { id } => {
                self.raw("\",\"ph\":\"f\",\"bp\":\"e\",\"id\":");
                self.value(id);
            }
        }
        if let Some(category) = event.category {
            self.raw(",\"cat\":\"");
            self.raw(category);
            self.raw("\"");
        }
        if !event.args.is_empty() || matches!(event.phase, Phase::Span { .. }) {
            args(self.out, event.args, self.strings);
        }
        self.raw("},");
    }
}
