//! What curing a finding's cause would gain, according to the replay.

use npuprof_base::statistics::share;
use npuprof_causality::{Blame, Culprit, JobGraph, Scale, Target};
use npuprof_model::Nanos;

use super::Finding;

/// A finding about the host is the symptom of one rank's slow host if less than this share of a step is left of it.
const LEFT_OF_A_SYMPTOM: f64 = 0.1;

pub(super) struct Gains<'a> {
    job: &'a JobGraph<'a>,
    pub culprits: &'a [Culprit],
    /// The cures of all culprits, and the step that they lead to.
    cures: Vec<Scale>,
    pub cured_step: Nanos,
}

pub(super) fn without(target: Target) -> Vec<Scale> {
    vec![Scale::everywhere(target, 0.0)]
}

impl<'a> Gains<'a> {
    pub fn new(job: &'a JobGraph<'a>, culprits: &'a [Culprit]) -> Self {
        let cures: Vec<_> = culprits.iter().flat_map(|culprit| culprit.cure.iter().cloned()).collect();
        Self { job, culprits, cured_step: job.step_with(&cures).unwrap_or_else(|| job.measured_step()), cures }
    }

    /// There is none if the replayed steps have nothing for the cure to change.
    pub fn of(&self, cure: &[Scale]) -> Option<Nanos> {
        cure.iter()
            .any(|scale| self.job.has_work_for(scale))
            .then(|| self.job.gain(cure))
            .flatten()
            .map(|gain| gain.max(0))
    }

    /// What a cure would still gain once the culprits are cured.
    pub fn after_culprits(&self, cure: &[Scale]) -> Option<Nanos> {
        let all: Vec<_> = self.cures.iter().chain(cure).cloned().collect();
        Some((self.cured_step - self.job.step_with(&all)?).max(0))
    }

    /// Replaces a finding's estimate by the replay's gain. It returns false for a mere symptom of a culprit.
    pub fn revise(&self, finding: &mut Finding, has_stalls: bool) -> bool {
        let mut slow_hosts = self.culprits.iter().filter(|culprit| culprit.cause == Blame::Host);
        if finding.code == "host-stall" {
            let explains = |host: &Culprit| {
                !finding.ranks.is_empty()
                    && finding.ranks.iter().all(|rank| host.ranks.contains(rank))
                    && finding.time_ns <= 2 * (host.own_ns - host.peers_ns)
            };
            return !slow_hosts.any(explains);
        }
        let cure = self.cure_of(finding);
        let Some(mut gain) = self.of(&cure) else { return true };
        if finding.code == "host-bound" && has_stalls {
            // The replay removes the stalls too, but they have findings of their own.
            gain = gain.min(finding.saves_ns);
        }
        if 10 * gain < finding.saves_ns {
            finding
                .evidence
                .push("Little of that time is on the critical path, so other cures have to come first.".into());
        }
        finding.saves_ns = gain;
        if matches!(finding.code, "host-bound" | "data-loading") && slow_hosts.next().is_some() {
            let left = self.after_culprits(&cure).unwrap_or(0);
            finding.saves_ns = gain.min(left);
            // Its numbers are those of the slow host if most of its time goes with that.
            return share(left, self.cured_step) >= LEFT_OF_A_SYMPTOM && 2 * left > gain;
        }
        true
    }

    fn cure_of(&self, finding: &Finding) -> Vec<Scale> {
        let facts = &finding.facts;
        let (text, number) =
            (|key: &str| facts[key].as_str().map(str::to_owned), |key: &str| facts[key].as_i64().unwrap_or(0));
        match finding.code {
            "data-loading" => without(Target::Loader),
            "host-bound" if facts["kind"] == "compilation" => without(Target::Compiler),
            "host-bound" => {
                let function = text("behind").filter(|_| 2 * number("behind_ns") > number("idle_ns"));
                let function = function.map(|name| without(Target::Function(name)));
                // The graph may know that time under the name of a caller or callee.
                let is_found = |cure: &Vec<Scale>| self.of(cure).is_some_and(|gain| 2 * gain >= number("behind_ns"));
                function.filter(is_found).unwrap_or_else(|| without(Target::Dispatch))
            }
            "ai-cpu" | "conversions" => {
                let types = facts["types"].as_array().into_iter().flatten().filter_map(|op_type| op_type.as_str());
                types.flat_map(|op_type| without(Target::Kernels(op_type.into()))).collect()
            }
            "low-utilisation" => {
                let target =
                    text("type").zip(text("input_shapes")).map(|(op_type, shapes)| Target::Shape { op_type, shapes });
                let factor = 1.0 - share(number("lost_ns"), number("total_ns"));
                target.map(|target| Scale::everywhere(target, factor)).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }
}
