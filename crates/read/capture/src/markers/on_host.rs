//! Reads the markers that the host's threads made.

use std::collections::BTreeMap;

use npuprof_base::units::agreeing;
use npuprof_base::{Interner, LargeVec, order};
use npuprof_format::host::Additional;
use npuprof_format::marker::{Stamp, until_zero};
use rustc_hash::FxHashMap;

use super::messages::{self, Piece};
use super::{Family, Marker, MarkerEvent, MarkerOrigin};
use crate::{Code, Reader, Site, Sym};

const SOURCE: &str = "msproftx";
/// A message this long may continue in another record: writers fill 155 bytes, less an unfinished character.
const MAY_GO_ON: usize = 152;

const MESSAGE_CUT: Code = Code::loss(
    "marker-message-cut",
    "the other parts were joined; make fewer or shorter markers, so that none is dropped",
);

#[derive(Default)]
struct Chunk {
    origins: FxHashMap<MarkerOrigin, u32>,
    /// The last message, which a loop tends to repeat.
    last: Option<Sym>,
    pieces: Vec<Piece>,
    early: u64,
    unknown: BTreeMap<u16, u64>,
}

pub fn read(reader: &Reader, site: &Site) -> (LargeVec<Marker>, Vec<MarkerOrigin>) {
    let origins = Interner::<MarkerOrigin, MarkerOrigin>::default();
    let (mut markers, mut chunks) = reader.decode(site, SOURCE, |chunk: &mut Chunk, _, record: &Additional| {
        let stamp: &Stamp = record.body();
        let Some((origin, value)) = origin(reader, stamp) else {
            *chunk.unknown.entry(stamp.family.get()).or_default() += 1;
            return None;
        };
        let start = site.clock.time(stamp.start_ticks);
        if start < site.start {
            chunk.early += 1;
            return None;
        }
        let message = chunk.message(reader, stamp, (value, start))?;
        let origin = *chunk.origins.entry(origin).or_insert_with(|| origins.intern(&origin, || (origin, origin)));
        Some(Marker { start, end: site.clock.time(stamp.end_ticks).max(start), value, message, origin })
    });
    reader.skip_early(site, SOURCE, chunks.iter().map(|chunk| chunk.early).sum());
    reader.unknown_records(site, SOURCE, chunks.iter().flat_map(|chunk| chunk.unknown.clone()));
    let pieces: Vec<_> = chunks.iter_mut().flat_map(|chunk| std::mem::take(&mut chunk.pieces)).collect();
    if !pieces.is_empty() {
        complete_messages(reader, site, &mut markers, pieces);
    }
    order::sort_by_key(&mut markers, |marker| marker.start);
    (markers, origins.into_values())
}

/// A marker's origin and value, if its family is known.
#[inline]
fn origin(reader: &Reader, stamp: &Stamp) -> Option<(MarkerOrigin, u64)> {
    let (family, value) = match stamp.family.get() {
        Stamp::MSTX => (Family::Mstx { domain: reader.name(stamp.domain.get()) }, stamp.id),
        Stamp::MSPROFTX => {
            let (payload_type, message_type) = (stamp.payload_type.get(), stamp.message_type.get());
            (Family::Msproftx { category: stamp.category.get(), payload_type, message_type }, stamp.payload)
        }
        _ => return None,
    };
    let (process, thread, event) = (stamp.process.get(), stamp.thread.get(), MarkerEvent(stamp.event.get()));
    Some((MarkerOrigin { process, thread, event, family }, value.get()))
}

impl Chunk {
    /// A record's message, or an empty one if it is joined later. `None` if the record only continues a message.
    #[inline]
    fn message(&mut self, reader: &Reader, stamp: &Stamp, key: messages::Key) -> Option<Sym> {
        let (bytes, part) = (until_zero(&stamp.message), stamp.part.get());
        if stamp.family.get() == Stamp::MSTX && (part > 0 || bytes.len() >= MAY_GO_ON) {
            self.pieces.push(Piece { key, part, bytes: bytes.into() });
            return (part == 0).then_some(Sym::EMPTY);
        }
        let repeated = self.last.filter(|&last| reader.strings[last].as_bytes() == bytes);
        self.last = Some(repeated.unwrap_or_else(|| reader.strings.intern(&messages::text(bytes))));
        self.last
    }
}

fn complete_messages(reader: &Reader, site: &Site, markers: &mut [Marker], pieces: Vec<Piece>) {
    let (joined, mut whole) = (messages::join(pieces), 0);
    for marker in markers {
        let Some(message) = joined.get(&(marker.value, marker.start)) else { continue };
        let head = if message.has_head { "" } else { &reader.strings[marker.message] };
        marker.message = reader.strings.intern(&messages::text(&[head.as_bytes(), &message.bytes].concat()));
        whole += usize::from(!message.has_gap);
    }
    if joined.len() > whole {
        let cause = format!(
            "{} a part; one that lacks its first is left out",
            agreeing(joined.len() - whole, "long message lacks", "long messages lack")
        );
        reader.find(&MESSAGE_CUT, site, SOURCE, cause);
    }
}
