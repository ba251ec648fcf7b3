//! `host_disk`: how fast the process reads and writes storage, in the rows of `iotop`.
//!
//! The rows' own times are whole seconds. A `start_time` line gives the time of the first of its rows, and each further
//! row is one period later. msprof puts that line after its rows, and npuprof before them.

use npuprof_base::LATEST;
use npuprof_capture::Nanos;

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::text::amount;
use crate::timed::Timed;

const STREAM: &str = "host_disk";
const USUAL_HERTZ: u32 = 50;

pub const SOURCE: Source<Timed<DiskUsage>> = Source {
    output: "host_disk_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_disk_profiling"),
    read,
};

#[derive(Clone, Copy, Debug)]
pub struct DiskUsage {
    pub time: Nanos,
    /// In bytes per second.
    pub read: f64,
    pub written: f64,
    /// The share of the period spent waiting for storage.
    pub percent: f64,
}

fn rate(value: &str, unit: &str) -> Option<f64> {
    let power = ["B/s", "K/s", "M/s", "G/s", "T/s"].iter().position(|&known| known == unit)?;
    Some(amount(value)? * (1u64 << (10 * power)) as f64)
}

/// The fields of a row from its rates on. Waiting is `?unavailable?` where the kernel does not account for it.
fn row(fields: &[&str]) -> Option<DiskUsage> {
    let [read, read_unit, written, written_unit, rest @ ..] = fields else { return None };
    let percent = if let [_, "%", waiting, "%", ..] = rest { amount(waiting)? } else { 0.0 };
    Some(DiskUsage { time: 0, read: rate(read, read_unit)?, written: rate(written, written_unit)?, percent })
}

fn read(input: SiteReader) -> OrAbsent<Timed<DiskUsage>> {
    // Each start, and the number of rows before its line.
    let (mut rows, mut starts) = (Vec::new(), Vec::new());
    input.lines(STREAM, |line| {
        match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            ["start_time", nanos] => starts.push((input.site.clock.time_of_monotonic(nanos.parse().ok()?), rows.len())),
            [] | [_, "Total" | "Actual" | "Current" | "PID" | "TID", ..] => {}
            [_, _, _, _, ref rates @ ..] => rows.push(row(rates)?),
            _ => return None,
        }
        Some(())
    });
    if starts.first().is_some_and(|&(_, rows_before)| rows_before > 0) {
        starts.iter_mut().fold(0, |first_row, (_, rows_before)| std::mem::replace(rows_before, first_row));
    }
    let hertz = input.site.sample.number("host_disk_freq").filter(|&hertz| hertz > 0).unwrap_or(USUAL_HERTZ);
    let (mut starts, mut start) = (starts.into_iter().peekable(), (input.site.start, 0));
    for (index, row) in rows.iter_mut().enumerate() {
        while let Some(next) = starts.next_if(|&(_, first_row)| first_row <= index) {
            start = next;
        }
        row.time = start.0.saturating_add((index - start.1) as Nanos * 1_000_000_000 / Nanos::from(hertz)).min(LATEST);
    }
    input.timed(STREAM, rows, |usage| usage.time)
}
