//! `nic` and `roce`: the traffic and errors of the device's network ports.
//!
//! A row has a time, the port's speed, six numbers for receiving, six for sending, and on most chips the port's id.

use npuprof_capture::Nanos;
use npuprof_sink::{Event, Table, Value, Views, cells};

use crate::numbers::{MEGABYTE, grouped, per_second, rounded, share};
use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};
use crate::text::{amount, numbers};

pub const NIC: Source = Source {
    output: "nic",
    streams: Streams::Named(&["nic"]),
    switches: Switches::Device("nicProfiling"),
    add: |origin, views| add(origin, views, "nic", "NIC", 21),
};

pub const ROCE: Source = Source {
    output: "roce",
    streams: Streams::Named(&["roce"]),
    switches: Switches::Device("roceProfiling"),
    add: |origin, views| add(origin, views, "roce", "RoCE", 22),
};

const SUMMARY_COLUMNS: &str = "Timestamp(us),Bandwidth(MB/s),\
    Rx Bandwidth efficiency(%),rxPacket/s,rxError rate(%),rxDropped rate(%),\
    Tx Bandwidth efficiency(%),txPacket/s,txError rate(%),txDropped rate(%),funcId";

const TABLE_COLUMNS: &str = "deviceId INTEGER, timestampNs INTEGER, bandwidth INTEGER, \
    rxPacketRate NUMERIC, rxByteRate NUMERIC, rxPackets INTEGER, rxBytes INTEGER, rxErrors INTEGER, rxDropped INTEGER, \
    txPacketRate NUMERIC, txByteRate NUMERIC, txPackets INTEGER, txBytes INTEGER, txErrors INTEGER, txDropped INTEGER, \
    funcId INTEGER";

const COUNTER_KEYS: [[&str; 4]; 2] = [
    ["Rx Bandwidth Efficiency", "Rx Packets", "Rx Error Rate", "Rx Dropped Rate"],
    ["Tx Bandwidth Efficiency", "Tx Packets", "Tx Error Rate", "Tx Dropped Rate"],
];

struct Sample {
    time: Nanos,
    port: u32,
    /// In Mbit/s.
    speed: f64,
    /// Receiving, then sending.
    ways: [Traffic; 2],
}

#[derive(Clone, Copy)]
struct Traffic {
    packet_rate: f64,
    byte_rate: f64,
    /// Packets, bytes, errors and dropped packets so far.
    totals: [u64; 4],
}

impl Sample {
    fn parse(origin: SiteReader, fields: &[&str]) -> Option<Self> {
        let traffic = |at: usize| {
            let totals = numbers(fields.get(at + 2..)?.iter().copied())?;
            Some(Traffic { packet_rate: amount(fields[at])?, byte_rate: amount(fields[at + 1])?, totals })
        };
        let (ways, port) = ([traffic(2)?, traffic(8)?], fields.get(14).map_or(Some(0), |id| id.parse().ok())?);
        // A port whose link is down has the speed -1.
        let speed = amount(fields[1]).unwrap_or(0.0);
        Some(Self { time: origin.time_of_stamp(fields[0])?, port, speed, ways })
    }
}

impl Traffic {
    /// The share of the speed that is used, packets per second, and the shares of packets in error and dropped.
    fn figures(&self, speed: f64) -> [f64; 4] {
        let [packets, _, errors, dropped] = self.totals.map(|total| total as f64);
        [
            share(self.byte_rate * 8.0, speed * MEGABYTE),
            self.packet_rate,
            share(errors, packets),
            share(dropped, packets),
        ]
    }

    /// The traffic between the first and last sample of a port, without the periods in which a total fell.
    fn between(samples: &[&Sample], way: usize) -> Self {
        let (mut totals, mut duration) = ([0u64; 4], 0);
        for [before, after] in samples.array_windows().filter(|[before, after]| !was_reset(before, after)) {
            let (from, to) = (before.ways[way].totals, after.ways[way].totals);
            totals = std::array::from_fn(|index| totals[index].saturating_add(to[index] - from[index]));
            duration += after.time - before.time;
        }
        let [packet_rate, byte_rate] = [0, 1].map(|index| per_second(totals[index] as f64, duration));
        if duration > 0 { Self { packet_rate, byte_rate, totals } } else { samples[0].ways[way] }
    }
}

fn was_reset(before: &Sample, after: &Sample) -> bool {
    let totals = |sample: &Sample| sample.ways.map(|traffic| traffic.totals).into_iter().flatten();
    totals(before).zip(totals(after)).any(|(before, after)| after < before)
}

fn add<'a>(
    origin: SiteReader<'a>,
    views: &mut Views<'a>,
    stream: &'static str,
    title: &str,
    sort_index: u32,
) -> Outcome {
    let mut samples = origin.rows(stream, |fields| Sample::parse(origin, fields));
    samples.sort_by_key(|sample| sample.time);
    let ports: Vec<_> = grouped(&samples, |sample| sample.port).into_values().collect();
    let periods = ports.iter().flat_map(|samples| samples.array_windows());
    origin.report_resets(stream, periods.filter(|[before, after]| was_reset(before, after)).count());
    views.summary(|| summary(origin, stream, &ports));

    let samples = origin.captured(stream, samples, |sample| sample.time)?;
    views.lane(|| {
        let names = origin
            .names(samples.iter().map(|sample| sample.port), |id| ["Rx", "Tx"].map(|way| format!("Port {id}/{way}")));
        origin.lane(stream, title, sort_index).each(samples.clone(), move |sample, events| {
            for way in (0..2).filter(|_| sample.speed > 0.0) {
                let [used, packets, errors, dropped] = sample.ways[way].figures(sample.speed);
                let values = [rounded(used), packets.into(), errors.into(), dropped.into()];
                let args = [0, 1, 2, 3].map(|index| (Value::Word(COUNTER_KEYS[way][index]), values[index]));
                events.add(&Event::counter(names[&sample.port][way], sample.time).args(&args));
            }
        })
    });
    views.table(|| {
        Table::typed(title.to_uppercase(), TABLE_COLUMNS).each(samples, move |sample, rows| {
            rows.cells(cells![origin.id(), sample.time, sample.speed * MEGABYTE]);
            for traffic in &sample.ways {
                rows.cells(cells![traffic.packet_rate, traffic.byte_rate]);
                rows.cells(&traffic.totals.map(Value::from));
            }
            rows.row(cells![sample.port]);
        })
    });
    Ok(())
}

fn summary<'a>(origin: SiteReader<'a>, name: &str, ports: &[Vec<&Sample>]) -> Table<'a> {
    let overall =
        |samples: &Vec<&Sample>| Sample { ways: [0, 1].map(|way| Traffic::between(samples, way)), ..*samples[0] };
    origin.summary(name, SUMMARY_COLUMNS).each(ports.iter().map(overall).collect::<Vec<_>>(), move |port, rows| {
        rows.cells(cells![origin.label(), Value::Stamp(port.time), port.speed]);
        for [used, packets, errors, dropped] in port.ways.map(|traffic| traffic.figures(port.speed)) {
            rows.cells(&[used * 100.0, packets, errors * 100.0, dropped * 100.0].map(rounded));
        }
        rows.row(cells![port.port]);
    })
}
