//! How fast the device's memory and its CPUs' last-level cache are read and written.

use npuprof_sink::{Event, Table, Value, Views, args, columns};
use npuprof_system::numbers::{grouped, mean};
use npuprof_system::{DdrSample, HbmSample, Llc, LlcSample, Timed};

use super::{DEVICE, SAMPLED_AT, SampledSite, bytes, rounded};

/// The argument of a counter, for reading and for writing.
const RATE_KEYS: [&str; 2] = ["Read(MB/s)", "Write(MB/s)"];

/// A stack of memory or a slice of the cache, or their average, with the means of two figures.
type UnitMeans = (Value<'static>, [f64; 2]);

/// The rows of the units, behind one that has their average.
fn with_average(units: impl Iterator<Item = UnitMeans>) -> Vec<UnitMeans> {
    let mut rows: Vec<_> = units.collect();
    rows.insert(0, (Value::Word("Average"), [0, 1].map(|figure| mean(rows.iter().map(|row| row.1[figure])))));
    rows
}

fn rate_summary<'a>(of: SampledSite<'a>, name: &str, rows: Vec<UnitMeans>) -> Table<'a> {
    let columns = columns! { |&(unit, [read, write]): &UnitMeans|
        "Metric": Text = unit => "The stack of memory, or `Average` for all",
        "Read(MB/s)": Real = rounded(read) => "The mean rate of reading",
        "Write(MB/s)": Real = rounded(write) => "The mean rate of writing",
    };
    of.summary(name, rows, columns)
}

pub fn hbm<'a>(of: SampledSite<'a>, samples: &'a Timed<HbmSample>, views: &mut Views<'a>) {
    views.summary(|| {
        let means = |samples: Vec<&HbmSample>| {
            [false, true].map(|way| mean(samples.iter().filter(|of| of.is_write == way).map(|of| of.rate)))
        };
        let stacks = grouped(samples.all(), |sample| sample.stack).into_iter();
        rate_summary(of, "hbm", with_average(stacks.map(|(id, samples)| (id.into(), means(samples)))))
    });
    let samples = samples.captured();
    views.lane(|| {
        let stacks = samples.iter().map(|sample| sample.stack);
        let names = of.names(stacks, |id| ["Read", "Write"].map(|way| format!("HBM {id}/{way}")));
        of.lane("hbm", "HBM", 24).each(samples, move |sample: &HbmSample, events| {
            let way = usize::from(sample.is_write);
            let args = [(Value::Word(RATE_KEYS[way]), sample.rate.into())];
            events.add(&Event::counter(names[&sample.stack][way], sample.time).args(&args));
        })
    });
    views.table(|| {
        let ways = ["read", "write"].map(|name| of.intern(name));
        let columns = columns! { |sample: &HbmSample|
            "deviceId": Integer = of.id() => DEVICE,
            "timestampNs": Integer = sample.time => SAMPLED_AT,
            "bandwidth": Numeric = bytes(sample.rate) => "The bytes per second since the sample before",
            "hbmId": Integer = sample.stack => "The stack of memory",
            "type": Integer = ways[usize::from(sample.is_write)] => "`read` or `write`",
        };
        Table::of("HBM", samples, columns)
    });
}

pub fn ddr<'a>(of: SampledSite<'a>, samples: &'a [DdrSample], views: &mut Views<'a>) {
    views.summary(|| {
        let means = [0, 1].map(|way| mean(samples.iter().map(|sample| sample.rates[way])));
        rate_summary(of, "ddr", vec![(Value::Word("Average"), means)])
    });
    views.lane(|| {
        of.lane("ddr", "DDR", 18).each(samples, |sample: &DdrSample, events| {
            for (way, name) in ["DDR/Read", "DDR/Write"].into_iter().enumerate() {
                let args = [(Value::Word(RATE_KEYS[way]), sample.rates[way].into())];
                events.add(&Event::counter(Value::Word(name), sample.time).args(&args));
            }
        })
    });
    views.table(|| {
        let columns = columns! { |sample: &DdrSample|
            "deviceId": Integer = of.id() => DEVICE,
            "timestampNs": Integer = sample.time => SAMPLED_AT,
            "read": Numeric = bytes(sample.rates[0]) => "The bytes read per second since the sample before",
            "write": Numeric = bytes(sample.rates[1]) => "The bytes written per second",
        };
        Table::of("DDR", samples, columns)
    });
}

pub fn llc<'a>(of: SampledSite<'a>, llc: &'a Llc, views: &mut Views<'a>) {
    const MODE: &str = "Whether reads or writes were counted";
    views.summary(|| {
        let slices = grouped(llc.samples.all(), |sample| sample.slice).into_iter().map(|(id, samples)| {
            let percent = mean(samples.iter().map(|sample| sample.hit_rate * 100.0));
            (id.into(), [percent, mean(samples.iter().map(|sample| sample.throughput))])
        });
        let columns = columns! { |&(slice, [percent, throughput]): &UnitMeans|
            "Mode": Text = llc.mode => MODE,
            "Task": Text = slice => "The slice of the cache, or `Average` for all",
            "Hit Rate(%)": Real = rounded(percent) => "The mean share of lookups that hit",
            "Throughput(MB/s)": Real = rounded(throughput) => "The mean throughput, as msprof defines it",
        };
        of.summary("llc_read_write", with_average(slices), columns)
    });
    let samples = llc.samples.captured();
    views.lane(|| {
        let mode = if llc.mode == "read" { "Read" } else { "Write" };
        let names = |id| ["Hit Rate", "Throughput"].map(|what| format!("LLC {id} {mode}/{what}"));
        let names = of.names(samples.iter().map(|sample| sample.slice), names);
        of.lane("llc", "LLC", 27).each(samples, move |sample: &LlcSample, events| {
            let [hit_rate, throughput] = names[&sample.slice].map(|name| Event::counter(name, sample.time));
            events.add(&hit_rate.args(args!["Hit Rate(%)" => sample.hit_rate]));
            events.add(&throughput.args(args!["Throughput(MB/s)" => sample.throughput]));
        })
    });
    views.table(|| {
        let mode = of.intern(llc.mode);
        let columns = columns! { |sample: &LlcSample|
            "deviceId": Integer = of.id() => DEVICE,
            "llcId": Integer = sample.slice => "The slice of the cache",
            "timestampNs": Integer = sample.time => SAMPLED_AT,
            "hitRate": Real = rounded(sample.hit_rate * 100.0) => "The percentage of lookups that hit",
            "throughput": Integer = bytes(sample.throughput) => "The bytes per second, as msprof defines them",
            "mode": Integer = mode => MODE,
        };
        Table::of("LLC", samples, columns)
    });
}
