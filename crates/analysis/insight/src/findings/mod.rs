//! What stands out in a job, with the numbers that show it. `docs/findings.md` lists the rules.

mod checks;
mod cluster;
mod communication;
mod gains;
mod host;
mod kernels;
mod next;
mod stalls;
mod steps;

use std::cmp::Reverse;

use npuprof_causality::JobGraph;
use npuprof_model::Nanos;
use serde::Serialize;
use serde_json::Value;

use self::gains::Gains;
use self::next::command;
use crate::summary::regroup;
use crate::top::heaviest;
use crate::{By, Summary, Top};

const MAX_OF_A_KIND: usize = 3;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    pub code: &'static str,
    /// The rank, function or kernel type that it is about, if any.
    pub subject: Option<String>,
    pub title: String,
    pub evidence: Vec<String>,
    pub advice: String,
    /// The time at stake on one device.
    pub time_ns: Nanos,
    /// Those at fault.
    pub ranks: Vec<u32>,
    /// The time that a step would gain if the cause were cured. A run without steps counts as one step.
    pub saves_ns: Nanos,
    /// Its numbers, as a JSON object.
    #[serde(serialize_with = "as_object")]
    pub facts: Value,
    /// A command that shows more.
    pub next: Option<String>,
}

fn as_object<S: serde::Serializer>(facts: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(facts.as_object().into_iter().flatten())
}

/// Those with a culprit first, then the others, each in falling order of what curing them saves.
pub(crate) fn of(top: &Top, summary: &Summary, job: &JobGraph) -> Vec<Finding> {
    let types = heaviest(&regroup(&summary.kernels, By::Type));
    let mut findings = host::all(top, summary, job);
    findings.extend(kernels::low_utilisation(top));
    findings.extend([kernels::ai_cpu(top, &types), kernels::conversions(top, &types)].into_iter().flatten());
    findings.extend(communication::retransmission(job));
    findings.extend(steps::slow(top, &findings));
    let culprits = job.culprits();
    let gains = Gains::new(job, &culprits);
    let has_stalls = findings.iter().any(|finding| finding.code == "host-stall");
    findings.retain_mut(|finding| gains.revise(finding, has_stalls));
    findings.extend(culprits.iter().map(|culprit| cluster::describe(top, culprit)));
    // These are about all the work, and say nothing of a few selected kernels.
    if top.has_all_work {
        findings.extend(communication::all(top, job, &gains));
        findings.extend(checks::all(top, job, &gains, &findings));
    }
    findings.sort_by_key(|finding| (finding.ranks.is_empty(), Reverse(finding.saves_ns)));
    findings.extend(kernels::heaviest(top, &types));
    if let Some((selection, preparation)) = &summary.asked {
        findings.iter_mut().for_each(|finding| finding.repeat_options(selection, preparation));
    }
    findings
}
