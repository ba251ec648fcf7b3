//! `host_cpu`: how much of each CPU the process uses. A sample is a time, `/proc/uptime`, and each thread's `stat`.

use std::collections::BTreeMap;

use npuprof_capture::Nanos;
use npuprof_sink::{Table, Value, Views, cells};
use rustc_hash::FxHashMap;

use crate::numbers::{grouped, round};
use crate::procfs::Stat;
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, Outcome, Source, Streams, Switches};
use crate::text::fixed_point;

const STREAM: &str = "host_cpu";

pub const SOURCE: Source = Source {
    output: "host_cpu_usage",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Host("host_cpu_profiling"),
    add,
};

#[derive(Default)]
struct Sample {
    time: Nanos,
    uptime_millis: Option<u64>,
    /// By thread: its clock ticks so far, and the CPU that it ran on last.
    threads: FxHashMap<u32, (u64, u32)>,
}

struct Usage {
    time: Nanos,
    /// `None` for the average of all the host's CPUs.
    cpu: Option<u32>,
    percent: f64,
}

struct Meter {
    cpus: Option<u32>,
    ticks_per_second: f64,
    usage: Vec<Usage>,
    /// Threads that moved are counted on their last CPU, which can then seem more than busy.
    overfull: usize,
}

impl Meter {
    fn measure(&mut self, before: &Sample, after: &Sample) {
        let millis =
            after.uptime_millis.zip(before.uptime_millis).and_then(|(after, before)| after.checked_sub(before));
        let Some(millis @ 1..) = millis else { return };
        let (period, mut busy) = (millis as f64 * self.ticks_per_second / 1000.0, BTreeMap::<u32, f64>::new());
        for (thread, &(ticks, cpu)) in &after.threads {
            if let Some(&(earlier, _)) = before.threads.get(thread) {
                *busy.entry(cpu).or_default() += period.min(ticks.saturating_sub(earlier) as f64);
            }
        }
        let usage = |cpu, ticks: f64| Usage { time: before.time, cpu, percent: round(100.0 * ticks / period, 6) };
        self.overfull += busy.values().filter(|&&ticks| ticks > period).count();
        self.usage
            .extend(busy.iter().filter(|&(_, &ticks)| ticks <= period).map(|(&cpu, &ticks)| usage(Some(cpu), ticks)));
        self.usage.extend(
            self.cpus.map(|cpus| usage(None, busy.values().fold(0.0, |sum, ticks| sum + ticks) / f64::from(cpus))),
        );
    }
}

fn read(origin: SiteReader) -> Meter {
    let positive = |key| origin.site.info.number::<u32>(key).filter(|&number| number > 0);
    let ticks_per_second = positive("sysClockFreq").unwrap_or(100).into();
    let mut meter = Meter { cpus: positive("cpuNums"), ticks_per_second, usage: Vec::new(), overfull: 0 };
    let (mut before, mut sample) = (Sample::default(), Sample::default());
    origin.lines(STREAM, |line| {
        if let Some(time) = super::sample_time(origin, line) {
            meter.measure(&before, &sample);
            before = std::mem::replace(&mut sample, Sample { time, ..Sample::default() });
        } else if let Some(Stat { id, user, system, cpu, .. }) = Stat::parse(line) {
            sample.threads.insert(id, (user.saturating_add(system), cpu?));
        } else if let Some(first) = line.split_ascii_whitespace().next() {
            sample.uptime_millis = Some(fixed_point(first, 3)?);
        }
        Some(())
    });
    meter.measure(&before, &sample);
    meter
}

fn add<'a>(origin: SiteReader<'a>, views: &mut Views<'a>) -> Outcome {
    let Meter { cpus, usage, overfull, .. } =
        Some(read(origin)).filter(|meter| !meter.usage.is_empty()).ok_or(ONE_SAMPLE)?;
    origin.skip(STREAM, "more than one CPU's time on one CPU", overfull);
    views.summary(|| {
        let mut visited = grouped(&usage, |usage| usage.cpu);
        visited.remove(&None);
        let (occupied, used) =
            (visited.len(), visited.values().filter(|all| all.iter().any(|of| of.percent > 0.0)).count());
        let table = origin.summary(SOURCE.output, "Total Cpu Numbers,Occupied Cpu Numbers,Recommend Cpu Numbers");
        table.rows(1, move |_, rows| rows.row(cells![origin.label(), Value::or_na(cpus), occupied, used]))
    });
    let usage = origin.captured(STREAM, usage, |usage| usage.time)?;
    views.lane(|| {
        origin.lane("cpu_usage", "CPU Usage", 9).each(usage.clone(), |usage, events| {
            let name = usage.cpu.map_or(Value::Word("CPU Avg"), |cpu| Value::Numbered("CPU ", cpu.into()));
            super::add_usage(events, name, usage.time, usage.percent);
        })
    });
    views.table(|| {
        Table::typed("CPU_USAGE", "timestampNs NUMERIC, cpuId NUMERIC, usage NUMERIC").each(usage, |usage, rows| {
            if let Some(cpu) = usage.cpu {
                rows.row(cells![usage.time, cpu, usage.percent]);
            }
        })
    });
    Ok(())
}
