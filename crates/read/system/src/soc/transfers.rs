//! The traffic that leaves and enters the chip, over PCIe and the protocol adapters' links.

use npuprof_capture::Nanos;
use npuprof_format::{U16, U32, U64, layouts};

use super::{Raw, STREAM};
use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source};

pub const TYPE: u8 = 27;
pub const SOURCE: Source<Vec<ChipTransfer>> = super::source("lane Stars Chip Trans", read);

layouts! {
    /// The body on chips without dies. On the others it is just the two amounts.
    struct Body {
        reserved: U16,
        /// In the low six bits.
        id: U16,
        unused: [U32; 3],
        amounts: [U64; 2],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChipPort {
    Pcie,
    /// A link of a protocol adapter.
    Adapter,
}

#[derive(Clone, Copy, Debug)]
pub struct ChipTransfer {
    pub time: Nanos,
    pub port: ChipPort,
    /// The link's, or the die's.
    pub id: u16,
    /// Written and read over PCIe, or received and sent by an adapter.
    pub amounts: [u64; 2],
}

fn of_die(time: Nanos, raw: &Raw) -> Option<ChipTransfer> {
    let amounts = raw.body::<[U64; 2]>().map(U64::get);
    (!amounts.contains(&u64::MAX)).then_some(ChipTransfer {
        time,
        port: ChipPort::Pcie,
        id: raw.part().into(),
        amounts,
    })
}

fn of_link(time: Nanos, raw: &Raw) -> Option<ChipTransfer> {
    let port = match raw.part() {
        0b100010 | 0b10001 => ChipPort::Pcie,
        0b111111 => ChipPort::Adapter,
        _ => return None,
    };
    let body: &Body = raw.body();
    Some(ChipTransfer { time, port, id: body.id.get() & 63, amounts: body.amounts.map(U64::get) })
}

fn read(input: SiteReader) -> OrAbsent<Vec<ChipTransfer>> {
    let decoded = super::records(input, TYPE, if super::is_per_die(input.site) { of_die } else { of_link })?;
    let samples: Vec<_> = decoded.iter().flatten().copied().collect();
    input.skip(STREAM, "no such link", decoded.len() - samples.len());
    input.captured(STREAM, samples, |sample| sample.time)
}
