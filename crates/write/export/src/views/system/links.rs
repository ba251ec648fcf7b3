//! The traffic between chips: over HCCS, and on each port of the Unified Bus.

use npuprof_sink::{Event, Table, Value, Views, args, columns};
use npuprof_system::numbers::mean;
use npuprof_system::{HccsSample, Timed, UbSample};

use super::{DEVICE, SAMPLED_AT, SampledSite, bytes, rounded};

pub fn hccs<'a>(of: SampledSite<'a>, samples: &'a Timed<HccsSample>, views: &mut Views<'a>) {
    views.summary(|| {
        let spread = |rate: fn(&HccsSample) -> f64| {
            let rates = || samples.all().iter().map(rate);
            [rates().fold(0.0, f64::max), rates().fold(f64::INFINITY, f64::min), mean(rates())]
        };
        let ways = [("Tx (MB/s)", spread(|sample| sample.sent)), ("Rx (MB/s)", spread(|sample| sample.received))];
        let columns = columns! { |&(way, [greatest, least, mean]): &(&str, [f64; 3])|
            "Mode": Text = way => "Sending or receiving",
            "Max": Real = rounded(greatest) => "The highest rate of a period",
            "Min": Real = rounded(least) => "The lowest",
            "Average": Real = rounded(mean) => "The mean of all periods",
        };
        of.summary("hccs", ways, columns)
    });
    let samples = samples.captured();
    views.lane(|| {
        of.lane("hccs", "HCCS", 20).each(samples, |sample: &HccsSample, events| {
            events.add(&Event::counter("Rx", sample.time).args(args!["Rx(MB/s)" => sample.received]));
            events.add(&Event::counter("Tx", sample.time).args(args!["Tx(MB/s)" => sample.sent]));
        })
    });
    views.table(|| {
        let columns = columns! { |sample: &HccsSample|
            "deviceId": Integer = of.id() => DEVICE,
            "timestampNs": Integer = sample.time => SAMPLED_AT,
            "txThroughput": Numeric = bytes(sample.sent) => "The bytes sent per second since the sample before",
            "rxThroughput": Numeric = bytes(sample.received) => "The bytes received per second",
        };
        Table::of("HCCS", samples, columns)
    });
}

pub fn ub<'a>(of: SampledSite<'a>, samples: &'a [UbSample], views: &mut Views<'a>) {
    views.summary(|| {
        let columns = columns! { |sample: &UbSample|
            "PortId": Integer = sample.port => "The port",
            "TimeStamp": Time = Value::Stamp(sample.time) => SAMPLED_AT,
            "UBRxPortBandWidth(MB/s)": Numeric = sample.received => "The rate at which it received",
            "UBTxPortBandWidth(MB/s)": Numeric = sample.sent => "The rate at which it sent",
        };
        of.summary("ub", samples, columns)
    });
    views.lane(|| {
        let names = of.names(samples.iter().map(|sample| sample.port), |id| [format!("UB Port{id:03}")]);
        of.lane("ub", "Ub", 33).each(samples, move |sample: &UbSample, events| {
            let args = args!["bandwidth_rx(MB/s)" => sample.received, "bandwidth_tx(MB/s)" => sample.sent];
            events.add(&Event::counter(names[&sample.port][0], sample.time).args(args));
        })
    });
    views.table(|| {
        let columns = columns! { |sample: &UbSample|
            "deviceId": Numeric = of.id() => DEVICE,
            "portId": Numeric = sample.port => "The port",
            "timestampNs": Numeric = sample.time => SAMPLED_AT,
            "rxUdmaBind": Numeric = sample.received => "The MB/s that it received",
            "txUdmaBind": Numeric = sample.sent => "The MB/s that it sent",
        };
        Table::of("UB", samples, columns)
    });
}
