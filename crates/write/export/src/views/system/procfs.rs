//! The CPU time and the memory of an operating system and its processes, on the host or on a device.

use std::cmp::Reverse;

use npuprof_sink::{Views, columns};
use npuprof_system::numbers::{mean, share};
use npuprof_system::{CpuTicks, Process, ProcessCpu, ProcessMemory, SystemMemory};

use super::{SampledSite, rounded};

/// The mean of each column, rounded down.
fn whole_means<const N: usize>(rows: impl ExactSizeIterator<Item = [u64; N]>) -> [u64; N] {
    let (count, mut sums) = (rows.len().max(1) as u128, [0u128; N]);
    rows.for_each(|row| sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += u128::from(value)));
    sums.map(|sum| (sum / count) as u64)
}

pub fn system_cpu<'a>(of: SampledSite<'a>, kinds: &'a [CpuTicks], views: &mut Views<'a>) {
    views.summary(|| {
        let columns = columns! { |ticks: &CpuTicks|
            let percent = |part| rounded(100.0 * share(part, ticks.total));
            "Cpu Type": Text = ticks.kind => "The kind of CPU",
            "User(%)": Real = percent(ticks.user) => "Its share of the time since boot in user code",
            "Sys(%)": Real = percent(ticks.system) => "Its share in the kernel",
            "IoWait(%)": Real = percent(ticks.io_wait) => "Its share of waiting for input and output",
            "Irq(%)": Real = percent(ticks.interrupts) => "Its share in hardware interrupts",
            "Soft(%)": Real = percent(ticks.soft_interrupts) => "Its share in software interrupts",
            "Idle(%)": Real = percent(ticks.idle) => "Its share of doing nothing",
        };
        of.summary("cpu_usage", kinds, columns)
    });
}

pub fn system_memory<'a>(of: SampledSite<'a>, samples: &'a [SystemMemory], views: &mut Views<'a>) {
    views.summary(|| {
        let columns = columns! { |&[total, free, buffers, cached, shared, limit, committed, huge, free_huge]: &[u64; 9]|
            "Memory Total(kB)": Integer = total => "The system's memory",
            "Memory Free(kB)": Integer = free => "The mean that was free",
            "Buffers(kB)": Integer = buffers => "The mean in buffers",
            "Cached(kB)": Integer = cached => "The mean in the page cache",
            "Share Memory(kB)": Integer = shared => "The mean that was shared",
            "Commit Limit(kB)": Integer = limit => "The mean limit of virtual memory",
            "Committed AS(kB)": Integer = committed => "The mean of the virtual memory that was promised",
            "Huge Pages Total(pages)": Integer = huge => "The mean number of huge pages",
            "Huge Pages Free(pages)": Integer = free_huge => "The mean number of them that were free",
        };
        of.summary("sys_mem", [whole_means(samples.iter().map(|sample| sample.values))], columns)
    });
}

pub fn process_cpu<'a>(of: SampledSite<'a>, processes: &'a [Process<ProcessCpu>], views: &mut Views<'a>) {
    views.summary(|| {
        let mut usage: Vec<_> =
            processes.iter().map(|process| (process, mean(process.samples.iter().map(ProcessCpu::percent)))).collect();
        usage.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.pid.cmp(&b.0.pid)));
        let columns = columns! { |&(process, percent): &(&Process<ProcessCpu>, f64)|
            "PID": Integer = process.pid => "The process",
            "Name": Text = &process.name => "Its name",
            "CPU(%)": Real = rounded(percent) => "Its mean share of all CPU time since boot",
        };
        of.summary("process_cpu_usage", usage, columns)
    });
}

pub fn process_memory<'a>(of: SampledSite<'a>, processes: &'a [Process<ProcessMemory>], views: &mut Views<'a>) {
    views.summary(|| {
        let means = |samples: &[ProcessMemory]| whole_means(samples.iter().map(|of| [of.size, of.resident, of.shared]));
        let mut usage: Vec<_> = processes.iter().map(|process| (process, means(&process.samples))).collect();
        usage.sort_by_key(|(process, pages)| (Reverse(pages.map(u128::from).iter().sum::<u128>()), process.pid));
        let columns = columns! { |&(process, [size, resident, shared]): &(&Process<ProcessMemory>, [u64; 3])|
            "PID": Integer = process.pid => "The process",
            "Name": Text = &process.name => "Its name",
            "Size(pages)": Integer = size => "The mean of its virtual memory",
            "Resident(pages)": Integer = resident => "The mean of what it had in memory",
            "Shared(pages)": Integer = shared => "The mean of what it shared",
        };
        of.summary("process_mem", usage, columns)
    });
}
