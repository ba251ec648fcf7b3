//! `--by capture`: many variants of one program side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use npuprof_base::statistics::share;
use npuprof_model::Nanos;
use serde::Serialize;

use super::Top;
use crate::Summary;
use crate::summary::{Durations, Group, Worker};

#[derive(Debug, Serialize)]
pub struct Variant {
    /// The shortest part of its path that tells it from the others.
    pub name: String,
    pub path: String,
    /// `step`, or `launch` unless every variant has steps.
    pub per: &'static str,
    pub samples: u64,
    pub median_ns: Nanos,
    /// From the 10th to the 90th percentile.
    pub spread_ns: Nanos,
    /// The first variant's median over its own.
    pub speed_up: f64,
}

/// Adds the variants, and gives their rows of kernels and collectives the short names.
pub(super) fn add(top: &mut Top, summary: &Summary) {
    let mut workers = BTreeMap::<&Path, Vec<&Worker>>::new();
    summary.workers.iter().for_each(|worker| workers.entry(&worker.path).or_default().push(worker));
    let mut groups = BTreeMap::<&str, Vec<&Group>>::new();
    summary
        .kernels
        .iter()
        .for_each(|group| groups.entry(group.key.name.as_deref().unwrap_or_default()).or_default().push(group));
    let per_step = summary.workers.iter().all(|worker| !worker.steps.is_empty());
    let names = short_names(&workers.keys().copied().collect::<Vec<_>>());
    for ((path, workers), name) in workers.into_iter().zip(names) {
        let path = path.to_string_lossy().into_owned();
        let (samples, [low, median_ns, high]) =
            if per_step { of_steps(&workers) } else { of_launches(groups.get(&*path).map_or(&[], |groups| groups)) };
        let first = top.captures.first().map_or(median_ns, |first| first.median_ns);
        let per = if per_step { "step" } else { "launch" };
        top.captures.push(Variant {
            name,
            path,
            per,
            samples,
            median_ns,
            spread_ns: high - low,
            speed_up: share(first, median_ns),
        });
    }
    let names: BTreeMap<_, _> = top.captures.iter().map(|variant| (&variant.path, &variant.name)).collect();
    for row in top.kernels.iter_mut().chain(&mut top.collectives) {
        row.key.name = row.key.name.as_ref().and_then(|path| names.get(path)).map(|&name| name.clone());
    }
}

/// The variant that the user named first is the one that the others are compared with.
pub(super) fn follow_order(variants: &mut [Variant], given: &[&Path]) {
    variants.sort_by_key(|variant| given.iter().position(|path| Path::new(&variant.path).starts_with(path)));
    let first = variants.first().map_or(0, |first| first.median_ns);
    variants.iter_mut().for_each(|variant| variant.speed_up = share(first, variant.median_ns));
}

const PERCENTILES: [u64; 3] = [10, 50, 90];

/// The number of steps and their percentiles, in the phase with the most steps.
fn of_steps(workers: &[&Worker]) -> (u64, [Nanos; 3]) {
    let mut phases = BTreeMap::<_, Vec<_>>::new();
    workers
        .iter()
        .flat_map(|worker| &worker.steps)
        .for_each(|step| phases.entry(step.phase).or_default().push(step.time.duration_ns));
    let durations = Durations::new(phases.into_values().max_by_key(Vec::len).unwrap_or_default());
    (durations.count(), PERCENTILES.map(|percent| durations.percentile(percent)))
}

/// One round of the benchmark: each kernel counts as often as it runs for one launch of the heaviest.
fn of_launches(groups: &[&Group]) -> (u64, [Nanos; 3]) {
    let rounds = groups.iter().max_by_key(|group| group.durations.total()).map_or(1, |group| group.durations.count());
    let round = |percent| {
        let times =
            groups.iter().map(|group| group.durations.percentile(percent) as f64 * group.durations.count() as f64);
        (times.sum::<f64>() / rounds as f64).round() as Nanos
    };
    (rounds, PERCENTILES.map(round))
}

/// The paths without the folders that all share, and with as few of the rest as keeps them apart.
fn short_names(paths: &[&Path]) -> Vec<String> {
    let parts: Vec<Vec<_>> = paths.iter().map(|path| path.components().collect()).collect();
    let Some(first) = parts.first() else { return Vec::new() };
    let is_shared = |place: &usize| parts.iter().all(|own| own.len() > place + 1 && own[*place] == first[*place]);
    let shared = (0..first.len()).take_while(is_shared).count();
    let named = |count: usize| -> Vec<String> {
        parts
            .iter()
            .map(|own| own.iter().skip(shared).take(count).collect::<PathBuf>().to_string_lossy().into())
            .collect()
    };
    let longest = parts.iter().map(Vec::len).max().unwrap_or(0);
    let is_distinct = |names: &Vec<String>| names.iter().collect::<BTreeSet<_>>().len() == names.len();
    (1..longest).map(named).find(is_distinct).unwrap_or_else(|| named(longest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_is_named_by_the_folder_that_tells_it_apart() {
        let names = |paths: &[&str]| short_names(&paths.iter().map(Path::new).collect::<Vec<_>>());
        assert_eq!(names(&["/s/tile64/PROF_1", "/s/tile128/out/PROF_2"]), ["tile64", "tile128"]);
        assert_eq!(names(&["s/a/PROF_1", "s/a/PROF_2", "s/b/PROF_3"]), ["a/PROF_1", "a/PROF_2", "b/PROF_3"]);
        assert_eq!(names(&["s/a/PROF_1"]), ["PROF_1"]);
    }
}
