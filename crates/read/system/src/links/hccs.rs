//! `hccs`: the traffic on the links between chips. A row has a time and the bytes sent and received so far.

use npuprof_capture::Nanos;

use crate::numbers::{MEGABYTE, per_second, round};
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, OrAbsent, Source, Streams, Switches, some};
use crate::text::numbers;
use crate::timed::Timed;

const STREAM: &str = "hccs";

pub const SOURCE: Source<Timed<HccsSample>> =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("hccsProfiling"), read };

/// The period that ends at `time`. Rates are in MB/s.
#[derive(Clone, Copy, Debug)]
pub struct HccsSample {
    pub time: Nanos,
    pub sent: f64,
    pub received: f64,
}

fn read(input: SiteReader) -> OrAbsent<Timed<HccsSample>> {
    let mut totals: Vec<(Nanos, [u64; 2])> = input
        .rows(STREAM, |fields| Some((input.time_of_stamp(fields.first()?)?, numbers(fields[1..].iter().copied())?)));
    totals.sort_by_key(|(time, _)| *time);
    let periods = totals.array_windows().map(|[(start, before), (end, after)]| {
        let rate = |way: usize| {
            Some(round(per_second(after[way].checked_sub(before[way])? as f64 / MEGABYTE, end - start), 3))
        };
        Some(HccsSample { time: *end, sent: rate(0)?, received: rate(1)? })
    });
    let mut samples: Vec<_> = periods.flatten().collect();
    input.report_resets(STREAM, totals.len().saturating_sub(1) - samples.len());
    // As in msprof, whose averages users compare with: the last period of a link that carried traffic is left out.
    if samples.len() > 1 && totals[0].1 != totals[totals.len() - 1].1 {
        samples.pop();
        input.skip(STREAM, "the last period", 1);
    }
    input.timed(STREAM, some(samples, ONE_SAMPLE)?, |sample| sample.time)
}
