//! Whether one very large rank stays within `--memory-limit`.

use anyhow::Result;
use npuprof_sim::Job;

use crate::files::Files;
use crate::report::{Report, megabytes, table, time};
use crate::run::Bench;
use crate::targets::Verdict;
use crate::view;

const FACTOR: u64 = 100;
const LIMIT: u64 = 2 << 30;

fn verdict(bench: &Bench) -> Verdict {
    let work = format!("{} kernels on one rank: `export --type=db`, `top` and `view`", FACTOR * bench.kernels);
    Verdict::new(work, format!("Within `--memory-limit 2G`, which is {}", megabytes(LIMIT)))
}

pub fn not_run(bench: &Bench) -> Verdict {
    verdict(bench).skipped("add --large")
}

pub fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let kernels = FACTOR * bench.kernels;
    eprintln!("{kernels} kernels on one rank");
    let folder = tempfile::tempdir_in(bench.scratch)?;
    let input = folder.path();
    Job { kernels, layers: 28, ..Job::default() }.stream(input, |_, _| {})?;
    let costs = [
        ("`export --type=db`", bench.read_only(&bench.ours, "export DIR --type=db -o OUT --memory-limit 2G", input)?),
        ("`top`", bench.read_only(&bench.ours, "top DIR --memory-limit 2G", input)?),
        ("`view`, to its first picture and its panels", view::cost(&bench.ours, input, 1, true)?),
    ];
    let title = format!("One run on {kernels} kernels ({})", megabytes(Files::under(input)?.bytes()));
    let rows = costs.map(|(name, cost)| vec![name.into(), time(cost.wall), time(cost.cpu), megabytes(cost.peak)]);
    report.sections.push(table(&[&title, "Time", "CPU time", "Peak memory"], rows));
    let peaks = costs.map(|(_, cost)| megabytes(cost.peak)).join(", ");
    report.verdicts.push(verdict(bench).measured(peaks, costs.iter().all(|(_, cost)| cost.peak <= LIMIT)));
    Ok(())
}
