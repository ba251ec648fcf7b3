//! The share of a single capture's CPU time during which only one thread can work.
//!
//! On two cores, serial work `S` and parallel work `P` take `S + P` of CPU time and `S + P / 2` on the clock. So `S` is
//! twice the time less the CPU time, which is how long a core was idle.

use std::time::Duration;

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::files::Files;
use crate::meter::{Cost, Load};
use crate::report::{Report, figure, table, time};
use crate::run::Bench;
use crate::scenario::{Case, DB, TEXT, TOP, TOP_TORCH, TORCH_DB, TORCH_TEXT};
use crate::targets::Verdict;

const MOST_PERCENT: f64 = 5.0;
/// The share of the machine that other work may take. Writing back the copies of the input takes some.
const MOST_LOAD: f64 = 0.3;
const COLUMNS: [&str; 7] =
    ["Work", "Time on one core", "On two", "CPU time on two", "One core idle", "Serial share", "By Amdahl's law"];
const METHOD: &str = "The serial share is the time for which one of two cores is idle, as a share of the CPU time. \
    Starting, exiting and waiting for the disk count as serial, and so does the time that other programs take. \
    Amdahl's law gives it from the times on one core and on two, and also counts work that gets slower beside other \
    work. Neither sees a stage that can use two threads but no more, such as the writing of two files, or a thread \
    that spins on a lock. So on many cores the share is at least this large.";

fn idle(on_two: Cost) -> Duration {
    (2 * on_two.wall).saturating_sub(on_two.cpu)
}

fn serial_percent(on_two: Cost) -> f64 {
    100.0 * idle(on_two).div_duration_f64(on_two.cpu)
}

fn amdahl_percent(on_one: Cost, on_two: Cost) -> f64 {
    100.0 * (2.0 * on_two.wall.div_duration_f64(on_one.wall) - 1.0).max(0.0)
}

pub fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let verdict =
        Verdict::new("The serial share of a single capture", format!("Under {MOST_PERCENT}% of the CPU time"));
    let allowed = sched_getaffinity(None)?;
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).take(2).collect();
    if cores.len() < 2 {
        report.verdicts.push(verdict.skipped("it needs two cores"));
        return Ok(());
    }
    eprintln!("The serial share");
    let before = Load::now()?;
    let measured =
        [TEXT, DB, TORCH_TEXT, TORCH_DB, TOP, TOP_TORCH].map(|case| Ok((case.title, costs(bench, &case, &cores)?)));
    sched_setaffinity(None, &allowed)?;
    let measured: Vec<_> = measured.into_iter().collect::<Result<_>>()?;
    let load = Load::now()?.share_of_others_since(&before);
    if load > MOST_LOAD {
        report.verdicts.push(verdict.skipped(&format!("other work took {:.0}% of the machine", 100.0 * load)));
        return Ok(());
    }
    let rows = measured.iter().map(|&(title, [one, two])| {
        let shares = [serial_percent(two), amdahl_percent(one, two)].map(|percent| format!("{}%", figure(percent)));
        [title.into()].into_iter().chain([one.wall, two.wall, two.cpu, idle(two)].map(time)).chain(shares).collect()
    });
    report.sections.push(format!("{}\n{METHOD}\n", table(&COLUMNS, rows)));
    let shares = measured.iter().map(|&(_, [_, two])| serial_percent(two));
    let (least, most) = (shares.clone().fold(f64::MAX, f64::min), shares.fold(0.0, f64::max));
    report.verdicts.push(verdict.measured(format!("{}% to {}%", figure(least), figure(most)), most < MOST_PERCENT));
    Ok(())
}

/// The median run on one core and that on two. Commands inherit the cores of this thread.
fn costs(bench: &Bench, case: &Case, cores: &[usize]) -> Result<[Cost; 2]> {
    let source = bench.source(case.workload)?;
    let (input, mut costs) = (Files::under(&source)?.raw(), [const { Vec::new() }; 2]);
    for last in (0..bench.runs.get()).flat_map(|_| 0..2) {
        let mut set = CpuSet::new();
        cores[..=last].iter().for_each(|&core| set.set(core));
        sched_setaffinity(None, &set)?;
        costs[last].push(bench.trial(&[bench.ours.clone().into()], case.arguments, &source, &input)?.cost);
    }
    // The idle time is a small difference, so its two terms must be of the same run.
    costs[1].sort_by_key(|&cost| idle(cost));
    Ok([Cost::median(&costs[0]).context("nothing was run")?, costs[1][costs[1].len() / 2]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_methods_find_a_planted_serial_stage() {
        let cost = |wall, cpu| Cost {
            wall: Duration::from_millis(wall),
            cpu: Duration::from_millis(cpu),
            peak: 0,
            was_stopped: false,
        };
        // 250 ms are serial, and 750 ms are parallel.
        let (on_one, on_two) = (cost(1000, 1000), cost(625, 1000));
        assert_eq!([serial_percent(on_two), amdahl_percent(on_one, on_two)], [25.0, 25.0]);
    }
}
