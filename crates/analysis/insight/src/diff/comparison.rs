//! The two ways to compare runs: by their steps, and by the launches of their kernels.

use std::collections::BTreeSet;

use npuprof_base::units::counted;
use npuprof_model::{Breakdown, Nanos};

use super::groups::{Group, Weights, regrouped};
use super::noise::{self, Part, time_of};
use super::partners::{Pairing, Replacement, Through, folded, shared_ancestors};
use super::places::classes_in;
use super::run::{Run, StepRow};
use super::samples::Aspect;
use super::steps::{MatchedSteps, with_gaps};

pub(super) struct Comparison<'a> {
    pub times: [Breakdown; 2],
    /// The noise in the difference between the two durations.
    pub noise: Option<f64>,
    /// What was compared, as the end of a sentence.
    pub description: String,
    weights: Weights<'a>,
    launches: Option<Launches>,
}

struct Launches {
    /// Each kernel of B counts as often as it, or what it replaces, runs in A.
    kernels: Vec<Group>,
    replacements: Vec<Replacement>,
    /// How many times as much work as B run A does.
    length_ratio: f64,
}

impl<'a> Comparison<'a> {
    pub fn of_steps(runs: [&'a Run; 2], steps: [&[StepRow]; 2]) -> Self {
        let matched = MatchedSteps::of(with_gaps(steps).each_ref().map(Vec::as_slice));
        let mean = matched.mean_step();
        let weights = Weights::of_steps(runs.map(|run| &run.samples), &matched.classes);
        Self { times: mean.times, noise: mean.noise, description: matched.description(&mean), weights, launches: None }
    }

    /// `noun` is what is launched, and `main` is the aspect in whose terms replacements are named.
    pub fn of_launches(runs: [&'a Run; 2], noun: &str, main: Aspect) -> Self {
        let weights = Weights::whole(runs.map(|run| &run.samples));
        let mut kernels = weights.groups(Aspect::Launch);
        let pairing = Pairing { groups: &kernels, counts_compare: false };
        let mut swaps = pairing.by_site(Through::Operator, |kernel| kernel.site.clone());
        let taken: BTreeSet<_> =
            swaps.iter().flat_map(|swap| swap.members.iter().flatten()).map(|&place| &kernels[place].key).collect();
        let by_position = pairing.by_position(|kernel| taken.contains(&kernel.key));
        swaps.extend(by_position);

        let mut factors: Vec<_> = kernels
            .iter()
            .map(|kernel| kernel.is_in_both().then(|| kernel.runs[0] / kernel.runs[1].max(1e-9)))
            .collect();
        for swap in &swaps {
            let [before, after] = [0, 1]
                .map(|side| swap.members[side].iter().map(|&place| kernels[place].runs[side]).fold(1e-9, f64::max));
            swap.members.iter().flatten().for_each(|&place| factors[place] = Some(before / after));
        }
        let has_partners = factors.iter().any(Option::is_some);
        let (length_ratio, mut parts) = (middle(factors.iter().flatten().copied()), <[Vec<Part>; 2]>::default());
        for (kernel, factor) in kernels.iter_mut().zip(&factors) {
            kernel.scale(factor.unwrap_or(1.0));
            if factor.is_some() || !has_partners {
                parts.iter_mut().zip(&kernel.parts).for_each(|(all, own)| all.extend(own));
            }
        }
        let pairing = Pairing { groups: &kernels, counts_compare: false };
        let label =
            |kernel: &Group| if main.is_of_kernels() { main.reduce(&kernel.key).label() } else { kernel.key.label() };
        let replacements: Vec<_> = swaps.iter().map(|swap| pairing.replacement(swap, label)).collect();

        let time = |parts: &Vec<Part>| {
            let time = time_of(parts).round() as Nanos;
            Breakdown { duration_ns: time, computing_ns: time, ..Breakdown::default() }
        };
        let compared =
            kernels.iter().zip(&factors).filter(|(kernel, factor)| factor.is_some() && !kernel.is_only_in(1));
        let mut description = match has_partners {
            true => format!(
                "the time per launch of {}, weighted by the launches in A",
                counted(compared.count() as u64, noun)
            ),
            false => format!("the time of all {noun}s, as the runs have none in common"),
        };
        let one_offs = runs.iter().fold(0u64, |sum, run| sum.saturating_add(run.samples.one_offs));
        if one_offs > 0 {
            description += &format!(", without {}", counted(one_offs, "one-off"));
        }
        let launches = Some(Launches { kernels, replacements, length_ratio });
        let times = parts.each_ref().map(time);
        let noise = noise::of_difference(&parts)
            .map(|noise| noise::towards_no_change(noise, times.map(|time| time.duration_ns)));
        Self { times, noise, description, weights, launches }
    }

    pub fn per_step(&self) -> bool {
        self.launches.is_none()
    }

    /// Whether the groups of an aspect have a time for each launch.
    pub fn per_launch(&self, aspect: Aspect) -> bool {
        self.launches.is_some() && aspect.is_of_kernels()
    }

    pub fn has(&self, aspect: Aspect) -> bool {
        self.weights.has(if self.per_launch(aspect) { Aspect::Launch } else { aspect })
    }

    pub fn groups(&self, aspect: Aspect) -> Vec<Group> {
        let Some(launches) = &self.launches else { return self.weights.groups(aspect) };
        if aspect.is_of_kernels() {
            return regrouped(&launches.kernels, |kernel| aspect.reduce(&kernel.key));
        }
        // Platforms launch different numbers of kernels for the same work, but the program calls the same operators.
        let operators = self.weights.groups(Aspect::Operator);
        let mut ratios = operators
            .iter()
            .filter(|one| one.runs.iter().all(|&runs| runs > 0.0))
            .map(|one| one.runs[0] / one.runs[1])
            .peekable();
        let ratio = if ratios.peek().is_some() { middle(ratios) } else { launches.length_ratio };
        let mut groups = if aspect == Aspect::Idle { Vec::new() } else { self.weights.groups(aspect) };
        for group in &mut groups {
            group.scale(ratio);
            group.runs[1] *= ratio;
        }
        groups
    }

    /// What B has in place of the kernels, operators or modules that went. `groups` are those of the aspect.
    pub fn replacements(&self, aspect: Aspect, groups: &[Group]) -> Vec<Replacement> {
        let (inner, through) = match (aspect, &self.launches) {
            (Aspect::Operator | Aspect::Module, _) => (Aspect::OperatorInModule, Through::Module),
            (_, Some(launches)) if aspect.is_of_kernels() => return folded(launches.replacements.clone()),
            _ if aspect.is_of_kernels() => (Aspect::KernelInOperator, Through::Operator),
            _ => return Vec::new(),
        };
        let (inner, label) = (self.groups(inner), |group: &Group| group.key.label());
        let (within, own) =
            (Pairing { groups: &inner, counts_compare: true }, Pairing { groups, counts_compare: true });
        let swaps = within.by_site(through, |group| group.site.clone());
        let mut found: Vec<_> = swaps.iter().map(|swap| within.replacement(swap, label)).collect();
        if aspect == Aspect::Module {
            let swaps = own.by_site(Through::Module, shared_ancestors(groups));
            found.extend(swaps.iter().map(|swap| own.replacement(swap, |module| last_class(&module.key.label()))));
        } else {
            let taken: BTreeSet<_> =
                found.iter().flat_map(|one| one.before.iter().chain(&one.after)).cloned().collect();
            let swaps = own.by_position(|group| taken.contains(&label(group)));
            found.extend(swaps.iter().map(|swap| own.replacement(swap, label)));
        }
        folded(found)
    }
}

/// The class of the module at the end of a path.
pub(super) fn last_class(path: &str) -> String {
    classes_in(path.rsplit('/').next().unwrap_or(path))
}

/// The median, or 1 if there is none.
fn middle(ratios: impl Iterator<Item = f64>) -> f64 {
    let mut ratios: Vec<_> = ratios.collect();
    ratios.sort_by(f64::total_cmp);
    ratios.get(ratios.len() / 2).copied().unwrap_or(1.0)
}
