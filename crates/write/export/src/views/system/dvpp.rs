//! The work of each engine of the image and video processor.

use npuprof_sink::{Value, Views, columns};
use npuprof_system::DvppSample;
use npuprof_system::numbers::grouped;

use super::SampledSite;

const ENGINE_TYPES: [&str; 7] = ["VDEC", "JPEGD", "PNGD", "JPEGE", "VPC", "VENC", "SCD"];

/// The last sample of an engine, with what its totals gained since the first.
fn overall(samples: Vec<&DvppSample>) -> DvppSample {
    let gain = |total: fn(&DvppSample) -> f64| {
        samples.array_windows().fold(0.0, |gain, [before, after]| gain + (total(after) - total(before)).max(0.0))
    };
    let last = samples[samples.len() - 1];
    DvppSample { micros: gain(|sample| sample.micros), frames: gain(|sample| sample.frames), ..*last }
}

pub fn add<'a>(of: SampledSite<'a>, samples: &'a [DvppSample], views: &mut Views<'a>) {
    views.summary(|| {
        let engines: Vec<_> = grouped(samples, |sample| sample.engine).into_values().map(overall).collect();
        let columns = columns! { |total: &DvppSample|
            let [processor, kind, id] = total.engine;
            let kind = ENGINE_TYPES.get(kind as usize).map_or(kind.into(), |name| Value::Word(name));
            "Dvpp Id": Integer = processor => "The processor",
            "Engine Type": Text = kind => "The type of engine",
            "Engine ID": Integer = id => "The engine among those of its type",
            "All Time(us)": Real = total.micros => "How long it worked between the first and the last sample",
            "All Frame": Real = total.frames => "The frames that it handled in that time",
            "All Utilization(%)": Real = total.percent => "Its utilization according to the last sample",
        };
        of.summary("dvpp", engines, columns)
    });
}
