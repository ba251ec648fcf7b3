//! How the CPU time of each command grows with ten times the kernels, steps, ranks or Python calls.

use std::path::Path;

use anyhow::{Context, Result};
use npuprof_sim::{Job, torch, write_python_calls};

use crate::report::{Report, figure, table, time};
use crate::run::Bench;
use crate::targets::Verdict;
use crate::view;

const MOST_TIMES: f64 = 11.0;
const MOST_RUNS: usize = 3;
const VIEW: &str = "view DIR";

const COMMANDS: [(&str, &str); 14] = [
    ("`export`", "export DIR -o OUT"),
    ("`export --type=db`", "export DIR --type=db -o OUT"),
    ("`export --format parquet`", "export DIR --format parquet -o OUT"),
    ("`export --format perfetto`", "export DIR --format perfetto -o OUT"),
    ("`torch --type text`", "torch DIR --type text -o OUT"),
    ("`torch --type db`", "torch DIR --type db -o OUT"),
    ("`top`", "top DIR"),
    ("`diff`", "diff DIR DIR"),
    ("`whatif`", "whatif DIR"),
    ("`memory`", "memory DIR"),
    ("`sql`", "sql DIR 'SELECT type, count(*), sum(duration_ns) FROM kernels GROUP BY 1'"),
    ("`report`", "report DIR -o OUT"),
    ("`check`", "check DIR"),
    ("`view`, to its first picture", VIEW),
];

#[derive(Clone, Copy)]
enum Dimension {
    Kernels,
    Steps,
    Ranks,
    PythonCalls,
}

impl Dimension {
    const ALL: [Self; 4] = [Self::Kernels, Self::Steps, Self::Ranks, Self::PythonCalls];
    const STEPS: u64 = 20;
    const RANKS: u64 = 8;

    fn name(self) -> &'static str {
        ["kernels", "steps", "ranks", "Python calls"][self as usize]
    }

    /// Writes a PyTorch profile that is `factor` times as large as one of about `kernels`, and gives its size along
    /// this dimension.
    fn write(self, kernels: u64, factor: u64, folder: &Path) -> Result<u64> {
        let plain = Job { l2_cache: false, markers: false, step_marks: false, ..Job::default() };
        let per_step = |layers: u64| 12 * layers + 5;
        let (job, size) = match self {
            Self::Kernels => {
                let layers = factor * kernels.div_ceil(12 * Self::STEPS);
                let kernels = Self::STEPS * per_step(layers);
                (Job { kernels, layers: layers as u32, ..plain }, kernels)
            }
            Self::Steps => {
                let steps = factor * kernels.div_ceil(per_step(2));
                (Job { kernels: steps * per_step(2), layers: 2, ..plain }, steps)
            }
            Self::Ranks => {
                let ranks = factor * Self::RANKS;
                (Job { kernels: kernels.div_ceil(Self::RANKS), layers: 28, ranks: ranks as u32, ..plain }, ranks)
            }
            Self::PythonCalls => {
                // A call costs about a tenth of what a kernel does.
                let calls = factor * 10 * kernels;
                write_python_calls(calls, folder)?;
                return Ok(calls);
            }
        };
        torch::write_with_memory(&job, folder)?;
        Ok(size)
    }
}

/// One command along one dimension.
struct Growth {
    command: &'static str,
    dimension: Dimension,
    ratio: f64,
    cell: String,
}

pub fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let (mut titles, mut growths) = (vec!["Growth of the CPU time".to_owned()], Vec::new());
    for dimension in Dimension::ALL {
        eprintln!("Ten times the {}", dimension.name());
        let folder = tempfile::tempdir_in(bench.scratch)?;
        let [small, large] = ["small", "large"].map(|name| folder.path().join(name));
        let kernels = bench.kernels.div_ceil(4);
        let sizes = [dimension.write(kernels, 1, &small)?, dimension.write(kernels, 10, &large)?];
        titles.push(format!("{} to {} {}", sizes[0], sizes[1], dimension.name()));
        let ranks = if matches!(dimension, Dimension::Ranks) { sizes } else { [1, 1] };
        for command in COMMANDS {
            growths.push(growth(bench, dimension, command, [(&small, ranks[0]), (&large, ranks[1])])?);
        }
    }
    let row = |(command, _): (&'static str, _)| {
        let cells = growths.iter().filter(|growth| growth.command == command).map(|growth| growth.cell.clone());
        [command.to_owned()].into_iter().chain(cells).collect()
    };
    let method = format!(
        "Each cell has the ratio, and the CPU time on the larger input. Times are the least of {} runs, because the \
         kernel's cost for a fresh page varies widely.",
        bench.runs.get().min(MOST_RUNS)
    );
    report.sections.push(format!("{}\n{method}\n", table(&titles, COMMANDS.map(row))));

    let worst = growths.iter().max_by(|a, b| a.ratio.total_cmp(&b.ratio)).context("nothing was run")?;
    let within = growths.iter().filter(|growth| growth.ratio <= MOST_TIMES).count();
    let (ratio, command, dimension) = (figure(worst.ratio), worst.command, worst.dimension.name());
    let measured = format!("{within} of {} are within it; the most is {ratio} ({command}, {dimension})", growths.len());
    let verdict = Verdict::new(
        "Ten times the kernels, steps, ranks or Python calls, for every command",
        format!("{MOST_TIMES} times the CPU time"),
    );
    report.verdicts.push(verdict.measured(measured, within == growths.len()));
    Ok(())
}

/// Each input comes with its number of ranks.
fn growth(
    bench: &Bench,
    dimension: Dimension,
    (command, arguments): (&'static str, &str),
    [small, large]: [(&Path, u64); 2],
) -> Result<Growth> {
    let cost = |npuprof: &Path, (input, ranks): (&Path, u64)| match arguments {
        VIEW => view::cost(npuprof, input, ranks as usize, false),
        _ => bench.read_only(npuprof, arguments, input),
    };
    let mut times: [Vec<_>; 3] = Default::default();
    for _ in 0..bench.runs.get().min(MOST_RUNS) {
        times[0].push(cost(&bench.ours, small)?.cpu);
        times[1].push(cost(&bench.ours, large)?.cpu);
        // An older build may not have the command.
        times[2].extend(bench.baseline.as_deref().and_then(|baseline| Some(cost(baseline, large).ok()?.cpu)));
    }
    let [small, large, baseline] = times.map(|times| times.into_iter().min());
    let (small, large) = small.zip(large).context("nothing was run")?;
    let ratio = large.div_duration_f64(small);
    let compared = baseline.map(|other| format!(", {} of the baseline's", figure(large.div_duration_f64(other))));
    let cell = format!("{} ({}{})", figure(ratio), time(large), compared.unwrap_or_default());
    Ok(Growth { command, dimension, ratio, cell })
}
