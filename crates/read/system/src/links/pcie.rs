//! `pcie`: the bandwidth of each kind of transaction, and the latency of those that wait for an answer.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};

use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches};
use crate::timed::Timed;

const STREAM: &str = "pcie";

pub const SOURCE: Source<Pcie> =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("pcieProfiling"), read };

/// What the least value of a gauge is set to before anything was measured.
const UNSET: u32 = 0xF_FFFF;

layouts! {
    struct Raw {
        /// The device's monotonic clock.
        nanos: U64,
        device: U32,
        /// The least, greatest and mean value of each gauge, in bytes per microsecond or in nanoseconds.
        gauges: [[U32; 3]; 7],
    }
}

impl Record for Raw {}

/// A bandwidth in bytes per microsecond, or a latency in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Gauge {
    pub least: u32,
    pub greatest: u32,
    pub mean: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct PcieSample {
    pub time: Nanos,
    /// The bandwidth of posted requests, non-posted requests and completions.
    pub sent: [Gauge; 3],
    pub received: [Gauge; 3],
    /// The latency of the non-posted requests that were sent.
    pub latency: Gauge,
    is_measured: bool,
}

pub struct Pcie {
    /// `None` if no sample has measured anything.
    pub samples: Option<Timed<PcieSample>>,
    /// The last sample, on a chip whose samples each cover the capture so far.
    pub total: Option<PcieSample>,
}

impl PcieSample {
    fn new(input: SiteReader, raw: &Raw) -> Self {
        let gauges = raw.gauges.map(|gauge| gauge.map(U32::get));
        let is_measured = gauges[0][0] <= gauges[0][1];
        let [posted, non_posted, completions, latency, received @ ..] = gauges.map(|[least, greatest, mean]| Gauge {
            least: if least == UNSET { 0 } else { least },
            greatest,
            mean,
        });
        Self {
            time: input.site.time_of_uptime(raw.nanos.get()),
            sent: [posted, non_posted, completions],
            received,
            latency,
            is_measured,
        }
    }
}

fn read(input: SiteReader) -> OrAbsent<Pcie> {
    let mut samples = input.reader.records(input.site, STREAM, |raw| Some(PcieSample::new(input, raw)));
    let all = samples.len();
    let total = samples.iter().max_by_key(|sample| sample.time).copied().filter(|_| input.site.chip.pcie_accumulates);
    samples.retain(|sample| sample.is_measured);
    input.skip(STREAM, "nothing measured", all - samples.len());
    let samples = input.timed(STREAM, samples, |sample| sample.time).ok();
    if samples.is_none() && total.is_none() { Err(NO_SAMPLES) } else { Ok(Pcie { samples, total }) }
}
