//! `dvpp`: the work of each engine of the image and video processor.
//!
//! A row has a time, on most chips the processor's id, the engine's type and id, its time, frames and utilization so
//! far, and five numbers about the last period.

use crate::numbers::grouped;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches, some};
use crate::text::{amount, numbers};

const STREAM: &str = "dvpp";

pub const SOURCE: Source<Vec<DvppSample>> =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("dvpp_profiling"), read };

#[derive(Clone, Copy, Debug)]
pub struct DvppSample {
    /// The processor, the engine's type and its id.
    pub engine: [u32; 3],
    /// The engine's time, frames and utilization so far.
    pub micros: f64,
    pub frames: f64,
    pub percent: f64,
}

fn parse(fields: &[&str]) -> Option<DvppSample> {
    let (processor, rest) = match fields {
        [_, processor, rest @ ..] if rest.len() == 10 => (processor.parse().ok()?, rest),
        [_, rest @ ..] if rest.len() == 10 => (0, rest),
        _ => return None,
    };
    let [kind, id] = numbers(rest.iter().copied())?;
    let percent = amount(rest[4].trim_end_matches('%'))?;
    Some(DvppSample { engine: [processor, kind, id], micros: amount(rest[2])?, frames: amount(rest[3])?, percent })
}

fn read(input: SiteReader) -> OrAbsent<Vec<DvppSample>> {
    let samples = some(input.rows(STREAM, parse), NO_SAMPLES)?;
    let engines = grouped(&samples, |sample| sample.engine);
    let periods = engines.values().flat_map(|samples| samples.array_windows());
    input.report_resets(STREAM, periods.filter(|[before, after]| after.micros < before.micros).count());
    Ok(samples)
}
