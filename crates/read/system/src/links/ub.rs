//! `ub`: the traffic on each port of the Unified Bus.

use npuprof_capture::Nanos;
use npuprof_format::stream::Record;
use npuprof_format::{U16, U64, layouts};
use npuprof_sink::{Event, Table, Value, Views, args, cells};

use crate::site_reader::SiteReader;
use crate::source::{Outcome, Source, Streams, Switches};

const STREAM: &str = "ub";

pub const SOURCE: Source =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("ubProfiling"), add };

layouts! {
    struct Raw {
        head: [U16; 2],
        port: U16,
        reserved: U16,
        /// Since the start.
        micros: U64,
        received: U64,
        sent: U64,
        rest: [U64; 12],
    }
}

impl Record for Raw {}

/// Rates are in MB/s.
struct Sample {
    time: Nanos,
    port: u32,
    received: u64,
    sent: u64,
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = origin.reader.records(origin.site, STREAM, |raw: &Raw| {
        let (time, port) = (origin.after_start(raw.micros.get()), raw.port.get().into());
        Some(Sample { time, port, received: raw.received.get(), sent: raw.sent.get() })
    });
    let samples = origin.captured(STREAM, samples, |sample| sample.time)?;
    views.summary(|| {
        let table = origin.summary(STREAM, "PortId,TimeStamp,UBRxPortBandWidth(MB/s),UBTxPortBandWidth(MB/s)");
        table.each(samples.clone(), move |sample, rows| {
            rows.row(cells![origin.label(), sample.port, Value::Stamp(sample.time), sample.received, sample.sent]);
        })
    });
    views.lane(|| {
        let names = origin.names(samples.iter().map(|sample| sample.port), |id| [format!("UB Port{id:03}")]);
        origin.lane("ub", "Ub", 33).each(samples.clone(), move |sample, events| {
            let counter = Event::counter(names[&sample.port][0], sample.time);
            events.add(
                &counter.args(args!["bandwidth_rx(MB/s)" => sample.received, "bandwidth_tx(MB/s)" => sample.sent]),
            );
        })
    });
    views.table(|| {
        let columns = "deviceId NUMERIC, portId NUMERIC, timestampNs NUMERIC, rxUdmaBind NUMERIC, txUdmaBind NUMERIC";
        Table::typed("UB", columns).each(samples, move |sample, rows| {
            rows.row(cells![origin.id(), sample.port, sample.time, sample.received, sample.sent]);
        })
    });
    Ok(())
}
