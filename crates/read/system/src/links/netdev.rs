//! `netdev_stats`: the counters of the device's network card. A row has the host's monotonic clock and 15 totals.

use npuprof_capture::Nanos;

use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, OrAbsent, Source, Streams, Switches, some};
use crate::text::numbers;

const STREAM: &str = "netdev_stats";

pub const SOURCE: Source<Vec<NetdevPeriod>> = Source {
    output: "NETDEV_STATS",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Device("io_profiling"),
    read,
};

#[derive(Clone, Copy, Debug)]
pub struct NetdevPeriod {
    pub end: Nanos,
    pub duration: Nanos,
    /// What each total gained, in the order of the file's columns. It is `None` where the total fell.
    pub growth: [Option<u64>; 15],
}

fn read(input: SiteReader) -> OrAbsent<Vec<NetdevPeriod>> {
    let mut totals = input.rows(STREAM, |fields| {
        let [nanos, totals @ ..] = numbers::<u64, 16>(fields.iter().copied())?;
        Some((input.site.clock.time_of_monotonic(nanos), totals))
    });
    totals.sort_by_key(|(time, _)| *time);
    totals.dedup_by_key(|(time, _)| *time);
    let periods = totals.array_windows().map(|[(start, before), (end, after)]| {
        let growth = std::array::from_fn(|index| after[index].checked_sub(before[index]));
        NetdevPeriod { end: *end, duration: end - start, growth }
    });
    let periods: Vec<_> = some(periods.collect(), ONE_SAMPLE)?;
    input.report_resets(STREAM, periods.iter().filter(|period| period.growth.contains(&None)).count());
    input.captured(STREAM, periods, |period| period.end)
}
