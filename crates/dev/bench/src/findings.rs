//! From raw data to findings: `top`, against torch_npu's `analyse` and then msprof-analyze's advisor.

use std::env;
use std::ffi::OsString;
use std::iter::once;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::files::Files;
use crate::meter::{self, Cost};
use crate::peers::cann_msprof;
use crate::report::{Report, figure, summary};
use crate::run::{Bench, command};
use crate::scenario::{TOP_TORCH, Workload, torch_profiles};
use crate::targets::Verdict;

const TIMES_AS_FAST: f64 = 2000.0;

pub fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let row = bench.case(&TOP_TORCH)?;
    let ours = row.ours;
    report.rows.push(row);
    let verdict = Verdict::new(
        "From raw data to findings: `top`, against torch_npu's `analyse` and `msprof-analyze advisor all`",
        format!("{TIMES_AS_FAST} times as fast"),
    );
    let Some((analyse, advisor)) = bench.peers.torch_npu().zip(bench.peers.program("msprof-analyze")) else {
        report.verdicts.push(verdict.skipped("give a --python that has torch_npu, and one that has msprof-analyze"));
        return Ok(());
    };
    let [parsing, advice] = time_vendor(bench, analyse, &advisor)?;
    let parser = cann_msprof().map_or(", with npuprof in place of CANN's msprof, which shortens it", |_| "");
    let ending = if advice.was_stopped { "was stopped after" } else { "took" };
    report.notes.push(format!(
        "torch_npu's `analyse` took {}{parser}. The advisor {ending} {}.",
        summary(parsing),
        summary(advice)
    ));
    let ratio = (parsing.wall + advice.wall).div_duration_f64(ours.wall);
    let cpu_ratio = (parsing.cpu + advice.cpu).div_duration_f64(ours.cpu);
    let bound = if advice.was_stopped { "at least " } else { "" };
    let measured = format!("{bound}{} times, and {} in CPU time", figure(ratio), figure(cpu_ratio));
    report.verdicts.push(verdict.measured(measured, ratio >= TIMES_AS_FAST));
    Ok(())
}

fn time_vendor(bench: &Bench, mut analyse: Vec<OsString>, advisor: &Path) -> Result<[Cost; 2]> {
    eprintln!("torch_npu's `analyse`");
    if cann_msprof().is_none() {
        let shim = bench.scratch.join("shim");
        meter::measure(&command(&[bench.ours.clone().into()], "shim DIR", &shim))?;
        let mut setting = OsString::from("PATH=");
        let path = env::var_os("PATH").unwrap_or_default();
        setting.push(env::join_paths(once(shim.join("bin")).chain(env::split_paths(&path)))?);
        analyse.splice(..0, ["env".into(), setting]);
    }
    let source = bench.source(Workload::Torch)?;
    let parsed = bench.trial(&analyse, "torch DIR --type text", &source, &Files::under(&source)?.raw())?;
    // torch_npu logs its failures, and exits with 0.
    ensure!(parsed.output.only(["kernel_details", ".csv"]).is_some(), "torch_npu wrote no table of kernels");

    eprintln!("msprof-analyze's advisor, for at most {} s", bench.advisor_limit);
    let out = tempfile::tempdir_in(bench.scratch)?;
    // Given the parent of a lone profile, the advisor finds no kernels and skips all checks of them.
    let profiles = torch_profiles(&parsed.copy)?;
    let folder = if let [only] = &profiles[..] { only } else { &parsed.copy };
    let mut advise = command(&[advisor.into()], "advisor all -d DIR -o", folder);
    advise.push(out.path().into());
    let advice = meter::measure_within(&advise, bench.advisor_limit)?;
    let has_advice = Files::under(out.path())?.only(["mstt_advisor", ".html"]).is_some();
    ensure!(advice.was_stopped || has_advice, "the advisor ended, and wrote no advice");
    Ok([parsed.cost, advice])
}
