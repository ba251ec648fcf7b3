//! Pairs the starts and ends of ranges, and turns markers into records.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::mem;

use super::MarkerReport;
use super::record::{Event, Marker, SEGMENT_TEXT, Source};
use crate::capture::Directory;
use crate::pool::{Entry, EntryKind, Fault, Pool};

const BATCH_SIZE: usize = 256 << 10;
/// Bounds the memory that a program which never ends its ranges can take.
const OPEN_RANGE_BYTES: usize = 64 << 20;
const OPEN_RANGE_OVERHEAD: usize = 128;

/// The id and the process: the child of a `fork` knows its parent's open ranges, but must not end them.
type RangeKey = (u64, u32);

/// Where markers go.
pub trait Sink {
    /// Takes whole records; false means that they are lost.
    fn records(&mut self, records: &[u8]) -> bool;
    fn domain(&mut self, hash: u64, name: &[u8]);
}

/// Takes a pool's entries round by round.
///
/// A range may end on another thread, whose ring may be read first, and even one round before the start is seen.
/// So an end without a start waits until the end of the next round.
#[derive(Default)]
pub struct Assembler {
    /// Ids grow with time, so the first is about the oldest.
    open: BTreeMap<RangeKey, (Marker, Box<str>)>,
    open_bytes: usize,
    /// End times, from this round and from the one before.
    early_ends: [HashMap<RangeKey, u64>; 2],
    categories: BTreeMap<u64, String>,
    batch: Vec<u8>,
    markers_in_batch: u64,
    report: MarkerReport,
}

impl Assembler {
    /// `to_capture_time` converts from the pool's clock.
    pub fn accept(&mut self, entry: &Entry<'_>, to_capture_time: impl Fn(u64) -> u64, sink: &mut impl Sink) {
        let Some((fields, text)) = entry.payload.split_first_chunk::<24>() else { return };
        let field = |index: usize| u64::from_ne_bytes(fields.as_chunks().0[index]);
        let (id, tag) = (field(1), field(2));
        let key = (id, entry.process);
        let stamp = Source::Stamp { category: tag as u32, payload_type: (tag >> 32) as u32 };
        let (event, source) = match entry.kind {
            EntryKind::MARK => (Event::Mark, Source::Domain(tag)),
            EntryKind::RANGE_START => (Event::Range, Source::Domain(tag)),
            EntryKind::STREAM_MARK => (Event::StreamMark, Source::Domain(tag)),
            EntryKind::STAMP_MARK => (Event::Mark, stamp),
            EntryKind::STAMP_PUSH => (Event::PushPop, stamp),
            EntryKind::STAMP_RANGE_START => (Event::Range, stamp),
            EntryKind::RANGE_END => return self.end(key, to_capture_time(field(0)), sink),
            EntryKind::DOMAIN_NAME => return sink.domain(tag, text),
            EntryKind::CATEGORY_NAME => {
                self.categories.insert(tag, String::from_utf8_lossy(text).into_owned());
                return;
            }
            _ => return,
        };
        let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed);
        self.report.not_utf8 += u64::from(matches!(text, Cow::Owned(_)));
        self.report.too_long += u64::from(matches!(source, Source::Stamp { .. }) && text.len() > SEGMENT_TEXT);
        let time = to_capture_time(field(0));
        let marker = Marker { process: entry.process, thread: entry.thread, event, source, id, start: time, end: time };
        if matches!(event, Event::Mark | Event::StreamMark) {
            self.emit(&marker, &text, sink);
        } else if let Some(end) =
            self.early_ends.iter_mut().filter(|ends| !ends.is_empty()).find_map(|e| e.remove(&key))
        {
            self.emit(&Marker { end: end.max(time), ..marker }, &text, sink);
        } else {
            self.keep_open(marker, text.into());
        }
    }

    fn keep_open(&mut self, marker: Marker, text: Box<str>) {
        self.open_bytes += OPEN_RANGE_OVERHEAD + text.len();
        self.open.insert((marker.id, marker.process), (marker, text));
        while self.open_bytes > OPEN_RANGE_BYTES
            && let Some((_, (_, text))) = self.open.pop_first()
        {
            self.open_bytes -= OPEN_RANGE_OVERHEAD + text.len();
            self.report.never_ended += 1;
        }
    }

    fn end(&mut self, key: RangeKey, time: u64, sink: &mut impl Sink) {
        if let Some((marker, text)) = self.open.remove(&key) {
            self.open_bytes -= OPEN_RANGE_OVERHEAD + text.len();
            self.emit(&Marker { end: time.max(marker.start), ..marker }, &text, sink);
        } else if self.early_ends[0].insert(key, time).is_some() {
            self.report.never_started += 1;
        }
    }

    fn emit(&mut self, marker: &Marker, text: &str, sink: &mut impl Sink) {
        marker.encode(text, &mut self.batch);
        self.markers_in_batch += 1;
        if self.batch.len() >= BATCH_SIZE {
            self.flush(sink);
        }
    }

    fn flush(&mut self, sink: &mut impl Sink) {
        let markers = mem::take(&mut self.markers_in_batch);
        self.report.recorded += markers;
        if markers > 0 && !sink.records(&self.batch) {
            self.report.unwritten += markers;
        }
        self.batch.clear();
    }

    pub fn end_round(&mut self, sink: &mut impl Sink) {
        self.flush(sink);
        self.early_ends.swap(0, 1);
        self.report.never_started += self.early_ends[0].len() as u64;
        self.early_ends[0].clear();
    }

    /// Writes the names of the stamp categories, for which the vendor's records have no place.
    pub fn save_categories(&self, host: &Directory) {
        if !self.categories.is_empty() {
            let names = self.categories.iter().map(|(category, name)| (category.to_string(), name.as_str()));
            host.add_metadata("marker_categories.json", &serde_json::Value::from_iter(names).to_string());
        }
    }

    /// Call it after the last round.
    pub fn finish(self, pool: Pool) -> MarkerReport {
        let early_ends: usize = self.early_ends.iter().map(HashMap::len).sum();
        MarkerReport {
            dropped: pool.take_count(Fault::Dropped),
            null_arguments: pool.take_count(Fault::NullArgument),
            unknown_handles: pool.take_count(Fault::UnknownHandle),
            too_many: pool.take_count(Fault::TooMany),
            device_refused: pool.take_count(Fault::DeviceRefused),
            too_long: self.report.too_long + pool.take_count(Fault::TooLong),
            never_ended: self.report.never_ended + self.open.len() as u64,
            never_started: self.report.never_started + early_ends as u64 + pool.take_count(Fault::Unbalanced),
            ..self.report
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sink for Vec<u8> {
        fn records(&mut self, records: &[u8]) -> bool {
            self.extend(records);
            true
        }

        fn domain(&mut self, _: u64, _: &[u8]) {}
    }

    #[test]
    fn an_end_waits_one_round_for_its_start_and_no_longer() {
        let (mut assembler, mut out) = (Assembler::default(), Vec::new());
        let rounds: [&[(EntryKind, u64, u64)]; 3] = [
            &[(EntryKind::RANGE_END, 20, 1), (EntryKind::RANGE_END, 21, 2)],
            &[(EntryKind::RANGE_START, 10, 1)],
            &[(EntryKind::RANGE_START, 11, 2)],
        ];
        for round in rounds {
            for &(kind, time, id) in round {
                let payload = [time, id, 0].map(u64::to_ne_bytes).concat();
                assembler.accept(&Entry { kind, process: 1, thread: 1, payload: &payload }, |time| time, &mut out);
            }
            assembler.end_round(&mut out);
        }
        assert_eq!(out[64..88], [10u64, 20, 1].map(u64::to_le_bytes).concat());
        let expected = MarkerReport { recorded: 1, never_started: 1, never_ended: 1, ..MarkerReport::default() };
        assert_eq!(assembler.finish(Pool::private().unwrap()), expected);
    }
}
