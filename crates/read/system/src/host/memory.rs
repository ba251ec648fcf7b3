//! `host_mem`: how much of the host's memory the process holds. A row is a time and `/proc/PID/statm`.

use npuprof_sink::{Table, Views, cells};

use crate::numbers::{round, rounded};
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, Outcome, Source, Streams, Switches};
use crate::text::numbers;

const STREAM: &str = "host_mem";
/// A capture does not state its page size.
const KILOBYTES_PER_PAGE: f64 = 4.0;

pub const SOURCE: Source = Source {
    output: "host_mem_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_mem_profiling"),
    add,
};

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let samples = origin.rows(STREAM, |fields| {
        let [nanos, _, resident] = numbers(fields.iter().copied())?;
        Some((origin.site.clock.time_of_monotonic(nanos), resident as f64 * KILOBYTES_PER_PAGE))
    });
    let total = origin.site.info.number::<u64>("memoryTotal").filter(|&total| total > 0);
    let total = total.ok_or("info.json has no memoryTotal")?;
    let usage = |time, kilobytes: f64| (time, round(100.0 * kilobytes / total as f64, 6));
    let usage: Vec<_> = match samples[..] {
        [] => return Err(NO_SAMPLES),
        [(time, kilobytes)] => vec![usage(time, kilobytes)],
        _ => samples.array_windows().map(|&[(start, _), (_, kilobytes)]| usage(start, kilobytes)).collect(),
    };
    views.summary(|| {
        let percents = super::peak_and_recommended(usage.iter().map(|&(_, percent)| percent));
        let [peak, recommended] = percents.map(|percent| rounded(percent * total as f64 / 100.0));
        let table = origin.summary(SOURCE.output, "Total Memory(KB),Peak Used Memory(KB),Recommend Memory(KB)");
        table.rows(1, move |_, rows| rows.row(cells![origin.label(), total, peak, recommended]))
    });
    let usage = origin.captured(STREAM, usage, |&(time, _)| time)?;
    views.lane(|| {
        let lane = origin.lane("memory_usage", "Memory Usage", 10);
        lane.each(usage.clone(), |&(time, percent), events| super::add_usage(events, "Memory Usage", time, percent))
    });
    views.table(|| {
        let table = Table::typed("HOST_MEM_USAGE", "timestampNs NUMERIC, usage NUMERIC");
        table.each(usage, |&(time, percent), rows| rows.row(cells![time, percent]))
    });
    Ok(())
}
