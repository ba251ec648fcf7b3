//! The device waits for the host: for the data loader, or all the time.

use npuprof_base::statistics::{share, total};
use npuprof_base::units::{duration, percent};
use npuprof_causality::{JobGraph, Target};
use npuprof_model::{Fact, Nanos};
use serde_json::{Value, json};

use super::gains::without;
use super::{Finding, MAX_OF_A_KIND, command, stalls};
use crate::summary::{Idle, IdleKind, Moment};
use crate::{Summary, Top};

/// Shares of a device's time outside set-up.
const DATA_LOADING: f64 = 0.03;
const HOST_BOUND: f64 = 0.15;
/// One function with this share is enough, even if the host is otherwise ahead.
const ONE_CAUSE: f64 = 0.05;

/// No idle time is in two findings. A kernel benchmark is expected to idle between its launches.
pub(super) fn all(top: &Top, summary: &Summary, job: &JobGraph) -> Vec<Finding> {
    if top.is_benchmark {
        return Vec::new();
    }
    let (loading, mut rest): (Vec<_>, Vec<_>) =
        top.idle.iter().filter(|row| row.kind.is_host()).cloned().partition(|row| row.kind == IdleKind::DataLoader);
    let loading = data_loading(top, &loading);
    let mut stalls = stalls::of(top);
    stalls.retain(|gap| gap.kind != IdleKind::DataLoader || loading.is_none());
    for gap in &stalls {
        if let Some(row) =
            rest.iter_mut().find(|row| row.kind == gap.kind && (gap.behind.is_none() || row.behind == gap.behind))
        {
            row.total_ns -= if gap.behind.is_some() { gap.behind_ns } else { gap.duration_ns }.min(row.total_ns);
        }
    }
    let mut findings = stalls::describe(top, summary, job, &stalls);
    // Stalls would pass for a slow host in the replay.
    let costs_much = || {
        let gain = job.gain(&without(Target::Dispatch)).zip(job.step()).filter(|_| stalls.is_empty());
        gain.is_some_and(|(gain, step)| share(gain, step) >= HOST_BOUND)
    };
    let bound = host_bound(top, &Idle::by_cause(&rest), &summary.after_synchronising, costs_much);
    findings.extend(loading.into_iter().chain(bound.or_else(|| idle_without_launches(top).filter(|_| costs_much()))));
    findings
}

pub(super) fn how_to_see(top: &Top) -> String {
    let activity = if top.has.contains(Fact::Framework) && !top.has.contains(Fact::Operators) {
        "ProfilerActivity.CPU and "
    } else {
        ""
    };
    format!("Naming the function needs {activity}{}.", top.has.how_to_record(Fact::Python))
}

pub(super) fn advice(top: &Top, kind: IdleKind) -> String {
    match kind {
        IdleKind::Python => "Make that function faster, or run it while the device is still busy with the step before.".into(),
        IdleKind::DataLoader => {
            "Give the DataLoader more num_workers, set pin_memory and persistent_workers, or prepare the data beforehand.".into()
        }
        IdleKind::GarbageCollection => "Call gc.freeze() after set-up, or gc.disable() and collect between steps.".into(),
        IdleKind::Synchronisation => "Synchronize less: keep .item(), .cpu() and tests of tensors out of the step.".into(),
        IdleKind::Compilation => "Warm up with every shape, pad to fewer shapes, or call torch.npu.set_compile_mode(jit_compile=False).".into(),
        IdleKind::Unrecorded if !top.has.contains(Fact::Python) => {
            format!("Launch fewer and larger kernels, use graph mode, or speed up the code between launches. {}", how_to_see(top))
        }
        _ => "Launch fewer and larger kernels: fuse operators, use graph mode or a larger batch, and synchronize less.".into(),
    }
}

/// Such as `4.02 ms a step`, for a sum over the devices.
fn each_step(top: &Top, time: Nanos) -> String {
    format!("{}{}", duration(top.per_step(time)), if top.steps.len() > 1 { " a step" } else { "" })
}

fn located(row: &Idle) -> String {
    let name = row.label();
    row.line.as_ref().map_or_else(|| name.into(), |line| format!("{name}, from {line}"))
}

/// `_prepare_inputs` for `runner.py(12): _prepare_inputs`.
fn function_name(row: &Idle) -> Option<String> {
    let name = row.behind.as_deref().filter(|_| row.kind != IdleKind::Unrecorded)?;
    Some(name.rsplit_once("): ").map_or(name, |(_, function)| function).into())
}

/// The numbers of a finding about idle `time`, whose greatest cause is `first`. `cause` has the facts that name it.
fn about_idle(top: &Top, first: &Idle, time: Nanos, cause: Value) -> Finding {
    let amount = json!({ "share": top.share_of_work(time), "idle_ns": top.per_step(time) });
    let Moment { capture, start_ns, duration_ns, .. } = first.longest;
    let longest = json!({ "capture": capture, "start_ns": start_ns, "duration_ns": duration_ns });
    let facts = [amount, cause, longest].into_iter().filter_map(|part| part.as_object().cloned()).flatten().collect();
    Finding { time_ns: top.per_device(time), saves_ns: top.per_step(time), facts, ..Finding::default() }
}

fn data_loading(top: &Top, rows: &[Idle]) -> Option<Finding> {
    let (first, time) = (rows.first()?, total(rows.iter().map(|row| row.total_ns)));
    let part = top.share_of_work(time);
    (part >= DATA_LOADING).then(|| Finding {
        code: "data-loading",
        subject: function_name(first),
        title: format!("The device waits for the data loader {} of the time", percent(part)),
        evidence: vec![format!("It is idle for {} while the host is in {}.", each_step(top, time), located(first))],
        advice: advice(top, IdleKind::DataLoader),
        next: command("whatif", &["--scale", "loader=0"]),
        ..about_idle(top, first, time, json!({ "behind": first.behind, "line": first.line }))
    })
}

/// `rows` have the greatest first. `costs_much` asks the replay, which also sees the host's part of the launch latency.
fn host_bound(
    top: &Top,
    rows: &[Idle],
    after_synchronising: &[Idle],
    costs_much: impl Fn() -> bool,
) -> Option<Finding> {
    let (first, time) = (rows.first()?, total(rows.iter().map(|row| row.total_ns)));
    let part = top.share_of_work(time);
    let has_one_cause = first.kind != IdleKind::Unrecorded && top.share_of_work(first.total_ns) >= ONE_CAUSE;
    let latency = of_kind(&top.idle, IdleKind::Launch);
    if part < HOST_BOUND && !has_one_cause && !(top.share_of_work(time + latency) >= HOST_BOUND && costs_much()) {
        return None;
    }
    let launching = of_kind(rows, IdleKind::Operator) + of_kind(rows, IdleKind::Call);
    // Many small causes together are the cost of launching, whichever of them is the greatest.
    let is_spread = share(first.total_ns, time) < 0.25 && first.kind == IdleKind::Python
        || launching > 2 * of_kind(rows, first.kind);
    let causes = rows.iter().take(MAX_OF_A_KIND).filter(|row| share(row.total_ns, time) >= 0.05 || row == &first);
    let mut evidence: Vec<_> =
        causes.map(|row| format!("{} in {}.", each_step(top, row.total_ns), located(row))).collect();
    evidence.extend((2 * latency >= time).then(|| format!("Launch latency adds {}.", each_step(top, latency))));
    let synchronising =
        after_synchronising.iter().max_by_key(|row| row.total_ns).filter(|row| share(row.total_ns, time) >= 0.25);
    evidence.extend(
        synchronising
            .map(|row| format!("The host cannot run ahead there, because it has just waited in {}.", located(row))),
    );
    if is_spread || matches!(first.kind, IdleKind::Operator | IdleKind::Call | IdleKind::Unrecorded) {
        evidence.push(work_per_launch(top));
    }
    let subject = function_name(first);
    let mostly =
        subject.as_ref().filter(|_| share(first.total_ns, time) > 0.5).map(|name| format!(", mostly in {name}"));
    Some(Finding {
        code: "host-bound",
        title: format!("The device waits for the host {} of the time{}", percent(part), mostly.unwrap_or_default()),
        subject,
        evidence,
        advice: advice(top, if is_spread { IdleKind::Operator } else { first.kind }),
        next: command("whatif", &["--scale", "host=0.5"]),
        ..about_idle(
            top,
            first,
            time,
            json!({ "kind": first.kind, "behind": first.behind, "line": first.line,
            "behind_ns": top.per_step(first.total_ns), "synchronised_at": synchronising.and_then(|row| row.line.as_ref()) }),
        )
    })
}

fn of_kind(rows: &[Idle], kind: IdleKind) -> Nanos {
    total(rows.iter().filter(|row| row.kind == kind).map(|row| row.total_ns))
}

fn work_per_launch(top: &Top) -> String {
    let with_kernels = top.devices.iter().filter(|device| device.has_kernels);
    let mean = total(with_kernels.map(|device| device.time.computing_ns)) / top.kernel_count.max(1) as Nanos;
    format!("The device computes for {} for each kernel that is launched.", duration(mean))
}

/// A table of kernels shows the gaps between them, and not their causes.
fn idle_without_launches(top: &Top) -> Option<Finding> {
    let first =
        top.idle.iter().find(|row| row.kind == IdleKind::Unknown).filter(|_| !top.has.contains(Fact::Launches))?;
    let time = first.total_ns;
    let part = top.share_of_work(time);
    (part >= HOST_BOUND && top.has_all_work && top.kernel_count > 0).then(|| Finding {
        code: "host-bound",
        title: format!("The device is idle {} of the time, most likely waiting for the host", percent(part)),
        evidence: vec![work_per_launch(top)],
        advice: format!("No launches are recorded. The cause needs {}.", top.has.how_to_record(Fact::Launches)),
        next: command("whatif", &["--scale", "host=0.5"]),
        ..about_idle(top, first, time, json!({ "kind": first.kind }))
    })
}
