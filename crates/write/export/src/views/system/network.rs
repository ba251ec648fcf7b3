//! The traffic and the errors of the device's network ports and of its network card.

use npuprof_sink::{Event, Table, Value, Views, columns};
use npuprof_system::numbers::{MEGABYTE, grouped, per_second, share};
use npuprof_system::{NetdevPeriod, PortSample, PortTraffic, Timed};

use super::{DEVICE, SAMPLED_AT, SampledSite, rounded};

const COUNTER_KEYS: [[&str; 4]; 2] = [
    ["Rx Bandwidth Efficiency", "Rx Packets", "Rx Error Rate", "Rx Dropped Rate"],
    ["Tx Bandwidth Efficiency", "Tx Packets", "Tx Error Rate", "Tx Dropped Rate"],
];

pub fn nic<'a>(of: SampledSite<'a>, samples: &'a Timed<PortSample>, views: &mut Views<'a>) {
    ports(of, samples, views, "NIC", "nic", 21);
}

pub fn roce<'a>(of: SampledSite<'a>, samples: &'a Timed<PortSample>, views: &mut Views<'a>) {
    ports(of, samples, views, "RoCE", "roce", 22);
}

/// The share of the speed that is used, packets per second, and the shares of packets in error and dropped.
fn figures(traffic: PortTraffic, speed: f64) -> [f64; 4] {
    let [packets, _, errors, dropped] = traffic.totals.map(|total| total as f64);
    let used = share(traffic.byte_rate * 8.0, speed * MEGABYTE);
    [used, traffic.packet_rate, share(errors, packets), share(dropped, packets)]
}

/// The traffic between the first and last sample of a port, without the periods in which a total fell.
fn between(samples: &[&PortSample], way: usize) -> PortTraffic {
    let (mut totals, mut duration) = ([0u64; 4], 0);
    for [before, after] in samples.array_windows().filter(|[before, after]| !after.was_reset_since(before)) {
        let (from, to) = (before.ways[way].totals, after.ways[way].totals);
        totals = std::array::from_fn(|index| totals[index].saturating_add(to[index] - from[index]));
        duration += after.time - before.time;
    }
    let [packet_rate, byte_rate] = [0, 1].map(|index| per_second(totals[index] as f64, duration));
    if duration > 0 { PortTraffic { packet_rate, byte_rate, totals } } else { samples[0].ways[way] }
}

fn ports<'a>(
    of: SampledSite<'a>,
    samples: &'a Timed<PortSample>,
    views: &mut Views<'a>,
    title: &str,
    name: &'static str,
    sort_index: u32,
) {
    views.summary(|| port_summary(of, name, samples.all()));
    let samples = samples.captured();
    views.lane(|| {
        let ports = samples.iter().map(|sample| sample.port);
        let names = of.names(ports, |id| ["Rx", "Tx"].map(|way| format!("Port {id}/{way}")));
        of.lane(name, title, sort_index).each(samples, move |sample: &PortSample, events| {
            for way in (0..2).filter(|_| sample.speed > 0.0) {
                let [used, packets, errors, dropped] = figures(sample.ways[way], sample.speed);
                let values = [rounded(used), packets.into(), errors.into(), dropped.into()];
                let args = [0, 1, 2, 3].map(|index| (Value::Word(COUNTER_KEYS[way][index]), values[index]));
                events.add(&Event::counter(names[&sample.port][way], sample.time).args(&args));
            }
        })
    });
    views.table(|| {
        let columns = columns! { |sample: &PortSample|
            let [received, sent] = sample.ways;
            "deviceId": Integer = of.id() => DEVICE,
            "timestampNs": Integer = sample.time => SAMPLED_AT,
            "bandwidth": Integer = sample.speed * MEGABYTE => "The port's speed, as its Mbit/s times 2^20",
            "rxPacketRate": Numeric = received.packet_rate => "The packets received per second",
            "rxByteRate": Numeric = received.byte_rate => "The bytes received per second",
            "rxPackets": Integer = received.totals[0] => "The packets received so far",
            "rxBytes": Integer = received.totals[1] => "The bytes received so far",
            "rxErrors": Integer = received.totals[2] => "The packets received in error so far",
            "rxDropped": Integer = received.totals[3] => "The received packets that were dropped so far",
            "txPacketRate": Numeric = sent.packet_rate => "The packets sent per second",
            "txByteRate": Numeric = sent.byte_rate => "The bytes sent per second",
            "txPackets": Integer = sent.totals[0] => "The packets sent so far",
            "txBytes": Integer = sent.totals[1] => "The bytes sent so far",
            "txErrors": Integer = sent.totals[2] => "The packets sent in error so far",
            "txDropped": Integer = sent.totals[3] => "The packets to send that were dropped so far",
            "funcId": Integer = sample.port => "The port",
        };
        Table::of(title.to_uppercase(), samples, columns)
    });
}

fn port_summary<'a>(of: SampledSite<'a>, name: &str, samples: &[PortSample]) -> Table<'a> {
    let overall =
        |samples: Vec<&PortSample>| PortSample { ways: [0, 1].map(|way| between(&samples, way)), ..*samples[0] };
    let ports: Vec<_> = grouped(samples, |sample| sample.port).into_values().map(overall).collect();
    let percent = |share: f64| rounded(share * 100.0);
    let columns = columns! { |port: &PortSample|
        let [received, sent] = port.ways.map(|traffic| figures(traffic, port.speed));
        "Timestamp(us)": Time = Value::Stamp(port.time) => "When the port was first sampled",
        "Bandwidth(MB/s)": Real = port.speed => "The port's speed, which despite this name is in Mbit/s",
        "Rx Bandwidth efficiency(%)": Real = percent(received[0]) => "The share of that speed used for receiving",
        "rxPacket/s": Real = rounded(received[1]) => "The packets received per second",
        "rxError rate(%)": Real = percent(received[2]) => "The share of them that were in error",
        "rxDropped rate(%)": Real = percent(received[3]) => "The share of them that were dropped",
        "Tx Bandwidth efficiency(%)": Real = percent(sent[0]) => "The share of the speed used for sending",
        "txPacket/s": Real = rounded(sent[1]) => "The packets sent per second",
        "txError rate(%)": Real = percent(sent[2]) => "The share of them that were in error",
        "txDropped rate(%)": Real = percent(sent[3]) => "The share of them that were dropped",
        "funcId": Integer = port.port => "The port",
    };
    of.summary(name, ports, columns)
}

/// Each count is of the period since the sample before.
pub fn card_totals<'a>(of: SampledSite<'a>, periods: &'a [NetdevPeriod], views: &mut Views<'a>) {
    views.table(|| {
        let columns = columns! { |period: &NetdevPeriod|
            let growth = period.growth;
            let rate = |bytes: Option<u64>| bytes.map(|bytes| per_second(bytes as f64, period.duration));
            "deviceId": Integer = of.id() => DEVICE,
            "timestampNs": Integer = period.end => SAMPLED_AT,
            "macTxPfcPkt": Integer = growth[0] => "The flow-control frames sent",
            "macRxPfcPkt": Integer = growth[1] => "The flow-control frames received",
            "macTxByte": Integer = growth[2] => "The bytes that the MAC sent",
            "macTxBandwidth": Numeric = rate(growth[2]) => "The same per second",
            "macRxByte": Integer = growth[3] => "The bytes that the MAC received",
            "macRxBandwidth": Numeric = rate(growth[3]) => "The same per second",
            "macTxBadByte": Integer = growth[4] => "The bytes sent in bad packets",
            "macRxBadByte": Integer = growth[5] => "The bytes received in bad packets",
            "roceTxPkt": Integer = growth[6] => "The RoCE packets sent",
            "roceRxPkt": Integer = growth[7] => "The RoCE packets received",
            "roceTxErrPkt": Integer = growth[8] => "The bad RoCE packets sent",
            "roceRxErrPkt": Integer = growth[9] => "The bad RoCE packets received",
            "roceTxCnpPkt": Integer = growth[10] => "The congestion notifications sent",
            "roceRxCnpPkt": Integer = growth[11] => "The congestion notifications received",
            "roceNewPktRty": Integer = growth[12] => "The RoCE packets that were sent again",
            "nicTxByte": Integer = growth[13] => "The bytes that the network card sent",
            "nicTxBandwidth": Numeric = rate(growth[13]) => "The same per second",
            "nicRxByte": Integer = growth[14] => "The bytes that the network card received",
            "nicRxBandwidth": Numeric = rate(growth[14]) => "The same per second",
        };
        Table::of("NETDEV_STATS", periods, columns)
    });
}
