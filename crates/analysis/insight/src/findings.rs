//! What stands out in a job, with the numbers that show it. `docs/insight.md` lists the rules.

use std::cmp::Reverse;

use npuprof_base::Nanos;
use npuprof_base::ranges;
use serde::Serialize;

use crate::summary::{Cause, Gap, Key, Time};
use crate::text::units::{count, counted, duration, percent};
use crate::top::{DeviceTime, Heavy};
use crate::waits::Waiting;
use crate::{Top, median, share, total};

const MAX_OF_A_KIND: usize = 3;
/// Shares of a device's time.
const SLOW_RANK: f64 = 0.05;
const STALL: f64 = 0.02;
const HOST_BOUND: f64 = 0.15;
const EXPOSED: f64 = 0.15;
/// Shares of the time of all kernels.
const AI_CPU: f64 = 0.05;
const CONVERSIONS: f64 = 0.10;
const CONVERTING_TYPES: [&str; 3] = ["TransData", "Transpose", "Cast"];
const LEAST_STALL: Nanos = 1_000_000;
/// Times the median step.
const SLOW_STEP: f64 = 1.5;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub code: &'static str,
    /// The rank or the kernel type that it is about, if any.
    pub subject: Option<String>,
    pub title: String,
    pub evidence: Vec<String>,
    pub advice: &'static str,
    /// The time at stake on one device.
    pub time_ns: Nanos,
}

/// Causes come before their symptoms. `types` has the kernels by type.
pub(crate) fn of(top: &Top, types: &[Heavy]) -> Vec<Finding> {
    let mut findings = stalls(top);
    findings.extend(slow_ranks(top));
    let single = [host_bound(top), exposed(top), ai_cpu(top, types), conversions(top, types), heaviest(top, types)];
    findings.extend(single.into_iter().chain([slow_steps(top)]).flatten());
    findings
}

fn per_device(top: &Top, time: Nanos) -> Nanos {
    time / top.devices.len().max(1) as Nanos
}

fn slow_ranks(top: &Top) -> Vec<Finding> {
    let net = |device: &DeviceTime| device.kept_waiting_ns - device.waited_ns;
    let mut slow: Vec<_> = top.devices.iter().zip(&top.waits.each).collect();
    slow.retain(|(device, _)| share(net(device), device.time.duration_ns) > SLOW_RANK);
    slow.sort_by_key(|(device, _)| Reverse(net(device)));
    let describe = |(device, waiting): (&DeviceTime, &Waiting)| {
        let others = || top.devices.iter().filter(|other| other.label != device.label);
        let against = |part: fn(&Time) -> Nanos| (part(&device.time), median(others().map(|other| part(&other.time))));
        let (computing, idle) = (against(|time| time.computing_ns), against(|time| time.idle_ns));
        let (what, (own, usual), advice) = if computing.0 - computing.1 >= idle.0 - idle.1 {
            ("computes", computing, "Compare its kernels with another rank's: uneven work, or a throttled chip.")
        } else {
            ("is idle", idle, "Look at its host: data loading, CPU affinity, or another process on its cores.")
        };
        let (last, meetings) = (count(waiting.last), count(waiting.meetings));
        let part = percent(share(device.kept_waiting_ns, device.time.duration_ns));
        Finding {
            code: "slow-rank",
            subject: Some(device.label.clone()),
            title: format!("Rank {} keeps the others waiting for {}", device.label, duration(device.kept_waiting_ns)),
            evidence: vec![
                format!(
                    "It came last in {last} of {meetings} collectives, which cost the others {part} of their time."
                ),
                format!("It {what} for {}, against a median of {} on the others.", duration(own), duration(usual)),
            ],
            advice,
            time_ns: device.kept_waiting_ns,
        }
    };
    slow.into_iter().take(MAX_OF_A_KIND).map(describe).collect()
}

/// The longest stall of each device that has one.
fn stalls(top: &Top) -> Vec<Finding> {
    let usual_step = median(top.steps.iter().map(|step| step.time.duration_ns));
    let mut findings = Vec::<Finding>::new();
    // One that no work follows is only the end of the program.
    let delays_work = |gap: &&Gap| gap.next_kernel.is_some() || gap.step.is_some();
    for gap in top.gaps.iter().filter(delays_work).filter(|gap| matches!(gap.cause, Cause::Call | Cause::OutsideCann)) {
        let Some(device) = top.device_of(gap) else { continue };
        let part = share(gap.duration_ns, device.time.duration_ns);
        let is_long = gap.duration_ns >= LEAST_STALL && (part >= STALL || share(gap.duration_ns, usual_step) >= 0.5);
        if is_long && findings.iter().all(|finding| finding.subject.as_ref() != Some(&device.label)) {
            findings.push(stall(top, device, gap, part));
        }
    }
    findings.truncate(MAX_OF_A_KIND);
    findings
}

fn stall(top: &Top, device: &DeviceTime, gap: &Gap, part: f64) -> Finding {
    let rank = if top.devices.len() > 1 { format!(" on rank {}", device.label) } else { String::new() };
    let step = gap.step.map(|step| format!(" in step {step}")).unwrap_or_default();
    let next = gap.next_kernel.as_ref().map(|kernel| format!(", until {kernel}")).unwrap_or_default();
    let at = duration(gap.start_ns - top.start_ns);
    Finding {
        code: "host-stall",
        subject: Some(device.label.clone()),
        title: format!("Host stall of {}{rank}{step}", duration(gap.duration_ns)),
        evidence: vec![
            format!("The host was {}.", gap.explanation()),
            format!("The device was idle from {at} on{next}: {} of its time.", percent(part)),
        ],
        advice: match gap.cause {
            Cause::Call => "Move that call out of the step, or make it asynchronous.",
            _ => "Look for data loading, logging, garbage collection or a lock at that point of the program.",
        },
        time_ns: gap.duration_ns,
    }
}

/// Many short gaps. The longest ones are stalls, and do not count.
fn host_bound(top: &Top) -> Option<Finding> {
    let starved = total(top.devices.iter().map(|device| device.starved_ns));
    let long = top.gaps.iter().filter(|gap| gap.duration_ns >= LEAST_STALL && gap.cause != Cause::Device);
    let short = starved - total(long.take(MAX_OF_A_KIND).map(|gap| gap.duration_ns));
    let mean = duration(top.time.computing_ns / top.kernel_count.max(1) as Nanos);
    (share(short, top.time.duration_ns) >= HOST_BOUND).then(|| Finding {
        code: "host-bound",
        subject: None,
        title: format!("The device waits for the host {} of the time", percent(share(starved, top.time.duration_ns))),
        evidence: vec![
            format!(
                "In {} of its {} of idle time, the next task had not yet been submitted.",
                duration(per_device(top, starved)),
                duration(per_device(top, top.time.idle_ns))
            ),
            format!("It computes for {mean} for each kernel that is launched."),
        ],
        advice: "Launch fewer and larger kernels: fuse operators, use graph mode or a larger batch, and synchronize less.",
        time_ns: per_device(top, starved),
    })
}

fn exposed(top: &Top) -> Option<Finding> {
    let Time { exposed_ns, communication_ns, duration_ns, .. } = top.time;
    let (part, first) = (share(exposed_ns, duration_ns), top.collectives.first()?);
    let hidden = percent(1.0 - share(exposed_ns, communication_ns));
    let waited = share(total(top.devices.iter().map(|device| device.waited_ns)), communication_ns);
    let mut evidence = vec![
        format!("Computing hides {hidden} of {} of communication.", duration(per_device(top, communication_ns))),
        format!("{} has {} of the collectives' time.", first.key.label(), percent(first.share)),
    ];
    evidence.extend(
        (waited > 0.0).then(|| format!("{} of the communication is waiting for a later rank.", percent(waited))),
    );
    (part >= EXPOSED).then(|| Finding {
        code: "exposed-communication",
        subject: None,
        title: format!("Exposed communication takes {} of the time", percent(part)),
        evidence,
        advice: match waited > 0.5 {
            true => "Most of it is waiting, so start with the rank that comes last.",
            false => "Overlap collectives with computing, or send fewer and larger ones.",
        },
        time_ns: per_device(top, exposed_ns),
    })
}

fn weight(group: &Heavy) -> String {
    let (label, runs) = (group.key.label(), counted(group.count, "run"));
    format!("{label}: {} in {runs}, with a median of {}.", duration(group.total_ns), duration(group.p50_ns))
}

/// A finding about some kernel types, if together they have at least the share `least`.
fn about_types(top: &Top, types: Vec<&Heavy>, least: f64, words: [&'static str; 3]) -> Option<Finding> {
    let ([code, what, advice], part) = (words, types.iter().map(|group| group.share).sum::<f64>());
    (part >= least).then(|| Finding {
        code,
        subject: None,
        title: format!("{what} take {} of the kernel time", percent(part)),
        evidence: types.iter().copied().take(MAX_OF_A_KIND).map(weight).collect(),
        advice,
        time_ns: per_device(top, total(types.iter().map(|group| group.total_ns))),
    })
}

fn ai_cpu(top: &Top, types: &[Heavy]) -> Option<Finding> {
    // Those that unfold collectives belong there.
    let fell_back = |key: &Key| key.core.as_deref() == Some("AI_CPU") && !key.op_type.ends_with("AicpuKernel");
    let advice = "An operator often falls back to the AI CPU for its data type, such as int64 or double. Try another.";
    let types = types.iter().filter(|group| fell_back(&group.key)).collect();
    about_types(top, types, AI_CPU, ["ai-cpu", "Kernels on the AI CPU", advice])
}

fn conversions(top: &Top, types: &[Heavy]) -> Option<Finding> {
    let advice = "Keep tensors in the format and data type that their consumers need.";
    let types = types.iter().filter(|group| CONVERTING_TYPES.contains(&&*group.key.op_type)).collect();
    about_types(top, types, CONVERSIONS, ["conversions", "Conversions of format and type", advice])
}

fn heaviest(top: &Top, types: &[Heavy]) -> Option<Finding> {
    let first = types.first()?;
    let bound = first.bound_with_ratio();
    let pipe = bound.map(|(pipe, ratio)| format!("Its busiest pipe is {pipe}, in {} of the cycles.", percent(ratio)));
    Some(Finding {
        code: "heaviest-kernel",
        subject: Some(first.key.label()),
        title: format!("{} takes {} of the kernel time", first.key.label(), percent(first.share)),
        evidence: [weight(first)].into_iter().chain(pipe).collect(),
        advice: match bound {
            None if first.key.core.as_deref() == Some("AI_CPU") => {
                "It runs on the AI CPU, which has no pipes to count."
            }
            None => "Collect with --aic-metrics=PipeUtilization to see which pipe bounds it.",
            Some((_, ..0.4)) => {
                "No pipe is busy for long: its runs may be too small, or its pipes wait for each other."
            }
            Some(("mac" | "vec", _)) => "Arithmetic bounds it: try a narrower data type, or less work.",
            Some(("scalar", _)) => "Scalar instructions bound it: try larger or aligned shapes.",
            Some(_) => {
                "Moving data bounds it: try fusing it with its neighbours, aligned shapes or a narrower data type."
            }
        },
        time_ns: per_device(top, first.total_ns),
    })
}

fn slow_steps(top: &Top) -> Option<Finding> {
    let usual = |part: fn(&Time) -> Nanos| median(top.steps.iter().map(|step| part(&step.time)));
    let usual_step = usual(|time| time.duration_ns);
    let slow: Vec<_> = top.steps.iter().filter(|step| share(step.time.duration_ns, usual_step) >= SLOW_STEP).collect();
    let slowest = slow.iter().max_by_key(|step| step.time.duration_ns).filter(|_| top.steps.len() > 2)?;
    let usual_parts = [usual(|time| time.computing_ns), usual(|time| time.exposed_ns), usual(|time| time.idle_ns)];
    let extras = slowest.time.parts().into_iter().zip(usual_parts).map(|((name, time), usual)| (time - usual, name));
    let ((extra, part), longest) = (extras.max()?, slowest.time.duration_ns);
    let mut evidence = vec![format!(
        "It takes {} against {}, with {} more {} time.",
        duration(longest),
        duration(usual_step),
        duration(extra),
        part.to_lowercase()
    )];
    let listed = ranges(slow.iter().take(8).flat_map(|step| u32::try_from(step.step)));
    let more = if slow.len() > 8 { " and more" } else { "" };
    evidence.extend(
        (slow.len() > 1).then(|| format!("{} of {} steps are slow: {listed}{more}.", slow.len(), top.steps.len())),
    );
    Some(Finding {
        code: "slow-steps",
        subject: None,
        title: format!("Step {} takes {:.1} times as long as the median", slowest.step, share(longest, usual_step)),
        evidence,
        advice: "Look at it alone with --step.",
        time_ns: total(slow.iter().map(|step| step.time.duration_ns - usual_step)),
    })
}

impl Gap {
    /// What the host or the device was doing meanwhile.
    pub fn explanation(&self) -> String {
        let behind = self.behind.as_ref().map(|name| format!("in {name} for {}", duration(self.behind_ns)));
        let next = self.next_call.as_ref().filter(|&call| Some(call) != self.behind.as_ref());
        let next = next.map(|call| format!(", then in {call}")).unwrap_or_default();
        match (self.cause, behind) {
            (Cause::Unknown, _) => "not recorded".into(),
            (Cause::Device, Some(behind)) => format!("ahead; the device was {behind}"),
            (Cause::Device, None) => "ahead; the task was already queued".into(),
            (_, Some(behind)) => behind + &next,
            (_, None) => format!("outside CANN{next}"),
        }
    }
}
