//! The groups of one aspect, side by side.

use std::collections::{BTreeMap, BTreeSet};

use super::noise::{Part, time_of};
use super::samples::{Aspect, Class, Samples, Series, Tally};
use super::steps::Alike;
use crate::summary::Key;

/// One group in both runs. Times and counts are those of one device, in one step or in the whole of run A.
#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    pub key: Key,
    pub site: Option<String>,
    /// Empty for a run that does not have it.
    pub parts: [Vec<Part>; 2],
    pub runs: [f64; 2],
    pub first: [Option<u32>; 2],
}

impl Group {
    pub fn time(&self, side: usize) -> f64 {
        time_of(&self.parts[side])
    }

    pub fn is_only_in(&self, side: usize) -> bool {
        self.parts[1 - side].is_empty()
    }

    pub fn is_in_both(&self) -> bool {
        self.parts.iter().all(|parts| !parts.is_empty())
    }

    /// Counts the work of run B so many times.
    pub fn scale(&mut self, factor: f64) {
        self.parts[1].iter_mut().for_each(|part| part.weight *= factor);
    }
}

/// Joins the groups to which `key` gives the same key.
pub(super) fn regrouped(groups: &[Group], key: impl Fn(&Group) -> Key) -> Vec<Group> {
    let mut joined = BTreeMap::<Key, Group>::new();
    for group in groups {
        let sum = joined.entry(key(group)).or_insert_with_key(|key| Group { key: key.clone(), ..Group::default() });
        for side in [0, 1] {
            sum.parts[side].extend(&group.parts[side]);
            sum.runs[side] += group.runs[side];
        }
    }
    joined.into_values().collect()
}

/// How the tallies of each run count towards the mean step, or towards the whole run.
pub(super) struct Weights<'a> {
    samples: [&'a Samples; 2],
    /// `None` takes the whole run.
    strata: Option<Strata>,
}

/// Sets of classes whose steps are alike.
#[derive(Default)]
struct Strata {
    of_class: [BTreeMap<Class, usize>; 2],
    /// The weight of each, and how many steps of it each run has sampled.
    sizes: Vec<(f64, [f64; 2])>,
}

impl Strata {
    fn of(samples: [&Samples; 2], sets: impl Iterator<Item = (usize, [BTreeSet<Class>; 2])>) -> Option<Self> {
        let sampled = samples.map(|samples| samples.steps.iter().copied().collect::<BTreeMap<_, _>>());
        let mut strata = Self::default();
        for (weight, classes) in sets {
            let steps = [0, 1].map(|side| {
                classes[side]
                    .iter()
                    .filter_map(|class| sampled[side].get(class))
                    .map(|&steps| steps as f64)
                    .sum::<f64>()
            });
            if steps.contains(&0.0) {
                continue;
            }
            for (side, class) in
                [0, 1].into_iter().flat_map(|side| classes[side].iter().map(move |&class| (side, class)))
            {
                // Steps that were told apart by their duration alone have their tallies in common.
                if strata.of_class[side].insert(class, strata.sizes.len()).is_some() {
                    return None;
                }
            }
            strata.sizes.push((weight as f64, steps));
        }
        let all: f64 = strata.sizes.iter().map(|(weight, _)| weight).sum();
        strata.sizes.iter_mut().for_each(|(weight, _)| *weight /= all);
        (all > 0.0).then_some(strata)
    }
}

impl<'a> Weights<'a> {
    pub fn whole(samples: [&'a Samples; 2]) -> Self {
        Self { samples, strata: None }
    }

    /// Where the tallies do not follow the classes, all steps of a run count alike.
    pub fn of_steps(samples: [&'a Samples; 2], classes: &[Alike]) -> Self {
        let sets = classes.iter().map(|alike| {
            (alike[0].len(), alike.each_ref().map(|steps| steps.iter().map(|step| step.class()).collect()))
        });
        let all = (1, samples.map(|samples| samples.steps.iter().map(|&(class, _)| class).collect()));
        let strata = Strata::of(samples, sets).or_else(|| Strata::of(samples, [all].into_iter()));
        Self { samples, strata: Some(strata.unwrap_or_default()) }
    }

    pub fn has(&self, aspect: Aspect) -> bool {
        self.samples.iter().all(|samples| samples.has(aspect))
    }

    /// The parts of a group's time, and its runs.
    fn measure(&self, side: usize, series: &Series) -> (Vec<Part>, f64) {
        let mut sums = BTreeMap::<usize, Tally>::new();
        for tally in &series.tallies {
            let stratum =
                self.strata.as_ref().map_or(Some(0), |strata| strata.of_class[side].get(&tally.class).copied());
            if let Some(stratum) = stratum {
                sums.entry(stratum).or_default().absorb(tally);
            }
        }
        let devices = f64::from(self.samples[side].devices.max(1));
        let measure = |(stratum, Tally { runs, sum, squares, .. }): (usize, Tally)| {
            let (runs, sum, squares) = (runs as f64, sum as f64, squares as f64);
            match self.strata.as_ref().map(|strata| strata.sizes[stratum]) {
                Some((weight, steps)) => {
                    (Part::of_sums(weight, steps[side], sum, squares), weight * runs / steps[side])
                }
                None if series.aspect == Aspect::Launch => {
                    (Part::of_sums(runs / devices, runs, sum, squares), runs / devices)
                }
                None => (Part::of_sums(1.0 / devices, 1.0, sum, 0.0), runs / devices),
            }
        };
        let (parts, runs): (_, Vec<f64>) = sums.into_iter().map(measure).unzip();
        (parts, runs.iter().sum())
    }

    /// What only one of the runs has recorded of its kernels tells no groups apart.
    pub fn groups(&self, aspect: Aspect) -> Vec<Group> {
        if !self.has(aspect) {
            return Vec::new();
        }
        let is_kernel = |series: &&Series| series.key.core.as_deref() != Some("COMMUNICATION");
        let both_have = |field: fn(&Key) -> &Option<String>| {
            self.samples
                .iter()
                .all(|samples| samples.of_aspect(aspect).filter(is_kernel).any(|series| field(&series.key).is_some()))
        };
        let (names, shapes) = (both_have(|key| &key.name), both_have(|key| &key.input_shapes));
        // Level 0 and other platforms do not tell the kinds of core apart as level 1 does.
        let cores = self.samples.map(|samples| {
            let mut of_type = BTreeMap::<&str, BTreeSet<_>>::new();
            for Series { key, .. } in samples.of_aspect(aspect).filter(|one| one.key.core.as_deref() != Some("AI_CPU"))
            {
                of_type.entry(&key.op_type).or_default().insert(&key.core);
            }
            of_type
        });
        let is_disputed = |op_type: &str| cores[0].get(op_type).zip(cores[1].get(op_type)).is_some_and(|(a, b)| a != b);
        let mut groups = BTreeMap::<(Option<&str>, Key), Group>::new();
        for (side, series) in
            [0, 1].into_iter().flat_map(|side| self.samples[side].of_aspect(aspect).map(move |one| (side, one)))
        {
            let (parts, runs) = self.measure(side, series);
            if parts.is_empty() {
                continue;
            }
            let mut key = series.key.clone();
            key.core.take_if(|core| core != "AI_CPU" && is_disputed(&series.key.op_type));
            key.name.take_if(|_| !names);
            key.input_shapes.take_if(|_| !shapes);
            let identity = match aspect {
                Aspect::Module => (series.site.as_deref(), Key::default()),
                Aspect::Launch => (None, key.clone()),
                _ => (series.site.as_deref(), key.clone()),
            };
            let group =
                groups.entry(identity).or_insert_with(|| Group { key, site: series.site.clone(), ..Group::default() });
            group.parts[side].extend(parts);
            group.runs[side] += runs;
            group.first[side] = Some(group.first[side].map_or(series.first, |first| first.min(series.first)));
        }
        groups.into_values().collect()
    }
}
