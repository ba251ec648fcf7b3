//! Encodes tracks and events. Each run of events interns its own strings and is compressed alone, on any thread.

use std::hash::BuildHasher;
use std::io::Write;
use std::ops::Range;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use npuprof_base::{Nanos, Strings};
use npuprof_sink::{Event, Events, Phase, Value};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::layout::{Layout, Placed};
use crate::wire::{self, annotation, event, interned, packet, track};

const SEQUENCE: u64 = 1;

fn process_uuid(layout: &Layout) -> u64 {
    u64::from(layout.id) << 32
}

fn row_uuid(layout: &Layout, track: u32) -> u64 {
    process_uuid(layout) + 1 + u64::from(track)
}

fn packet(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    wire::message(out, packet::IN_TRACE, |out| {
        wire::varint(out, packet::SEQUENCE, SEQUENCE);
        fill(out);
    });
}

fn descriptor(out: &mut Vec<u8>, uuid: u64, fill: impl FnOnce(&mut Vec<u8>)) {
    packet(out, |out| {
        wire::message(out, packet::TRACK_DESCRIPTOR, |out| {
            wire::varint(out, track::UUID, uuid);
            fill(out);
        });
    });
}

/// Describes a process and its rows. Perfetto shows rows of one name as one track.
pub fn tracks(out: &mut Vec<u8>, layout: &Layout, prefix: &str) {
    let (process, names) = (&layout.lanes[0].process, layout.thread_names());
    descriptor(out, process_uuid(layout), |out| {
        wire::message(out, track::PROCESS, |out| {
            wire::varint(out, track::PROCESS_ID, layout.id.into());
            wire::bytes(out, track::PROCESS_NAME, format!("{prefix}{} ({})", process.name, process.label).as_bytes());
        });
    });
    for (thread, place) in layout.tracks.iter().zip(0..) {
        descriptor(out, row_uuid(layout, place), |out| {
            wire::varint(out, track::PARENT, process_uuid(layout));
            wire::bytes(
                out,
                track::NAME,
                names.get(thread).map_or(format!("Thread {thread}"), |&name| name.into()).as_bytes(),
            );
        });
    }
}

pub fn events(out: &mut Vec<u8>, layout: &Layout, places: Range<usize>, strings: &Strings) {
    let mut encoder =
        Encoder { layout, strings, out: Vec::new(), names: Names::default(), counters: FxHashSet::default() };
    let mut arrows = &layout.arrows[layout.arrows.partition_point(|arrow| (arrow.0 as usize) < places.start)..];
    for place in places {
        let (own, rest) = arrows.split_at(arrows.iter().take_while(|arrow| arrow.0 as usize == place).count());
        let placed = &layout.events[place];
        layout.parts[placed.part as usize](
            placed.item as usize,
            &mut Pick { encoder: &mut encoder, placed, arrows: own, seen: 0 },
        );
        arrows = rest;
    }
    let mut head = Vec::new();
    packet(&mut head, |out| {
        wire::varint(out, packet::FLAGS, packet::STATE_CLEARED);
        wire::bytes(out, packet::INTERNED_DATA, &encoder.names.encoded);
    });
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    let compressed = zlib.write_all(&head).and_then(|()| zlib.write_all(&encoder.out)).and_then(|()| zlib.finish());
    let compressed = compressed.expect("compressing into memory cannot fail");
    wire::message(out, packet::IN_TRACE, |out| wire::bytes(out, packet::COMPRESSED, &compressed));
}

/// The strings of a run of events, by the field of `InternedData` that holds them.
#[derive(Default)]
struct Names {
    ids: FxHashMap<u32, FxHashMap<Box<str>, u64>>,
    encoded: Vec<u8>,
}

impl Names {
    fn id(&mut self, field: u32, text: &str) -> u64 {
        let ids = self.ids.entry(field).or_default();
        ids.get(text).copied().unwrap_or_else(|| {
            let id = ids.len() as u64 + 1;
            ids.insert(text.into(), id);
            wire::message(&mut self.encoded, field, |out| {
                wire::varint(out, interned::ID, id);
                wire::bytes(out, interned::TEXT, text.as_bytes());
            });
            id
        })
    }
}

struct Encoder<'e> {
    layout: &'e Layout<'e, 'e>,
    strings: &'e Strings,
    out: Vec<u8>,
    names: Names,
    /// The counter tracks that this run has described.
    counters: FxHashSet<u64>,
}

/// Encodes the one event of an item that was asked for.
struct Pick<'p, 'e> {
    encoder: &'p mut Encoder<'e>,
    placed: &'p Placed,
    arrows: &'p [(u32, u64)],
    seen: usize,
}

impl Events for Pick<'_, '_> {
    fn add(&mut self, event: &Event) {
        if self.seen == usize::from(self.placed.nth) {
            match event.phase {
                Phase::Counter => self.encoder.counter(event),
                _ => self.encoder.slice(event, self.placed, self.arrows),
            }
        }
        self.seen += 1;
    }
}

fn track_event(out: &mut Vec<u8>, time: Nanos, kind: u64, track: u64, fill: impl FnOnce(&mut Vec<u8>)) {
    packet(out, |out| {
        wire::varint(out, packet::TIMESTAMP, time as u64);
        wire::varint(out, packet::FLAGS, packet::NEEDS_STATE);
        wire::message(out, packet::TRACK_EVENT, |out| {
            wire::varint(out, event::TYPE, kind);
            wire::varint(out, event::TRACK, track);
            fill(out);
        });
    });
}

impl Encoder<'_> {
    fn slice(&mut self, event: &Event, placed: &Placed, arrows: &[(u32, u64)]) {
        let Self { layout, strings, out, names, .. } = self;
        let (track, is_span) = (row_uuid(layout, placed.track), matches!(event.phase, Phase::Span { .. }));
        track_event(out, placed.start, if is_span { event::BEGIN } else { event::INSTANT }, track, |out| {
            wire::varint(out, event::NAME, names.id(interned::EVENT_NAMES, &event.name.text(strings)));
            if let Some(category) = event.category {
                wire::varint(out, event::CATEGORY, names.id(interned::CATEGORIES, category));
            }
            for (key, value) in event.args.iter().filter(|(_, value)| *value != Value::Null) {
                wire::message(out, event::ANNOTATION, |out| {
                    wire::varint(out, annotation::NAME, names.id(interned::ANNOTATION_NAMES, &key.text(strings)));
                    match (*value, value.number()) {
                        (Value::Int(value), _) => wire::varint(out, annotation::SIGNED, value as u64),
                        (Value::Uint(value), _) => wire::varint(out, annotation::UNSIGNED, value),
                        (_, Some(number)) => wire::fixed64(out, annotation::DOUBLE, number.to_bits()),
                        _ => wire::varint(
                            out,
                            annotation::STRING,
                            names.id(interned::ANNOTATION_STRINGS, &value.text(strings)),
                        ),
                    }
                });
            }
            arrows.iter().for_each(|&(_, id)| wire::fixed64(out, event::FLOW, id));
        });
        if is_span {
            track_event(out, placed.end, event::END, track, |_| {});
        }
    }

    fn counter(&mut self, event: &Event) {
        for (key, value) in event.args {
            let Some(number) = value.number().or_else(|| value.text(self.strings).parse().ok()) else { continue };
            let name = format!("{} {}", event.name.text(self.strings), key.text(self.strings));
            let uuid = FxBuildHasher.hash_one((self.layout.id, event.thread, &name)) | 1 << 63;
            if self.counters.insert(uuid) {
                descriptor(&mut self.out, uuid, |out| {
                    wire::varint(out, track::PARENT, process_uuid(self.layout));
                    wire::bytes(out, track::NAME, name.as_bytes());
                    wire::bytes(out, track::COUNTER, &[]);
                });
            }
            track_event(&mut self.out, event.time, event::COUNTER, uuid, |out| {
                wire::fixed64(out, event::COUNTER_VALUE, number.to_bits())
            });
        }
    }
}
