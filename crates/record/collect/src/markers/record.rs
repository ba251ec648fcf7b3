//! The 256-byte record of `aging.additional.msproftx`.

pub const RECORD_SIZE: usize = 256;
/// The most text in one record.
pub const SEGMENT_TEXT: usize = 155;
const MAGIC: u16 = 0x5A5A;
const LEVEL: u16 = 20500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Mark = 0,
    PushPop = 1,
    Range = 2,
    StreamMark = 3,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    /// msproftx: one record with no id.
    Stamp { category: u32, payload_type: u32 },
    /// mstx: as many records as the text needs, tied by the id.
    Domain(u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Marker {
    pub process: u32,
    pub thread: u32,
    pub event: Event,
    pub source: Source,
    pub id: u64,
    pub start: u64,
    pub end: u64,
}

impl Marker {
    /// Appends the records. Readers decode each on its own, so the text is cut between characters.
    pub fn encode(&self, mut text: &str, out: &mut Vec<u8>) {
        for segment in 0..=u16::MAX {
            let (piece, rest) = text.split_at(text.floor_char_boundary(SEGMENT_TEXT));
            let at = out.len();
            out.resize(at + RECORD_SIZE, 0);
            self.fill(segment, piece, &mut out[at..at + RECORD_SIZE]);
            text = rest;
            if text.is_empty() || matches!(self.source, Source::Stamp { .. }) {
                break;
            }
        }
    }

    #[inline]
    fn fill(&self, segment: u16, text: &str, record: &mut [u8]) {
        let mut put = |at: usize, bytes: &[u8]| record[at..at + bytes.len()].copy_from_slice(bytes);
        put(0, &MAGIC.to_le_bytes());
        put(2, &LEVEL.to_le_bytes());
        put(8, &self.thread.to_le_bytes());
        put(12, &(RECORD_SIZE as u32 - 24).to_le_bytes());
        put(16, &self.end.to_le_bytes());
        match self.source {
            Source::Stamp { category, payload_type } => {
                put(32, &MAGIC.to_le_bytes());
                put(34, &120u16.to_le_bytes());
                put(44, &category.to_le_bytes());
                put(52, &payload_type.to_le_bytes());
            }
            Source::Domain(hash) => {
                put(24, &1u16.to_le_bytes());
                put(26, &segment.to_le_bytes());
                put(80, &self.id.to_le_bytes());
                put(88, &hash.to_le_bytes());
            }
        }
        put(36, &self.process.to_le_bytes());
        put(40, &self.thread.to_le_bytes());
        put(48, &(self.event as u32).to_le_bytes());
        put(64, &self.start.to_le_bytes());
        put(72, &self.end.to_le_bytes());
        put(100, text.as_bytes());
    }
}
