//! What `--host-sys` samples of the profiled process. A value is shown at the time when its period begins.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use npuprof_capture::{Nanos, global_thread};
use npuprof_sink::{Event, Events, Table, Thread, Value, Views, args, columns};
use npuprof_system::numbers::{grouped, share};
use npuprof_system::{CpuUsage, DiskUsage, HostCpu, HostMemory, HostNetwork, MemoryUsage, NetworkUsage, OsCall, Timed};

use super::{SampledSite, rounded};
use crate::views::Spread;

const PERIOD_START: &str = "When the sampled period began";
const RECOMMENDED: &str = "The capacity that 98% of the samples would fill to 80% at most";

fn add_usage<'a>(events: &mut dyn Events, name: impl Into<Value<'a>>, time: Nanos, percent: f64) {
    events.add(&Event::counter(name.into(), time).args(args!["Usage(%)" => percent]));
}

/// The greatest value, and the capacity that 98% of the values above 0 would fill to 80% at most.
fn peak_and_recommended(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut values: Vec<_> = values.filter(|&value| value > 0.0).collect();
    values.sort_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return [0.0; 2] };
    [values[last], values[(last as f64 * 0.98).ceil() as usize] / 0.8]
}

pub fn cpu<'a>(of: SampledSite<'a>, cpu: &'a HostCpu, views: &mut Views<'a>) {
    views.summary(|| {
        let mut visited = grouped(cpu.usage.all(), |usage| usage.cpu);
        visited.remove(&None);
        let occupied = visited.len();
        let used = visited.values().filter(|all| all.iter().any(|usage| usage.percent > 0.0)).count();
        let columns = columns! { |_: &()|
            "Total Cpu Numbers": Integer = Value::or_na(cpu.cpus) => "How many CPUs the host has",
            "Occupied Cpu Numbers": Integer = occupied => "On how many of them a thread of the process was seen",
            "Recommend Cpu Numbers": Integer = used => "On how many of them it used any time",
        };
        of.summary("host_cpu_usage", [()], columns)
    });
    let usage = cpu.usage.captured();
    views.lane(|| {
        of.lane("cpu_usage", "CPU Usage", 9).each(usage, |usage: &CpuUsage, events| {
            let name = usage.cpu.map_or(Value::Word("CPU Avg"), |cpu| Value::Numbered("CPU ", cpu.into()));
            add_usage(events, name, usage.time, usage.percent);
        })
    });
    views.table(|| {
        let columns = columns! { |usage: &CpuUsage|
            "timestampNs": Numeric = usage.time => PERIOD_START,
            "cpuId": Numeric = usage.cpu => "The CPU",
            "usage": Numeric = usage.percent => "The percentage of its time that went to the process",
        };
        Table::of_some("CPU_USAGE", usage.len(), |index| usage[index].cpu.map(|_| usage[index]), columns)
    });
}

pub fn memory<'a>(of: SampledSite<'a>, memory: &'a HostMemory, views: &mut Views<'a>) {
    views.summary(|| {
        let (total, percents) = (memory.total_kilobytes, memory.usage.all().iter().map(|usage| usage.percent));
        let [peak, recommended] = peak_and_recommended(percents).map(|percent| rounded(percent * total as f64 / 100.0));
        let columns = columns! { |_: &()|
            "Total Memory(KB)": Integer = total => "The host's memory",
            "Peak Used Memory(KB)": Real = peak => "The most that the process held",
            "Recommend Memory(KB)": Real = recommended => RECOMMENDED,
        };
        of.summary("host_mem_usage", [()], columns)
    });
    let usage = memory.usage.captured();
    views.lane(|| {
        let lane = of.lane("memory_usage", "Memory Usage", 10);
        lane.each(usage, |usage: &MemoryUsage, events| add_usage(events, "Memory Usage", usage.time, usage.percent))
    });
    views.table(|| {
        let columns = columns! { |usage: &MemoryUsage|
            "timestampNs": Numeric = usage.time => PERIOD_START,
            "usage": Numeric = usage.percent => "The percentage of the host's memory that the process held",
        };
        Table::of("HOST_MEM_USAGE", usage, columns)
    });
}

pub fn network<'a>(of: SampledSite<'a>, network: &'a HostNetwork, views: &mut Views<'a>) {
    views.summary(|| {
        let capacity = Value::or_na(network.capacity.map(|bytes| bytes / 1024.0));
        let [peak, recommended] = peak_and_recommended(network.usage.all().iter().map(|usage| usage.rate / 1024.0));
        let columns = columns! { |_: &()|
            "Netcard Speed(KB/s)": Real = capacity => "What all network cards can carry",
            "Peak Used Speed(KB/s)": Real = rounded(peak) => "The most that they received and sent",
            "Recommend Speed(KB/s)": Real = rounded(recommended) => RECOMMENDED,
        };
        of.summary("host_network_usage", [()], columns)
    });
    let usage = network.usage.captured();
    if network.capacity.is_some() {
        views.lane(|| {
            of.lane("network_usage", "Network Usage", 11).each(usage, |usage: &NetworkUsage, events| {
                if let Some(percent) = usage.percent {
                    add_usage(events, "Network Usage", usage.time, percent);
                }
            })
        });
    }
    views.table(|| {
        let columns = columns! { |usage: &NetworkUsage|
            "timestampNs": Numeric = usage.time => PERIOD_START,
            "usage": Numeric = usage.percent => "The mean traffic of a card, as a percentage of its speed",
            "speed": Numeric = usage.rate => "The bytes per second that all cards received and sent",
        };
        Table::of("HOST_NETWORK_USAGE", usage, columns)
    });
}

pub fn disk<'a>(of: SampledSite<'a>, usage: &'a Timed<DiskUsage>, views: &mut Views<'a>) {
    views.summary(|| {
        let figures =
            |rate: fn(&DiskUsage) -> f64| peak_and_recommended(usage.all().iter().map(|usage| rate(usage) / 1024.0));
        let (read, written) = (figures(|usage| usage.read), figures(|usage| usage.written));
        let columns = columns! { |_: &()|
            "Peak Disk Read(KB/s)": Real = rounded(read[0]) => "The fastest that the process read from storage",
            "Recommend Disk Read(KB/s)": Real = rounded(read[1]) => RECOMMENDED,
            "Peak Disk Write(KB/s)": Real = rounded(written[0]) => "The fastest that it wrote",
            "Recommend Disk Write(KB/s)": Real = rounded(written[1]) => RECOMMENDED,
        };
        of.summary("host_disk_usage", [()], columns)
    });
    let usage = usage.captured();
    views.lane(|| {
        let lane = of.lane("disk_usage", "Disk Usage", 12);
        lane.each(usage, |usage: &DiskUsage, events| add_usage(events, "Disk Usage", usage.time, usage.percent))
    });
    views.table(|| {
        let columns = columns! { |usage: &DiskUsage|
            "timestampNs": Numeric = usage.time => PERIOD_START,
            "readRate": Numeric = usage.read => "The bytes per second that the process read",
            "writeRate": Numeric = usage.written => "The bytes per second that it wrote",
            "usage": Numeric = usage.percent => "The percentage of the period that it waited for storage",
        };
        Table::of("HOST_DISK_USAGE", usage, columns)
    });
}

pub fn calls<'a>(of: SampledSite<'a>, calls: &'a Timed<OsCall>, views: &mut Views<'a>) {
    views.summary(|| call_statistic(of, calls.all()));
    let calls = calls.captured();
    views.lane(|| {
        let mut lane = of.lane("os_runtime_api", "OS Runtime API", 13);
        let thread = |id: u32| Thread { id: id.into(), name: format!("Thread {id}"), sort_index: None };
        lane.threads.extend(BTreeSet::from_iter(calls.iter().map(|call| call.thread)).into_iter().map(thread));
        lane.each(calls, |call: &OsCall, events| events.add(&Event::span(call.name, call.thread, call.start, call.end)))
    });
    views.table(|| {
        let columns = columns! { |call: &OsCall|
            "name": Numeric = call.name => "The function",
            "globalTid": Numeric = global_thread(of.site.pid, call.thread) => "The process and the thread that called it",
            "startNs": Numeric = call.start => "When the call began",
            "endNs": Numeric = call.end => "When it returned",
        };
        Table::of("OSRT_API", calls, columns)
    });
}

fn call_statistic<'a>(of: SampledSite<'a>, calls: &'a [OsCall]) -> Table<'a> {
    let all: f64 = calls.iter().map(|call| (call.end - call.start) as f64).sum();
    let with_spread = |calls: Vec<&OsCall>| {
        let mut spread = Spread::default();
        calls.iter().for_each(|call| spread.add(call.end - call.start));
        (*calls[0], spread)
    };
    let mut groups: Vec<_> =
        grouped(calls, |call| (call.thread, call.name.index())).into_values().map(with_spread).collect();
    groups.sort_by_key(|(call, spread)| (Reverse(spread.total), call.thread, &of.profile.strings[call.name]));
    let columns = columns! { |(call, spread): &(OsCall, Spread)|
        let total = spread.total as f64;
        "Process ID": Integer = of.site.pid => "The profiled process",
        "Thread ID": Integer = call.thread => "The thread that called",
        "Name": Text = call.name => "The function",
        "Time(%)": Real = rounded(100.0 * share(total, all)) => "Its share of the time in all listed calls",
        "Time(us)": Real = Value::Micros(spread.total) => "The time in all its calls",
        "Count": Integer = spread.count => "How often it was called",
        "Avg(us)": Real = rounded(total / 1000.0 / spread.count as f64) => "The mean time of a call",
        "Max(us)": Real = Value::Micros(spread.most) => "The longest call",
        "Min(us)": Real = Value::Micros(spread.least) => "The shortest call",
    };
    of.summary("os_runtime_statistic", groups, columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_spike_in_a_hundred_is_not_provided_for() {
        assert_eq!(peak_and_recommended([0.0, 900.0].into_iter().chain([8.0; 99])), [900.0, 10.0]);
    }
}
