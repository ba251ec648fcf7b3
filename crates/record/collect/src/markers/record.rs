//! The 256-byte record of `aging.additional.msproftx`.

use npuprof_format::host::{Additional, Header, MAGIC, level};
use npuprof_format::marker::Stamp;
use zerocopy::{FromZeros, IntoBytes};

pub const RECORD_SIZE: usize = size_of::<Additional>();
/// The most text in one record.
pub const SEGMENT_TEXT: usize = 155;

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
            out.extend_from_slice(self.record(segment, piece).as_bytes());
            text = rest;
            if text.is_empty() || matches!(self.source, Source::Stamp { .. }) {
                break;
            }
        }
    }

    #[inline]
    fn record(&self, segment: u16, text: &str) -> Additional {
        let mut stamp = Stamp {
            process: self.process.into(),
            thread: self.thread.into(),
            event: (self.event as u32).into(),
            start_ticks: self.start.into(),
            end_ticks: self.end.into(),
            ..Stamp::new_zeroed()
        };
        match self.source {
            Source::Stamp { category, payload_type } => {
                (stamp.family, stamp.magic, stamp.data_tag) =
                    (Stamp::MSPROFTX.into(), MAGIC.into(), Stamp::DATA_TAG.into());
                (stamp.category, stamp.payload_type) = (category.into(), payload_type.cast_signed().into());
            }
            Source::Domain(hash) => {
                (stamp.family, stamp.part) = (Stamp::MSTX.into(), segment.into());
                (stamp.id, stamp.domain) = (self.id.into(), hash.into());
            }
        }
        stamp.message[..text.len()].copy_from_slice(text.as_bytes());
        Additional::new(Header::new(level::MARKER, 0, self.thread, size_of::<Stamp>() as u32, self.end), &stamp)
    }
}
