//! Lanes as a JSON array of trace events.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::ops::Range;

use npuprof_base::{Nanos, Progress, Strings};
use rayon::prelude::*;

use crate::lane::EmitEvents;
use crate::{Event, Events, Lane, Phase, Value, json, number};

enum Chunk<'l, 'a> {
    Names { lane: &'l Lane<'a>, with_process: bool },
    Events { process: u64, emit: &'l EmitEvents<'a>, items: Range<usize> },
}

/// A timeline is sliced only between multiples of this time, about a millisecond.
const SLICE_GRAIN: Nanos = 1 << 20;

pub const ALL_TIME: Range<Nanos> = Nanos::MIN..Nanos::MAX;

fn chunks<'l, 'a>(lanes: &[&'l Lane<'a>]) -> Vec<Chunk<'l, 'a>> {
    let (mut chunks, mut named) = (Vec::new(), HashSet::new());
    for &lane in lanes {
        let process = lane.process.id;
        chunks.push(Chunk::Names { lane, with_process: named.insert(process) || lane.repeats_process });
        for part in &lane.parts {
            chunks.extend(part.chunks().map(|items| Chunk::Events { process, emit: &*part.emit, items }));
        }
    }
    chunks
}

/// Writes the names of all lanes, and the events that begin in `starts`.
pub fn write(
    lanes: &[&Lane],
    starts: Range<Nanos>,
    strings: &Strings,
    progress: &Progress,
    file: &File,
) -> io::Result<()> {
    json::write_array(file, &chunks(lanes), progress, |chunk, out| match chunk {
        Chunk::Names { lane, with_process } => Encoder::new(out, strings, lane.process.id).names(lane, *with_process),
        Chunk::Events { process, emit, items } => {
            let mut encoder = Encoder { starts: starts.clone(), ..Encoder::new(out, strings, *process) };
            items.clone().for_each(|item| emit(item, &mut encoder));
        }
    })
}

/// Divides all time into ranges whose files have at most `most_bytes`, unless one grain of time has more.
pub fn slices(lanes: &[&Lane], strings: &Strings, most_bytes: u64) -> Vec<Range<Nanos>> {
    let weigh = |chunk: &Chunk| {
        let (mut out, mut grains) = (Vec::new(), BTreeMap::new());
        match chunk {
            Chunk::Names { lane, with_process } => {
                Encoder::new(&mut out, strings, lane.process.id).names(lane, *with_process)
            }
            Chunk::Events { process, emit, items } => {
                let mut scale = Scale { encoder: Encoder::new(&mut out, strings, *process), grains: &mut grains };
                items.clone().for_each(|item| emit(item, &mut scale));
            }
        }
        (out.len() as u64, grains)
    };
    // The opening bracket and the names are in every file.
    let (mut fixed, mut grains) = (1, BTreeMap::<Nanos, u64>::new());
    for (names, more) in chunks(lanes).par_iter().map(weigh).collect::<Vec<_>>() {
        fixed += names;
        more.into_iter().for_each(|(grain, bytes)| *grains.entry(grain).or_default() += bytes);
    }
    let (mut bounds, mut filled) = (vec![ALL_TIME.start], 0);
    for (grain, bytes) in grains {
        if filled > 0 && fixed + filled + bytes > most_bytes {
            bounds.push(grain * SLICE_GRAIN);
            filled = 0;
        }
        filled += bytes;
    }
    bounds.push(ALL_TIME.end);
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Adds up the bytes of the events that begin in each grain of time.
struct Scale<'a> {
    encoder: Encoder<'a>,
    grains: &'a mut BTreeMap<Nanos, u64>,
}

impl Events for Scale<'_> {
    fn add(&mut self, event: &Event) {
        self.encoder.add(event);
        *self.grains.entry(event.time.div_euclid(SLICE_GRAIN)).or_default() += self.encoder.out.len() as u64;
        self.encoder.out.clear();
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
        self.args(&[(Value::Word(key), value)]);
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

    #[inline]
    fn open(&mut self, name: &Value, thread: i64) {
        self.raw("{\"name\":");
        self.value(name);
        self.out.extend_from_slice(self.process.as_bytes());
        number::integer(self.out, thread);
    }

    #[inline]
    fn args(&mut self, args: &[(Value, Value)]) {
        self.raw(",\"args\":{");
        for (key, value) in args {
            if let Value::Word(key) = key {
                self.raw("\"");
                self.raw(key);
                self.raw("\":");
            } else {
                self.value(key);
                self.raw(":");
            }
            self.value(value);
            self.raw(",");
        }
        self.out.pop_if(|byte| *byte == b',');
        self.raw("}");
    }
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
            self.raw(",\"cat\":");
            self.value(&Value::Word(category));
        }
        if !event.args.is_empty() || matches!(event.phase, Phase::Span { .. }) {
            self.args(event.args);
        }
        self.raw("},");
    }
}
