//! `host_disk`: how fast the process reads and writes storage, in the rows of `iotop`.
//!
//! The rows' own times are whole seconds. A `start_time` line gives the time of the first of its rows, and each further
//! row is one period later. msprof puts that line after its rows, and npuprof before them.

use npuprof_base::LATEST;
use npuprof_capture::Nanos;
use npuprof_sink::{Table, Views, cells};

use crate::numbers::rounded;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, Outcome, Source, Streams, Switches, some};
use crate::text::amount;

const STREAM: &str = "host_disk";
const USUAL_HERTZ: u32 = 50;

pub const SOURCE: Source = Source {
    output: "host_disk_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_disk_profiling"),
    add,
};

struct Usage {
    time: Nanos,
    /// In bytes per second.
    read: f64,
    written: f64,
    /// The share of the period spent waiting for storage.
    percent: f64,
}

fn rate(value: &str, unit: &str) -> Option<f64> {
    let power = ["B/s", "K/s", "M/s", "G/s", "T/s"].iter().position(|&known| known == unit)?;
    Some(amount(value)? * (1u64 << (10 * power)) as f64)
}

/// The fields of a row from its rates on. Waiting is `?unavailable?` where the kernel does not account for it.
fn row(fields: &[&str]) -> Option<Usage> {
    let [read, read_unit, written, written_unit, rest @ ..] = fields else { return None };
    let percent = if let [_, "%", waiting, "%", ..] = rest { amount(waiting)? } else { 0.0 };
    Some(Usage { time: 0, read: rate(read, read_unit)?, written: rate(written, written_unit)?, percent })
}

fn read(origin: SiteReader) -> Vec<Usage> {
    // Each start, and the number of rows before its line.
    let (mut rows, mut starts) = (Vec::new(), Vec::new());
    origin.lines(STREAM, |line| {
        match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            ["start_time", nanos] => {
                starts.push((origin.site.clock.time_of_monotonic(nanos.parse().ok()?), rows.len()))
            }
            [] | [_, "Total" | "Actual" | "Current" | "PID" | "TID", ..] => {}
            [_, _, _, _, ref rates @ ..] => rows.push(row(rates)?),
            _ => return None,
        }
        Some(())
    });
    if starts.first().is_some_and(|&(_, rows_before)| rows_before > 0) {
        starts.iter_mut().fold(0, |first_row, (_, rows_before)| std::mem::replace(rows_before, first_row));
    }
    let hertz = origin.site.sample.number("host_disk_freq").filter(|&hertz| hertz > 0).unwrap_or(USUAL_HERTZ);
    let (mut starts, mut start) = (starts.into_iter().peekable(), (origin.site.start, 0));
    for (index, row) in rows.iter_mut().enumerate() {
        while let Some(next) = starts.next_if(|&(_, first_row)| first_row <= index) {
            start = next;
        }
        row.time = start.0.saturating_add((index - start.1) as Nanos * 1_000_000_000 / Nanos::from(hertz)).min(LATEST);
    }
    rows
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let usage = some(read(origin), NO_SAMPLES)?;
    views.summary(|| {
        let figures = |rate: fn(&Usage) -> f64| {
            super::peak_and_recommended(usage.iter().map(|of| rate(of) / 1024.0)).map(rounded)
        };
        let (read, written) = (figures(|usage| usage.read), figures(|usage| usage.written));
        let columns = "Peak Disk Read(KB/s),Recommend Disk Read(KB/s),Peak Disk Write(KB/s),Recommend Disk Write(KB/s)";
        origin
            .summary(SOURCE.output, columns)
            .rows(1, move |_, rows| rows.row(&[origin.label(), read[0], read[1], written[0], written[1]]))
    });
    let usage = origin.captured(STREAM, usage, |usage| usage.time)?;
    views.lane(|| {
        let lane = origin.lane("disk_usage", "Disk Usage", 12);
        lane.each(usage.clone(), |usage, events| super::add_usage(events, "Disk Usage", usage.time, usage.percent))
    });
    views.table(|| {
        let table =
            Table::typed("HOST_DISK_USAGE", "timestampNs NUMERIC, readRate NUMERIC, writeRate NUMERIC, usage NUMERIC");
        table.each(usage, |usage, rows| rows.row(cells![usage.time, usage.read, usage.written, usage.percent]))
    });
    Ok(())
}
