//! Findings about several ranks.

use std::cmp::Reverse;

use npuprof_base::statistics::{median, share, total};
use npuprof_base::units::{count, duration, percent};
use npuprof_model::{Breakdown, Nanos};

use super::{Finding, MAX_OF_A_KIND};
use crate::Top;
use crate::top::DeviceTime;
use crate::waits::Waiting;

/// Shares of a device's time.
const SLOW_RANK: f64 = 0.05;
const EXPOSED: f64 = 0.15;

pub(super) fn slow_ranks(top: &Top) -> Vec<Finding> {
    let net = |device: &DeviceTime| device.kept_waiting_ns - device.waited_ns;
    let mut slow: Vec<_> = top.devices.iter().zip(&top.waits.each).collect();
    slow.retain(|(device, _)| share(net(device), device.time.duration_ns) > SLOW_RANK);
    slow.sort_by_key(|(device, _)| Reverse(net(device)));
    let describe = |(device, waiting): (&DeviceTime, &Waiting)| {
        let others = || top.devices.iter().filter(|other| other.label != device.label);
        let against =
            |part: fn(&Breakdown) -> Nanos| (part(&device.time), median(others().map(|other| part(&other.time))));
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
            advice: advice.into(),
            time_ns: device.kept_waiting_ns,
            ranks: vec![device.rank],
            saves_ns: device.kept_waiting_ns / device.steps.max(1) as Nanos,
            ..Finding::default()
        }
    };
    slow.into_iter().take(MAX_OF_A_KIND).map(describe).collect()
}

pub(super) fn exposed(top: &Top) -> Option<Finding> {
    let Breakdown { exposed_ns, communication_ns, duration_ns, .. } = top.time;
    let (part, first) = (share(exposed_ns, duration_ns), top.collectives.first()?);
    let hidden = percent(1.0 - share(exposed_ns, communication_ns));
    let waited = share(total(top.devices.iter().map(|device| device.waited_ns)), communication_ns);
    let mut evidence = vec![
        format!("Computing hides {hidden} of {} of communication.", duration(top.per_device(communication_ns))),
        format!("{} has {} of the collectives' time.", first.key.op_type, percent(first.share)),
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
        }
        .into(),
        time_ns: top.per_device(exposed_ns),
        saves_ns: top.per_step(exposed_ns),
        ..Finding::default()
    })
}
