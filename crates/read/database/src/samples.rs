//! The cores' clock, and the samples of the devices and the host.

use npuprof_exported::add_points;
use npuprof_model::{Quantity, Trace};

use crate::export::Export;

/// A column of samples.
struct Sampled {
    table: &'static str,
    column: &'static str,
    /// The name of its series. `{part}` and `{kind}` stand for the values of the two columns below.
    name: &'static str,
    /// The column with the number of a part, and that with the string id of a kind.
    keys: [&'static str; 2],
    factor: f64,
}

const fn sampled(table: &'static str, column: &'static str, name: &'static str, factor: f64) -> Sampled {
    Sampled { table, column, name, keys: ["", ""], factor }
}

const MEGABYTES: f64 = 1.0 / (1 << 20) as f64;

const OF_DEVICES: [Sampled; 13] = [
    Sampled { keys: ["hbmId", "type"], ..sampled("HBM", "bandwidth", "HBM {part} {kind} (MB/s)", MEGABYTES) },
    Sampled { keys: ["llcId", "mode"], ..sampled("LLC", "hitRate", "LLC {part} {kind} hit rate (%)", 1.0) },
    Sampled { keys: ["llcId", "mode"], ..sampled("LLC", "throughput", "LLC {part} {kind} (MB/s)", MEGABYTES) },
    Sampled { keys: ["", "eventName"], ..sampled("QOS", "bandwidth", "QoS {kind} (MB/s)", MEGABYTES) },
    sampled("DDR", "read", "DDR read (MB/s)", MEGABYTES),
    sampled("DDR", "write", "DDR write (MB/s)", MEGABYTES),
    sampled("HCCS", "txThroughput", "HCCS sent (MB/s)", MEGABYTES),
    sampled("HCCS", "rxThroughput", "HCCS received (MB/s)", MEGABYTES),
    Sampled { keys: ["funcId", ""], ..sampled("ROCE", "txByteRate", "RoCE port {part} sent (MB/s)", MEGABYTES) },
    Sampled { keys: ["funcId", ""], ..sampled("ROCE", "rxByteRate", "RoCE port {part} received (MB/s)", MEGABYTES) },
    Sampled { keys: ["funcId", ""], ..sampled("NIC", "txByteRate", "NIC port {part} sent (MB/s)", MEGABYTES) },
    Sampled { keys: ["funcId", ""], ..sampled("NIC", "rxByteRate", "NIC port {part} received (MB/s)", MEGABYTES) },
    sampled("SOC_BANDWIDTH_LEVEL", "l2BufferBwLevel", "L2 buffer bandwidth (level)", 1.0),
];

const OF_HOST: [Sampled; 4] = [
    Sampled { keys: ["cpuId", ""], ..sampled("CPU_USAGE", "usage", "CPU {part} (%)", 1.0) },
    sampled("HOST_MEM_USAGE", "usage", "Host memory (%)", 1.0),
    sampled("HOST_DISK_USAGE", "usage", "Disk (%)", 1.0),
    sampled("HOST_NETWORK_USAGE", "usage", "Network (%)", 1.0),
];

/// Adds the cores' clock. A chip with several dies is given that of the first.
pub fn add_frequency(export: &Export, trace: &mut Trace) {
    export.database.scan(
        "AICORE_FREQ",
        ["deviceId", "timestampNs", "freq", "dieId"],
        |&[device, time, mhz, die]| {
            Some((export.device(device)?, (time.time()?, mhz.real()?))).filter(|_| die.id().unwrap_or(0) == 0)
        },
        |(device, point)| add_points(&mut trace.device_mut(device).series, Quantity::Frequency, [point]),
    );
}

pub fn add_others(export: &Export, trace: &mut Trace) {
    let all = OF_DEVICES.iter().map(|one| (one, true)).chain(OF_HOST.iter().map(|one| (one, false)));
    for (Sampled { table, column, name, keys: [part, kind], factor }, is_of_device) in all {
        let mut names = rustc_hash::FxHashMap::default();
        export.database.scan(
            table,
            ["deviceId", "timestampNs", column, part, kind],
            |&[device, time, value, part, kind]| {
                let key = (part.integer().unwrap_or(0), export.sym(kind));
                Some((export.device(device)?, key, (time.time()?, value.real()? * factor)))
            },
            |(device, key @ (part, kind), point)| {
                let name = *names.entry(key).or_insert_with(|| {
                    let part = if part < 0 { "mean".into() } else { part.to_string() };
                    export.strings.intern(&name.replace("{part}", &part).replace("{kind}", &export.strings[kind]))
                });
                let series = if is_of_device { &mut trace.device_mut(device).series } else { &mut trace.series };
                add_points(series, Quantity::Other(name), [point]);
            },
        );
    }
    trace.series.iter_mut().for_each(|series| series.points.sort_by_key(|&(time, _)| time));
}
