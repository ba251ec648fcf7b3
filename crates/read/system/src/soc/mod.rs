//! `stars_soc_profile`: the samples that the task scheduler takes of the chip. Each type of record is a source.

pub mod accelerators;
pub mod levels;
pub mod qos;
pub mod sio;
pub mod transfers;

use std::sync::Arc;

use npuprof_capture::Nanos;
use npuprof_format::chip::TaskLog;
use npuprof_format::counters::DieSample;
use npuprof_format::device::StarsHeader;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::Views;
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use crate::site_reader::SiteReader;
use crate::source::{NO_DATA, Outcome, Source, Streams, Switches, some};

const STREAM: &str = "stars_soc_profile";

/// The last is the cores' frequency, which is read with their counters.
const KNOWN_TYPES: [u8; 6] = [qos::TYPE, sio::TYPE, accelerators::TYPE, transfers::TYPE, levels::TYPE, DieSample::KIND];

pub const UNKNOWN_TYPES: Source = source(STREAM, report_unknown_types);

layouts! {
    struct Raw {
        header: StarsHeader,
        reserved: U32,
        ticks: U64,
        body: [u8; 48],
    }
}

npuprof_format::marked!(Raw: |record| record.header.is_marked());

impl Raw {
    fn body<B: FromBytes + KnownLayout + Immutable + Unaligned>(&self) -> &B {
        npuprof_format::body_as(&self.body)
    }

    /// The die, or the kind of link.
    fn part(&self) -> u8 {
        self.header.entry_type()
    }
}

const fn source(output: &'static str, add: for<'a> fn(SiteReader<'a>, &mut Views<'a>) -> Outcome) -> Source {
    Source { output, streams: Streams::Named(&[STREAM]), switches: Switches::None, add }
}

/// Whether each die has samples of its own. Their layouts come with the scheduler's generation.
fn is_per_die(origin: SiteReader) -> bool {
    origin.site.chip.task_log == TaskLog::Stars32
}

/// What `decode` makes of the records of one type, each with its time, in order of time.
fn read<T: Send>(
    origin: SiteReader,
    kind: u8,
    decode: impl Fn(&Raw) -> T + Sync,
) -> Result<Vec<(Nanos, T)>, &'static str> {
    let mut samples = origin.reader.records(origin.site, STREAM, |raw: &Raw| {
        (raw.header.kind() == kind).then(|| (origin.site.clock.time(raw.ticks.get()), decode(raw)))
    });
    samples.sort_by_key(|(time, _)| *time);
    some(samples, NO_DATA)
}

fn captured<T>(origin: SiteReader, samples: Vec<(Nanos, T)>) -> Result<Arc<[(Nanos, T)]>, &'static str> {
    origin.captured(STREAM, samples, |(time, _)| *time)
}

/// The samples that were taken at one instant, if the one at `index` is the first of them.
fn instant<T>(samples: &[(Nanos, T)], index: usize) -> Option<&[(Nanos, T)]> {
    let is_first = index == 0 || samples[index - 1].0 != samples[index].0;
    is_first.then(|| samples[index..].chunk_by(|a, b| a.0 == b.0).next()).flatten()
}

fn report_unknown_types(origin: SiteReader, _: &mut Views) -> Outcome {
    let unknown = |raw: &Raw| Some(raw.header.kind()).filter(|kind| !KNOWN_TYPES.contains(kind));
    let kinds = origin.reader.records(origin.site, STREAM, unknown);
    origin.reader.unknown_records(origin.site, STREAM, kinds.into_iter().map(|kind| (kind, 1)));
    Ok(())
}
