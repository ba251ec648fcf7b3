//! The performance counters of the device's CPUs, and the functions in which they were read.

use npuprof_sink::{Table, Value, Views, columns};
use npuprof_system::{CpuCounts, Tally, event_name};

use super::{SampledSite, rounded};

const CYCLES: &str = "The cycles that were sampled there";
const SHARE: &str = "Their share of all sampled cycles";
const TOP_ADDRESSES: usize = 5;

pub fn ai_and_control<'a>(of: SampledSite<'a>, counts: &'a [CpuCounts<(String, String)>; 2], views: &mut Views<'a>) {
    for (cpu, counts) in ["ai_cpu", "ctrl_cpu"].into_iter().zip(counts) {
        views.summary(|| events(of, cpu, &counts.events));
        views.summary(|| {
            let columns = columns! { |&((function, module), cycles, percent): &(&(String, String), u64, f64)|
                "Function": Text = function => "The function that the CPU was in",
                "Module": Text = module => "The program or library that has it",
                "Cycles": Numeric = cycles => CYCLES,
                "Cycles(%)": Real = rounded(percent) => SHARE,
            };
            of.summary(&format!("{cpu}_top_function"), counts.cycles.ranking(), columns)
        });
    }
}

pub fn scheduler<'a>(of: SampledSite<'a>, counts: &'a CpuCounts<u64>, views: &mut Views<'a>) {
    views.summary(|| events(of, "ts_cpu", &counts.events));
    views.summary(|| {
        let mut top = counts.cycles.ranking();
        top.truncate(TOP_ADDRESSES);
        let columns = columns! { |&(address, cycles, percent): &(&u64, u64, f64)|
            "Function": Text = &format!("{address:#x}") => "The address that the CPU was at",
            "Cycles": Numeric = cycles => CYCLES,
            "Cycles(%)": Real = rounded(percent) => SHARE,
        };
        of.summary("ts_cpu_top_function", top, columns)
    });
}

fn events<'a>(of: SampledSite<'a>, cpu: &str, counts: &'a Tally<u64>) -> Table<'a> {
    let columns = columns! { |&(&event, count, _): &(&u64, u64, f64)|
        "Event": Text = &format!("{event:#x}") => "The number of the event",
        "Name": Text = Value::or_na(event_name(event)) => "Arm's name for it",
        "Count": Numeric = count => "How often it happened",
    };
    of.summary(&format!("{cpu}_pmu_events"), counts.ranking(), columns)
}
