//! Work that need not be done: kernels that could be one, and compilation while the job runs.

use npuprof_base::statistics::share;
use npuprof_base::units::{counted, duration, percent};
use npuprof_causality::{JobGraph, Target};
use serde_json::json;

use super::communication::in_all_steps;
use super::gains::{Gains, without};
use super::{Finding, MAX_OF_A_KIND, command};
use crate::Top;

/// The least share of a step that a cure has to gain.
const LEAST_GAIN: f64 = 0.02;
/// A single compilation is a warm-up, and shows as a stall.
const LEAST_COMPILATIONS: u64 = 3;

/// `known` has the findings about the host, which may already name the compiler.
pub(super) fn all(top: &Top, job: &JobGraph, gains: &Gains, known: &[Finding]) -> Vec<Finding> {
    let is_named = known.iter().any(|finding| finding.code == "host-bound" && finding.facts["kind"] == "compilation");
    let compilation = (!is_named).then(|| compilation(top, job, gains)).flatten();
    fusible(top, job, gains).into_iter().chain(compilation).collect()
}

fn fusible(top: &Top, job: &JobGraph, gains: &Gains) -> Option<Finding> {
    let (saves_ns, mut chains) = (gains.of(&without(Target::Fusible))?, job.chains());
    chains.truncate(MAX_OF_A_KIND);
    let (first, part) = (chains.first()?, share(saves_ns, job.step()?));
    let describe = |chain: &npuprof_causality::Chain| {
        format!(
            "{}: {} in {} besides the longest kernel of each.",
            chain.types,
            duration(chain.removed_ns),
            counted(chain.count, "run")
        )
    };
    (part >= LEAST_GAIN && !top.is_benchmark).then(|| Finding {
        code: "fusible-kernels",
        subject: Some(first.types.clone()),
        title: format!("Fusing runs of elementwise kernels would gain up to {}", percent(part)),
        evidence: chains.iter().map(describe).collect(),
        advice: "Use a fused operator of torch_npu for them, or compile that code with torch.compile.".into(),
        time_ns: in_all_steps(top, saves_ns),
        saves_ns,
        facts: json!({ "share": part, "chains": chains }),
        next: command("top", &["--kernel", first.types.split(' ').next().unwrap_or_default(), "--by", "shape"]),
        ..Finding::default()
    })
}

fn compilation(top: &Top, job: &JobGraph, gains: &Gains) -> Option<Finding> {
    let found = Some(job.compilation()).filter(|found| found.count >= LEAST_COMPILATIONS * top.devices.len() as u64)?;
    let saves_ns = gains.of(&without(Target::Compiler))?;
    (share(saves_ns, job.step()?) >= LEAST_GAIN).then(|| Finding {
        code: "dynamic-compilation",
        title: format!("Kernels are compiled while the job runs, in {}", counted(found.count, "call")),
        evidence: vec![format!("Those calls take {} on the mean rank.", duration(top.per_device(found.total_ns)))],
        advice: "Pad the inputs to fewer shapes, or call torch.npu.set_compile_mode(jit_compile=False).".into(),
        time_ns: top.per_device(found.total_ns),
        saves_ns,
        facts: json!(found),
        next: command("whatif", &["--scale", "host:*Compile*=0"]),
        ..Finding::default()
    })
}
