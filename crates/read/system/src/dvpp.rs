//! `dvpp`: the work of each engine of the image and video processor.
//!
//! A row has a time, on most chips the processor's id, the engine's type and id, its time, frames and utilization so
//! far, and five numbers about the last period.

use npuprof_sink::{Value, Views, cells};

use crate::numbers::grouped;
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, Outcome, Source, Streams, Switches, some};
use crate::text::{amount, numbers};

const STREAM: &str = "dvpp";
const ENGINE_TYPES: [&str; 7] = ["VDEC", "JPEGD", "PNGD", "JPEGE", "VPC", "VENC", "SCD"];

pub const SOURCE: Source =
    Source { output: STREAM, streams: Streams::Named(&[STREAM]), switches: Switches::Device("dvpp_profiling"), add };

#[derive(Clone, Copy)]
struct Sample {
    /// The processor, the engine's type and its id.
    engine: [u32; 3],
    micros: f64,
    frames: f64,
    percent: f64,
}

fn parse(fields: &[&str]) -> Option<Sample> {
    let (processor, rest) = match fields {
        [_, processor, rest @ ..] if rest.len() == 10 => (processor.parse().ok()?, rest),
        [_, rest @ ..] if rest.len() == 10 => (0, rest),
        _ => return None,
    };
    let [kind, id] = numbers(rest.iter().copied())?;
    let percent = amount(rest[4].trim_end_matches('%'))?;
    Some(Sample { engine: [processor, kind, id], micros: amount(rest[2])?, frames: amount(rest[3])?, percent })
}

/// The last sample of an engine, with what its totals gained since the first.
fn overall(samples: &[&Sample]) -> Sample {
    let gain = |total: fn(&Sample) -> f64| {
        samples.array_windows().fold(0.0, |gain, [before, after]| gain + (total(after) - total(before)).max(0.0))
    };
    Sample { micros: gain(|sample| sample.micros), frames: gain(|sample| sample.frames), ..*samples[samples.len() - 1] }
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = some(origin.rows(STREAM, parse), NO_SAMPLES)?;
    let engines = grouped(&samples, |sample| sample.engine);
    let periods = engines.values().flat_map(|samples| samples.array_windows());
    origin.report_resets(STREAM, periods.filter(|[before, after]| after.micros < before.micros).count());
    views.summary(|| {
        let table = origin.summary(STREAM, "Dvpp Id,Engine Type,Engine ID,All Time(us),All Frame,All Utilization(%)");
        table.each(engines.values().map(|samples| overall(samples)).collect::<Vec<_>>(), move |total, rows| {
            let [processor, kind, id] = total.engine;
            let kind = ENGINE_TYPES.get(kind as usize).map_or(kind.into(), |name| Value::Word(name));
            rows.row(cells![origin.label(), processor, kind, id, total.micros, total.frames, total.percent]);
        })
    });
    Ok(())
}
