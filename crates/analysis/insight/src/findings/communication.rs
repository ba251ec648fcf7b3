//! Communication that costs time although no rank is at fault.

use npuprof_base::ranges;
use npuprof_base::statistics::{share, total};
use npuprof_base::units::{bytes, count, counted, duration, percent, three_digits};
use npuprof_causality::{JobGraph, Scale, Target};
use npuprof_model::{Breakdown, Fact, Nanos};
use serde_json::json;

use super::gains::{Gains, without};
use super::{Finding, command};
use crate::Top;

/// Shares of a step.
const EXPOSED: f64 = 0.15;
const SMALL_PACKETS: f64 = 0.05;
const UNALIGNED: f64 = 0.01;
/// Fewer small collectives in a step than this are not worth merging.
const MANY: f64 = 8.0;
const MERGE: &str = "Send fewer and larger collectives: raise the bucket or batch size, or put small tensors together.";

pub(super) fn all(top: &Top, job: &JobGraph, gains: &Gains) -> Vec<Finding> {
    let (mut exposed, mut small) = (exposed(top, job, gains), small_packets(top, job, gains));
    // Small packets are then the reason for the exposed time, and no finding of their own.
    if let Some((exposed, small)) = exposed.as_mut().and_then(|exposed| Some((exposed, small.take()?))) {
        if 2 * small.saves_ns > exposed.saves_ns {
            exposed.advice = small.advice;
        }
        exposed.evidence.extend(small.evidence);
        exposed.facts["small_packets"] = small.facts;
    }
    [unaligned(top, job, gains), exposed, small].into_iter().flatten().collect()
}

fn exposed(top: &Top, job: &JobGraph, gains: &Gains) -> Option<Finding> {
    let Breakdown { exposed_ns, communication_ns, duration_ns, .. } = top.time;
    let (part, first) = (share(exposed_ns, duration_ns), top.collectives.first()?);
    if part < EXPOSED {
        return None;
    }
    let attendances = || (0..top.devices.len()).flat_map(|worker| job.attendance(worker));
    let (waited, for_absent) =
        (total(attendances().map(|one| one.wait)), total(attendances().map(|one| one.wait_for_absent)));
    let cure = without(Target::Transfers);
    let of_transfers = gains.of(&cure).unwrap_or_else(|| top.per_step((exposed_ns - waited).max(0)));
    let of_absent = top.per_step(for_absent.min(exposed_ns));
    let mut saves_ns = of_transfers + of_absent;
    if !gains.culprits.is_empty() {
        // The waiting is their symptom, and so is the time on a slow link.
        saves_ns = gains.after_culprits(&cure).unwrap_or(of_transfers).min(of_transfers) + of_absent;
        if share(saves_ns, gains.cured_step) < EXPOSED {
            return None;
        }
    }
    let saves_ns = saves_ns.min(top.per_step(exposed_ns));
    let hidden = percent(1.0 - share(exposed_ns, communication_ns));
    let mut evidence = vec![
        format!("Computing hides {hidden} of {} of communication.", duration(top.per_device(communication_ns))),
        format!("{} has {} of the collectives' time.", first.key.op_type, percent(first.share)),
    ];
    let (waiting, is_for_absent) = (share(waited, communication_ns), 2 * for_absent > waited);
    let whom = if is_for_absent { "a rank that is not in the profile" } else { "a later rank" };
    evidence
        .extend((waiting >= 0.01).then(|| format!("{} of the communication is waiting for {whom}.", percent(waiting))));
    let is_unsplit = 2 * total(attendances().filter(|one| one.is_unsplit).map(|one| one.transfer)) > communication_ns;
    if is_unsplit {
        evidence.push("Not all ranks are in the profile, so much of that may be waiting for them.".into());
    } else if waiting <= 0.5 && !job.has_links() && !top.devices.iter().any(|device| device.is_gpu) {
        evidence.push(format!("A slow link would not show. That needs {}.", how_to_see_links(top)));
    }
    let in_pipelines =
        |part: bool| total(top.groups.iter().filter(|group| (group.role == "pp") == part).map(|group| group.wait_ns));
    let advice = match waiting > 0.5 && (gains.culprits.is_empty() || is_for_absent) {
        _ if is_unsplit => "Profile all ranks of the group, to tell waiting from transfer.",
        true if is_for_absent => "Profile all ranks of the group, to find the one that comes last.",
        true if in_pipelines(true) > in_pipelines(false) => {
            "That is the pipeline's bubble: use more micro-batches, or interleave the stages."
        }
        true => {
            "No rank is always the slow one. Look for what varies between steps, such as the batches or garbage collection."
        }
        false => "Overlap collectives with computing, or send fewer and larger ones.",
    };
    Some(Finding {
        code: "exposed-communication",
        title: format!("Exposed communication takes {} of the time", percent(part)),
        evidence,
        advice: advice.into(),
        time_ns: top.per_device(exposed_ns),
        saves_ns,
        facts: json!({
            "share": part, "exposed_ns": top.per_step(exposed_ns), "wait_ns": top.per_step(waited),
            "wait_for_absent_ns": top.per_step(for_absent), "transfer_ns": top.per_step((communication_ns - waited).max(0)),
        }),
        next: match job.step() {
            None => command("top", &["--limit", "20"]),
            Some(_) if is_unsplit || waiting > 0.5 => command("whatif", &[]),
            Some(_) => command("whatif", &["--scale", "link=0.5"]),
        },
        ..Finding::default()
    })
}

fn how_to_see_links(top: &Top) -> &'static str {
    top.has.how_to_record(if top.has.contains(Fact::KernelTypes) { Fact::Launches } else { Fact::KernelTypes })
}

fn small_packets(top: &Top, job: &JobGraph, gains: &Gains) -> Option<Finding> {
    let small = job.small_packets().filter(|small| small.per_step >= MANY)?;
    let saves_ns = gains.of(&without(Target::SmallPackets))?;
    let (number, size) = (count(small.per_step.round() as u64), bytes(small.mean_bytes as i64));
    (share(saves_ns, job.step()?) >= SMALL_PACKETS).then(|| Finding {
        code: "small-packets",
        title: format!(
            "Starting small collectives takes {} of the time",
            percent(share(saves_ns, job.step().unwrap_or(0)))
        ),
        evidence: vec![format!(
            "{number} collectives a step move only {size} on average, and starting them costs {}.",
            duration(saves_ns)
        )],
        advice: MERGE.into(),
        time_ns: in_all_steps(top, saves_ns),
        saves_ns,
        facts: json!({ "per_step": small.per_step, "mean_bytes": small.mean_bytes, "start_up_ns": saves_ns }),
        next: command("top", &["--limit", "20"]),
        ..Finding::default()
    })
}

fn unaligned(top: &Top, job: &JobGraph, gains: &Gains) -> Option<Finding> {
    let found = job.unaligned()?;
    let cure = Scale::everywhere(Target::Unaligned(found.op.clone()), found.gb_per_s / found.aligned_gb_per_s);
    // Only the exposed part of a collective lengthens the step.
    let estimate = (found.excess_ns as f64 * share(top.time.exposed_ns, top.time.communication_ns)) as Nanos;
    let saves_ns = gains.of(&[cure]).unwrap_or(estimate);
    let [rate, aligned] = [found.gb_per_s, found.aligned_gb_per_s].map(three_digits);
    (share(saves_ns, job.measured_step()) >= UNALIGNED).then(|| Finding {
        code: "unaligned-packets",
        title: format!("{} is slower where its size is no multiple of 512 bytes", found.op),
        evidence: vec![format!("With sizes such as {} bytes it reaches {rate} GB/s, and with aligned ones {aligned} GB/s.", count(found.example_bytes))],
        advice: "Pad those tensors or buckets to a multiple of 512 bytes for each rank.".into(),
        time_ns: in_all_steps(top, saves_ns),
        saves_ns,
        facts: json!({ "example_bytes": found.example_bytes, "gb_per_s": found.gb_per_s, "aligned_gb_per_s": found.aligned_gb_per_s }),
        next: command("top", &["--kernel", &format!("*{}*", found.op), "--by", "name"]),
        subject: Some(found.op),
        ..Finding::default()
    })
}

pub(super) fn retransmission(job: &JobGraph) -> Option<Finding> {
    let found = job.retransmission()?;
    let ranks = ranges(found.ranks.iter().copied());
    Some(Finding {
        code: "retransmission",
        title: format!("Data had to be sent again in {}", counted(found.count, "collective")),
        evidence: vec![format!(
            "The longest took {} without its waiting. The ranks concerned are {ranks}.",
            duration(found.longest_ns)
        )],
        advice: "The network loses packets. Check those ranks' ports with hccn_tool, and the switches' flow control."
            .into(),
        subject: Some(ranks),
        time_ns: found.longest_ns,
        saves_ns: found.saves_ns,
        facts: json!({ "count": found.count, "longest_ns": found.longest_ns, "step": found.step }),
        next: command("sql", &["SELECT * FROM collectives ORDER BY duration_ns DESC LIMIT 10"]),
        ranks: found.ranks,
    })
}

pub(super) fn in_all_steps(top: &Top, per_step: Nanos) -> Nanos {
    per_step.saturating_mul(top.steps.len().max(1) as Nanos)
}
