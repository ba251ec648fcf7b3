//! Type 8: the CPU and memory of one rank's host, and of its process.
//!
//! CPU figures are shares of the counters as they stand, not of their growth, because that is what MindStudio expects.

use npuprof_base::Error;
use npuprof_capture::{Nanos, Site};
use npuprof_system::{
    Process, ProcessMemory, SystemMemory, numbers, process_cpu, process_memory, system_cpu, system_memory,
};
use serde_json::{Map, Value, json};

use crate::{Document, QueryJob, Question, Which, round};

const PAGES_PER_MEGABYTE: u64 = 256;

/// What one document tells beside its samples, and each sample's time and values.
struct Series {
    info: Map<String, Value>,
    samples: Vec<(Nanos, Map<String, Value>)>,
}

pub fn answer(job: &QueryJob, question: &Question) -> Result<Vec<Document>, Error> {
    let rank = job.one_rank(question.rank)?;
    let not_collected =
        || job.error(format!("rank {} has no samples of its host", rank.id), "collect with --host-sys-usage=cpu,mem");
    let (reader, site) = (rank.reader, rank.reader.session.host.as_ref().ok_or_else(not_collected)?);
    let all = system_cpu(reader, site).into_iter().map(|cpu| (cpu.time, [cpu.user, cpu.system, cpu.io_wait, cpu.idle]));
    let mut of_host = shares(["user", "sys", "io", "idle"], all);
    of_host.info.insert("cpu_nums".into(), site.info.number::<u32>("cpuNums").into());
    let of_process = own(site, process_cpu(reader, site), |samples| {
        shares(["user", "sys"], samples.iter().map(|cpu| (cpu.time, [cpu.user, cpu.system])))
    });
    let series = [
        ("sys", "cpu", of_host),
        ("pid", "cpu", of_process),
        ("sys", "mem", used_memory(&system_memory(reader, site))),
        ("pid", "mem", own(site, process_memory(reader, site), megabytes)),
    ];
    job.warn_of_losses(reader);
    let model = question.model.unwrap_or(Which::One(1));
    let mut documents = Vec::new();
    for (whose, what, series) in series {
        let name = format!("host_{whose}_{what}_usage_{}_{model}.json", rank.id);
        match series.document(site, what) {
            Some(document) => documents.push((name, document)),
            None => job.warn(false, format!("no {name}: nothing was sampled; --host-sys-usage={what} collects it")),
        }
    }
    if documents.is_empty() { Err(not_collected()) } else { Ok(documents) }
}

fn percent(part: f64, whole: f64) -> f64 {
    round(100.0 * numbers::share(part, whole), 2)
}

fn object<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    fields.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// Each counter as a share of their sum.
fn shares<const N: usize>(names: [&str; N], samples: impl Iterator<Item = (Nanos, [u64; N])>) -> Series {
    let usage = |prefix: &str, counters: [f64; N]| {
        let share = |(name, part)| (format!("{prefix}{name}_usage"), percent(part, counters.iter().sum()).into());
        names.into_iter().zip(counters).map(share).collect()
    };
    let samples: Vec<_> = samples.map(|(time, counters)| (time, counters.map(|count| count as f64))).collect();
    let sums = std::array::from_fn(|place| samples.iter().map(|(_, counters)| counters[place]).sum());
    let samples = samples.into_iter().map(|(time, counters)| (time, usage("", counters))).collect();
    Series { info: usage("average_", sums), samples }
}

fn used_memory(samples: &[SystemMemory]) -> Series {
    let used = |sample: &SystemMemory| {
        percent(
            sample.total_kilobytes().saturating_sub(sample.free_kilobytes()) as f64,
            sample.total_kilobytes() as f64,
        )
    };
    let mean = round(numbers::share(samples.iter().map(used).sum(), samples.len() as f64), 2);
    let total = samples.first().map(SystemMemory::total_kilobytes);
    Series {
        info: object([("total_mem", total.into()), ("average_mem_usage", mean.into())]),
        samples: samples.iter().map(|sample| (sample.time, object([("mem_usage", used(sample).into())]))).collect(),
    }
}

fn megabytes(samples: &[ProcessMemory]) -> Series {
    let sample = |&ProcessMemory { time, size, resident, shared }: &ProcessMemory| {
        let fields = [("size", size), ("resident", resident), ("shared", shared)];
        (time, object(fields.map(|(key, pages)| (key, (pages / PAGES_PER_MEGABYTE).into()))))
    };
    Series { info: Map::new(), samples: samples.iter().map(sample).collect() }
}

/// The series of the profiled process, among all that were sampled.
fn own<T>(site: &Site, processes: Vec<Process<T>>, series: impl Fn(&[T]) -> Series) -> Series {
    let own = processes.iter().find(|process| process.pid == site.pid);
    let mut series = series(own.map_or(&[], |process| &process.samples));
    let all = processes.iter().map(|process| process.pid).collect();
    series.info.extend(object([("cur_pid", site.pid.into()), ("all_pids", all)]));
    series
}

impl Series {
    /// Times are seconds since the first sample.
    fn document(mut self, site: &Site, what: &str) -> Option<Value> {
        let (first, last) = (self.samples.first()?.0, self.samples.last()?.0);
        // Not every collector writes the interval, so the samples themselves may have to tell it.
        let keys = [&format!("host_{what}_profiling_sampling_interval"), "hostProfilingSamplingInterval"];
        let stated = keys.into_iter().find_map(|key| site.sample.number::<u64>(key).filter(|&millis| millis > 0));
        let measured = numbers::share((last - first) as f64 / 1e6, self.samples.len() as f64 - 1.0).round() as u64;
        self.info.insert("sampling_interval".into(), stated.unwrap_or(measured).into());
        let timed = |(time, mut values): (Nanos, Map<String, Value>)| {
            values.insert("timestamp".into(), round((time - first) as f64 / 1e9, 2).into());
            values
        };
        Some(json!({ "info": self.info, "data": self.samples.into_iter().map(timed).collect::<Value>() }))
    }
}
