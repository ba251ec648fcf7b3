//! Long gaps that the host causes once.

use npuprof_base::ranges;
use npuprof_base::statistics::{median, share};
use npuprof_base::units::{duration, percent};
use npuprof_causality::JobGraph;
use npuprof_model::{Interval, Nanos};
use serde_json::json;

use super::host::{advice, how_to_see};
use super::{Finding, MAX_OF_A_KIND, command, steps};
use crate::summary::{Gap, IdleKind, Worker};
use crate::{Summary, Top};

/// The share of a device's time.
const STALL: f64 = 0.02;
const LEAST_STALL: Nanos = 1_000_000;

/// The longest first.
pub(super) fn of(top: &Top) -> Vec<&Gap> {
    let usual_step = median(top.steps.iter().map(|step| step.time.duration_ns));
    // One that no work follows is only the end of the program.
    let delays_work = |gap: &&Gap| gap.next_kernel.is_some() || gap.step.is_some();
    // A gap with many small causes is the host being slow, and not one event.
    let has_one_cause = |gap: &Gap| gap.behind.is_none() || 2 * gap.behind_ns >= gap.duration_ns;
    let is_stall = |gap: &&Gap| gap.kind.is_host() && has_one_cause(gap) && !gap.setup && !gap.recurs;
    let is_long = |gap: &&Gap| {
        let whole = top.device_of(gap).map_or(0, |device| device.time.duration_ns);
        gap.duration_ns >= LEAST_STALL
            && (share(gap.duration_ns, whole) >= STALL || share(gap.duration_ns, usual_step) >= 0.5)
    };
    top.gaps.iter().filter(delays_work).filter(is_stall).filter(is_long).collect()
}

/// One cause that stalls several ranks in one step, such as a checkpoint, is one finding. A rank has at most one.
pub(super) fn describe(top: &Top, summary: &Summary, job: &JobGraph, gaps: &[&Gap]) -> Vec<Finding> {
    let mut stalls = Vec::<Stall>::new();
    for &gap in gaps {
        let is_own = |worker: &Worker| (worker.capture, worker.device) == (gap.capture, gap.device);
        let Some(worker) = summary.workers.iter().position(is_own) else { continue };
        if stalls.iter().flat_map(|stall| &stall.gaps).any(|&(known, _)| known == worker) {
            continue;
        }
        let is_same = |stall: &&mut Stall| {
            let (other, first) = stall.gaps[0];
            (first.step, &first.behind) == (gap.step, &gap.behind) && job.are_together(other, worker)
        };
        match stalls.iter_mut().find(is_same) {
            Some(stall) => stall.gaps.push((worker, gap)),
            None => stalls.push(Stall { top, workers: &summary.workers, job, gaps: vec![(worker, gap)] }),
        }
    }
    stalls.iter().take(MAX_OF_A_KIND).map(Stall::finding).collect()
}

struct Stall<'a> {
    top: &'a Top,
    workers: &'a [Worker],
    job: &'a JobGraph<'a>,
    /// Each with its worker, the longest first. Only the longest gaps of a job are kept, so other ranks may have it too.
    gaps: Vec<(usize, &'a Gap)>,
}

impl Stall<'_> {
    /// How many workers stalled, and how many ran together. One that only waits in a collective is not idle.
    fn spread(&self) -> (usize, usize) {
        let (own, gap) = self.gaps[0];
        let idle = |worker: &Worker| match gap.step {
            Some(id) => worker
                .steps
                .iter()
                .find(|step| step.step == id)
                .map(|step| step.time.idle_ns + step.gap_ns.unwrap_or(0)),
            None => Some(worker.time.idle_ns),
        };
        let least = (idle(&self.workers[own]).unwrap_or(0) - gap.duration_ns / 2).max(gap.duration_ns / 2);
        let together = || (0..self.workers.len()).filter(|&worker| self.job.are_together(own, worker));
        let has_stalled = |&worker: &usize| {
            self.gaps.iter().any(|&(known, _)| known == worker)
                || idle(&self.workers[worker]).is_some_and(|idle| idle >= least)
        };
        (together().filter(has_stalled).count(), together().count())
    }

    /// By the replay if that has the step. Otherwise it is the gap, as far as the step is longer than the others.
    fn saves(&self, is_known_everywhere: bool) -> Nanos {
        let time = |&(worker, gap): &(usize, &Gap)| {
            (worker, Interval { start: gap.start_ns, end: gap.start_ns + gap.duration_ns })
        };
        let times: Vec<_> = self.gaps.iter().map(time).collect();
        let replayed = is_known_everywhere.then(|| self.job.gain_without_stalls(&times)).flatten();
        replayed.unwrap_or_else(|| {
            let (worker, gap) = self.gaps[0];
            let excess = gap.step.and_then(|step| steps::excess(self.top, step));
            excess.unwrap_or(Nanos::MAX).clamp(0, gap.duration_ns) / self.top.devices[worker].steps.max(1) as Nanos
        })
    }

    fn finding(&self) -> Finding {
        let (top, (worker, gap), (stalled, together)) = (self.top, self.gaps[0], self.spread());
        let (device, is_common) = (&top.devices[worker], together > 1 && 2 * stalled > together);
        let mut ranks: Vec<_> = self.gaps.iter().map(|(_, gap)| gap.rank).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let on_ranks = match ranks[..] {
            _ if top.devices.len() == 1 => String::new(),
            _ if is_common => format!(" on {} ranks", if stalled == together { "all" } else { "most" }),
            [_] => format!(" on rank {}", device.label),
            _ => format!(" on ranks {}", ranges(ranks.iter().copied())),
        };
        let step = gap.step.map(|step| format!(" in step {step}")).unwrap_or_default();
        let next = gap.next_kernel.as_ref().map(|kernel| format!(", until {kernel}")).unwrap_or_default();
        let (at, part) = (duration(gap.elapsed_ns), percent(share(gap.duration_ns, device.time.duration_ns)));
        let from = gap.line.as_ref().map(|line| format!(" It came from {line}.")).unwrap_or_default();
        let [start, end] = [gap.start_ns, gap.start_ns + gap.duration_ns + 1].map(|time| format!("{time}ns"));
        Finding {
            code: "host-stall",
            subject: Some(device.label.clone()),
            title: format!("Host stall of {}{on_ranks}{step}", duration(gap.duration_ns)),
            evidence: vec![
                format!("The host was {}.{from}", gap.explanation()),
                format!("The device was idle from {at} on{next}: {part} of its time."),
            ],
            advice: match gap.kind {
                IdleKind::Call => "Move that call out of the step, or make it asynchronous.".into(),
                IdleKind::Operator => {
                    "An operator that is slow once is often compiled or tuned then: warm up with the same shapes."
                        .into()
                }
                IdleKind::Unrecorded => format!(
                    "Look for data loading, logging, garbage collection or a lock at that point. {}",
                    how_to_see(top)
                ),
                kind => advice(top, kind),
            },
            time_ns: gap.duration_ns,
            ranks: if top.ranks > 1 && !is_common { ranks } else { Vec::new() },
            saves_ns: self.saves(!is_common || stalled == self.gaps.len()),
            facts: json!({
                "capture": gap.capture, "rank": gap.rank, "step": gap.step, "start_ns": gap.start_ns,
                "duration_ns": gap.duration_ns, "kind": gap.kind, "behind": gap.behind, "line": gap.line,
                "stalled_devices": stalled,
            }),
            next: command("top", &["--rank", &gap.rank.to_string(), "--from", &start, "--to", &end]),
        }
    }
}
