//! `tscpu`: the counters of the task scheduler's CPU, with the address that it was at.

use npuprof_format::{U32, U64, layouts};

use super::{CYCLES, CpuCounts, Tally};
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches, some};

const STREAM: &str = "tscpu";
const MAGIC: u32 = 0xABAB_ABAB;
const LAST_EVENT: u64 = 0xEC;

pub const SOURCE: Source<CpuCounts<u64>> = Source {
    output: "ts_cpu_*",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Device("tsCpuProfiling"),
    read,
};

layouts! {
    /// From a 64-bit CPU.
    struct Wide {
        magic: U32,
        reserved: U32,
        stack: [U64; 20],
        unused: [U32; 2],
        address: U64,
        ticks: U64,
        /// Each an event and its count.
        counters: [[U64; 2]; 7],
    }

    /// From a 32-bit CPU.
    struct Narrow {
        magic: U32,
        reserved: U32,
        stack: [U32; 20],
        unused: U32,
        address: U32,
        ticks: U64,
        counters: [[U64; 2]; 5],
    }

    /// How a stream of narrow records begins.
    struct NarrowStart {
        first: Narrow,
        magic: U32,
    }
}

npuprof_format::marked!(Wide, Narrow, NarrowStart: |record| record.magic.get() == MAGIC);

/// Each sample's address and counters. An unused counter is all zeros.
fn samples(input: SiteReader) -> Vec<(u64, [[u64; 2]; 7])> {
    let SiteReader { reader, site } = input;
    let padded = |counters: &[[U64; 2]]| {
        std::array::from_fn(|index| counters.get(index).map_or([0; 2], |pair| pair.map(U64::get)))
    };
    let is_narrow = site
        .folder
        .source(STREAM)
        .any(|stream| stream.first::<NarrowStart>().is_some() || stream.bytes() == size_of::<Narrow>() as u64);
    let mut samples = if is_narrow {
        reader.records(site, STREAM, |raw: &Narrow| Some((raw.address.get().into(), padded(&raw.counters))))
    } else {
        reader.records(site, STREAM, |raw: &Wide| Some((raw.address.get(), padded(&raw.counters))))
    };
    input.reject(STREAM, &mut samples, "an event that the CPU cannot count", |(_, counters)| {
        counters.iter().any(|&[event, _]| event > LAST_EVENT)
    });
    samples
}

fn read(input: SiteReader) -> OrAbsent<CpuCounts<u64>> {
    let samples = some(samples(input), NO_SAMPLES)?;
    let (mut events, mut cycles) = (Tally::default(), Tally::default());
    for (address, counters) in samples {
        for [event, count] in counters.into_iter().filter(|&counter| counter != [0; 2]) {
            events.add(event, count);
            if event == CYCLES {
                cycles.add(address, count);
            }
        }
    }
    Ok(CpuCounts { events, cycles })
}
