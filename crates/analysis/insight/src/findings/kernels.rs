//! Kernels that are slower than they need be, or that need not run.

use std::cmp::Reverse;

use npuprof_base::ranges;
use npuprof_base::statistics::{share, total};
use npuprof_base::units::{counted, duration, percent, three_digits};
use npuprof_model::{Fact, Nanos};
use serde_json::json;

use super::{Finding, MAX_OF_A_KIND, command};
use crate::Top;
use crate::summary::Key;
use crate::top::Heavy;

/// Shares of the time of all kernels.
const AI_CPU: f64 = 0.05;
const CONVERSIONS: f64 = 0.10;
/// The share of its ranks' computing time that a slow shape must lose.
const LEAST_LOSS: f64 = 0.02;
/// A kernel above this share of its roofline is about as fast as kernels get.
const GOOD_SHARE: f64 = 0.6;
/// Below this, a kernel's time is mostly that of starting it, whatever its shape.
const LEAST_DURATION: Nanos = 50_000;
const CONVERTING_TYPES: [&str; 3] = ["TransData", "Transpose", "Cast"];

fn weight(group: &Heavy) -> String {
    let (label, runs) = (group.key.label(), counted(group.count, "run"));
    format!("{label}: {} in {runs}, with a median of {}.", duration(group.total_ns), duration(group.p50_ns))
}

fn kernel_time(top: &Top) -> &'static str {
    if top.has_all_work { "the kernel time" } else { "the selected kernels' time" }
}

/// A finding about some kernel types, if together they have at least the share `least`.
fn about_types(top: &Top, types: Vec<&Heavy>, least: f64, [code, what, advice]: [&'static str; 3]) -> Option<Finding> {
    let (part, time) =
        (types.iter().map(|group| group.share).sum::<f64>(), total(types.iter().map(|group| group.total_ns)));
    let by =
        [(Fact::Python, "line"), (Fact::Operators, "operator")].into_iter().find(|&(fact, _)| top.has.contains(fact));
    (part >= least).then(|| Finding {
        code,
        title: format!("{what} take {} of {}", percent(part), kernel_time(top)),
        evidence: types.iter().copied().take(MAX_OF_A_KIND).map(weight).collect(),
        advice: advice.into(),
        time_ns: top.per_device(time),
        saves_ns: top.per_step(time),
        facts: json!({ "share": part, "total_ns": time, "types": types.iter().map(|group| &group.key.op_type).collect::<Vec<_>>() }),
        next: command("top", &["--kernel", &types[0].key.op_type, "--by", by.map_or("shape", |(_, by)| by)]),
        ..Finding::default()
    })
}

pub(super) fn ai_cpu(top: &Top, types: &[Heavy]) -> Option<Finding> {
    // Those that unfold collectives belong there, and so does the scheduler of a PyPTO kernel.
    let belongs = |op_type: &str| op_type.ends_with("AicpuKernel") || op_type.starts_with("PYPTO_");
    let fell_back = |key: &Key| key.core.as_deref() == Some("AI_CPU") && !belongs(&key.op_type);
    let advice = "An operator often falls back to the AI CPU for its data type, such as int64 or double. Try another.";
    let types = types.iter().filter(|group| fell_back(&group.key)).collect();
    about_types(top, types, AI_CPU, ["ai-cpu", "Kernels on the AI CPU", advice])
}

pub(super) fn conversions(top: &Top, types: &[Heavy]) -> Option<Finding> {
    let advice = "Keep tensors in the format and data type that their consumers need.";
    let types = types.iter().filter(|group| CONVERTING_TYPES.contains(&&*group.key.op_type)).collect();
    about_types(top, types, CONVERSIONS, ["conversions", "Conversions of format and type", advice])
}

/// The shapes that run at under half the rate that they could, and lose the most by it.
pub(super) fn low_utilisation(top: &Top) -> Vec<Finding> {
    let devices_of =
        |shape: &Heavy| top.devices.iter().filter(|device| shape.ranks.contains(&device.rank)).collect::<Vec<_>>();
    let is_slow = |shape: &&Heavy| {
        let saves = shape.saves_ns.unwrap_or(0);
        share(saves, shape.total_ns) >= 0.5
            && shape.p50_ns >= LEAST_DURATION
            && shape.peak_share.is_none_or(|share| share < GOOD_SHARE)
            && share(saves, total(devices_of(shape).iter().map(|device| device.time.computing_ns))) >= LEAST_LOSS
    };
    let mut slow: Vec<_> = top.shapes.iter().filter(is_slow).collect();
    slow.sort_by_key(|shape| Reverse(shape.saves_ns));
    let describe = |shape: &Heavy| {
        let (devices, saves, tflops) = (devices_of(shape), shape.saves_ns?, shape.tflops?);
        let is_alike =
            |other: &&Heavy| (&other.key.op_type, &other.data_type) == (&shape.key.op_type, &shape.data_type);
        let possible =
            top.shapes.iter().filter(is_alike).filter(|other| other.peak_share.is_none_or(|share| share <= 1.0));
        let best = possible.max_by(|a, b| a.tflops.unwrap_or(0.0).total_cmp(&b.tflops.unwrap_or(0.0)))?;
        let of_roofline =
            shape.peak_share.map(|share| format!(", {} of its roofline", percent(share))).unwrap_or_default();
        let ranks = ranges(shape.ranks.iter().copied());
        let on_ranks = if shape.ranks.len() < top.ranks { format!(" on rank {ranks}") } else { String::new() };
        // Where its savings are less than the best rate would give, moving its data is what bounds it.
        let possible_tflops = tflops * share(shape.total_ns, shape.total_ns - saves);
        let gb_per_s = shape.gb_per_s.filter(|_| best.tflops.is_some_and(|best| possible_tflops < 0.95 * best));
        let (standard, advice) = match gb_per_s {
            Some(rate) => (
                format!(
                    "Moving its data bounds it. It moves {} GB/s, and could move {} GB/s.",
                    three_digits(rate),
                    three_digits(rate * possible_tflops / tflops)
                ),
                "Give it a larger batch or a narrower data type, or store its weight in another layout.",
            ),
            None => (
                format!("{} reaches {} TFLOPS in this run.", best.key.label(), three_digits(best.tflops?)),
                "Pad its sizes to multiples of 256, split its longest side, or store its weight in another layout.",
            ),
        };
        Some(Finding {
            code: "low-utilisation",
            subject: Some(shape.key.label()),
            title: format!("{}{on_ranks} reaches only {} TFLOPS{of_roofline}", shape.key.label(), three_digits(tflops)),
            evidence: vec![
                format!(
                    "It takes {} in {}, and could save {}.",
                    duration(shape.total_ns),
                    counted(shape.count, "run"),
                    duration(saves)
                ),
                standard,
            ],
            advice: advice.into(),
            time_ns: saves / devices.len() as Nanos,
            saves_ns: saves / total(devices.iter().map(|device| device.steps.max(1) as Nanos)),
            facts: json!({
                "type": shape.key.op_type, "input_shapes": shape.key.input_shapes, "ranks": shape.ranks, "tflops": tflops,
                "best_tflops": best.tflops, "peak_share": shape.peak_share, "total_ns": shape.total_ns, "lost_ns": saves,
            }),
            next: command("top", &["--kernel", &shape.key.op_type, "--by", "shape"]),
            ..Finding::default()
        })
    };
    slow.into_iter().filter_map(describe).take(MAX_OF_A_KIND).collect()
}

pub(super) fn heaviest(top: &Top, types: &[Heavy]) -> Option<Finding> {
    let first = types.first()?;
    let bound = first.bound_with_ratio();
    let pipe = bound.map(|(pipe, ratio)| format!("Its busiest pipe is {pipe}, in {} of the cycles.", percent(ratio)));
    let rate = first.tflops.map(|tflops| format!("{} TFLOPS", three_digits(tflops)));
    let rate = rate.or_else(|| first.gb_per_s.map(|rate| format!("{} GB/s", three_digits(rate)))).map(|rate| {
        let of_roofline = first.peak_share.map(|share| format!(", {} of its roofline", percent(share)));
        format!("It reaches {rate}{}.", of_roofline.unwrap_or_default())
    });
    let efficiency = rate.into_iter().chain(pipe).reduce(|rate, pipe| format!("{rate} {pipe}"));
    Some(Finding {
        code: "heaviest-kernel",
        subject: Some(first.key.label()),
        title: format!("{} takes {} of {}", first.key.label(), percent(first.share), kernel_time(top)),
        evidence: [weight(first)].into_iter().chain(efficiency).collect(),
        advice: advice_for_heaviest(top, first),
        time_ns: top.per_device(first.total_ns),
        facts: json!({
            "type": first.key.op_type, "share": first.share, "total_ns": first.total_ns, "tflops": first.tflops,
            "gb_per_s": first.gb_per_s, "peak_share": first.peak_share, "bound": first.bound,
        }),
        next: command("top", &["--kernel", &first.key.op_type, "--by", "shape"]),
        ..Finding::default()
    })
}

fn advice_for_heaviest(top: &Top, kernel: &Heavy) -> String {
    let is_on_gpu = top.devices.iter().any(|device| device.is_gpu);
    let slowest_cores = kernel.blocks.iter().max_by_key(|blocks| blocks.max_ns);
    let advice = match kernel.bound_with_ratio() {
        _ if slowest_cores.is_some_and(|blocks| share(blocks.mean_ns, blocks.max_ns) < 0.7) => {
            "A few of its blocks do most of the work, and the others wait: split the work more evenly."
        }
        _ if kernel.peak_share.is_some_and(|share| share >= GOOD_SHARE) => {
            "It is near what the chip can do, so only less work or a narrower data type will gain much."
        }
        None if kernel.key.core.as_deref() == Some("AI_CPU") => "It runs on the AI CPU, which has no pipes to count.",
        None if is_on_gpu => "Look at its shapes, and at the operators that launch it.",
        None if top.has.contains(Fact::Counters) => {
            "The profile has no usable pipe counters for it; `npuprof check` says if they were impossible, and the view `counters` has the rest."
        }
        None => return format!("Collect with {} to see which pipe bounds it.", top.has.how_to_record(Fact::Counters)),
        Some((_, ..0.4)) => "No pipe is busy for long: its runs may be too small, or its pipes wait for each other.",
        Some(("mac" | "vec", _)) => "Arithmetic bounds it: try a narrower data type, or less work.",
        Some(("scalar", _)) => "Scalar instructions bound it: try larger or aligned shapes.",
        Some(_) => "Moving data bounds it: try fusing it with its neighbours, aligned shapes or a narrower data type.",
    };
    advice.into()
}
