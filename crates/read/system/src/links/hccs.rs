//! `hccs`: the traffic on the links between chips. A row has a time and the bytes sent and received so far.

use npuprof_capture::Nanos;
use npuprof_sink::{Event, Table, Views, args, cells};

use crate::numbers::{MEGABYTE, bytes, mean, per_second, round, rounded};
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, Outcome, Source, Streams, Switches, some};
use crate::text::numbers;

const STREAM: &str = "hccs";

pub const SOURCE: Source =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("hccsProfiling"), add };

/// The period that ends at `time`. Rates are in MB/s.
struct Sample {
    time: Nanos,
    sent: f64,
    received: f64,
}

fn read(origin: SiteReader) -> Vec<Sample> {
    let mut totals: Vec<(Nanos, [u64; 2])> = origin
        .rows(STREAM, |fields| Some((origin.time_of_stamp(fields.first()?)?, numbers(fields[1..].iter().copied())?)));
    totals.sort_by_key(|(time, _)| *time);
    let periods = totals.array_windows().map(|[(start, before), (end, after)]| {
        let rate = |way: usize| {
            Some(round(per_second(after[way].checked_sub(before[way])? as f64 / MEGABYTE, end - start), 3))
        };
        Some(Sample { time: *end, sent: rate(0)?, received: rate(1)? })
    });
    let mut samples: Vec<_> = periods.flatten().collect();
    origin.report_resets(STREAM, totals.len().saturating_sub(1) - samples.len());
    // As in msprof, whose averages users compare with: the last period of a link that carried traffic is left out.
    if samples.len() > 1 && totals[0].1 != totals[totals.len() - 1].1 {
        samples.pop();
        origin.skip(STREAM, "the last period", 1);
    }
    samples
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = some(read(origin), ONE_SAMPLE)?;
    views.summary(|| {
        let spread = |rate: fn(&Sample) -> f64| {
            let rates = || samples.iter().map(rate);
            [rates().fold(0.0, f64::max), rates().fold(f64::INFINITY, f64::min), mean(rates())].map(rounded)
        };
        let ways = [("Tx (MB/s)", spread(|sample| sample.sent)), ("Rx (MB/s)", spread(|sample| sample.received))];
        origin.summary(STREAM, "Mode,Max,Min,Average").each(ways, move |&(name, [greatest, least, mean]), rows| {
            rows.row(cells![origin.label(), name, greatest, least, mean]);
        })
    });
    let samples = origin.captured(STREAM, samples, |sample| sample.time)?;
    views.lane(|| {
        origin.lane("hccs", "HCCS", 20).each(samples.clone(), |sample, events| {
            events.add(&Event::counter("Rx", sample.time).args(args!["Rx(MB/s)" => sample.received]));
            events.add(&Event::counter("Tx", sample.time).args(args!["Tx(MB/s)" => sample.sent]));
        })
    });
    views.table(|| {
        Table::typed("HCCS", "deviceId INTEGER, timestampNs INTEGER, txThroughput NUMERIC, rxThroughput NUMERIC").each(
            samples,
            move |sample, rows| {
                rows.row(cells![origin.id(), sample.time, bytes(sample.sent), bytes(sample.received)]);
            },
        )
    });
    Ok(())
}
