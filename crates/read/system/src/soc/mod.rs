//! `stars_soc_profile`: the samples that the task scheduler takes of the chip. Each type of record is a source.

pub mod accelerators;
pub mod levels;
pub mod qos;
pub mod sio;
pub mod transfers;

use npuprof_capture::{Nanos, Reader, Site};
use npuprof_format::chip::TaskLog;
use npuprof_format::counters::DieSample;
use npuprof_format::device::StarsHeader;
use npuprof_format::{Ticks, U32, layouts};
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use crate::site_reader::SiteReader;
use crate::source::{NO_DATA, OrAbsent, Source, Streams, Switches, some};

const STREAM: &str = "stars_soc_profile";

/// The last is the cores' frequency, which is read with their counters.
const KNOWN_TYPES: [u8; 6] = [qos::TYPE, sio::TYPE, accelerators::TYPE, transfers::TYPE, levels::TYPE, DieSample::KIND];

layouts! {
    struct Raw {
        header: StarsHeader,
        reserved: U32,
        ticks: Ticks,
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

const fn source<T>(output: &'static str, read: fn(SiteReader) -> OrAbsent<T>) -> Source<T> {
    Source { output, streams: Streams::Named(&[STREAM]), switches: Switches::None, read }
}

/// Whether each die has samples of its own. Their layouts come with the scheduler's generation.
pub fn is_per_die(site: &Site) -> bool {
    site.chip.task_log == TaskLog::Stars32
}

/// What `decode` makes of each record of one type and its time, in order of time.
fn records<T: Send>(input: SiteReader, kind: u8, decode: impl Fn(Nanos, &Raw) -> T + Sync) -> OrAbsent<Vec<T>> {
    let mut samples = input.reader.records(input.site, STREAM, |raw: &Raw| {
        let time = (raw.header.kind() == kind).then(|| input.site.clock.time(raw.ticks))?;
        Some((time, decode(time, raw)))
    });
    samples.sort_by_key(|(time, _)| *time);
    some(samples.into_iter().map(|(_, sample)| sample).collect(), NO_DATA)
}

pub fn report_unknown_types(reader: &Reader) {
    for site in reader.session.sites().filter(|site| site.folder.has(STREAM)) {
        let unknown = |raw: &Raw| Some(raw.header.kind()).filter(|kind| !KNOWN_TYPES.contains(kind));
        let kinds = reader.records(site, STREAM, unknown);
        reader.unknown_records(site, STREAM, kinds.into_iter().map(|kind| (kind, 1)));
    }
}
