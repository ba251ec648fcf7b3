//! `pcie`: the bandwidth of each kind of transaction, and the latency of those that wait for an answer.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U32, U64, layouts};
use npuprof_sink::{Event, Table, Value, Views, args, cells};

use crate::numbers::{MEGABYTE, mean, rounded};
use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};

const STREAM: &str = "pcie";

pub const SOURCE: Source =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("pcieProfiling"), add };

/// The summary's name for each gauge: sent posted, non-posted and completions, latency, then the same received.
const GAUGES: [&str; 7] = [
    "Tx_p_avg(MB/s)",
    "Tx_np_avg(MB/s)",
    "Tx_cpl_avg(MB/s)",
    "Tx_latency_avg(us)",
    "Rx_p_avg(MB/s)",
    "Rx_np_avg(MB/s)",
    "Rx_cpl_avg(MB/s)",
];
const LATENCY: usize = 3;
/// What the least value of a gauge is set to before anything was measured.
const UNSET: u32 = 0xF_FFFF;

const COLUMNS: &str = "deviceId INTEGER, timestampNs INTEGER, \
    txPostMin NUMERIC, txPostMax NUMERIC, txPostAvg NUMERIC, \
    txNonpostMin NUMERIC, txNonpostMax NUMERIC, txNonpostAvg NUMERIC, \
    txCplMin NUMERIC, txCplMax NUMERIC, txCplAvg NUMERIC, \
    txNonpostLatencyMin NUMERIC, txNonpostLatencyMax NUMERIC, txNonpostLatencyAvg NUMERIC, \
    rxPostMin NUMERIC, rxPostMax NUMERIC, rxPostAvg NUMERIC, \
    rxNonpostMin NUMERIC, rxNonpostMax NUMERIC, rxNonpostAvg NUMERIC, \
    rxCplMin NUMERIC, rxCplMax NUMERIC, rxCplAvg NUMERIC";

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

#[derive(Clone, Copy)]
struct Sample {
    time: Nanos,
    gauges: [[u32; 3]; 7],
    is_measured: bool,
}

impl Sample {
    fn new(origin: SiteReader, raw: &Raw) -> Self {
        let gauges = raw.gauges.map(|gauge| gauge.map(U32::get));
        let is_measured = gauges[0][0] <= gauges[0][1];
        let gauges = gauges.map(|[least, greatest, mean]| [if least == UNSET { 0 } else { least }, greatest, mean]);
        Self { time: origin.site.time_of_uptime(raw.nanos.get()), gauges, is_measured }
    }

    /// In MB/s or microseconds.
    fn shown(&self, gauge: usize) -> [f64; 3] {
        self.gauges[gauge].map(|value| f64::from(value) * if gauge == LATENCY { 1e-3 } else { 1e6 / MEGABYTE })
    }
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let mut samples = origin.reader.records(origin.site, STREAM, |raw| Some(Sample::new(origin, raw)));
    let all = samples.len();
    let total = samples.iter().max_by_key(|sample| sample.time).copied().filter(|_| origin.site.chip.pcie_accumulates);
    samples.retain(|sample| sample.is_measured);
    origin.skip(STREAM, "nothing measured", all - samples.len());
    views.summary(|| summary(origin, total.as_ref().map_or(&samples, std::slice::from_ref)));
    let samples = origin.captured(STREAM, samples, |sample| sample.time)?;
    views.lane(|| {
        origin.lane("pcie", "PCIe", 23).each(samples.clone(), |sample, events| {
            let mean = |gauge| sample.shown(gauge)[2];
            for (name, sent, received) in [
                ("PCIe_post", mean(0), mean(4)),
                ("PCIe_nonpost", mean(1), mean(5)),
                ("PCIe_cpl", mean(2), mean(6)),
                ("PCIe_nonpost_latency", mean(LATENCY), 0.0),
            ] {
                let counter = Event::counter(Value::Word(name), sample.time);
                events.add(&counter.args(args!["Tx" => rounded(sent), "Rx" => rounded(received)]));
            }
        })
    });
    views.table(|| {
        Table::typed("PCIE", COLUMNS).each(samples, move |sample, rows| {
            rows.cells(cells![origin.id(), sample.time]);
            for (gauge, values) in sample.gauges.iter().enumerate() {
                let scale = if gauge == LATENCY { 1 } else { 1_000_000 };
                rows.cells(&values.map(|value| (u64::from(value) * scale).into()));
            }
            rows.end_row();
        })
    });
    Ok(())
}

fn summary<'a>(origin: SiteReader<'a>, samples: &[Sample]) -> Table<'a> {
    let means = |gauge| [0, 1, 2].map(|column| rounded(mean(samples.iter().map(|sample| sample.shown(gauge)[column]))));
    let gauges: Vec<_> =
        (0..GAUGES.len()).filter(|_| !samples.is_empty()).map(|gauge| (GAUGES[gauge], means(gauge))).collect();
    origin.summary(STREAM, "Mode,Min,Max,Avg").each(gauges, move |&(name, [least, greatest, mean]), rows| {
        rows.row(cells![origin.label(), name, least, greatest, mean]);
    })
}
