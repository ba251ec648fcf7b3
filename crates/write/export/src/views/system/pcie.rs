//! The bandwidth of each kind of PCIe transaction, and the latency of those that wait for an answer.

use npuprof_sink::{Event, Table, Value, Views, args, columns};
use npuprof_system::numbers::{MEGABYTE, mean};
use npuprof_system::{Gauge, Pcie, PcieSample, Timed};

use super::{DEVICE, SAMPLED_AT, SampledSite, rounded};

/// From a bandwidth gauge's bytes per microsecond to MB/s.
const TO_MEGABYTES: f64 = 1e6 / MEGABYTE;
/// From the latency gauge's nanoseconds to microseconds.
const TO_MICROS: f64 = 1e-3;

pub fn add<'a>(of: SampledSite<'a>, pcie: &'a Pcie, views: &mut Views<'a>) {
    let all = pcie.samples.as_ref().map_or(&[][..], Timed::all);
    views.summary(|| summary(of, pcie.total.as_ref().map_or(all, std::slice::from_ref)));
    let Some(samples) = pcie.samples.as_ref().map(Timed::captured) else { return };
    views.lane(|| {
        of.lane("pcie", "PCIe", 23).each(samples, |sample: &PcieSample, events| {
            let rates =
                |kind: usize| [sample.sent, sample.received].map(|way| f64::from(way[kind].mean) * TO_MEGABYTES);
            for (name, [sent, received]) in [
                ("PCIe_post", rates(0)),
                ("PCIe_nonpost", rates(1)),
                ("PCIe_cpl", rates(2)),
                ("PCIe_nonpost_latency", [f64::from(sample.latency.mean) * TO_MICROS, 0.0]),
            ] {
                let counter = Event::counter(Value::Word(name), sample.time);
                events.add(&counter.args(args!["Tx" => rounded(sent), "Rx" => rounded(received)]));
            }
        })
    });
    views.table(|| table(of, samples));
}

fn summary<'a>(of: SampledSite<'a>, samples: &[PcieSample]) -> Table<'a> {
    let means = |gauge: fn(&PcieSample) -> Gauge, scale: f64| {
        let of_part = |part: fn(Gauge) -> u32| mean(samples.iter().map(|of| f64::from(part(gauge(of))) * scale));
        [of_part(|gauge| gauge.least), of_part(|gauge| gauge.greatest), of_part(|gauge| gauge.mean)]
    };
    let gauges = [
        ("Tx_p_avg(MB/s)", means(|sample| sample.sent[0], TO_MEGABYTES)),
        ("Tx_np_avg(MB/s)", means(|sample| sample.sent[1], TO_MEGABYTES)),
        ("Tx_cpl_avg(MB/s)", means(|sample| sample.sent[2], TO_MEGABYTES)),
        ("Tx_latency_avg(us)", means(|sample| sample.latency, TO_MICROS)),
        ("Rx_p_avg(MB/s)", means(|sample| sample.received[0], TO_MEGABYTES)),
        ("Rx_np_avg(MB/s)", means(|sample| sample.received[1], TO_MEGABYTES)),
        ("Rx_cpl_avg(MB/s)", means(|sample| sample.received[2], TO_MEGABYTES)),
    ];
    let columns = columns! { |&(name, [least, greatest, mean]): &(&str, [f64; 3])|
        "Mode": Text = name => "Posted requests, non-posted ones or completions that were sent or received, or the latency",
        "Min": Real = rounded(least) => "The mean of the samples' least values",
        "Max": Real = rounded(greatest) => "The mean of their greatest values",
        "Avg": Real = rounded(mean) => "The mean of their means",
    };
    of.summary("pcie", gauges, columns)
}

/// Its rates are bytes per second.
fn table<'a>(of: SampledSite<'a>, samples: &'a [PcieSample]) -> Table<'a> {
    let rate = |per_microsecond: u32| u64::from(per_microsecond) * 1_000_000;
    let columns = columns! { |sample: &PcieSample|
        let PcieSample { sent, received, latency, .. } = *sample;
        "deviceId": Integer = of.id() => DEVICE,
        "timestampNs": Integer = sample.time => SAMPLED_AT,
        "txPostMin": Numeric = rate(sent[0].least) => "The least rate of posted requests sent",
        "txPostMax": Numeric = rate(sent[0].greatest) => "The greatest rate of posted requests sent",
        "txPostAvg": Numeric = rate(sent[0].mean) => "The mean rate of posted requests sent",
        "txNonpostMin": Numeric = rate(sent[1].least) => "The least rate of non-posted requests sent",
        "txNonpostMax": Numeric = rate(sent[1].greatest) => "The greatest rate of non-posted requests sent",
        "txNonpostAvg": Numeric = rate(sent[1].mean) => "The mean rate of non-posted requests sent",
        "txCplMin": Numeric = rate(sent[2].least) => "The least rate of completions sent",
        "txCplMax": Numeric = rate(sent[2].greatest) => "The greatest rate of completions sent",
        "txCplAvg": Numeric = rate(sent[2].mean) => "The mean rate of completions sent",
        "txNonpostLatencyMin": Numeric = latency.least => "The least nanoseconds until a non-posted request was answered",
        "txNonpostLatencyMax": Numeric = latency.greatest => "The greatest nanoseconds until a non-posted request was answered",
        "txNonpostLatencyAvg": Numeric = latency.mean => "The mean nanoseconds until a non-posted request was answered",
        "rxPostMin": Numeric = rate(received[0].least) => "The least rate of posted requests received",
        "rxPostMax": Numeric = rate(received[0].greatest) => "The greatest rate of posted requests received",
        "rxPostAvg": Numeric = rate(received[0].mean) => "The mean rate of posted requests received",
        "rxNonpostMin": Numeric = rate(received[1].least) => "The least rate of non-posted requests received",
        "rxNonpostMax": Numeric = rate(received[1].greatest) => "The greatest rate of non-posted requests received",
        "rxNonpostAvg": Numeric = rate(received[1].mean) => "The mean rate of non-posted requests received",
        "rxCplMin": Numeric = rate(received[2].least) => "The least rate of completions received",
        "rxCplMax": Numeric = rate(received[2].greatest) => "The greatest rate of completions received",
        "rxCplAvg": Numeric = rate(received[2].mean) => "The mean rate of completions received",
    };
    Table::of("PCIE", samples, columns)
}
