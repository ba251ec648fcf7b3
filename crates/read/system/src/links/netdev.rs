//! `netdev_stats`: the counters of the device's network card. A row has the host's monotonic clock and 15 totals.

use npuprof_capture::Nanos;
use npuprof_sink::{Table, Views, cells};

use crate::numbers::per_second;
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, Outcome, Source, Streams, Switches, some};
use crate::text::numbers;

const STREAM: &str = "netdev_stats";

pub const SOURCE: Source = Source {
    output: "NETDEV_STATS",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Device("io_profiling"),
    add,
};

const COLUMNS: &str = "deviceId INTEGER, timestampNs INTEGER, macTxPfcPkt INTEGER, macRxPfcPkt INTEGER, \
    macTxByte INTEGER, macTxBandwidth NUMERIC, macRxByte INTEGER, macRxBandwidth NUMERIC, \
    macTxBadByte INTEGER, macRxBadByte INTEGER, roceTxPkt INTEGER, roceRxPkt INTEGER, \
    roceTxErrPkt INTEGER, roceRxErrPkt INTEGER, roceTxCnpPkt INTEGER, roceRxCnpPkt INTEGER, roceNewPktRty INTEGER, \
    nicTxByte INTEGER, nicTxBandwidth NUMERIC, nicRxByte INTEGER, nicRxBandwidth NUMERIC";

/// The totals whose column is followed by one with its rate.
const WITH_RATE: [usize; 4] = [2, 3, 13, 14];

struct Period {
    end: Nanos,
    duration: Nanos,
    /// `None` where the total fell.
    growth: [Option<u64>; 15],
}

fn read(origin: SiteReader) -> Vec<Period> {
    let mut totals = origin.rows(STREAM, |fields| {
        let [nanos, totals @ ..] = numbers::<u64, 16>(fields.iter().copied())?;
        Some((origin.site.clock.time_of_monotonic(nanos), totals))
    });
    totals.sort_by_key(|(time, _)| *time);
    totals.dedup_by_key(|(time, _)| *time);
    let periods = totals.array_windows().map(|[(start, before), (end, after)]| {
        let growth = std::array::from_fn(|index| after[index].checked_sub(before[index]));
        Period { end: *end, duration: end - start, growth }
    });
    periods.collect()
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let periods = some(read(origin), ONE_SAMPLE)?;
    origin.report_resets(STREAM, periods.iter().filter(|period| period.growth.contains(&None)).count());
    let periods = origin.captured(STREAM, periods, |period| period.end)?;
    views.table(|| {
        Table::typed(SOURCE.output, COLUMNS).each(periods, move |period, rows| {
            rows.cells(cells![origin.id(), period.end]);
            for (index, growth) in period.growth.into_iter().enumerate() {
                rows.cells(cells![growth]);
                if WITH_RATE.contains(&index) {
                    rows.cells(cells![growth.map(|bytes| per_second(bytes as f64, period.duration))]);
                }
            }
            rows.end_row();
        })
    });
    Ok(())
}
