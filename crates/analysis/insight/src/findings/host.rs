//! The device waits for the host: once, for the data loader, or all the time.

use npuprof_base::statistics::{median, share, total};
use npuprof_base::units::{duration, percent};
use npuprof_model::{Fact, Nanos};
use serde_json::json;

use super::{Finding, MAX_OF_A_KIND, command};
use crate::summary::{Gap, Idle, IdleKind};
use crate::top::DeviceTime;
use crate::{Summary, Top};

/// Shares of a device's time outside set-up.
const STALL: f64 = 0.02;
const DATA_LOADING: f64 = 0.03;
const HOST_BOUND: f64 = 0.15;
/// One function with this share is enough, even if the host is otherwise ahead.
const ONE_CAUSE: f64 = 0.05;
const LEAST_STALL: Nanos = 1_000_000;

/// No idle time is in two findings. A kernel benchmark is expected to idle between its launches.
pub(super) fn all(top: &Top, summary: &Summary) -> Vec<Finding> {
    if top.is_benchmark {
        return Vec::new();
    }
    let (loading, mut rest): (Vec<_>, Vec<_>) =
        top.idle.iter().filter(|row| row.kind.is_host()).cloned().partition(|row| row.kind == IdleKind::DataLoader);
    let loading = data_loading(top, &loading);
    let mut findings = Vec::<Finding>::new();
    for (device, gap) in stalls(top).filter(|(_, gap)| gap.kind != IdleKind::DataLoader || loading.is_none()) {
        if let Some(row) =
            rest.iter_mut().find(|row| row.kind == gap.kind && (gap.behind.is_none() || row.behind == gap.behind))
        {
            row.total_ns -= if gap.behind.is_some() { gap.behind_ns } else { gap.duration_ns }.min(row.total_ns);
        }
        if findings.len() < MAX_OF_A_KIND && findings.iter().all(|found| found.subject.as_ref() != Some(&device.label))
        {
            findings.push(stall(top, device, gap));
        }
    }
    findings.extend(loading.into_iter().chain(host_bound(top, &Idle::by_cause(&rest), &summary.after_synchronising)));
    findings
}

/// The long gaps that the host causes once.
fn stalls(top: &Top) -> impl Iterator<Item = (&DeviceTime, &Gap)> {
    let usual_step = median(top.steps.iter().map(|step| step.time.duration_ns));
    // One that no work follows is only the end of the program.
    let delays_work = |gap: &&Gap| gap.next_kernel.is_some() || gap.step.is_some();
    // A gap with many small causes is the host being slow, and not one event.
    let has_one_cause = |gap: &Gap| gap.behind.is_none() || 2 * gap.behind_ns >= gap.duration_ns;
    let is_stall = move |gap: &&Gap| gap.kind.is_host() && has_one_cause(gap) && !gap.setup && !gap.recurs;
    let gaps = top.gaps.iter().filter(delays_work).filter(is_stall).filter(|gap| gap.duration_ns >= LEAST_STALL);
    let is_long = move |(device, gap): &(&DeviceTime, &Gap)| {
        share(gap.duration_ns, device.time.duration_ns) >= STALL || share(gap.duration_ns, usual_step) >= 0.5
    };
    gaps.filter_map(|gap| Some((top.device_of(gap)?, gap))).filter(is_long)
}

fn stall(top: &Top, device: &DeviceTime, gap: &Gap) -> Finding {
    let rank = if top.devices.len() > 1 { format!(" on rank {}", device.label) } else { String::new() };
    let step = gap.step.map(|step| format!(" in step {step}")).unwrap_or_default();
    let next = gap.next_kernel.as_ref().map(|kernel| format!(", until {kernel}")).unwrap_or_default();
    let (at, part) = (duration(gap.elapsed_ns), percent(share(gap.duration_ns, device.time.duration_ns)));
    let from = gap.line.as_ref().map(|line| format!(" It came from {line}.")).unwrap_or_default();
    let [start, end] = [gap.start_ns, gap.start_ns + gap.duration_ns + 1].map(|time| format!("{time}ns"));
    Finding {
        code: "host-stall",
        subject: Some(device.label.clone()),
        title: format!("Host stall of {}{rank}{step}", duration(gap.duration_ns)),
        evidence: vec![
            format!("The host was {}.{from}", gap.explanation()),
            format!("The device was idle from {at} on{next}: {part} of its time."),
        ],
        advice: match gap.kind {
            IdleKind::Call => "Move that call out of the step, or make it asynchronous.".into(),
            IdleKind::Operator => {
                "An operator that is slow once is often compiled or tuned then: warm up with the same shapes.".into()
            }
            IdleKind::Unrecorded => format!(
                "Look for data loading, logging, garbage collection or a lock at that point. {}",
                how_to_see(top)
            ),
            kind => advice(top, kind),
        },
        time_ns: gap.duration_ns,
        ranks: if top.ranks > 1 { vec![gap.rank] } else { Vec::new() },
        saves_ns: gap.duration_ns / device.steps.max(1) as Nanos,
        facts: json!({
            "capture": gap.capture, "rank": gap.rank, "step": gap.step, "start_ns": gap.start_ns,
            "duration_ns": gap.duration_ns, "kind": gap.kind, "behind": gap.behind, "line": gap.line,
        }),
        next: command("top", &["--rank", &gap.rank.to_string(), "--from", &start, "--to", &end]),
    }
}

fn how_to_see(top: &Top) -> String {
    let activity = if top.has.contains(Fact::Framework) && !top.has.contains(Fact::Operators) {
        "ProfilerActivity.CPU and "
    } else {
        ""
    };
    format!("Naming the function needs {activity}{}.", top.has.how_to_record(Fact::Python))
}

fn advice(top: &Top, kind: IdleKind) -> String {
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

fn data_loading(top: &Top, rows: &[Idle]) -> Option<Finding> {
    let (first, time) = (rows.first()?, total(rows.iter().map(|row| row.total_ns)));
    let part = top.share_of_work(time);
    (part >= DATA_LOADING).then(|| Finding {
        code: "data-loading",
        subject: function_name(first),
        title: format!("The device waits for the data loader {} of the time", percent(part)),
        evidence: vec![format!("It is idle for {} while the host is in {}.", each_step(top, time), located(first))],
        advice: advice(top, IdleKind::DataLoader),
        time_ns: top.per_device(time),
        saves_ns: top.per_step(time),
        facts: json!({
            "share": part, "idle_ns": top.per_step(time), "behind": first.behind, "line": first.line,
            "capture": first.longest.capture, "start_ns": first.longest.start_ns, "duration_ns": first.longest.duration_ns,
        }),
        next: command("whatif", &["--scale", "loader=0"]),
        ..Finding::default()
    })
}

/// `rows` have the greatest first.
fn host_bound(top: &Top, rows: &[Idle], after_synchronising: &[Idle]) -> Option<Finding> {
    let (first, time) = (rows.first()?, total(rows.iter().map(|row| row.total_ns)));
    let part = top.share_of_work(time);
    let has_one_cause = first.kind != IdleKind::Unrecorded && top.share_of_work(first.total_ns) >= ONE_CAUSE;
    if part < HOST_BOUND && !has_one_cause {
        return None;
    }
    let of_kind = |kind| total(rows.iter().filter(|row| row.kind == kind).map(|row| row.total_ns));
    let launching = of_kind(IdleKind::Operator) + of_kind(IdleKind::Call);
    // Many small causes together are the cost of launching, whichever of them is the greatest.
    let is_spread =
        share(first.total_ns, time) < 0.25 && first.kind == IdleKind::Python || launching > 2 * of_kind(first.kind);
    let causes = rows.iter().take(MAX_OF_A_KIND).filter(|row| share(row.total_ns, time) >= 0.05 || row == &first);
    let mut evidence: Vec<_> =
        causes.map(|row| format!("{} in {}.", each_step(top, row.total_ns), located(row))).collect();
    let synchronising =
        after_synchronising.iter().max_by_key(|row| row.total_ns).filter(|row| share(row.total_ns, time) >= 0.25);
    evidence.extend(
        synchronising
            .map(|row| format!("The host cannot run ahead there, because it has just waited in {}.", located(row))),
    );
    if is_spread || matches!(first.kind, IdleKind::Operator | IdleKind::Call | IdleKind::Unrecorded) {
        let mean = duration(top.time.computing_ns / top.kernel_count.max(1) as Nanos);
        evidence.push(format!("The device computes for {mean} for each kernel that is launched."));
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
        time_ns: top.per_device(time),
        saves_ns: top.per_step(time),
        facts: json!({
            "share": part, "idle_ns": top.per_step(time), "kind": first.kind, "behind": first.behind, "line": first.line,
            "behind_ns": top.per_step(first.total_ns), "synchronised_at": synchronising.and_then(|row| row.line.as_ref()),
            "capture": first.longest.capture, "start_ns": first.longest.start_ns, "duration_ns": first.longest.duration_ns,
        }),
        next: command("whatif", &["--scale", "host=0.5"]),
        ..Finding::default()
    })
}
